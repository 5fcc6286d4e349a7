"""A series on disk, read a slice at a time."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from jaxct.errors import reading
from jaxct.io import limits
from jaxct.io.files import File, Tree
from jaxct.io.geometry import Geometry


class Slice(NamedTuple):
    """The values of one slice, with what it takes to derive a DICOM file from it."""

    values: np.ndarray
    padding: np.ndarray | None = None
    stored_padding: np.ndarray | None = None  # what the file holds at those pixels
    header: bytes = b""


@dataclass(eq=False, kw_only=True, repr=False)
class Stack(ABC):
    """What is known of a series before its pixels are read: a few hundred bytes a slice."""

    format: ClassVar[str]
    seekable: ClassVar[bool] = False  # whether a late slice is as quick to read as the first
    path: Path  # the folder, zip or file that was searched, resolved
    files: list[File]
    shape: tuple[int, ...]  # (Z, H, W), or (H, W) for a 2-D file
    geometry: Geometry | None = None
    label: str = "1"  # chooses it among the series of `path`
    description: str = ""
    dtype: np.dtype | None = None  # of a picture's pixels

    def __post_init__(self) -> None:
        limits.check_shape(self.shape)

    def __len__(self) -> int:
        return self.shape[0] if len(self.shape) == 3 else 1

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def identity(self) -> str:
        """Tells this series from others without revealing anything about it."""
        return digest(str(self.path), self.files[0].folder)

    @abstractmethod
    def decode(self, tree: Tree, indices: Iterable[int]) -> Generator[Slice, None, None]:
        """The slices at `indices`, in any number type."""

    def file_of(self, index: int) -> File:
        return self.files[0]

    def slices(self, indices: Sequence[int] | None = None) -> Generator[Slice, None, None]:
        """Finite float32 slices: all of them, or those at `indices`."""
        indices = range(len(self)) if indices is None else indices
        with Tree(self.path) as tree, closing(self.decode(tree, indices)) as decoded:
            for index in indices:
                with reading(self.file_of(index).name):
                    piece = next(decoded)
                    values = as_finite_float32(piece.values, index)
                yield piece._replace(values=values)


def as_finite_float32(values: np.ndarray, index: int) -> np.ndarray:
    if values.dtype.kind not in "buif" and not np.can_cast(values.dtype, np.float32):
        raise ValueError(f"the pixels are {values.dtype}, not real numbers")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.float32)
    if not np.isfinite(values).all():
        raise ValueError(f"slice {index + 1} has NaN or infinite pixels")
    return values


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """The one channel of a grey picture that was saved as (H, W, channels), with or without alpha."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() != alpha.max():
            raise ValueError("it is partly transparent; save it as plain greyscale")
    if not all(
        np.array_equal(pixels[..., 0], other, equal_nan=True) for other in np.moveaxis(pixels, 2, 0)[1:]
    ):
        raise ValueError("it is in colour (its channels differ); save it as greyscale")
    return pixels[..., 0]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
