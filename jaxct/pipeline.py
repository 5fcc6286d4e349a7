"""`denoise`: batching, mask, strength and keep, for every method."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.methods import DEFAULT_METHOD, look_up
from jaxct.methods.contract import Parameter, Range, Scalar, check_fit, defaults, parameters, split_parameters
from jaxct.noise import Noise, NoiseModel, as_noise_model, estimate_noise
from jaxct.ops.arrays import as_array, as_float, as_key, check_real, float_type, is_concrete, local_parts
from jaxct.ops.batching import map_slices, take_slices, to_host, training_slices
from jaxct.ops.masks import check_mask, constant_background, fill

DEFAULT_KEEP = 0.16

STRENGTH = Parameter("strength", 1.0, Scalar, Range(0, 100))
_KEEP = Parameter("keep", DEFAULT_KEEP, Scalar, Range(0, 1))


def check_keep(keep: Scalar | None) -> Scalar:
    return _KEEP.check(DEFAULT_KEEP if keep is None else keep)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Job:
    """What all slices share. The static part selects the compiled program."""

    strength: Any
    keep: Any
    noise: Any
    mask: Any
    traced: Any
    function: Callable[..., Array] = field(metadata={"static": True})
    static: tuple[tuple[str, Any], ...] = field(metadata={"static": True})


@jax.jit
def prepare(image: Array, mask: Array | None, noise: NoiseModel | None) -> tuple[Array, NoiseModel, Array]:
    """What a method is given, and the mask."""
    mask = constant_background(image) if mask is None else mask
    return fill(image, mask), estimate_noise(image, mask=mask) if noise is None else noise, mask


def _prepare(image: Array, own: dict[str, Any], job: _Job) -> tuple[Array, NoiseModel, Array]:
    filled, noise, mask = prepare(image, own.get("mask", job.mask), own.get("noise", job.noise))
    # The result at strength 0 is discarded, but must be finite for the gradient's sake.
    return filled, noise.scaled(jnp.where(job.strength > 0, job.strength, 1)), mask


@jax.jit
def denoise_slice(image: Array, own: dict[str, Any], job: _Job) -> Array:
    image = as_float(image)
    filled, noise, mask = _prepare(image, own, job)
    clean = job.function(filled, noise, **job.traced, **dict(job.static))
    if jnp.shape(clean) != image.shape:
        raise ValueError(f"the method returned shape {jnp.shape(clean)} for an image of shape {image.shape}")
    if not all(getattr(part, "uses_noise", True) for part in (job.function, *job.traced.values())):
        clean = filled + jnp.where(job.strength <= 1, job.strength, 1) * (clean - filled)
    result = clean + job.keep * (filled - clean)
    return jnp.where((job.strength > 0) & ~mask, result.astype(image.dtype), image)


@partial(jax.jit, static_argnums=0)
def _learn(learner: Callable[..., Any], images: Array, own: dict[str, Any], job: _Job) -> Any:
    filled, noise, _ = lax.map(lambda item: _prepare(item[0], item[1], job), (images, own))
    return learner(filled, noise, **defaults(job.function) | job.traced | dict(job.static))


def _learned(images: Any, own: dict[str, Any], job: _Job) -> dict[str, Any]:
    learns = look_up(job.function).learns
    if learns is None or job.traced.get(learns[0]) is not None:
        return {}
    images, own = take_slices(images, own, training_slices(math.prod(images.shape[:-2])))
    return {learns[0]: _learn(learns[1], images.astype(float_type(images)), own, job)}


def learn(images: ArrayLike, method: str | Callable[..., Array], **options: Any) -> dict[str, Any]:
    """What `denoise`, with the same arguments, learns from a stack before it starts.

    The result is parameters for the method, such as `ksvd`'s dictionary, and empty if it learns nothing.
    """
    return _learned(*_plan(images, method, **options))


def denoise(
    images: ArrayLike,
    method: str | Callable[..., Array] = DEFAULT_METHOD,
    *,
    strength: Scalar = 1.0,
    keep: Scalar | None = None,
    noise: Noise = None,
    mask: ArrayLike | None = None,
    key: Array | None = None,
    **params: Any,
) -> Float[Array, "*stack h w"]:
    """Denoise a slice or a stack, one slice at a time. Pure, so `jit` and `grad` pass through it.

    Args:
        images: `(H, W)` or `(..., H, W)`, in any unit. Integers become float32, unscaled.
        method: A name from `jaxct.methods.METHODS`, or a function `f(image, noise, **params)`.
        strength: Multiplies the noise's deviation. Higher is smoother, and 0 returns the input. A method
            that ignores the noise is blended with its input instead, up to a strength of 1.
        keep: The share of the removed noise that is put back, for a natural texture. `None` means 0.16.
        noise: A NoiseModel (one, or a stack from `jax.vmap`), the deviation of white noise, or `None` to
            measure it in each slice.
        mask: True where a pixel is not data, for one slice or for each. Such pixels inform no estimate and
            come back unchanged. By default, the constant regions at a slice's minimum or border.
        key: For methods that draw random numbers. `None` means a fixed seed.
        **params: For the method.

    Example:
        >>> scan = 40 + 20 * jax.random.normal(jax.random.key(0), (3, 64, 64))
        >>> bool(denoise(scan).std() < 7)
        True
    """
    options = {"strength": strength, "keep": keep, "noise": noise, "mask": mask, "key": key}
    return denoise_with(denoise_slice, images, method, **options, **params)


def denoise_with(program: Callable[..., Array], images: Any, method: Any, /, **options: Any) -> Array:
    """`denoise`, through `denoise_slice` or a stored copy of it."""
    images, own, job = _plan(images, method, **options)
    return map_slices(program, images, own, replace(job, traced=job.traced | _learned(images, own, job)))


def _plan(
    images: Any,
    method: str | Callable[..., Array],
    *,
    strength: Scalar = 1.0,
    keep: Scalar | None = None,
    noise: Noise = None,
    mask: ArrayLike | None = None,
    key: Array | None = None,
    **params: Any,
) -> tuple[Any, dict[str, Any], _Job]:
    """Check the arguments, and part them into what each slice has for itself and what all share."""
    images = as_array(images)
    if images.ndim < 2 or 0 in images.shape:
        raise ValueError(f"images must have the shape (H, W) or (..., H, W), not {images.shape}")
    function = look_up(method).function
    if "key" in parameters(function):
        params["key"] = as_key(key)
    traced, static = split_parameters(function, params)

    check_fit(traced, images)

    own: dict[str, Any] = {}
    if mask is not None:
        mask = check_mask(mask, images.shape)
    _check_pixels(images, mask)
    if mask is not None and np.ndim(mask) > 2:
        own["mask"], mask = mask, None
    if noise is not None:
        noise = as_noise_model(noise, images.shape[-2:])
    if isinstance(noise, NoiseModel) and noise.level.ndim > 2:
        if noise.level.shape[:-2] != images.shape[:-2]:
            raise ValueError(f"noise models stacked as {noise.level.shape[:-2]} do not fit {images.shape}")
        own["noise"], noise = noise, None

    job = _Job(
        STRENGTH.check(strength),
        check_keep(keep),
        noise,
        mask,
        traced,
        function,
        tuple(sorted(static.items())),
    )
    return images, own, job


def _check_pixels(images: Any, mask: Any) -> None:
    """Masked pixels may hold anything, NaN too."""
    if mask is None:
        check_real(images, "images")
    elif is_concrete(images, mask):
        hidden = np.broadcast_to(to_host(mask), images.shape)
        for where, part in local_parts(images):
            for index in np.ndindex(part.shape[:-2]):
                check_real(part[index][~hidden[where][index]], "images")
