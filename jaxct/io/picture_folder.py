"""A folder with one TIFF, PNG or JPEG for each slice."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath

from jaxct.errors import FileError, reading
from jaxct.io import formats
from jaxct.io.content import Content
from jaxct.io.files import File, Tree
from jaxct.io.geometry import Geometry
from jaxct.io.stack import Slice, Stack, digest

KINDS = {".tif": "TIFF", ".tiff": "TIFF", ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


@dataclass(eq=False, kw_only=True, repr=False)
class PictureFolder(Stack):
    format = "pictures"
    seekable = True
    pictures: list[Stack]

    @property
    def identity(self) -> str:
        return digest(super().identity, kind_of(self.files[0]))

    def file_of(self, index: int) -> File:
        return self.files[index]

    def decode(self, tree: Tree, indices: Iterable[int]) -> Generator[Slice, None, None]:
        for index in indices:
            (piece,) = self.pictures[index].decode(tree, [0])
            yield piece


def kind_of(file: File) -> str | None:
    return KINDS.get(formats.suffix_of(file.name) or "")


def open_stack(tree: Tree, files: list[File], label: str) -> Stack:
    pictures: list[Stack] = []
    for file in files:
        with reading(file.name):
            pictures.append(picture := formats.module_for(file.name).open_stack(tree, file))
        first = pictures[0]
        if len(picture) > 1:
            raise FileError(f"{file.name} is a stack of {len(picture)} slices by itself; give its own path")
        if (picture.shape, picture.dtype) != (first.shape, first.dtype):
            raise FileError(
                f"{file.name} is {picture.shape} {picture.dtype}, but {files[0].name} is {first.shape} "
                f"{first.dtype}; a folder of pictures must hold the slices of one scan only"
            )
    with reading(tree.path):
        return PictureFolder(
            path=tree.path,
            files=files,
            shape=(len(files), *first.shape),
            geometry=first.geometry and Geometry.axial(len(files), first.geometry.spacing),
            label=label,
            description=f"{files[0].folder}/*{PurePosixPath(files[0].name).suffix}".lstrip("/"),
            dtype=first.dtype,
            pictures=pictures,
        )


def write(folder: Path, content: Content, like: PictureFolder) -> None:
    """Under the source's own names, and so in its format."""
    folder.mkdir()
    one = replace(content, shape=content.shape[-2:], extent=cache(content.extent))
    for file, piece in zip(like.files, content.slices, strict=True):
        path = folder / PurePosixPath(file.name).name
        formats.module_for(file.name).write(path, replace(one, slices=iter([piece])))
