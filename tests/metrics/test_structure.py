import cv2
import numpy as np
import pytest
from scipy.ndimage import laplace
from skimage.metrics import structural_similarity

from jaxct import ct, metrics

REFERENCE = np.float64(ct.body_phantom(96))[:, 5:80]
IMAGES = REFERENCE + np.random.default_rng(0).normal(0, [[[5]], [[60]]], (2, *REFERENCE.shape))
REFERENCES = np.broadcast_to(REFERENCE, IMAGES.shape)


def test_ssim_matches_scikit_image():
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 2000}
    expected = [structural_similarity(image, REFERENCE, **options) for image in IMAGES]
    np.testing.assert_allclose(metrics.ssim(IMAGES, REFERENCES, data_range=2000), expected, atol=1e-4)
    with pytest.raises(ValueError, match="at least 11×11"):
        metrics.ssim(REFERENCE[:5], REFERENCE[:5], data_range=1)


def test_beta_snr_and_deviation_match_numpy():
    edges = [laplace(x)[1:-1, 1:-1].ravel() for x in (REFERENCE, *IMAGES)]
    np.testing.assert_allclose(metrics.beta(IMAGES, REFERENCES), np.corrcoef(edges)[0, 1:], atol=1e-5)
    snr = 10 * np.log10((REFERENCE**2).sum() / ((IMAGES - REFERENCE) ** 2).sum((1, 2)))
    np.testing.assert_allclose(metrics.snr(IMAGES, REFERENCES), snr, rtol=1e-5)
    roi = metrics.disc(IMAGES.shape, (40, 25), 6)
    np.testing.assert_allclose(metrics.roi_deviation(IMAGES, roi), IMAGES[:, roi].std(1), rtol=1e-5)


def test_gmsd_matches_opencv():
    images, reference = (np.float32(np.clip(x[..., :74] / 8 + 128, 0, 255)) for x in (IMAGES, REFERENCE))
    for image in images:
        expected = cv2.quality.QualityGMSD_compute(reference, image)[0][0]
        assert float(metrics.gmsd(image, reference, data_range=255)) == pytest.approx(expected, rel=1e-3)
