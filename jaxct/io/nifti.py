"""NIfTI. Its axes (i, j, k) are our (column, row, slice), in the order of the file."""

import gzip
import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from jaxct.errors import FileError
from jaxct.io.content import Content
from jaxct.io.files import File, Tree
from jaxct.io.geometry import Geometry
from jaxct.io.stack import Slice, Stack

FLIP_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


@dataclass(eq=False, kw_only=True, repr=False)
class NiftiStack(Stack):
    format = "NIfTI"
    header: nibabel.Nifti1Header

    def decode(self, tree: Tree, indices: Iterable[int]) -> Generator[Slice, None, None]:
        with _open(self.path) as stream:
            volume = ArrayProxy(stream, self.header, mmap=False).reshape((*self.shape[:-3:-1], len(self)))
            for index in indices:
                values = volume[:, :, index].T
                if index == len(self) - 1:
                    stream.read(1)  # gzip compares its checksum only at the end
                yield Slice(values)


def _open(path: Path) -> Any:
    """By content, since browsers unpack a .nii.gz and keep its name."""
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def open_stack(tree: Tree, file: File) -> Stack:
    with _open(tree.path) as stream:
        start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kinds = [kind for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header) if kind.may_contain_header(start)]
    if not kinds:
        raise ValueError("it is not NIfTI, or it is truncated")
    header = kinds[0](start[: kinds[0].sizeof_hdr])
    shape = header.get_data_shape()
    if len(shape) < 2 or math.prod(shape[3:]) != 1:
        raise ValueError(f"its shape is {shape}, and jaxct reads one 2-D or 3-D image; save each on its own")
    stack = NiftiStack(path=tree.path, files=[file], shape=shape[:3][::-1], header=header)
    mm = MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    if header["sform_code"] or header["qform_code"]:
        affine = FLIP_RAS_LPS @ header.get_best_affine()
    else:
        affine = np.diag([*(size or 1 for size in header["pixdim"][1:4]), 1]).astype(float)
    stack.geometry = Geometry.from_affine(len(stack), np.diag([mm, mm, mm, 1]) @ affine)
    return stack


def write(path: Path, content: Content) -> None:
    header = content.like.header.copy() if isinstance(content.like, NiftiStack) else _new_header(content)
    header.set_data_dtype(np.float32)
    header.set_slope_inter(1, 0)
    header.set_data_offset(header.single_vox_offset)
    header["descrip"] = content.stamp
    with gzip.open(path, "wb", 1) if path.suffix.lower() == ".gz" else path.open("wb") as stream:
        header.write_to(stream)
        for piece in content.slices:
            stream.write(piece.values.astype(header.get_data_dtype()).tobytes())


def _new_header(content: Content) -> nibabel.Nifti1Header:
    geometry = content.geometry or Geometry.axial(content.count)
    if not geometry.even:
        raise FileError("NIfTI cannot hold this series' uneven spacing; write DICOM, or .npy for the values")
    header = nibabel.Nifti1Header() if max(content.shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(content.shape[::-1])
    header.set_xyzt_units("mm")
    affine = geometry.affine
    header.set_sform(FLIP_RAS_LPS @ affine, "scanner")
    # The qform cannot hold a gantry tilt's shear; left to nibabel, it would turn the slices to hide it.
    affine[:3, 2] = geometry.normal * (affine[:3, 2] @ geometry.normal)
    header.set_qform(FLIP_RAS_LPS @ affine, "scanner")
    return header
