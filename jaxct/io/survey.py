"""What a path holds, from its headers alone."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from jaxct.errors import FileError, reading
from jaxct.io import formats, picture_folder
from jaxct.io.dicom.grouping import group_series
from jaxct.io.dicom.header import Damaged, Frame, NotCT, read_frames
from jaxct.io.dicom.stack import DicomStack
from jaxct.io.files import File, Tree, is_litter
from jaxct.io.stack import Stack


@dataclass
class Survey:
    path: Path
    stacks: list[Stack] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # one message for each series that cannot be read
    skipped: dict[str, str] = field(default_factory=dict)  # why, by file name

    def require_series(self) -> None:
        if self.stacks or self.failures:
            return
        if not self.skipped:
            raise FileError(f"{self.path} is empty")
        raise FileError(f"no CT series in {self.path}; {self.skipped_summary()}")

    def skipped_summary(self) -> str:
        shown = [f"{name} ({why})" for name, why in list(self.skipped.items())[:3]]
        more = len(self.skipped) - len(shown)
        return f"skipped {', '.join(shown)}" + (f" and {more} more, which `jaxct info` lists" if more else "")

    def all(self) -> list[Stack]:
        self.require_series()
        if self.failures:
            raise FileError("\n".join(self.failures))
        return self.stacks

    def one(self, series: str | int | None = None) -> Stack:
        """The only series, or the one with this label or SeriesInstanceUID."""
        self.require_series()
        chosen = self.all() if series is None else [s for s in self.stacks if str(series) in _names(s)]
        if len(chosen) == 1:
            return chosen[0]
        problem = f"{len(chosen)} series" if series is None or chosen else f"no readable series {series}"
        choices = [f"  {summary(stack)}" for stack in self.stacks]
        advice = f'{self.path} holds {problem}. Choose with series="LABEL" or --series LABEL:'
        raise FileError("\n".join([advice, *choices, *self.failures]))


def _names(stack: Stack) -> list[str]:
    uid = [stack.frames[0].instance.series_uid] if isinstance(stack, DicomStack) else []
    return [stack.label, stack.label.partition(".")[0], *uid]


def summary(stack: Stack) -> str:
    rows, columns = stack.shape[-2:]
    description = f' "{stack.description}"' if stack.description else ""
    return f"series {stack.label}{description}: {len(stack)} x {rows} x {columns}, {stack.format}"


def survey(path: str | os.PathLike[str]) -> Survey:
    found = Survey(Path(path).expanduser())
    if not os.fspath(path) or not found.path.exists():
        raise FileError(f"{os.fspath(path) or 'an empty path'} does not exist")
    if not (found.path.is_dir() or found.path.is_file()):
        raise FileError(f"{path} is not a file or a folder")
    with Tree(found.path.resolve()) as tree:
        files = tree.list()
        if found.path.is_file() and not tree.zip and formats.suffix_of(found.path.name):
            with reading(path):
                found.stacks.append(formats.module_for(found.path.name).open_stack(tree, files[0]))
        elif not _add_dicom(found, tree, files):
            _add_pictures(found, tree, files)
    return found


def _add_dicom(found: Survey, tree: Tree, files: list[File]) -> bool:
    """Returns whether there is any DICOM. Pictures beside it are thumbnails, not scans."""
    frames: list[Frame] = []
    damaged: list[Damaged] = []
    other_dicom = False
    for file in files:
        match NotCT("desktop litter", False) if is_litter(file.name) else read_frames(tree, file):
            case NotCT(reason, is_dicom):
                found.skipped[file.name] = reason
                other_dicom |= is_dicom
            case Damaged() as damage:
                damaged.append(damage)
            case list(more):
                frames += more
    stacks, found.failures, copies = group_series(tree, frames, damaged)
    found.stacks += stacks
    found.skipped |= copies
    return bool(frames or damaged or other_dicom)


def _add_pictures(found: Survey, tree: Tree, files: list[File]) -> None:
    groups = defaultdict(list)
    for file in files:
        if (kind := picture_folder.kind_of(file)) and not is_litter(file.name):
            groups[file.folder, kind].append(file)
            del found.skipped[file.name]
    for label, group in enumerate(groups.values(), 1):
        try:
            found.stacks.append(picture_folder.open_stack(tree, group, str(label)))
        except FileError as error:
            found.failures.append(str(error))
