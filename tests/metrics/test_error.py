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
