"""From the frames found under a path to sorted series."""

from collections import Counter, defaultdict

import numpy as np

from jaxct.errors import Failure, FileError, reading
from jaxct.io.dicom.header import Damaged, Frame, Plane
from jaxct.io.dicom.stack import DicomStack, decode_frames
from jaxct.io.files import Tree
from jaxct.io.geometry import Geometry

SAME_POSITION = 1e-5  # mm: under the step of any micro-CT
SAME_PLANE = 1e-3


def group_series(
    tree: Tree, frames: list[Frame], damaged: list[Damaged]
) -> tuple[list[DicomStack], list[Failure], dict[str, str]]:
    """The readable series, the unreadable ones, and the files that are copies of others."""
    by_series = defaultdict(list)
    for frame in frames:
        by_series[frame.instance.series_uid].append(frame)
    # A file that breaks off before it names its series may belong to any in its folder.
    broken: dict[str, Damaged] = {}
    for damage in damaged:
        broken.setdefault(damage.series_uid or f"/{damage.file.folder}", damage)
    stacks: list[DicomStack] = []
    failures = []
    copies: dict[str, str] = {}
    unclaimed = dict(broken)
    for series_uid, members in sorted(
        by_series.items(), key=lambda s: (s[1][0].instance.series_number, s[0])
    ):
        places = [series_uid, *sorted({f"/{frame.instance.file.folder}" for frame in members})]
        try:
            if causes := [place for place in places if place in broken]:
                unclaimed.pop(causes[0], None)
                raise FileError(broken[causes[0]].message)
            members, more_copies = _without_copies(tree, members)
            parts = [part for group in _by_plane(members) for part in _split_repeats(group)]
            with reading(members[0].instance.file.name):
                stacks += [_stack(tree, part, index) for index, part in enumerate(parts)]
            copies |= more_copies
        except FileError as error:
            first = members[0].instance
            failures.append(Failure(first.file.folder or ".", f"series {first.series_number}: {error}"))
    failures += [Failure(damage.file.name, damage.message) for damage in unclaimed.values()]
    return stacks, failures, copies


def _without_copies(tree: Tree, frames: list[Frame]) -> tuple[list[Frame], dict[str, str]]:
    """Scripts that edit pixels often keep the UID, so a copy must also have the same values."""
    seen: dict[tuple, list[Frame]] = defaultdict(list)
    kept, copies = [], {}
    for frame in frames:
        namesakes = seen[frame.instance.uid, frame.number, frame.origin, frame.plane]
        twins = (other for other in namesakes if np.array_equal(_values(tree, other), _values(tree, frame)))
        if twin := next(twins, None):
            copies[frame.instance.file.name] = f"a duplicate of {twin.instance.file.name}"
        else:
            namesakes.append(frame)
            kept.append(frame)
    return kept, copies


def _values(tree: Tree, frame: Frame) -> np.ndarray:
    with reading(frame.instance.file.name):
        (piece,) = decode_frames(tree, [frame])
    return piece.values


def _by_plane(frames: list[Frame]) -> list[list[Frame]]:
    groups: dict[Plane, list[Frame]] = {}
    for frame in frames:
        alike = (plane for plane in groups if _same_plane(plane, frame.plane))
        groups.setdefault(frame.plane if frame.plane in groups else next(alike, frame.plane), []).append(
            frame
        )
    return list(groups.values())


def _same_plane(a: Plane, b: Plane) -> bool:
    return (
        a.shape == b.shape
        and np.allclose(a.spacing, b.spacing, rtol=SAME_PLANE, atol=0)
        and np.allclose(a.orientation, b.orientation, rtol=0, atol=SAME_PLANE)
    )


def _geometry(frames: list[Frame]) -> Geometry:
    first, (row, column) = frames[0], frames[0].plane.spacing
    origins = np.array([frame.origin for frame in frames])
    return Geometry((row, column), np.reshape(first.plane.orientation, (2, 3)), origins, abs(first.thickness))


def _split_repeats(frames: list[Frame]) -> list[list[Frame]]:
    """As few sorted parts as hold no position twice, keeping each acquisition together."""
    frames = sorted(frames, key=lambda frame: (frame.instance.number, frame.number))
    positions = _geometry(frames).positions
    ascending = np.sort(positions)
    levels = np.searchsorted(ascending[:-1][np.diff(ascending) > SAME_POSITION], positions).tolist()
    passes: dict[tuple, dict[int, Frame]] = defaultdict(dict)
    visits: Counter[tuple] = Counter()
    for frame, level in zip(frames, levels, strict=True):
        acquisition = (frame.instance.file.folder, frame.acquisition)
        passes[acquisition, visits[acquisition, level]][level] = frame
        visits[acquisition, level] += 1
    parts: list[dict[int, Frame]] = []
    for _, run in sorted(passes.items()):
        if part := next((part for part in parts if part.keys().isdisjoint(run.keys())), None):
            part |= run
        else:
            parts.append(run)
    return [[part[level] for level in sorted(part)] for part in parts]


def _stack(tree: Tree, frames: list[Frame], part: int) -> DicomStack:
    first = frames[0]
    return DicomStack(
        path=tree.path,
        files=list(dict.fromkeys(frame.instance.file for frame in frames)),
        shape=(len(frames), *first.plane.shape),
        geometry=_geometry(frames),
        label=str(first.instance.series_number),
        description=first.instance.description,
        frames=frames,
        part=part,
    )
