"""What a scanner would make of an image at a given dose."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ct.projection import Filter, fbp, project, view_angles
from jaxct.ops.arrays import as_image, as_key

WATER_PER_MM = 0.0192  # linear attenuation near 70 keV


def simulate(
    hu: ArrayLike,
    *,
    pixel_size: float = 0.7,
    photons: float | None = 1e5,
    views: int = 720,
    filter: Filter = "hann",
    key: Array | None = None,
) -> Float[Array, "h w"]:
    """Project an image in HU, count photons, and reconstruct it by FBP.

    Args:
        hu: The object.
        pixel_size: In mm.
        photons: Sent along each ray. A quarter as many doubles the noise, and `None` adds none.
        views: Over half a turn. Few views make streaks.
        filter: The reconstruction kernel, from sharp ("ramp") to soft ("hann").
        key: For the photon noise.
    """
    hu = as_image(hu)
    water = WATER_PER_MM * pixel_size
    angles = view_angles(views)
    sinogram = project(water * jnp.maximum(1 + hu / 1000, 0), angles)
    if photons is not None:
        counts = jax.random.poisson(as_key(key), photons * jnp.exp(-sinogram))
        sinogram = jnp.log(photons / jnp.maximum(counts, 0.5))
    return 1000 * (fbp(sinogram, angles, (hu.shape[0], hu.shape[1]), filter=filter) / water - 1)
