"""A scan and its reference."""

from pathlib import Path

import numpy as np

from jaxct.errors import FileError
from jaxct.io.destination import check_apart
from jaxct.io.stack import Stack
from jaxct.io.survey import survey


def _difference(one: Stack, other: Stack) -> str | None:
    if (len(one), *one.shape[-2:]) != (len(other), *other.shape[-2:]):
        return f"matrix or number of slices: a pair must have one shape, not {one.shape} and {other.shape}"
    if not (one.geometry and other.geometry):
        return None
    a, b = one.geometry, other.geometry
    if not np.allclose(a.pixel_spacing, b.pixel_spacing, rtol=1e-4, atol=0):
        return f"pixel spacing: {a.pixel_spacing} and {b.pixel_spacing} mm"
    if not np.allclose(a.orientation, b.orientation, atol=1e-4):
        return f"orientation: {a.orientation.round(4).tolist()} and {b.orientation.round(4).tolist()}"
    if (apart := np.linalg.norm(a.origins - b.origins, axis=1).max()) > 0.1 * min(a.pixel_spacing):
        return f"slice positions, by up to {apart:.3g} mm"
    return None


def open_pair(
    source: str, reference: str | None, series: str | None, output: Path
) -> tuple[Stack, Stack | None]:
    """The two must lie on one grid, though their UIDs may differ. `output` may be in neither."""
    scan, clean = survey(source).one(series), None if reference is None else survey(reference).one()
    for stack in filter(None, (scan, clean)):
        check_apart(output.resolve(), stack.path)
    if clean and (difference := _difference(scan, clean)):
        raise FileError(f"{source} and its reference {reference} differ in {difference}")
    return scan, clean
