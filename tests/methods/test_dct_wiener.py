from itertools import product

import numpy as np
from scipy.fft import dctn, idctn

import jaxct


def literal_stage(image, guide, gain, corner):
    """One block at a time, with SciPy's transform, for white noise of deviation 1."""
    padded, guide = (np.pad(x, 16, "symmetric") for x in (image, guide))
    total, count = np.zeros_like(padded), np.zeros_like(padded)
    window = np.outer(np.kaiser(8, 1.6), np.kaiser(8, 1.6))
    for down, across in np.add(corner, [(0, 0), (1, 4), (3, 7), (4, 3), (5, 6), (7, 2)]):
        for top, left in product(range(down, len(padded) - 7, 8), range(across, padded.shape[1] - 7, 8)):
            block = np.s_[top : top + 8, left : left + 8]
            kept = gain(dctn(guide[block], norm="ortho") ** 2)
            kept[0, 0] = 1
            weight = window / (0.8 + (kept**2).sum() - 1)
            total[block] += weight * idctn(kept * dctn(padded[block], norm="ortho"), norm="ortho")
            count[block] += weight
    return total[16:-16, 16:-16] / count[16:-16, 16:-16]


def test_matches_a_literal_version():
    image = np.random.default_rng(0).normal(size=(27, 38)) + 6 * (np.arange(38) > 17)
    pilot = literal_stage(image, image, lambda p: p**4 / (p**4 + 3.0**8), (0, 0))
    expected = literal_stage(image, pilot, lambda p: p / (p + 0.7), (2, 1))
    np.testing.assert_allclose(
        jaxct.dct_wiener(image, 1.0, threshold=3, shrink=0.7, tilt=0), expected, atol=1e-4
    )
