"""Single figures for the noise of a slice."""

import numpy as np
from jax.typing import ArrayLike
from numpy.lib.stride_tricks import sliding_window_view

from jaxct.noise.estimate import measure_sigma
from jaxct.ops.arrays import as_image

_REGION = 12


def _in_object(image: np.ndarray) -> np.ndarray:
    return image >= min(image.mean(), image.max())


def level_in_object(image: np.ndarray, sigma: ArrayLike) -> float:
    return float(np.median(np.asarray(sigma)[_in_object(image)]))


def noise_level(image: ArrayLike) -> float:
    """The median deviation in the object, which is taken to be the part that is brighter than the mean."""
    checked = as_image(image)
    return level_in_object(np.asarray(checked), measure_sigma(checked))


def remaining_noise(noisy: np.ndarray, clean: np.ndarray) -> float:
    """The share of the deviation that is left, in the flattest tenth of the object's 12×12 regions.

    What a filter leaves is no longer CT noise, so the estimator cannot be asked.
    """
    side = [min(_REGION, length) for length in noisy.shape]
    before, after, inside = (
        sliding_window_view(x, side)[::6, ::6] for x in (noisy, clean, _in_object(noisy))
    )
    before, after, inside = before.std((2, 3)), after.std((2, 3)), inside.mean((2, 3))
    counted = (inside == inside.max()) & (before > 0)
    return float(np.quantile(after[counted] / before[counted], 0.1)) if counted.any() else 1.0
