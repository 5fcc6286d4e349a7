"""The family of spectra that CT noise is drawn from, and what a transform sees of each.

Filtered back-projection gives noise whose power is a radial profile (the ramp times the kernel, the same
all over a slice) times an angular one (how many photons came through in each direction, which is local).
"""

from functools import cache
from typing import Any

import numpy as np

from jaxct.ops.blocks import DCT

DIRECTIONS = 5  # over a quarter turn: a DCT cannot tell a direction from its mirror image
RINGS = 8
# In cycles per pixel. Below the first ring power follows the ramp, so it has no freedom to fit anatomy.
_FIRST_RING, _LAST_RING = 0.1, 0.66
FREQUENCY = (np.arange(64) + 0.5) / 128  # where spectra are integrated, along each axis


def _hats(position: Any, count: int) -> list[Any]:
    """Piecewise-linear functions on [0, 1] that sum to one."""
    index = position.clip(0, 1) * (count - 1)
    return [(1 - abs(index - i)).clip(0) for i in range(count)]


def profiles(down: Any, across: Any) -> tuple[Any, Any]:
    """The radial basis (the rings, then white noise) and the angular one, at NumPy or JAX frequencies."""
    xp = down.__array_namespace__()
    radius, angle = xp.hypot(down, across), xp.atan2(abs(down), abs(across))
    rings = _hats((radius - _FIRST_RING) / (_LAST_RING - _FIRST_RING), RINGS)
    radial = [radius * ring for ring in rings] + [xp.ones_like(radius)]
    return xp.stack(radial), xp.stack(_hats(angle / (np.pi / 2), DIRECTIONS))


@cache
def _spectra() -> np.ndarray:
    radial, angular = profiles(FREQUENCY[:, None], FREQUENCY[None, :])
    return radial[:, None] * angular[None] / FREQUENCY.size**2


def filter_response(power: np.ndarray | float) -> np.ndarray:
    """The variance that a filter lets through of each pair of profiles: `(RINGS + 1, DIRECTIONS)`.

    `power` is its squared gain at each pair of FREQUENCY.
    """
    return (_spectra() * power).sum((-2, -1))


def basis_response(basis: np.ndarray = DCT) -> np.ndarray:
    """The same for each coefficient of a separable transform of patches: `(RINGS + 1, DIRECTIONS, size²)`.

    This includes the leakage between frequencies, which is all that the highest ones hold under a soft
    kernel.
    """
    power = np.abs(basis @ np.exp(2j * np.pi * np.outer(np.arange(len(basis)), FREQUENCY))) ** 2
    return (power @ _spectra() @ power.T).reshape(RINGS + 1, DIRECTIONS, -1)
