"""Noise-free test objects in HU, made of ellipses."""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

AIR = -1000.0

# HU added, semi-axes across and up, centre across and up, degrees anticlockwise. The field is [-1, 1]².
Ellipse = tuple[float | int, ...]


def _draw(ellipses: Iterable[Ellipse], size: int) -> Float[Array, "n n"]:
    """Sum ellipses over air, with edges one pixel wide, as partial volumes make them."""
    if size < 1:
        raise ValueError(f"size must be at least 1, not {size}")
    across = ((np.arange(size) + 0.5) * 2 / size - 1)[None, :]
    image = np.full((size, size), AIR)
    for added, a, b, x, y, degrees in ellipses:
        turned = ((across - x) + 1j * (-across.T - y)) * np.exp(-1j * np.radians(degrees))
        radius = np.hypot(turned.real / a, turned.imag / b) + 1e-9
        slope = np.hypot(turned.real / a**2, turned.imag / b**2) / radius + 1e-9
        image += added * np.clip(0.5 + (1 - radius) / slope * size / 2, 0, 1)
    return jnp.asarray(image, jnp.float32)


def shepp_logan(size: int = 512) -> Float[Array, "n n"]:
    """The head of Shepp and Logan (1974) at its original densities: skull 1000 HU, brain 20 HU."""
    return _draw(
        [
            (2000, 0.69, 0.92, 0, 0, 0),
            (-980, 0.6624, 0.874, 0, -0.0184, 0),
            (-20, 0.11, 0.31, 0.22, 0, -18),
            (-20, 0.16, 0.41, -0.22, 0, 18),
            (10, 0.21, 0.25, 0, 0.35, 0),
            (10, 0.046, 0.046, 0, 0.1, 0),
            (10, 0.046, 0.046, 0, -0.1, 0),
            (10, 0.046, 0.023, -0.08, -0.605, 0),
            (10, 0.023, 0.023, 0, -0.606, 0),
            (10, 0.023, 0.046, 0.06, -0.605, 0),
        ],
        size,
    )


def body_phantom(size: int = 512) -> Float[Array, "n n"]:
    """An upper abdomen: fat, muscle, a liver with vessels and faint lesions, kidney, spine and ribs."""
    trunk: list[Ellipse] = [
        (900, 0.90, 0.66, 0, 0, 0),  # fat
        (150, 0.83, 0.59, 0, 0, 0),  # body wall
        (-140, 0.74, 0.50, 0, 0.01, 0),  # fat within it
        (190, 0.30, 0.37, -0.37, 0.08, -25),  # liver
        (-40, 0.05, 0.045, -0.45, 0.0, 0),  # lesions
        (-40, 0.028, 0.028, -0.27, 0.29, 0),
        (-40, 0.015, 0.015, -0.52, 0.16, 0),
        (80, 0.09, 0.012, -0.31, 0.13, 35),  # vessels
        (80, 0.018, 0.018, -0.38, -0.14, 0),
        (80, 0.008, 0.008, -0.41, 0.24, 0),
        (130, 0.22, 0.15, 0.30, 0.24, -20),  # stomach
        (-1040, 0.11, 0.04, 0.28, 0.30, -10),  # gas
        (250, 0.11, 0.15, 0.42, -0.17, -30),  # kidney
        (-150, 0.04, 0.07, 0.40, -0.16, -30),
        (290, 0.06, 0.06, 0.09, -0.05, 0),  # aorta
        (400, 0.007, 0.007, 0.13, -0.07, 0),  # calcification
        (790, 0.125, 0.105, 0, -0.25, 0),  # vertebra
        (-480, 0.11, 0.09, 0, -0.25, 0),
        (690, 0.02, 0.055, 0, -0.425, 0),
    ]
    ribs: list[Ellipse] = [
        (650, 0.02, 0.045, side * 0.785 * np.cos(turn), 0.545 * np.sin(turn), side * np.degrees(turn) * 1.3)
        for side in (-1, 1)
        for turn in (-0.9, -0.45, 0.0, 0.45)
    ]
    return _draw(trunk + ribs, size)


class Insert(NamedTuple):
    """A round insert of `qc_phantom`: its HU, its `(row, column)` and its radius, in pixels."""

    hu: float
    centre: tuple[float, float]
    radius: float


_INSERTS = {"low contrast": -30.0, "polyethylene": -95.0, "acrylic": 120.0, "bone": 950.0}
_INSERT_RADIUS, _INSERT_ORBIT = 0.1, 0.55


def qc_inserts(size: int = 512) -> dict[str, Insert]:
    """Where `qc_phantom(size)` has its inserts."""
    middle, far = (size - 1) / 2, _INSERT_ORBIT * size / 2
    centres = [(middle - far, middle), (middle, middle + far), (middle + far, middle), (middle, middle - far)]
    places = zip(_INSERTS.items(), centres, strict=True)
    return {name: Insert(hu, centre, _INSERT_RADIUS * size / 2) for (name, hu), centre in places}


def qc_phantom(size: int = 512) -> Float[Array, "n n"]:
    """For quality control. In a 250 mm field: 200 mm of water, four 25 mm inserts, and a bare middle."""
    inserts: list[Ellipse] = [
        (hu, _INSERT_RADIUS, _INSERT_RADIUS, (2 * column + 1) / size - 1, 1 - (2 * row + 1) / size, 0)
        for hu, (row, column), _ in qc_inserts(size).values()
    ]
    return _draw([(1000, 0.8, 0.8, 0, 0, 0), *inserts], size)
