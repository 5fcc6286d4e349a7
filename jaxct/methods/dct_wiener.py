"""Shrinkage of a sliding DCT against the local noise spectrum."""

from collections.abc import Callable
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxct.methods.contract import Range, Scalar, method
from jaxct.noise import NoiseModel
from jaxct.ops.arrays import matmul
from jaxct.ops.blocks import (
    BLOCK,
    BLOCK_DCT,
    IS_MEAN,
    RADIUS,
    along_last,
    dct,
    from_blocks,
    kaiser,
    to_blocks,
)

# Shifts of the block grid, each in a row and a column of its own. They come within 0.03 dB of all 64.
_SHIFTS = np.array([(i, 3 * i % BLOCK) for i in range(BLOCK)])
_WINDOW = kaiser(BLOCK, 1.6)


def _shrink_blocks(
    image: Array, guide: Array | None, noise: NoiseModel, gain: Callable[[Array], Array]
) -> Array:
    """Scale each coefficient by `gain` of the guide's power over the noise's, and average the shifts."""
    height, width = image.shape
    level, colour = (jnp.pad(x, ((1, 1), (1, 1), (0, 0)), "edge") for x in noise.local_spectrum(BLOCK))
    whiten = lax.rsqrt(colour) / level
    rows, columns = (side - 1 for side in level.shape[:2])
    size = (rows * BLOCK, columns * BLOCK)
    margin = ((BLOCK, size[0] - height), (BLOCK, size[1] - width))
    padded = [jnp.pad(x, margin, "symmetric") for x in (image, guide) if x is not None]
    synthesis = jnp.asarray(BLOCK_DCT * _WINDOW, image.dtype)

    @jax.checkpoint
    def add_shift(sums: tuple[Array, Array], shift: Array) -> tuple[tuple[Array, Array], None]:
        coefficients = [dct(to_blocks(lax.dynamic_slice(x, shift, size))) for x in padded]
        nearest = (*(2 * shift // BLOCK), jnp.zeros((), shift.dtype))
        scale, shape = (lax.dynamic_slice(x, nearest, (rows, columns, 64)) for x in (whiten, colour))
        kept = jnp.where(
            along_last(IS_MEAN, scale), 0, gain(jnp.clip(coefficients[-1] * scale, -1e3, 1e3) ** 2)
        )
        # Blocks with less noise left in them count for more.
        weight = 1 / (0.8 + (kept**2 * shape).sum(-1, keepdims=True))
        removed = jnp.where(along_last(IS_MEAN, scale), 0, (1 - kept) * weight * coefficients[0])
        parts = matmul(removed, synthesis), weight * along_last(_WINDOW, weight)
        total, count = (
            lax.dynamic_update_slice(s, lax.dynamic_slice(s, shift, size) + from_blocks(part), shift)
            for s, part in zip(sums, parts, strict=True)
        )
        return (total, count), None

    zeros = jnp.zeros_like(padded[0])
    (total, count), _ = lax.scan(add_shift, (zeros, zeros), jnp.asarray(_SHIFTS))
    inside = np.s_[BLOCK : BLOCK + height, BLOCK : BLOCK + width]
    return image - total[inside] / count[inside]


def under_threshold(power: Array) -> Array:
    """A step from 1 to 0 at a power of 1, smooth enough for a gradient."""
    return 1 / (1 + jnp.minimum(power, 100) ** 4)


def threshold_blocks(image: Array, noise: NoiseModel, threshold: Scalar, tilt: Scalar) -> Array:
    """Drop the coefficients under `threshold` deviations, with a lower bar at low frequencies."""
    bar = jnp.asarray(threshold**2 * (RADIUS / 4) ** tilt, image.dtype)[None, None]
    return _shrink_blocks(image, None, noise, lambda power: 1 - under_threshold(power / bar))


@method
def dct_wiener(
    image: Float[Array, "h w"],
    noise: NoiseModel,
    *,
    threshold: Annotated[Scalar, Range(0.5, 8, power=1)] = 3.48,
    shrink: Annotated[Scalar, Range(0.02, 20, power=2)] = 0.88,
    tilt: Annotated[Scalar, Range(0, 2)] = 0.73,
) -> Float[Array, "h w"]:
    """The fast method: a threshold, then a Wiener filter, on a sliding 8×8 DCT.

    A smooth threshold at `threshold` √v makes a pilot p, where v is the noise's local variance at each
    frequency. The image's coefficients are then scaled by p² / (p² + `shrink` v). Both steps are gentler at
    low frequencies, where anatomy is likelier, and neither changes a block's mean.

    Args:
        image: One `(H, W)` slice.
        noise: A NoiseModel, the deviation of white noise, or `None` to measure it.
        threshold: Higher removes more noise specks, and more faint detail.
        shrink: Higher is smoother.
        tilt: Higher spares low frequencies more, and high ones less.

    Example:
        >>> noisy = 20 * jax.random.normal(jax.random.key(0), (64, 64))
        >>> bool(dct_wiener(noisy).std() < 4)
        True
    """

    def wiener(power: Array) -> Array:
        return 1 - shrink / (shrink + power * along_last(RADIUS / 4, power) ** -tilt)

    pilot = threshold_blocks(image, noise, threshold, 0.6 * tilt)
    return _shrink_blocks(image, pilot, noise, wiener)
