"""How well structure is kept. Each takes `(..., H, W)` and gives one value a slice."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.metrics.error import as_pair, check_range
from jaxct.ops.arrays import safe_sqrt
from jaxct.ops.filters import correlate_valid, gaussian_taps


@partial(jax.jit, static_argnums=(0, 1))
def _each_slice(
    measure: Callable[..., Array], least: int, image: Array, reference: Array, *rest: Array
) -> Array:
    if min(image.shape[-2:]) < least:
        raise ValueError(f"this measure needs images of at least {least}×{least}, not {image.shape[-2:]}")
    pairs = tuple(x.reshape(-1, *image.shape[-2:]) for x in (image, reference))
    return lax.map(lambda pair: measure(*pair, *rest), pairs).reshape(image.shape[:-2])


def _ssim(image: Array, reference: Array, data_range: Array) -> Array:
    taps = gaussian_taps(1.5, 5)
    # Sums and differences need four filters, not five, and less of float32's precision.
    offset = 2 * reference.mean()
    total, difference = (image + reference - offset) / data_range, (image - reference) / data_range
    means = [correlate_valid(x, taps, taps) for x in (total, difference, total**2, difference**2)]

    def likeness(of_total: Array, of_difference: Array, constant: float) -> Array:
        return 1 - 2 * of_difference / (of_total + of_difference + 2 * constant)

    luminance = likeness((means[0] + offset / data_range) ** 2, means[1] ** 2, 0.01**2)
    return (luminance * likeness(means[2] - means[0] ** 2, means[3] - means[1] ** 2, 0.03**2)).mean()


def ssim(image: ArrayLike, reference: ArrayLike, *, data_range: ArrayLike) -> Float[Array, " *stack"]:
    """The mean structural similarity (Wang et al. 2004), under an 11×11 Gaussian of deviation 1.5."""
    check_range(data_range)
    return _each_slice(_ssim, 11, *as_pair(image, reference), data_range)


def _beta(image: Array, reference: Array) -> Array:
    def edges(x: Array) -> Array:
        laplacian = jnp.diff(x, 2, 0)[:, 1:-1] + jnp.diff(x, 2, 1)[1:-1]
        laplacian -= laplacian.mean()
        return laplacian / jnp.maximum(safe_sqrt((laplacian**2).sum()), 1e-18)

    return (edges(image) * edges(reference)).sum()


def beta(image: ArrayLike, reference: ArrayLike) -> Float[Array, " *stack"]:
    """Edge preservation: the correlation of the two Laplacians. 1 is perfect, and a flat image gives 0."""
    return _each_slice(_beta, 3, *as_pair(image, reference))


def _gmsd(image: Array, reference: Array, data_range: Array) -> Array:
    def edge_energy(x: Array) -> Array:
        x = jnp.pad(x * (255 / data_range), [(0, side % 2) for side in x.shape])
        halved = jnp.pad((x[::2, ::2] + x[1::2, ::2] + x[::2, 1::2] + x[1::2, 1::2]) / 4, 1)
        mean, step = np.full(3, 1 / 3), np.array([-1.0, 0, 1])
        return correlate_valid(halved, mean, step) ** 2 + correlate_valid(halved, step, mean) ** 2

    first, second = edge_energy(image), edge_energy(reference)
    return safe_sqrt(((safe_sqrt(first) - safe_sqrt(second)) ** 2 / (first + second + 170)).var())


def gmsd(image: ArrayLike, reference: ArrayLike, *, data_range: ArrayLike) -> Float[Array, " *stack"]:
    """The gradient magnitude similarity deviation (Xue et al. 2014). 0 is perfect.

    As published, the image is taken to be zero beyond its border.
    """
    check_range(data_range)
    return _each_slice(_gmsd, 2, *as_pair(image, reference), data_range)
