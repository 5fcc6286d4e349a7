"""Statistics of regions of interest."""

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxct.ops.arrays import as_float, is_concrete
from jaxct.ops.masks import check_mask


def disc(
    shape: tuple[int, ...], centre: tuple[float | int, ...], radius: float | int
) -> Bool[np.ndarray, "h w"]:
    """A round region, with its centre as `(row, column)`, in pixels."""
    down, across = np.ogrid[: shape[-2], : shape[-1]]
    return np.hypot(down - centre[0], across - centre[1]) <= radius


def roi_deviation(image: ArrayLike, roi: ArrayLike) -> Float[Array, " *stack"]:
    """The standard deviation in each slice, over the pixels where `roi` is true."""
    image = as_float(image)
    roi = check_mask(roi, image.shape)
    if is_concrete(roi) and not np.asarray(roi).any((-2, -1)).all():
        raise ValueError("roi holds no pixel")
    return image.std((-2, -1), where=jnp.broadcast_to(roi, image.shape))
