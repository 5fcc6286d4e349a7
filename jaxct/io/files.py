"""The files of a folder or a zip, behind one interface."""

import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from jaxct.errors import Failure, FileError, reading
from jaxct.io import limits

UNFINISHED = ".jaxct-partial"
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


class File(NamedTuple):
    name: str  # relative to the folder or the zip
    size: int
    version: int  # changes with the content: a time or a checksum

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]


def is_litter(name: str) -> bool:
    """Whether a desktop left this file, and not its user."""
    base = name.rpartition("/")[2]
    return base.startswith(("._", ".~lock.", "~$")) or base.lower() in (
        ".ds_store",
        "thumbs.db",
        "desktop.ini",
    )


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts slice_2 before slice_10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.lower()))]


class Tree(ExitStack):
    """A folder, a zip or a lone file, open for reading within a `with` block."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.folder = path if path.is_dir() else path.parent
        self.zip: zipfile.ZipFile | None = None
        self.unreadable: list[Failure] = []  # the subfolders that `list` could not enter
        if path.is_file():
            with reading(path), path.open("rb") as stream:
                if stream.read(4) in ZIP_MAGIC:
                    self.zip = self.enter_context(zipfile.ZipFile(path))

    def list(self) -> list[File]:
        with reading(self.path):
            if self.zip:
                members = [member for member in self.zip.infolist() if not member.is_dir()]
                files = [File(member.filename, member.file_size, member.CRC) for member in members]
                if len({file.name for file in files}) < len(files):
                    raise ValueError("several of its files have one name, and would hide each other")
                sizes = [file.size for file in files]
                limits.check(max(sizes, default=0), limits.ZIP_MEMBER_BYTES, "bytes in one file")
                limits.check(sum(sizes), limits.ZIP_BYTES, "bytes")
            elif self.path.is_dir():
                files = [*_walk(self.path, "", set(), self.unreadable)]
            else:
                files = [_describe(self.path, self.path.name)]
        return sorted(files, key=lambda file: (natural_order(file.name), file.name))

    def open(self, file: File, *, jumping: bool = False) -> IO[bytes]:
        """`jumping` announces backward seeks, for each of which a zip would inflate the file again."""
        if not self.zip:
            return (self.folder / file.name).open("rb")
        if not jumping:
            return self.zip.open(file.name)
        with self.zip.open(file.name) as member, ExitStack() as on_error:
            copy = on_error.enter_context(tempfile.SpooledTemporaryFile(max_size=2**24))
            shutil.copyfileobj(member, copy)
            copy.seek(0)
            on_error.pop_all()
        return copy


def _describe(path: Path, name: str) -> File:
    status = path.stat() if path.exists() else path.lstat()
    return File(name, status.st_size, status.st_mtime_ns)


def _walk(folder: Path, prefix: str, visited: set[Path], unreadable: list[Failure]) -> Iterator[File]:
    if folder.resolve() in visited:  # a link that loops
        return
    visited.add(folder.resolve())
    with reading(folder), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        path = Path(entry.path)
        if entry.is_dir():
            try:
                if not entry.name.endswith(UNFINISHED) and entry.name != "lost+found":
                    yield from _walk(path, f"{prefix}{entry.name}/", visited, unreadable)
            except (FileError, OSError) as error:
                unreadable.append(Failure(prefix + entry.name, str(error)))
        elif entry.is_file() or not path.exists():  # a broken link is a missing slice; a pipe would block
            yield _describe(path, prefix + entry.name)
