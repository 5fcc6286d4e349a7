import jax.numpy as jnp
import numpy as np
import pytest
from skimage import metrics as oracle

from jaxct import metrics

A, B = np.random.default_rng(0).integers(0, 256, (2, 3, 30, 41), np.uint8)


def test_agree_with_scikit_image_slice_by_slice():
    pairs = list(zip(A, B, strict=True))
    np.testing.assert_allclose(metrics.mse(A, B), [oracle.mean_squared_error(*p) for p in pairs], rtol=1e-5)
    expected = [oracle.peak_signal_noise_ratio(*p, data_range=255) for p in pairs]
    np.testing.assert_allclose(metrics.psnr(A, B, data_range=255), expected, rtol=1e-5)


def test_refuses_other_shapes_and_bad_ranges():
    with pytest.raises(ValueError, match="share a shape"):
        metrics.mse(A, B[0])
    with pytest.raises(ValueError, match="data_range"):
        metrics.psnr(A, B, data_range=0)


def test_numpy_and_jax_arrays_give_one_answer_and_one_refusal():
    holed = np.where(B == 7, np.nan, B)
    for kind in (np.asarray, jnp.asarray):
        expected = -20 * np.log10(oracle.normalized_root_mse(B[0], A[0]))
        np.testing.assert_allclose(metrics.snr(kind(A), kind(B))[0], expected, rtol=1e-5)
        with pytest.raises(ValueError, match="reference holds NaN"):
            metrics.mse(kind(A), kind(holed))
