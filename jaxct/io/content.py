"""What a writer is given."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxct.io.geometry import Geometry
from jaxct.io.stack import Slice, Stack


class Extent(NamedTuple):
    """What an integer format must know of the values before it stores the first."""

    low: float
    high: float
    whole: bool

    @property
    def survives_rounding(self) -> bool:
        """True of HU and grey levels; false of attenuation coefficients or values in [0, 1]."""
        return self.whole or self.high - self.low >= 50


def extent_of(slices: Iterable[Slice]) -> Extent:
    lows, highs, wholes = zip(
        *((values.min(), values.max(), (values == np.rint(values)).all()) for values, *_ in slices),
        strict=True,
    )
    return Extent(float(min(lows)), float(max(highs)), all(wholes))


@dataclass(frozen=True)
class Content:
    shape: tuple[int, ...]  # (Z, H, W) or (H, W)
    slices: Iterator[Slice]  # those of `like`, with new values
    like: Stack | None
    geometry: Geometry | None
    extent: Callable[[], Extent]  # may cost a pass over the source
    derivation: str  # how the values were made, in words
    stamp: str  # see `destination.Stamp`
    action: str = "denoised"  # the last word of the series' description

    @property
    def count(self) -> int:
        return self.shape[0] if len(self.shape) == 3 else 1
