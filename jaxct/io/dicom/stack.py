"""The slices of a DICOM series."""

import itertools
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import IO

import numpy as np

from jaxct.io.dicom.header import TRUNCATED, Frame, inflated
from jaxct.io.dicom.padding import AIR, find_padding
from jaxct.io.dicom.pixels import decode
from jaxct.io.files import File, Tree
from jaxct.io.stack import Slice, Stack, digest


@dataclass(eq=False, kw_only=True, repr=False)
class DicomStack(Stack):
    format = "DICOM"
    seekable = True
    frames: list[Frame]
    part: int  # from 0, where one SeriesInstanceUID was split

    @property
    def identity(self) -> str:
        return digest(self.frames[0].instance.series_uid or super().identity, self.part)

    def file_of(self, index: int) -> File:
        return self.frames[index].instance.file

    def decode(self, tree: Tree, indices: Iterable[int]) -> Generator[Slice, None, None]:
        return decode_frames(tree, (self.frames[index] for index in indices))


def decode_frames(tree: Tree, frames: Iterable[Frame]) -> Generator[Slice, None, None]:
    for instance, run in itertools.groupby(frames, lambda frame: frame.instance):
        with tree.open(instance.file, jumping=instance.frame_count > 1) as stream:
            body = inflated(stream, instance.pixels.syntax, instance.header_span[0])
            header = _read(body, *instance.header_span)
            for frame in run:
                data = _read(body, *frame.span)
                if instance.frame_count == 1:
                    body.read(2**20)  # a zip compares its checksum only at the end
                yield _to_slice(frame, data, header)


def _read(body: IO[bytes], start: int, stop: int) -> bytes:
    body.seek(start)
    if len(data := body.read(stop - start)) < stop - start:
        raise ValueError(TRUNCATED)
    return data


def _to_slice(frame: Frame, data: bytes, header: bytes) -> Slice:
    stored = decode(data, frame.instance.pixels)
    hu = stored.astype(np.float32) if frame.slope == 1 else stored * float(frame.slope)
    hu += frame.intercept
    padding = find_padding(stored, hu, frame.instance.pixels)
    if padding is None:
        return Slice(hu, header=header)
    hu[padding] = AIR
    return Slice(hu, padding, stored[padding], header)
