import numpy as np
import pytest

import jaxct


def test_recovers_a_quadratic():
    y, x = np.mgrid[-10:10, -12:12]
    image = 3 + 2 * x - y + 0.5 * x**2 - 0.3 * x * y + 0.2 * y**2
    expected = np.broadcast_arrays(image, 2 + x - 0.3 * y, -1 - 0.3 * x + 0.4 * y, 1, -0.3, 0.4)
    found = np.array(jaxct.regression_estimates(image, h=1.5, ksize=7))
    np.testing.assert_allclose(found[:, 3:-3, 3:-3], np.array(expected)[:, 3:-3, 3:-3], atol=1e-4)


@pytest.mark.parametrize(("h", "ksize"), [(0.5, 3), (2.0, 9)])
def test_matches_least_squares_at_each_pixel(h, ksize):
    image = np.random.default_rng(0).normal(size=(10, 13))
    b, a = (np.mgrid[:ksize, :ksize] - ksize // 2).reshape(2, -1)
    root = np.exp(-(a**2 + b**2) / (4 * h**2))
    design = np.transpose([a**0, a, b, a**2 / 2, a * b, b**2 / 2]) * root[:, None]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, ksize // 2, "symmetric"), (ksize, ksize))
    expected = [[np.linalg.lstsq(design, w.ravel() * root)[0] for w in row] for row in windows]
    np.testing.assert_allclose(
        np.dstack(jaxct.regression_estimates(image, h=h, ksize=ksize)), expected, atol=1e-5
    )


def test_strength_blends_a_method_that_ignores_the_noise():
    image = np.random.default_rng(0).normal(size=(20, 20))
    half = jaxct.denoise(image, "kernel_regression", strength=0.5, keep=0)
    np.testing.assert_allclose(half, (image + jaxct.kernel_regression(image)) / 2, atol=1e-5)
