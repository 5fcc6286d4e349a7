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
from jaxct.ops.arrays import add_up, matmul
from jaxct.ops.blocks import BLOCK, BLOCK_DCT, IS_MEAN, RADIUS, kaiser
from jaxct.ops.phases import Phases

# Shifts of the block grid, far apart. The second step has others, so it does not confirm the first's errors.
_PILOT_SHIFTS = np.array([(0, 0), (1, 4), (3, 7), (4, 3), (5, 6), (7, 2)])
_SHIFTS = (_PILOT_SHIFTS + np.array([2, 1])) % BLOCK
_WINDOW = kaiser(BLOCK, 1.6)
_FREQUENCY, _IS_MEAN = RADIUS[:, None] / 4, IS_MEAN[:, None]


def _shrink_blocks(
    image: Array, guide: Array | None, noise: NoiseModel, gain: Callable[[Array], Array], shifts: np.ndarray
) -> Array:
    """Scale each coefficient by `gain` of the guide's power over the noise's, and average the shifts."""
    phases = Phases(image.shape)
    planes = [phases.split(x) for x in (image, guide) if x is not None]
    level, colour = map(phases.list_blocks, noise.local_spectrum(BLOCK))
    whiten = lax.rsqrt(colour) / level
    analysis, synthesis = (jnp.asarray(x, image.dtype) for x in (BLOCK_DCT, (BLOCK_DCT * _WINDOW).T))

    @jax.checkpoint
    def add_shift(total: Array, shift: Array) -> tuple[Array, Array]:
        coefficients = [matmul(analysis, phases.blocks(x, shift)) for x in planes]
        scale, shape = (phases.nearest(x, shift) for x in (whiten, colour))
        kept = jnp.where(_IS_MEAN, 0, gain(jnp.clip(coefficients[-1] * scale, -1e3, 1e3) ** 2))
        # Blocks with less noise left in them count for more.
        weight = 1 / (0.8 + add_up(kept**2 * shape))
        removed = jnp.where(_IS_MEAN, 0, (1 - kept) * weight[None] * coefficients[0])
        return phases.add(total, matmul(synthesis, removed), shift), weight

    total, weights = lax.scan(add_shift, jnp.zeros_like(planes[0]), jnp.asarray(shifts, jnp.int32))
    return image - phases.join(total) / phases.join(phases.cover(weights, _WINDOW, shifts))


def under_threshold(power: Array) -> Array:
    """A step from 1 to 0 at a power of 1, smooth enough for a gradient."""
    return 1 / (1 + jnp.minimum(power, 100) ** 4)


def threshold_blocks(
    image: Array, noise: NoiseModel, threshold: Scalar, tilt: Scalar, shifts: np.ndarray
) -> Array:
    """Drop the coefficients under `threshold` deviations, with a lower bar at low frequencies."""
    bar = jnp.asarray(threshold**2 * jnp.asarray(_FREQUENCY, image.dtype) ** tilt, image.dtype)
    return _shrink_blocks(image, None, noise, lambda power: 1 - under_threshold(power / bar), shifts)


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
        return 1 - shrink / (shrink + power * jnp.asarray(_FREQUENCY, power.dtype) ** -tilt)

    pilot = threshold_blocks(image, noise, threshold, 0.6 * tilt, _PILOT_SHIFTS)
    return _shrink_blocks(image, pilot, noise, wiener, _SHIFTS)
