"""Parallel-beam projection and filtered back-projection. Lengths are in pixels and angles in radians."""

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

from jaxct.ops.arrays import as_float, as_image

Filter = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann"]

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


def _centred(count: int, dtype: np.dtype) -> Array:
    return jnp.arange(count, dtype=dtype) - (count - 1) / 2


def _neighbours(lines: Array, start: ArrayLike, position: Array, length: int) -> tuple[Array, Array, Array]:
    """The samples on both sides of each position, in lines padded with (1, 2) zeros, and its fraction."""
    position = jnp.clip(position + 1, 0, length + 1)
    whole = jnp.floor(position)
    index = start + whole.astype(jnp.int32)
    left, right = (
        part.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for part in (lines[:-1], lines[1:])
    )
    return left, right, position - whole


def project(
    image: ArrayLike, angles: ArrayLike, *, detectors: int | None = None
) -> Float[Array, "views detectors"]:
    """Line integrals by Joseph's method: a ray is interpolated in each row or column that it crosses.

    At angle 0 the rays run down the columns. The detectors are one pixel apart and by default span
    the image's diagonal.
    """
    image = as_image(image)
    if detectors is None:
        detectors = image.shape[1] + 2 * math.ceil((math.hypot(*image.shape) - image.shape[1]) / 2 + 1)
    return _project(image, as_float(angles, "angles").astype(image.dtype), detectors)


@partial(jax.jit, static_argnums=2)
def _project(image: Array, angles: Array, detectors: int) -> Array:
    offset = _centred(detectors, image.dtype)[None, :]

    def through_rows(rows: Array, along: Array, down: Array) -> Array:
        count, length = rows.shape[0], rows.shape[1] - 3
        position = (offset - down * _centred(count, image.dtype)[:, None]) / along + (length - 1) / 2
        start = (jnp.arange(count) * rows.shape[1])[:, None]
        left, right, fraction = _neighbours(rows.ravel(), start, position, length)
        return (left + fraction * (right - left)).sum(0) / jnp.abs(along)

    rows, columns = (jnp.pad(lines, ((0, 0), (1, 2))) for lines in (image, image.T))

    def view(angle: Array) -> Array:
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        steep = jnp.abs(cos) >= jnp.abs(sin)
        return lax.cond(
            steep, lambda: through_rows(rows, cos, -sin), lambda: through_rows(columns, -sin, cos)
        )

    return lax.map(view, angles)


def fbp(
    sinogram: ArrayLike, angles: ArrayLike, shape: tuple[int, int], *, filter: Filter = "ramp"
) -> Float[Array, "h w"]:
    """Filtered back-projection of a `(views, detectors)` sinogram. Later filters in the list are smoother."""
    sinogram = as_image(sinogram, "sinogram")
    if np.shape(angles) != sinogram.shape[:1]:
        raise ValueError(f"the sinogram has {len(sinogram)} views, but angles has shape {np.shape(angles)}")
    if filter not in _WINDOWS:
        raise ValueError(f"filter must be one of {', '.join(_WINDOWS)}, not {filter!r}")
    return _fbp(sinogram, as_float(angles, "angles").astype(sinogram.dtype), tuple(shape), filter)


def _filter_response(length: int, filter: Filter) -> np.ndarray:
    # The ramp is sampled in space, as sampling it in frequency would shift the image's mean.
    lag = np.minimum(np.arange(length), length - np.arange(length))
    kernel = -(lag % 2) / (np.pi * np.maximum(lag, 1)) ** 2
    kernel[0] = 0.25
    return np.fft.rfft(kernel).real * _WINDOWS[filter](np.fft.rfftfreq(length))


@partial(jax.jit, static_argnums=(2, 3))
def _fbp(sinogram: Array, angles: Array, shape: tuple[int, int], filter: Filter) -> Array:
    views, detectors = sinogram.shape
    length = 2 ** math.ceil(math.log2(2 * detectors))
    response = jnp.asarray(_filter_response(length, filter), sinogram.dtype)[None, :]
    filtered = jnp.fft.irfft(jnp.fft.rfft(sinogram, length) * response)[:, :detectors]
    y, x = _centred(shape[0], sinogram.dtype)[:, None], _centred(shape[1], sinogram.dtype)[None, :]

    def add_view(image: Array, view: tuple[Array, Array, Array]) -> tuple[Array, None]:
        line, cos, sin = view
        left, right, fraction = _neighbours(line, 0, x * cos - y * sin + (detectors - 1) / 2, detectors)
        return image + left + fraction * (right - left), None

    lines = jnp.pad(filtered, ((0, 0), (1, 2)))
    image, _ = lax.scan(add_view, jnp.zeros(shape, sinogram.dtype), (lines, jnp.cos(angles), jnp.sin(angles)))
    return image * (np.pi / views)
