"""Apply a function of one slice to a stack, in bounded memory and on the devices that hold the stack."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxct.ops.arrays import float_type, is_concrete

_ACCELERATOR_PIXELS = 2**22  # in one launch on one device
_CPU_PIXELS = 2**25  # in all the launches that run at once


def map_slices(function: Callable[..., Array], images: Any, extras: Any, shared: Any) -> Array:
    """`function(image, extra, shared)` for each slice of `(..., H, W)` images, as floats of the same shape.

    `function` is jitted. The leaves of `extras` have the images' leading axes.
    """
    if not is_concrete(images, extras, shared) or _is_tracing():
        return _map_traced(function, jnp.asarray(images), extras, shared)
    if not isinstance(images, Array) or not images.committed:
        return jax.device_put(_map_on_devices(function, images, extras, shared, free_devices()))
    shards = images.addressable_shards
    devices = [shard.device for shard in shards]
    extras, shared = jax.tree.map(to_host, (extras, shared))
    if shards[0].data.shape[-2:] != images.shape[-2:]:  # a slice's noise is measured as a whole
        result = _map_on_devices(function, to_host(images), extras, shared, devices)
        return jax.make_array_from_callback(images.shape, images.sharding, result.__getitem__)

    def map_shard(shard: Any) -> Array:
        own = jax.tree.map(lambda leaf: leaf[shard.index[:-2]], extras)
        return jax.device_put(
            _map_on_devices(function, shard.data, own, shared, [shard.device]), shard.device
        )

    parts = _in_threads(map_shard, shards, len(shards))
    return jax.make_array_from_single_device_arrays(images.shape, images.sharding, parts)


def to_host(values: Any) -> Any:
    """An array whole, also if other processes hold parts of it. They must all ask."""
    if isinstance(values, Array) and not values.is_fully_addressable:
        from jax.experimental.multihost_utils import process_allgather

        return process_allgather(values, tiled=True)
    return jax.device_get(values)


def free_devices() -> list[Any]:
    """Those that an array with no place of its own may use."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def _is_tracing() -> bool:
    """True under a caller's `jit`, even if all the arguments are constants."""
    return not is_concrete(jax.device_put(0))


def _in_threads(work: Callable[[Any], Any], items: Sequence[Any], threads: int) -> list[Any]:
    if min(len(items), threads) == 1:
        return list(map(work, items))
    x64 = jax.config.read("jax_enable_x64")  # settings are per thread, and this one decides the result's type

    def in_context(item: Any) -> Any:
        with jax.enable_x64(x64):
            return work(item)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(in_context, items))


def _flatten_stack(images: Any, extras: Any) -> Any:
    count = math.prod(images.shape[:-2])
    return jax.tree.map(lambda x: x.reshape(count, *x.shape[images.ndim - 2 :]), (images, extras))


def _over_mesh(local: Callable[..., Array], mesh: Any, stack: PartitionSpec) -> Callable[..., Array]:
    specs = (stack, stack, PartitionSpec())
    return jax.shard_map(local, mesh=mesh, in_specs=specs, out_specs=stack, check_vma=False)


def _map_traced(function: Callable[..., Array], images: Array, extras: Any, shared: Any) -> Array:
    def local(images: Array, extras: Any, shared: Any) -> Array:
        one = jax.checkpoint(lambda item: function(*item, shared))
        return lax.map(one, _flatten_stack(images, extras)).reshape(images.shape)

    sharding = jax.typeof(images).sharding
    mesh = sharding.mesh
    if any(sharding.spec):
        stack = PartitionSpec(*sharding.spec[: images.ndim - 2])
        whole_slices = jax.sharding.reshard((images, extras), sharding.update(spec=stack))
        return jax.sharding.reshard(_over_mesh(local, mesh, stack)(*whole_slices, shared), sharding)
    # Automatic axes do not show their layout while tracing. Slices over devices is the one that pays.
    if mesh.size > 1 and mesh.are_all_axes_auto and images.ndim > 2 and len(images) % mesh.size == 0:
        return _over_mesh(local, mesh, PartitionSpec(mesh.axis_names))(images, extras, shared)
    return local(images, extras, shared)


@partial(jax.jit, static_argnums=(0, 1))
def _spread(function: Callable[..., Array], mesh: Mesh, images: Array, extras: Any, shared: Any) -> Array:
    def local(images: Array, extras: Any, shared: Any) -> Array:
        if len(images) == 1:
            return function(*jax.tree.map(lambda leaf: leaf[0], (images, extras)), shared)[None]
        return jax.vmap(function, (0, 0, None))(images, extras, shared)

    return _over_mesh(local, mesh, PartitionSpec(mesh.axis_names))(images, extras, shared)


def batch_size(platform: str, pixels: int) -> int:
    """A CPU core is fastest on one slice, which stays in its cache. An accelerator needs many at once."""
    return 1 if platform == "cpu" else min(16, max(1, _ACCELERATOR_PIXELS // pixels))


def launches(devices: Sequence[Any], pixels: int) -> tuple[int, int]:
    """The slices in a launch, and the launches at once, that keep these devices busy."""
    size = len(devices) * batch_size(devices[0].platform, pixels)
    if devices[0].platform != "cpu":
        return size, 2  # one computes while the other is copied
    return size, max(1, min(-(-_cores() // size), _CPU_PIXELS // (size * pixels)))


def _empty_aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Memory that JAX's CPU backend adopts without a copy."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _map_on_devices(
    function: Callable[..., Array], images: Any, extras: Any, shared: Any, devices: list[Any]
) -> np.ndarray:
    """A loop on the host over launches of one size, so that the number of slices compiles nothing."""
    dtype = float_type(images)
    stack, extras = _flatten_stack(np.asarray(images), jax.device_get(extras))
    result = _empty_aligned(stack.shape, dtype)
    size, threads = (1, 1) if images.ndim == 2 else launches(devices, stack[0].size)
    mesh = Mesh(devices, "slices")
    place = devices[0] if size == 1 else NamedSharding(mesh, PartitionSpec("slices"))

    def run(start: int) -> None:
        index = start if size == 1 else np.minimum(np.arange(start, start + size), len(stack) - 1)
        item = (stack[index].astype(dtype, copy=False), jax.tree.map(lambda leaf: leaf[index], extras))
        item = jax.device_put(item, place)
        result[index] = function(*item, shared) if size == 1 else _spread(function, mesh, *item, shared)

    _in_threads(run, range(0, len(stack), size), threads)
    return result.reshape(images.shape)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def take_slices(images: Any, extras: Any, chosen: np.ndarray) -> Any:
    """A few slices with their extras, whole on every device or on the host."""

    def take(values: Any) -> Any:
        layout = jax.typeof(values).sharding if isinstance(values, Array) else None
        if layout is not None and any(layout.spec):
            return values.at[chosen].get(out_sharding=layout.update(spec=PartitionSpec()))
        return values[chosen]

    taken = jax.tree.map(take, _flatten_stack(images, extras))
    return jax.tree.map(to_host, taken) if is_concrete(taken) else taken


def training_slices(count: int) -> np.ndarray:
    """The evenly spaced slices that a method learns from. Always eight, so that any count compiles once."""
    return (2 * np.arange(8) + 1) * count // 16
