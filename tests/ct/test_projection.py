import jax
import numpy as np
import pytest
from skimage.transform import iradon

from jaxct import ct

ANGLES = ct.view_angles(90)


def test_projects_a_gaussian_as_the_closed_form():
    y, x = np.mgrid[-30:31, -36:37]
    sinogram = ct.project(np.exp(-((x - 9) ** 2 + (y + 5) ** 2) / 50), ANGLES, detectors=101)
    centre = 9 * np.cos(ANGLES) + 5 * np.sin(ANGLES)
    expected = np.sqrt(50 * np.pi) * np.exp(-((np.arange(-50, 51)[None] - centre[:, None]) ** 2) / 50)
    np.testing.assert_allclose(sinogram, expected, atol=0.06)


@pytest.mark.parametrize("name", ["ramp", "shepp-logan", "cosine", "hamming", "hann"])
def test_fbp_agrees_with_scikit_image(name):
    sinogram = np.asarray(ct.project(ct.body_phantom(65) / 1000 + 1, ANGLES))
    expected = iradon(sinogram.T, np.degrees(ANGLES), output_size=65, filter_name=name, circle=False)
    np.testing.assert_allclose(ct.fbp(sinogram, ANGLES, (65, 65), filter=name), expected, atol=0.01)


def test_backproject_is_the_adjoint_and_the_gradient():
    random = np.random.default_rng(0)
    with jax.enable_x64():
        image, sinogram, angles = (
            random.normal(size=(21, 30)),
            random.normal(size=(17, 28)),
            random.uniform(0, 7, 17),
        )
        back = np.asarray(ct.backproject(sinogram, angles, image.shape, centre=11.3))

        def inner(image):
            return (ct.project(image, angles, detectors=28, centre=11.3) * sinogram).sum()

        np.testing.assert_allclose(inner(image), (back * image).sum(), rtol=1e-10)
        np.testing.assert_allclose(jax.grad(inner)(image), back, atol=1e-10)


@pytest.mark.parametrize("angles", [np.linspace(0, 2 * np.pi, 241), np.pi * np.linspace(0, 1, 200) ** 1.5])
def test_fbp_weighs_uneven_and_repeated_views(angles):
    image = ct.body_phantom(64) / 1000 + 1
    expected = ct.fbp(ct.project(image, ANGLES), ANGLES, image.shape)
    assert np.std(ct.fbp(ct.project(image, angles), angles, image.shape) - expected) < 0.01


def test_simulation_keeps_hu_and_a_quarter_dose_doubles_the_noise():
    phantom = ct.shepp_logan(128)
    clean, full, quarter = (
        ct.simulate(phantom, pixel_size=1.5, views=240, photons=n, key=jax.random.key(0))
        for n in (None, 4e5, 1e5)
    )
    assert abs((clean - phantom)[40:90, 40:90].mean()) < 2
    assert (quarter - clean).std() / (full - clean).std() == pytest.approx(2, rel=0.05)
