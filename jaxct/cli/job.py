"""One series, from its source to its destination."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from jaxct.cli.recipe import Recipe
from jaxct.cli.streaming import processed
from jaxct.errors import FileError
from jaxct.io import destination, saving
from jaxct.io.content import Content, extent_of
from jaxct.io.dicom.derivation import VERSION
from jaxct.io.stack import Slice, Stack, digest
from jaxct.io.survey import survey


@dataclass
class Job:
    stack: Stack
    recipe: Recipe
    target: Path
    preview: Path | None
    overwrite: bool
    samples: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # before and after

    @cached_property
    def _prepared(self) -> Recipe:
        return self.recipe.prepared_for(self.stack)

    def run(self) -> str:
        """Returns the outcome in words."""
        stack = self.stack
        state = [(file.size, file.version) for file in stack.files]
        stamp = destination.Stamp(stack.identity, digest(VERSION, str(self.recipe), state))
        if self.preview:
            self._replaceable(self.preview, stamp)
        with destination.staged(self.target) as staging:
            done = self._is_done(stamp)
            if not done:
                self._write(staging, stamp)
                destination.existing_stamps(self.target, stamp.source)  # a file may have been put there since
        if self.preview:
            self._save_preview(self.preview, stamp)
        return "already done with these parameters" if done else self._noise()

    def _replaceable(self, path: Path, stamp: destination.Stamp) -> set[destination.Stamp]:
        """The stamps at `path`, or an error if what is there must stay."""
        stamps = destination.existing_stamps(path, stamp.source)
        if stamps - {stamp} and not self.overwrite:
            raise FileError(
                f"{path} was made with other parameters, by another version, or before the source "
                "changed; pass --overwrite to replace it"
            )
        return stamps

    def _is_done(self, stamp: destination.Stamp) -> bool:
        if not self._replaceable(self.target, stamp) or self.overwrite:
            return False
        try:
            return len(survey(self.target).one()) == len(self.stack)
        except FileError:  # damaged since it was written
            return False

    def _write(self, path: Path, stamp: destination.Stamp) -> None:
        stack = self.stack
        with (
            closing(self._slices(range(len(stack)))) as slices,
            tqdm(
                slices, f"series {stack.label}", len(stack), leave=False, unit="slice", disable=None
            ) as shown,
        ):
            content = Content(
                shape=stack.shape,
                slices=iter(shown),
                like=stack,
                geometry=stack.geometry,
                extent=lambda: extent_of(stack.slices()),
                derivation=str(self._prepared),
                stamp=str(stamp),
                action=self.recipe.action,
            )
            saving.save(path, content)

    def _slices(self, indices: Sequence[int]) -> Generator[Slice, None, None]:
        sampled = {len(self.stack) * sixths // 6 for sixths in (1, 3, 5)}
        with closing(processed(self.stack, self._prepared, indices)) as pairs:
            for index, (piece, values) in zip(indices, pairs, strict=True):
                if index in sampled:
                    self.samples[index] = piece.values, values.copy()
                yield piece._replace(values=values)

    def _noise(self) -> str:
        before, after = np.mean([self.recipe.noise(*pair) for pair in self.samples.values()], 0)
        unit = " HU" if self.stack.format == "DICOM" else ""
        count = len(self.stack)
        return f"{count} slice{'s' * (count > 1)}, noise {before:.3g}{unit} before, {after:.3g}{unit} after"

    def _save_preview(self, path: Path, stamp: destination.Stamp) -> None:
        from jaxct.report.preview import preview  # matplotlib is slow to import

        middle = len(self.stack) // 2
        if middle not in self.samples:
            list(self._slices([middle]))
        row, column = self.stack.geometry.pixel_spacing if self.stack.geometry else (1, 1)
        figure = preview(*self.samples[middle], aspect=row / column)
        with destination.staged(path) as staging:
            figure.savefig(staging, metadata={"Software": str(stamp)})
