"""What a scanner would make of an image at a given dose and number of views."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ct.projection import Filter, detectors_for, fbp, project, view_angles
from jaxct.ops.arrays import as_image, as_key, is_concrete

WATER_PER_MM = 0.0192  # linear attenuation near 70 keV


class Scan(NamedTuple):
    """The first arguments of `fbp` and `reconstruct`, which then give attenuation with water at 1."""

    sinogram: Array
    angles: Array
    shape: tuple[int, int]


def scan(
    hu: ArrayLike,
    *,
    pixel_size: float | int | Array = 0.7,
    photons: float | int | Array | None = 1e5,
    views: int = 720,
    binning: int = 1,
    key: Array | None = None,
) -> Scan:
    """Project an image in HU, and count photons.

    Args:
        hu: The object. Values under -1000 are air.
        pixel_size: The object's, in mm.
        photons: Sent to each detector in each view. A quarter as many doubles the noise; `None` adds none.
        views: Over half a turn. Few views make streaks.
        binning: Detectors and reconstructed pixels are this many of the object's pixels wide. Above 1, a
            reconstruction cannot profit from sharing its projector with the simulation.
        key: For the photon noise.
    """
    hu = as_image(hu)
    for name, value in (("pixel_size", pixel_size), ("photons", photons)):
        if value is not None and is_concrete(value) and not 0 < value < np.inf:
            raise ValueError(f"{name} must be a positive number, not {value}")
    if binning < 1 or hu.shape[0] % binning or hu.shape[1] % binning:
        raise ValueError(f"binning must divide the image's sides {hu.shape}, but is {binning}")
    shape, angles = (hu.shape[0] // binning, hu.shape[1] // binning), view_angles(views)
    fine = project(jnp.maximum(1 + hu / 1000, 0), angles, detectors=binning * detectors_for(shape))
    sinogram = fine.reshape(views, -1, binning).mean(2) / binning
    if photons is not None:
        water = WATER_PER_MM * pixel_size * binning
        sinogram += _photon_noise(water * sinogram, photons, as_key(key)) / water
    return Scan(sinogram, angles, shape)


@jax.jit
def _photon_noise(integrals: Array, photons: Array, key: Array) -> Array:
    expected = jnp.maximum(photons * jnp.exp(-integrals), 1e-10)
    # Large counts are Gaussian, which is exact enough, differentiable, and beyond float32's Poisson sampler.
    gaussian_key, poisson_key = jax.random.split(key)
    many = expected > 1000
    counts = jax.random.poisson(poisson_key, jax.lax.stop_gradient(jnp.where(many, 1, expected)))
    relative = jax.random.normal(gaussian_key, expected.shape, expected.dtype) / jnp.sqrt(
        jnp.maximum(expected, 1000)
    )
    return jnp.where(many, -jnp.log1p(relative), jnp.log(photons / jnp.maximum(counts, 0.5)) - integrals)


def simulate(hu: ArrayLike, *, filter: Filter = "hann", **options: Any) -> Float[Array, "h w"]:
    """`scan` with these options, then FBP with this filter, in HU. Noise in the image stays in the result."""
    return 1000 * (fbp(*scan(hu, **options), filter=filter) - 1)
