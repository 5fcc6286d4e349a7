"""Apply a function of one slice to a stack, in bounded memory and on the devices that hold the stack."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import PartitionSpec

from jaxct.ops.arrays import float_type, is_concrete

_ACCELERATOR_PIXELS = 2**22  # in one launch


def map_slices(function: Callable[..., Array], images: Any, extras: Any, shared: Any) -> Array:
    """`function(image, extra, shared)` for each slice of `(..., H, W)` images, as floats of the same shape.

    `function` is jitted. The leaves of `extras` have the images' leading axes.
    """
    if not is_concrete(images, extras, shared) or _is_tracing():
        return _map_traced(function, jnp.asarray(images), extras, shared)
    if not isinstance(images, Array):
        return _map_on_device(function, images, extras, shared, None)
    shards = images.addressable_shards
    if shards[0].data.shape[-2:] != images.shape[-2:]:  # a slice's noise is measured as a whole
        return jax.device_put(_map_on_device(function, images, extras, shared, None), images.sharding)
    if len(images.devices()) == 1 and not images.committed:
        return _map_on_device(function, images, extras, shared, None)

    def map_shard(shard: Any) -> Array:
        own = jax.tree.map(lambda leaf: np.asarray(leaf)[shard.index[:-2]], extras)
        return _map_on_device(function, shard.data, own, jax.device_get(shared), shard.device)

    with ThreadPoolExecutor(len(shards)) as pool:
        parts = list(pool.map(_in_this_context(map_shard), shards))
    return jax.make_array_from_single_device_arrays(images.shape, images.sharding, parts)


def _is_tracing() -> bool:
    """True under a caller's `jit`, even if all the arguments are constants."""
    return not is_concrete(jax.device_put(0))


def _in_this_context(work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """JAX's settings are per thread, and this one decides the result's type."""
    x64 = jax.config.read("jax_enable_x64")

    def in_context(item: Any) -> Any:
        with jax.enable_x64(x64):
            return work(item)

    return in_context


def _flatten_stack(images: Any, extras: Any) -> Any:
    count = math.prod(images.shape[:-2])
    return jax.tree.map(lambda x: x.reshape(count, *x.shape[images.ndim - 2 :]), (images, extras))


def _map_traced(function: Callable[..., Array], images: Array, extras: Any, shared: Any) -> Array:
    def local(images: Array, extras: Any, shared: Any) -> Array:
        one = jax.checkpoint(lambda item: function(*item, shared))
        return lax.map(one, _flatten_stack(images, extras)).reshape(images.shape)

    def spread(stack: PartitionSpec, images: Array, extras: Any) -> Array:
        specs = (stack, stack, PartitionSpec())
        mapped = jax.shard_map(local, mesh=mesh, in_specs=specs, out_specs=stack, check_vma=False)
        return mapped(images, extras, shared)

    sharding = jax.typeof(images).sharding
    mesh = sharding.mesh
    if any(sharding.spec):
        stack = PartitionSpec(*sharding.spec[: images.ndim - 2])
        whole_slices = jax.sharding.reshard((images, extras), sharding.update(spec=stack))
        return jax.sharding.reshard(spread(stack, *whole_slices), sharding)
    # Automatic axes do not show their layout while tracing. Slices over devices is the one that pays.
    if mesh.size > 1 and mesh.are_all_axes_auto and images.ndim > 2 and len(images) % mesh.size == 0:
        return spread(PartitionSpec(mesh.axis_names), images, extras)
    return local(images, extras, shared)


@partial(jax.jit, static_argnums=0)
def _vectorised(function: Callable[..., Array], images: Array, extras: Any, shared: Any) -> Array:
    return jax.vmap(function, (0, 0, None))(images, extras, shared)


def batch_size(platform: str, pixels: int) -> int:
    """A CPU core is fastest on one slice, which stays in its cache. An accelerator needs many at once."""
    return 1 if platform == "cpu" else min(16, max(1, _ACCELERATOR_PIXELS // pixels))


def _empty_aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Memory that JAX's CPU backend adopts without a copy."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _map_on_device(
    function: Callable[..., Array], images: Any, extras: Any, shared: Any, device: Any
) -> Array:
    """A loop on the host over batches of one size, so that the number of slices compiles nothing."""
    dtype = float_type(images)
    stack, extras = _flatten_stack(np.asarray(images), jax.device_get(extras))
    result = _empty_aligned(stack.shape, dtype)
    platform = device.platform if device else jax.default_backend()
    batch = batch_size(platform, stack[0].size) if len(stack) > 1 else 1

    def run(start: int) -> None:
        index = start if batch == 1 else np.minimum(np.arange(start, start + batch), len(stack) - 1)
        item = (stack[index].astype(dtype, copy=False), jax.tree.map(lambda leaf: leaf[index], extras))
        item = jax.device_put(item, device)
        result[index] = function(*item, shared) if batch == 1 else _vectorised(function, *item, shared)

    # The first batch runs alone, so that one thread compiles.
    run(0)
    with ThreadPoolExecutor(_cores() if platform == "cpu" else 2) as pool:
        list(pool.map(_in_this_context(run), range(batch, len(stack), batch)))
    return jax.device_put(result.reshape(images.shape), device)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def training_slices(count: int) -> np.ndarray:
    """The evenly spaced slices that a method learns from. Always eight, so that any count compiles once."""
    return (2 * np.arange(8) + 1) * count // 16
