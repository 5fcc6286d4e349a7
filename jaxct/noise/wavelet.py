"""The classic estimate of white noise."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ops.arrays import as_image
from jaxct.ops.filters import correlate_valid

_DB2_HIGH_PASS = np.array([1 - 3**0.5, 3**0.5 - 3, 3 + 3**0.5, -1 - 3**0.5]) / 32**0.5


def wavelet_sigma(image: ArrayLike) -> Float[Array, ""]:
    """median |HH| / 0.6745 on the finest db2 band. It reads several times too low on soft-kernel CT."""
    return _wavelet_sigma(as_image(image))


@jax.jit
def _wavelet_sigma(image: Array) -> Array:
    padded = jnp.pad(image, (2, 3), "symmetric")
    return jnp.median(jnp.abs(correlate_valid(padded, _DB2_HIGH_PASS, _DB2_HIGH_PASS)[::2, ::2])) / 0.6745
