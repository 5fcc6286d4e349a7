"""Parallel-beam projection, its adjoint, and filtered back-projection.

Lengths are in pixels and angles in radians. A sinogram is `(views, detectors)`, with detectors one pixel
apart. At angle 0 the rays run down the columns. `centre` is the detector position, counted from 0, of the
rotation axis, which passes through the middle of the image; by default it is the middle of the detector.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ops.arrays import as_float, as_image, is_concrete

Filter = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann"]
Shape = tuple[int, ...]

# Each takes the frequency in cycles per pixel.
_WINDOWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ramp": np.ones_like,
    "shepp-logan": np.sinc,
    "cosine": lambda f: np.cos(np.pi * f),
    "hamming": lambda f: 0.54 + 0.46 * np.cos(2 * np.pi * f),
    "hann": lambda f: 0.5 + 0.5 * np.cos(2 * np.pi * f),
}


def view_angles(views: int) -> Float[Array, " views"]:
    """Evenly spaced angles over half a turn."""
    if views < 1:
        raise ValueError(f"views must be at least 1, not {views}")
    return jnp.asarray(np.arange(views) * np.pi / views)


def _check_geometry(
    angles: ArrayLike, centre: ArrayLike | None, detectors: int, like: Array
) -> tuple[Array, Array]:
    angles = as_float(angles, "angles").astype(like.dtype)
    if angles.ndim != 1 or not len(angles):
        raise ValueError(f"angles must be a list of at least one angle, not of shape {angles.shape}")
    if is_concrete(angles) and np.ptp(np.asarray(angles)) > 4 * np.pi:
        raise ValueError(f"angles must be in radians, but they span {np.ptp(np.asarray(angles)):.4g}")
    centre = as_float((detectors - 1) / 2 if centre is None else centre, "centre").astype(like.dtype)
    if centre.ndim or (is_concrete(centre) and not 0 <= np.asarray(centre) <= detectors - 1):
        raise ValueError(
            f"centre must be a position on the detector, from 0 to {detectors - 1}, not {centre}"
        )
    return angles, centre


def check_scan(
    sinogram: ArrayLike, angles: ArrayLike, shape: Shape | None = None, centre: ArrayLike | None = None
) -> tuple[Array, Array, Shape, Array]:
    """The arguments, checked and with their defaults. The image is by default as wide as the detector."""
    if np.ndim(sinogram) != 2 or np.shape(angles) != np.shape(sinogram)[:1]:
        raise ValueError(
            f"a sinogram of shape {np.shape(sinogram)} does not fit angles of shape {np.shape(angles)}: "
            "it must be (views, detectors), with one view for each angle"
        )
    sinogram = as_image(sinogram, "sinogram")
    shape = (sinogram.shape[1],) * 2 if shape is None else tuple(shape)
    if len(shape) != 2 or min(shape) < 1:
        raise ValueError(f"shape must be (H, W), not {shape}")
    angles, centre = _check_geometry(angles, centre, sinogram.shape[1], sinogram)
    return sinogram, angles, shape, centre


def _centred(count: int, dtype: np.dtype) -> Array:
    return jnp.arange(count, dtype=dtype) - (count - 1) / 2


def _rounded(product: Array) -> Array:
    """Keep a product out of a fused multiply-add.

    XLA may compute a position twice, for its floor and for its fraction. If only one of them is fused, the
    two disagree by a whole sample wherever a ray passes through a pixel's centre.
    """
    return jnp.minimum(product, 1e9)


def _neighbours(lines: Array, start: ArrayLike, position: Array, length: int) -> tuple[Array, Array, Array]:
    """The samples on both sides of each position, in lines padded with (1, 2) zeros, and its fraction."""
    position = jnp.clip(position + 1, 0, length + 1)
    whole = jnp.floor(position)
    index = start + whole.astype(jnp.int32)
    left, right = (
        lines.at[index + i].get(mode="promise_in_bounds", wrap_negative_indices=False) for i in (0, 1)
    )
    return left, right, position - whole


def detectors_for(shape: Shape) -> int:
    """Enough to span the image's diagonal, and aligned with its columns."""
    return shape[1] + 2 * math.ceil((math.hypot(*shape) - shape[1]) / 2 + 1)


def project(
    image: ArrayLike, angles: ArrayLike, *, detectors: int | None = None, centre: ArrayLike | None = None
) -> Float[Array, "views detectors"]:
    """Line integrals by Joseph's method: a ray is interpolated in each row or column that it crosses.

    By default the detectors span the image's diagonal.
    """
    image = as_image(image)
    detectors = detectors_for(image.shape) if detectors is None else detectors
    return _project(image, *_check_geometry(angles, centre, detectors, image), detectors)


@partial(jax.jit, static_argnums=3)
def _project(image: Array, angles: Array, centre: Array, detectors: int) -> Array:
    offset = jnp.arange(detectors, dtype=image.dtype)[None, :] - centre

    def through_rows(rows: Array, along: Array, down: Array) -> Array:
        count, length = rows.shape[0], rows.shape[1] - 3
        position = _rounded((offset - _rounded(down * _centred(count, image.dtype)[:, None])) * (1 / along))
        start = (jnp.arange(count, dtype=jnp.int32) * rows.shape[1])[:, None]
        left, right, fraction = _neighbours(rows.ravel(), start, position + (length - 1) / 2, length)
        return (left + fraction * (right - left)).sum(0) / jnp.abs(along)

    rows, columns = (jnp.pad(lines, ((0, 0), (1, 2))) for lines in (image, image.T))

    @jax.checkpoint
    def view(angle: Array) -> Array:
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        steep = jnp.abs(cos) >= jnp.abs(sin)
        return lax.cond(
            steep, lambda: through_rows(rows, cos, -sin), lambda: through_rows(columns, -sin, cos)
        )

    return lax.map(view, angles)


@partial(jax.jit, static_argnums=(2, 4))
def _smear(sinogram: Array, angles: Array, shape: Shape, centre: Array, as_adjoint: bool) -> Array:
    """Sum the views at each pixel, under a triangle: one detector wide, or as wide as `project` has it."""
    y, x = _centred(shape[0], sinogram.dtype)[:, None], _centred(shape[1], sinogram.dtype)[None, :]

    @jax.checkpoint
    def one_view(line: Array, cos: Array, sin: Array) -> Array:
        left, right, fraction = _neighbours(
            line, 0, _rounded(x * cos) - _rounded(y * sin) + centre, sinogram.shape[1]
        )
        if not as_adjoint:
            return left + fraction * (right - left)
        slope = 1 / jnp.maximum(jnp.abs(cos), jnp.abs(sin))
        return slope * (
            left * jnp.maximum(1 - fraction * slope, 0) + right * jnp.maximum(1 - (1 - fraction) * slope, 0)
        )

    views = jnp.pad(sinogram, ((0, 0), (1, 2))), jnp.cos(angles), jnp.sin(angles)
    return lax.scan(
        lambda image, view: (image + one_view(*view), None), jnp.zeros(shape, sinogram.dtype), views
    )[0]


def backproject(
    sinogram: ArrayLike, angles: ArrayLike, shape: Shape | None = None, *, centre: ArrayLike | None = None
) -> Float[Array, "h w"]:
    """The exact adjoint of `project`."""
    return _smear(*check_scan(sinogram, angles, shape, centre), True)


def fbp(
    sinogram: ArrayLike,
    angles: ArrayLike,
    shape: Shape | None = None,
    *,
    centre: ArrayLike | None = None,
    filter: Filter = "ramp",
) -> Float[Array, "h w"]:
    """Filtered back-projection. The filters run from sharp to soft, and the angles may be uneven."""
    if filter not in _WINDOWS:
        raise ValueError(f"filter must be one of {', '.join(_WINDOWS)}, not {filter!r}")
    return _fbp(*check_scan(sinogram, angles, shape, centre), filter)


def ramp_response(length: int) -> np.ndarray:
    """Sampled in space, as sampling it in frequency would shift the image's mean."""
    lag = np.minimum(np.arange(length), length - np.arange(length))
    kernel = -(lag % 2) / (np.pi * np.maximum(lag, 1)) ** 2
    kernel[0] = 0.25
    return np.fft.rfft(kernel).real


def _view_weights(angles: Array) -> Array:
    """Each view's share of the half turn. A missing wedge is not given to the two views beside it."""
    order = jnp.argsort(angles % np.pi)
    turned = (angles % np.pi)[order]
    gaps = jnp.minimum(jnp.diff(turned, append=turned[:1] + np.pi), 8 * np.pi / len(angles))
    shares = jnp.zeros_like(angles).at[order].set(gaps + jnp.roll(gaps, 1))
    return shares * (np.pi / shares.sum())


@partial(jax.jit, static_argnums=(2, 4))
def _fbp(sinogram: Array, angles: Array, shape: Shape, centre: Array, filter: Filter) -> Array:
    detectors = sinogram.shape[1]
    # The filter spreads a view past the detector's ends, and the image's corners need that part.
    margin = max(0, math.ceil(math.hypot(*shape) - detectors) // 2 + 1) + detectors // 8
    length = 2 ** math.ceil(math.log2(2 * detectors + 2 * margin))
    response = ramp_response(length) * _WINDOWS[filter](np.fft.rfftfreq(length))
    weights = _view_weights(angles)[:, None] * jnp.asarray(response, sinogram.dtype)[None, :]
    filtered = jnp.fft.irfft(jnp.fft.rfft(jnp.pad(sinogram, ((0, 0), (margin, 0))), length) * weights)
    return _smear(filtered[:, : detectors + 2 * margin], angles, shape, centre + margin, False)
