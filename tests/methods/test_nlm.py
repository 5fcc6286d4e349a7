import numpy as np
import pytest
from skimage.data import camera
from skimage.restoration import denoise_nl_means

import jaxct


def test_is_as_good_as_scikit_image():
    clean = np.float32(camera()[100:228, 200:328])
    noisy = np.float32(clean + np.random.default_rng(0).normal(0, 25, clean.shape))
    ours, theirs = jaxct.nlm(noisy, 25.0), denoise_nl_means(noisy, 5, 6, 0.7 * 25, sigma=25)
    ours, theirs = (float(jaxct.metrics.psnr(x, clean, data_range=255)) for x in (ours, theirs))
    assert ours == pytest.approx(theirs, abs=0.4)
