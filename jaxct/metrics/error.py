"""Pixel-wise error against a reference. Each takes `(..., H, W)` and gives one value a slice."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ops.arrays import as_float, is_concrete


def as_pair(image: ArrayLike, reference: ArrayLike) -> tuple[Array, Array]:
    if np.shape(image) != np.shape(reference) or np.ndim(image) < 2:
        raise ValueError(
            f"image and reference must share a shape (..., H, W), not {np.shape(image)} and "
            f"{np.shape(reference)}"
        )
    return as_float(image), as_float(reference, "reference")


def check_range(data_range: ArrayLike) -> None:
    if np.ndim(data_range) != 0 or (is_concrete(data_range) and not 0 < np.asarray(data_range) < np.inf):
        raise ValueError(f"data_range must be a positive number, not {data_range!s}")


@jax.jit
def _mse(image: Array, reference: Array) -> Array:
    return ((image - reference) ** 2).mean((-2, -1))


def mse(image: ArrayLike, reference: ArrayLike) -> Float[Array, " *stack"]:
    """The mean squared error."""
    return _mse(*as_pair(image, reference))


def psnr(image: ArrayLike, reference: ArrayLike, *, data_range: ArrayLike) -> Float[Array, " *stack"]:
    """The peak signal-to-noise ratio in dB: 10 log₁₀(data_range² / MSE). Nothing is clipped."""
    check_range(data_range)
    return 20 * jnp.log10(data_range) - 10 * jnp.log10(mse(image, reference))


def snr(image: ArrayLike, reference: ArrayLike) -> Float[Array, " *stack"]:
    """The signal-to-noise ratio in dB: 10 log₁₀(Σ reference² / Σ error²)."""
    image, reference = as_pair(image, reference)
    return 10 * jnp.log10(_mse(reference, jnp.zeros(())) / _mse(image, reference))
