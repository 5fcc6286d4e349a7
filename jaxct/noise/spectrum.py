"""The family of spectra that CT noise is drawn from, and what an 8×8 DCT sees of each.

Filtered back-projection gives noise whose power is a radial profile (the ramp times the kernel, the same
all over a slice) times an angular one (how many photons came through in each direction, which is local).
"""

from functools import cache
from typing import Any

import numpy as np

from jaxct.ops.blocks import BLOCK, dct_matrix

DIRECTIONS = 5  # over a quarter turn: a DCT cannot tell a direction from its mirror image
RINGS = 8
# In cycles per pixel. Below the first ring power follows the ramp, so it has no freedom to fit anatomy.
_FIRST_RING, _LAST_RING = 0.1, 0.66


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
def dct_response() -> np.ndarray:
    """The variance of each DCT coefficient under each pair of profiles: `(RINGS + 1, DIRECTIONS, 64)`.

    This includes the leakage between frequencies, which is all that the highest ones hold under a soft
    kernel.
    """
    frequency = (np.arange(64) + 0.5) / 128
    radial, angular = profiles(frequency[:, None], frequency[None, :])
    gain = np.abs(dct_matrix(BLOCK) @ np.exp(2j * np.pi * np.outer(np.arange(BLOCK), frequency))) ** 2
    response = gain @ (radial[:, None] * angular[None]) @ gain.T / frequency.size**2
    return response.reshape(RINGS + 1, DIRECTIONS, -1)
