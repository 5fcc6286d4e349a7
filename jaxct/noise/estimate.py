"""The ways to get a NoiseModel."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxct.noise.fit import fit
from jaxct.noise.model import NoiseModel
from jaxct.ops.arrays import as_image, is_concrete
from jaxct.ops.masks import check_mask, constant_background

Noise = NoiseModel | ArrayLike | None


def estimate_noise(image: ArrayLike, *, mask: ArrayLike | None = None) -> NoiseModel:
    """Measure the local noise spectrum of one `(H, W)` slice, in any unit.

    Args:
        image: The slice. One with no whole 8×8 block of data is taken to have no noise.
        mask: True where a pixel is not data. By default, the constant regions that lie at the image's
            minimum or touch its border. Any other constant region shows that there is no noise there.

    Example:
        >>> noisy = 20 * jax.random.normal(jax.random.key(0), (128, 128))
        >>> round(float(estimate_noise(noisy).sigma.mean()), -1)
        20.0
    """
    if mask is None:
        return _estimate(as_image(image))
    mask = jnp.asarray(check_mask(mask, np.shape(image)))
    return fit(as_image(jnp.where(mask, 0, jnp.asarray(image))), mask)


@jax.jit
def _estimate(image: Array) -> NoiseModel:
    return fit(image, constant_background(image))


@jax.jit
def measure_sigma(image: Array) -> Array:
    return _estimate(image).sigma


def as_noise_model(noise: NoiseModel | ArrayLike, shape: tuple[int, ...]) -> NoiseModel:
    """Check a model against the shape of a slice, or make one from a white-noise deviation."""
    if isinstance(noise, NoiseModel):
        if noise.shape != shape:
            raise ValueError(f"the noise model is for shape {noise.shape}, but the image has {shape}")
        return noise
    if np.ndim(noise) != 0:
        raise ValueError(f"noise must be a number or a NoiseModel, not an array of shape {np.shape(noise)}")
    model = NoiseModel.white(noise, shape)
    if is_concrete(noise) and np.asarray(noise) < 0:
        raise ValueError(f"noise must not be negative, but is {noise!s}")
    return model
