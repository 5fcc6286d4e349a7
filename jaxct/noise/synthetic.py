"""The textbook kinds of noise, for experiments."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxct.ops.arrays import as_float, as_key, is_concrete

Kind = Literal["gaussian", "salt-and-pepper", "speckle", "rician", "poisson"]


def add_noise(image: ArrayLike, kind: Kind, amount: float | Array, *, key: Array | None = None) -> Array:
    """Add noise to images scaled to [0, 1]. Nothing is clipped.

    Args:
        image: Of any shape.
        kind: Speckle is image × (1 + n), for uniform n. Rician is the magnitude of image + complex noise.
        amount: The variance: of each part for Rician, and at a value of 1 for speckle and Poisson. For salt
            and pepper, the share of the pixels that become 0 or 1.
        key: `None` means a fixed seed.
    """
    image, key = as_float(image), as_key(key)
    if is_concrete(amount) and not 0 < amount < (1 if kind == "salt-and-pepper" else np.inf):
        raise ValueError(f"amount must be positive, and under 1 for salt and pepper, but is {amount}")
    normal = amount**0.5 * jax.random.normal(key, (2, *image.shape), image.dtype)
    uniform = jax.random.uniform(key, image.shape, image.dtype)
    match kind:
        case "gaussian":
            return image + normal[0]
        case "rician":
            return jnp.hypot(image + normal[0], normal[1])
        case "speckle":
            return image * (1 + (12 * amount) ** 0.5 * (uniform - 0.5))
        case "salt-and-pepper":
            return jnp.where(uniform < amount, uniform < amount / 2, image)
        case "poisson":
            return amount * jax.random.poisson(key, jnp.maximum(image, 0) / amount).astype(image.dtype)
    raise ValueError(f"kind must be gaussian, salt-and-pepper, speckle, rician or poisson, not {kind!r}")
