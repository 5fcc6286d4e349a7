"""Separable linear filters on one image."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

_TAPS_AT_ONCE = 12  # with many more in one expression, XLA stops vectorising


def _slide(image: Array, taps: ArrayLike, axis: int) -> Array:
    weights = jnp.asarray(taps, image.dtype)
    count = len(weights)
    length = image.shape[axis] - count + 1
    steps = -(-count // _TAPS_AT_ONCE)
    each = -(-count // steps)

    def weighted(part: Array, weights: Array) -> Array:
        terms = [weights[i] * lax.slice_in_dim(part, i, i + length, axis=axis) for i in range(each)]
        return sum(terms[1:], terms[0])

    # Without the barrier, whatever made the image is computed again for each tap.
    image = lax.optimization_barrier(image)
    first = weighted(image, weights)
    if steps == 1:
        return first

    def add(step: Array, total: Array) -> Array:
        start = jnp.minimum(step * each, count - each)  # the last step overlaps, and skips what is done
        own = jnp.where(
            start + jnp.arange(each) >= step * each, lax.dynamic_slice(weights, [start], [each]), 0
        )
        return total + weighted(lax.dynamic_slice_in_dim(image, start, length + each - 1, axis), own)

    return lax.fori_loop(1, steps, add, lax.optimization_barrier(first))


def correlate_valid(image: Float[Array, "h w"], down: ArrayLike, across: ArrayLike) -> Float[Array, "r c"]:
    """Correlate with the outer product of two kernels, where it fits inside the image."""
    return _slide(_slide(image, down, 0), across, 1)


def correlate(image: Float[Array, "h w"], down: ArrayLike, across: ArrayLike) -> Float[Array, "h w"]:
    """The same for kernels of odd length, with a mirrored border."""
    margins = [(np.shape(taps)[0] // 2,) * 2 for taps in (down, across)]
    return correlate_valid(jnp.pad(image, margins, "symmetric"), down, across)


def gaussian_taps(sigma: ArrayLike, radius: int) -> Float[Array, " taps"]:
    """A Gaussian that sums to one, and is a single spike at a deviation of zero."""
    taps = jnp.exp(-((np.arange(-radius, radius + 1) / jnp.maximum(sigma, 0.05)) ** 2) / 2)
    return taps / taps.sum()


def blur(image: Float[Array, "h w"], sigma: float) -> Float[Array, "h w"]:
    """A Gaussian filter of fixed deviation."""
    taps = gaussian_taps(sigma, math.ceil(2.5 * sigma))
    return correlate(image, taps, taps)


def box_mean(image: Float[Array, "h w"], radius: int) -> Float[Array, "h w"]:
    """The mean in a square window, which is cut at the border."""
    ones = np.ones(2 * radius + 1)
    down, across = (
        jnp.asarray(1 / np.convolve(np.ones(n), ones)[radius : radius + n], image.dtype) for n in image.shape
    )
    return correlate_valid(jnp.pad(image, radius), ones, ones) * down[:, None] * across[None]


def box_moments(image: Float[Array, "h w"], radius: int) -> tuple[Float[Array, "h w"], Float[Array, "h w"]]:
    """The local mean and variance. For float32's sake, the image should be near zero."""
    mean = box_mean(image, radius)
    return mean, jnp.maximum(box_mean(image**2, radius) - mean**2, 0)
