"""Finding the pixels that are not data, and filling them."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxct.ops.arrays import add_up, as_array


def check_mask(mask: ArrayLike, shape: tuple[int, ...]) -> Array | np.ndarray:
    """A mask for images of this shape: one for them all, or one each."""
    array = as_array(mask)
    if array.shape not in (shape, shape[-2:]):
        raise ValueError(f"mask has shape {array.shape}, but the image has {shape}")
    return array.astype(bool, copy=False)


def _run_from_border(image: Array, seeds: Array, axis: int, border: int) -> Array:
    """The pixels that continue a seed at index `border` of an axis along it, at the same value."""
    value, seed = (lax.index_in_dim(x, border, axis) for x in (image, seeds))
    depth = abs(lax.broadcasted_iota(jnp.int32, image.shape, axis) - border)
    end = jnp.where(image == value, image.shape[axis], depth).min(axis, keepdims=True)
    return seed & (depth < end)


def flat_centres(image: Float[Array, "h w"]) -> Bool[Array, "h w"]:
    """The pixels that equal all eight of their neighbours."""
    if min(image.shape) < 3:
        return jnp.zeros(image.shape, bool)
    centre = image[:, 1:-1]
    row = (image[:, :-2] == centre) & (image[:, 2:] == centre)
    column = (centre[:-2] == centre[1:-1]) & (centre[2:] == centre[1:-1])
    return jnp.pad(row[:-2] & row[1:-1] & row[2:] & column, 1)


def constant_background(image: Float[Array, "h w"]) -> Bool[Array, "h w"]:
    """Constant regions, at least 3×3, that lie at the image's minimum or run straight to its border."""
    flat = jnp.pad(flat_centres(image), 1)
    flat = flat[:-2] | flat[1:-1] | flat[2:]
    flat = flat[:, :-2] | flat[:, 1:-1] | flat[:, 2:]
    mask = flat & (image == image.min())
    for axis, side in enumerate(image.shape):
        mask |= _run_from_border(image, flat, axis, 0) | _run_from_border(image, flat, axis, side - 1)
    return mask


def fill(image: Float[Array, "h w"], mask: Bool[Array, "h w"]) -> Float[Array, "h w"]:
    """Replace each masked pixel by the mean of the data around it, at the finest scale that has any."""
    return _fill(jnp.where(mask, 0, image), (~mask).astype(image.dtype))


def _fill(total: Array, count: Array, factor: int = 4) -> Array:
    mean = total / jnp.maximum(count, 1)
    if total.size == 1:
        return mean
    height, width = total.shape

    def pool(values: Array) -> Array:
        values = jnp.pad(values, ((0, -height % factor), (0, -width % factor)))
        tiles = values.reshape(len(values) // factor, factor, -1, factor)
        return add_up(add_up(tiles.transpose(1, 3, 0, 2)))

    # Without the barrier, the whole pyramid is computed again for each pixel.
    sums = lax.optimization_barrier(jnp.stack([pool(total), pool(count)]))
    around = lax.reduce_window(sums, 0.0, lax.add, (1, 3, 3), (1, 1, 1), "SAME")
    coarse = _fill(*jnp.where(sums[1:] > 0, sums, around)).repeat(factor, 0).repeat(factor, 1)
    return jnp.where(count > 0, mean, coarse[:height, :width])
