"""Output that appears whole or not at all, and never in place of something else."""

import gzip
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock

from jaxct.errors import FileError
from jaxct.io.files import UNFINISHED, is_litter

NO_SOURCE = 16 * "0"
SUMMARY = "summary.csv"  # of a folder with several series


class Stamp(NamedTuple):
    """Digests in every file that jaxct writes, so that no side file has to say whose it is."""

    source: str  # which series it came from
    recipe: str = NO_SOURCE  # the parameters, and jaxct's version
    place: str = NO_SOURCE  # where the source was
    state: str = NO_SOURCE  # the sizes and times of its files

    def __str__(self) -> str:
        return ":".join(["jaxct", *self])


def read_stamp(path: Path) -> Stamp | None:
    if not path.is_file() or path.is_symlink():
        return None
    name, window = path.name.lower(), 1024
    with suppress(Exception), gzip.open(path) if name.endswith(".gz") else path.open("rb") as stream:
        if name.endswith(".npy"):
            stream.seek(max(0, path.stat().st_size - window))
        if match := re.search(b"jaxct" + 4 * b":([0-9a-f]{16})", stream.read(window)):
            return Stamp(*map(bytes.decode, match.groups()))
    return None


def entries(folder: Path) -> list[Path]:
    """What is in a folder, apart from desktop litter and jaxct's unfinished work."""
    return sorted(p for p in folder.iterdir() if not (is_litter(p.name) or p.name.endswith(UNFINISHED)))


def existing_stamps(path: Path, source: str | None) -> set[Stamp]:
    """The stamps at `path`. Refuses whatever is not jaxct's output (for `source`, if one is given)."""
    if _work_folder(path / SUMMARY).exists():
        raise FileError(f"{path} is the destination of a run on several series; choose another")
    stamps = set()
    for file in entries(path) if path.is_dir() else [path] if path.exists() else []:
        stamp = read_stamp(file)
        if not stamp or source not in (None, stamp.source):
            raise foreign(file)
        stamps.add(stamp)
    return stamps


def foreign(path: Path) -> FileError:
    return FileError(f"{path} exists and is not jaxct's output for this source; choose another destination")


def check_apart(path: Path, source: Path) -> None:
    """`samefile` sees through links, and through file systems that ignore case."""
    if source.exists() and any(place.exists() and place.samefile(source) for place in (path, *path.parents)):
        raise FileError(f"the destination {path} lies in the source; choose one outside it")
    if source.is_relative_to(path):
        raise FileError(f"the destination {path} holds the source; choose another")


def _work_folder(path: Path) -> Path:
    return path.with_name(f".{path.name}{UNFINISHED}")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Lock `path` and yield another to write to. What is there at the end takes the place of `path`."""
    if os.path.ismount(path) or path == Path.cwd():
        raise FileError(f"{path} is a mount point or the current folder; name a new folder inside it")
    work = _work_folder(path)
    new, old = work / "new", work / "old"
    created = [parent for parent in path.parents if not parent.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        work.mkdir(mode=0o700, exist_ok=True)
        with filelock.FileLock(work / "lock", blocking=False):
            try:
                shutil.rmtree(new, ignore_errors=True)  # a killed run's
                shutil.rmtree(old, ignore_errors=True)
                new.mkdir()
                yield new / path.name
                if (new / path.name).exists():
                    _swap(new / path.name, path, old)
            finally:
                shutil.rmtree(new, ignore_errors=True)
                shutil.rmtree(old, ignore_errors=True)
                with suppress(OSError):  # last, since another run may start as soon as it is gone
                    (work / "lock").unlink()
    except filelock.Timeout:
        raise FileError(f"another run is writing {path}") from None
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        for folder in (work, *created):
            with suppress(OSError):
                folder.rmdir()


def _swap(new: Path, path: Path, old: Path) -> None:
    if path.exists():
        if path.is_dir() != new.is_dir():
            raise FileError(f"{path} is a {'folder' if path.is_dir() else 'file'}; choose another name")
        shutil.copymode(path, new)  # a private folder stays private
    try:
        if path.is_dir():
            path.rename(old)
        new.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
