import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from jaxct.ops.filters import correlate


@pytest.mark.parametrize("taps", [1, 5, 13, 29])
def test_correlate_matches_scipy(taps):
    random = np.random.default_rng(0)
    image, down, across = random.normal(size=(20, 31)), random.normal(size=taps), random.normal(size=3)
    expected = ndimage.correlate(image, np.outer(down, across))
    np.testing.assert_allclose(correlate(jnp.asarray(image), down, across), expected, atol=1e-4)
