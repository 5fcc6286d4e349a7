"""From a detector's counts to a sinogram and its rotation axis."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ct.projection import check_scan
from jaxct.ops.arrays import as_float, as_image, is_concrete, matmul

_DEAD = 0.02  # a pixel whose response is under this share of the typical one


def _mean_frame(frames: ArrayLike, name: str, detectors: int) -> Array:
    frames = as_float(frames, name)
    if frames.ndim > 2 or frames.shape[-1:] not in ((), (detectors,)) or not frames.size:
        raise ValueError(f"{name} of shape {frames.shape} do not fit a sinogram with {detectors} detectors")
    return jnp.broadcast_to(jnp.atleast_2d(frames).mean(0, keepdims=True), (1, detectors))


def line_integrals(
    counts: ArrayLike, flats: ArrayLike, darks: ArrayLike = 0.0
) -> Float[Array, "views detectors"]:
    """-log((counts - darks) / (flats - darks)), as a sinogram.

    A reading from a dead pixel, or one at or under the dark level, is interpolated from its view's nearest
    good readings.

    Args:
        counts: `(views, detectors)`.
        flats: With the beam on and no object: `(frames, detectors)`, `(detectors,)` or a number.
        darks: Likewise, with the beam off.
    """
    counts = as_image(counts, "counts")
    flat, dark = (_mean_frame(x, name, counts.shape[1]) for x, name in ((flats, "flats"), (darks, "darks")))
    if is_concrete(flat, dark) and (failing := int((flat <= dark).sum())) > counts.shape[1] / 4:
        raise ValueError(
            f"the flats are not above the darks at {failing} of {counts.shape[1]} detectors. Swapped?"
        )
    return _line_integrals(counts - dark, flat - dark)


@jax.jit
def _line_integrals(signal: Array, response: Array) -> Array:
    good = (response > _DEAD * jnp.abs(jnp.median(response))) & (signal > 0)
    values = jnp.log(jnp.where(good, response, 1) / jnp.where(good, signal, 1))
    count = signal.shape[1]
    index = jnp.arange(count)[None, :]
    before = lax.cummax(jnp.where(good, index, -1), 1)
    after = lax.cummin(jnp.where(good, index, count), 1, reverse=True)
    before, after = jnp.where(before < 0, after, before), jnp.where(after == count, before, after)
    left, right = (jnp.take_along_axis(values, i, 1, mode="clip") for i in (before, after))
    return left + (right - left) * (index - before) / jnp.maximum(after - before, 1)


def find_centre(sinogram: ArrayLike, angles: ArrayLike) -> Float[Array, ""]:
    """The rotation axis on the detector, for an object that stays in view.

    The object's centre of mass traces a sinusoid about the axis.
    """
    sinogram, angles, _, _ = check_scan(sinogram, angles)
    if len(angles) < 3:
        raise ValueError("finding the centre needs at least three views")
    # A drifting beam adds a constant to a view, which would pull its centre of mass to the middle.
    rim = max(1, sinogram.shape[1] // 50)
    mass = sinogram - jnp.median(jnp.hstack([sinogram[:, :rim], sinogram[:, -rim:]]), 1, keepdims=True)
    if is_concrete(mass) and not (np.asarray(mass).sum(1) > 0).all():
        raise ValueError("a view shows no object: pass line integrals, not counts")
    traced = matmul(mass, jnp.arange(mass.shape[1], dtype=mass.dtype)) / mass.sum(1)
    waves = jnp.stack([jnp.ones_like(angles), jnp.cos(angles), jnp.sin(angles)], 1)
    return jnp.linalg.lstsq(waves, traced)[0][0]
