import numpy as np
import pytest
import pywt

from jaxct.noise import wavelet_sigma


@pytest.mark.parametrize("shape", [(64, 64), (37, 50), (3, 3), (2, 2)])
def test_matches_pywavelets(shape):
    image = np.random.default_rng(0).normal(0, 7, shape)
    expected = np.median(np.abs(pywt.dwt2(image, "db2")[1][2])) / 0.6745
    assert float(wavelet_sigma(image)) == pytest.approx(expected, rel=1e-4)
