import h5py
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import jaxct
from jaxct import ct

ANGLES = ct.view_angles(60)
OBJECT = (np.asarray(ct.body_phantom(64)) / 1000 + 1) / 40
TRUE = np.asarray(ct.project(OBJECT, ANGLES, detectors=90, centre=39.3))
GAIN = np.random.default_rng(0).uniform(900, 1100, 90)
COUNTS, FLATS, DARKS = 100 + GAIN * np.exp(-TRUE), np.tile(100 + GAIN, (3, 1)), np.full((2, 90), 100)


def test_counts_with_an_off_centre_axis_give_the_object():
    sinogram = ct.line_integrals(COUNTS, FLATS, DARKS)
    np.testing.assert_allclose(sinogram, TRUE, atol=1e-5)
    centre = ct.find_centre(sinogram, ANGLES)
    assert abs(centre - 39.3) < 0.05
    found, centred = (ct.fbp(sinogram, ANGLES, OBJECT.shape, centre=c) for c in (centre, None))
    assert np.std(found - OBJECT) < 0.3 * np.std(centred - OBJECT)


def test_dead_and_empty_readings_are_interpolated():
    counts, flats = COUNTS.copy(), FLATS.copy()
    counts[:, [0, 40]], flats[:, [0, 40]] = 100, 100
    counts[7, 45], counts[:, 89] = 0, 0
    np.testing.assert_allclose(ct.line_integrals(counts, flats, DARKS), TRUE, atol=0.12)
    counts[3] = 0
    assert np.isfinite(ct.line_integrals(counts, flats, DARKS)).all()


def test_refusals_name_the_cause():
    with pytest.raises(ValueError, match="flats are not above the darks"):
        ct.line_integrals(COUNTS, DARKS, FLATS)
    with pytest.raises(ValueError, match=r"flats of shape .* do not fit"):
        ct.line_integrals(COUNTS, FLATS[:, 1:])
    for function in (ct.fbp, ct.backproject, ct.reconstruct, ct.find_centre):
        with pytest.raises(ValueError, match="does not fit angles"):
            function(TRUE.T, ANGLES)
    with pytest.raises(ValueError, match="radians"):
        ct.fbp(TRUE, np.degrees(ANGLES))
    with pytest.raises(ValueError, match="centre"):
        ct.fbp(TRUE, ANGLES, centre=200)
    with pytest.raises(ValueError, match="weight"):
        ct.reconstruct(TRUE, ANGLES, weight=-1)


def test_reconstruct_beats_filters_on_a_measured_tooth(data):
    with h5py.File(data / "other/tooth.h5") as file:
        sinogram = ct.line_integrals(
            *(file["exchange"][name][:, 0] for name in ("data", "data_white", "data_dark"))
        )
        angles = np.radians(file["exchange/theta"])
    geometry = {"shape": (400, 400), "centre": ct.find_centre(sinogram, angles)}
    full, sparse = (ct.fbp(sinogram[::n], angles[::n], **geometry) for n in (1, 6))
    rivals = [
        sparse,
        gaussian_filter(sparse, 2),
        *(jaxct.tv(sparse, weight=w, iterations=100) for w in (1, 2, 4)),
    ]
    error = jaxct.metrics.mse(ct.reconstruct(sinogram[::6], angles[::6], **geometry), full)
    assert error < min(jaxct.metrics.mse(rival, full) for rival in rivals)
