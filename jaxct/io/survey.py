"""What a path holds, from its headers alone."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from jaxct.errors import Failure, FileError, reading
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
    failures: list[Failure] = field(default_factory=list)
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
            raise FileError("\n".join(failure.message for failure in self.failures))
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
        raise FileError("\n".join([advice, *choices, *(failure.message for failure in self.failures)]))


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
        else:
            _add_contents(found, tree, files)
        found.failures += tree.unreadable
    _make_labels_unique(found.stacks)
    return found


def _add_contents(found: Survey, tree: Tree, files: list[File]) -> None:
    """Beside DICOM, zips are its copies, volumes its conversions, and pictures its thumbnails."""
    with_dicom = _add_dicom(found, tree, files)
    inner = [] if tree.zip or tree.path.is_file() else [file for file in files if not is_litter(file.name)]
    zips = [file for file in inner if file.name.lower().endswith(".zip") and file.folder not in with_dicom]
    for file in zips:
        _add_inner(found, tree.path, file)
    if not (with_dicom or found.stacks or found.failures):
        for file in inner:
            if formats.MODULES.get(formats.suffix_of(file.name) or "") == "nifti":
                _add_inner(found, tree.path, file)
    if not (with_dicom or found.stacks or found.failures):
        _add_pictures(found, tree, files)


def _add_inner(found: Survey, folder: Path, file: File) -> None:
    """A zip or a volume within the source."""
    inner = Survey(folder / file.name)
    try:
        with reading(file.name), Tree(inner.path) as tree:
            files = tree.list()
            if file.name.lower().endswith(".zip"):
                _add_dicom(inner, tree, files)
            else:
                inner.stacks.append(formats.module_for(file.name).open_stack(tree, files[0]))
    except FileError as error:
        found.failures.append(Failure(file.name, str(error)))
    else:
        known = {stack.identity for stack in found.stacks}
        new = [stack for stack in inner.stacks if stack.identity not in known]
        found.stacks += new
        found.failures += [Failure(file.name, f"{file.name}: {each.message}") for each in inner.failures]
        if not (new or inner.failures):
            found.skipped[file.name] = "its series' UID was already found" if inner.stacks else "no CT in it"
            return
    del found.skipped[file.name]


def _add_dicom(found: Survey, tree: Tree, files: list[File]) -> set[str]:
    """Returns the folders that hold DICOM of any kind."""
    frames: list[Frame] = []
    damaged: list[Damaged] = []
    other_files = set()
    for file in files:
        match NotCT("desktop litter", False) if is_litter(file.name) else read_frames(tree, file):
            case NotCT(reason, is_dicom):
                found.skipped[file.name] = reason
                if not is_dicom:
                    other_files.add(file)
            case Damaged() as damage:
                damaged.append(damage)
            case list(more):
                frames += more
    stacks, found.failures, copies = group_series(tree, frames, damaged)
    found.stacks += stacks
    found.skipped |= copies
    return {file.folder for file in files if file not in other_files}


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
            found.failures.append(Failure(group[0].folder or ".", str(error)))


def _make_labels_unique(stacks: list[Stack]) -> None:
    by_label = defaultdict(list)
    for stack in stacks:
        by_label[stack.label].append(stack)
    for namesakes in by_label.values():
        if len(namesakes) > 1:
            for index, stack in enumerate(namesakes, 1):
                stack.label += f".{index}"
