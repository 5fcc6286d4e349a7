"""The FLANN filters: Kumar, Mishra and Sahu, 2016."""

from typing import Any

import jax
from jaxtyping import Array, Float

from jaxct.flann.network import Expansion, Weights, apply
from jaxct.flann.training import Setup, Trainer, fit
from jaxct.methods.contract import method
from jaxct.noise import NoiseModel
from jaxct.ops.arrays import as_key


def learn_weights(
    trainer: Trainer, images: Float[Array, "z h w"], noise: NoiseModel, **params: Any
) -> Weights:
    """Train on a few noisy slices alone, given a stack of models and the method's parameters."""
    return fit(images, None, noise, as_key(params["key"]), Setup(trainer, expansion=params["expansion"]))


def _filter(
    trainer: Trainer, image: Array, noise: NoiseModel, weights: Weights | None, **params: Any
) -> Array:
    if weights is None:
        weights = learn_weights(trainer, *jax.tree.map(lambda leaf: leaf[None], (image, noise)), **params)
    if not isinstance(weights, Weights):
        raise TypeError("weights must come from jaxct.flann.train or jaxct.flann.load")
    return apply(weights, image, noise.sigma)


@method
def cs_flann(
    image: Float[Array, "h w"],
    noise: NoiseModel,
    *,
    weights: Weights | None = None,
    expansion: Expansion = "exponential",
    key: Array | None = None,
) -> Float[Array, "h w"]:
    """CS-FLANN: a 45-weight network on each 3×3 window, trained by a cat swarm.

    Args:
        image: One `(H, W)` slice.
        noise: A NoiseModel, the deviation of white noise, or `None` to measure it.
        weights: From `jaxct.flann.train` or `load`. By default it trains on the noisy image itself.
        expansion: For that training.
        key: For that training.

    Example:
        >>> import numpy as np
        >>> noisy = 20 * np.random.default_rng(0).normal(size=(64, 64))
        >>> bool(cs_flann(noisy).std() < 10)
        True
    """
    return _filter("swarm", image, noise, weights, expansion=expansion, key=key)


@method
def lms_flann(
    image: Float[Array, "h w"],
    noise: NoiseModel,
    *,
    weights: Weights | None = None,
    expansion: Expansion = "exponential",
    key: Array | None = None,
) -> Float[Array, "h w"]:
    """The same network as `cs_flann`, trained by least mean squares.

    Args:
        image: One `(H, W)` slice.
        noise: A NoiseModel, the deviation of white noise, or `None` to measure it.
        weights: From `jaxct.flann.train` or `load`. By default it trains on the noisy image itself.
        expansion: For that training.
        key: For that training.
    """
    return _filter("lms", image, noise, weights, expansion=expansion, key=key)
