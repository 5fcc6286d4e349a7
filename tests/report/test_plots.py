import numpy as np
import pytest

from jaxct import NoiseModel, metrics, report

IMAGE = np.random.default_rng(0).normal(size=(20, 30))


def test_slices_share_the_named_window():
    figure = report.plot_slices({"a": IMAGE, "b": 2 * IMAGE}, "lung")
    assert [(axes.get_title(), axes.images[0].get_clim()) for axes in figure.axes] == [
        (t, (-1350, 150)) for t in "ab"
    ]
    with pytest.raises(ValueError, match="soft tissue"):
        report.plot_slices({"a": IMAGE}, "liver")


def test_plots_show_their_data():
    np.testing.assert_allclose(
        report.plot_noise(NoiseModel.white(3.0, (20, 30))).axes[0].images[0].get_array(), 3, rtol=1e-5
    )
    spectrum = metrics.noise_power_spectrum(IMAGE, 1.0)
    np.testing.assert_array_equal(
        report.plot_spectrum({"a": spectrum}).axes[0].lines[0].get_ydata(), spectrum.radial
    )
    assert list(report.plot_history([3, 2]).axes[0].lines[0].get_ydata()) == [3, 2]
