"""One series, from its source to its destination."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from jaxct.cli.recipe import Recipe
from jaxct.cli.streaming import processed
from jaxct.errors import FileError
from jaxct.io import destination, saving
from jaxct.io.content import Content, extent_of
from jaxct.io.destination import Stamp
from jaxct.io.dicom.derivation import VERSION
from jaxct.io.stack import Slice, Stack, digest
from jaxct.io.survey import survey

Samples = dict[int, tuple[np.ndarray, np.ndarray]]  # a few slices, before and after


def short(path: Path) -> str:
    return click.format_filename(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@dataclass
class Job:
    stack: Stack
    recipe: Recipe
    place: Path  # what the user named as the source
    target: Path
    preview: Path | None
    overwrite: bool

    @cached_property
    def _prepared(self) -> Recipe:
        return self.recipe.prepared_for(self.stack)

    @cached_property
    def stamp(self) -> Stamp:
        state = [(file.size, file.version) for file in self.stack.files]
        return Stamp(
            self.stack.identity, digest(VERSION, str(self.recipe)), digest(self.place), digest(state)
        )

    @property
    def source(self) -> str:
        """The series' folder or file, within what the user named."""
        return (self.stack.path.relative_to(self.place) / self.stack.files[0].folder).as_posix()

    def run(self) -> tuple[float, float] | None:
        """Returns the noise before and after, or None if the output was there already."""
        samples: Samples = {}
        if self.preview:
            self.check_recipe(self.preview, destination.existing_stamps(self.preview, self.stamp.source))
        with destination.staged(self.target) as staging:
            done = self._is_done()
            if not done:
                self._write(staging, samples)
                destination.existing_stamps(self.target, self.stamp.source)  # a file may have come since
        if self.preview:
            self._save_preview(self.preview, samples)
        if done:
            return None
        before, after = np.mean([self.recipe.noise(*pair) for pair in samples.values()], 0).tolist()
        return before, after

    def announce(self, noise: tuple[float, float] | None) -> None:
        if self.preview:
            click.echo(f"Preview: {short(self.preview)}")
        count, unit = len(self.stack), " HU" * (self.stack.format == "DICOM")
        outcome = "already done with these parameters"
        if noise:
            levels = f"{noise[0]:.3g}{unit} before, {noise[1]:.3g}{unit} after"
            outcome = f"{count} slice{'s' * (count > 1)}, noise {levels}"
        click.echo(f"{short(self.target)}: {outcome}")

    def check_recipe(self, path: Path, stamps: Iterable[Stamp]) -> None:
        if not self.overwrite and any(stamp.recipe != self.stamp.recipe for stamp in stamps):
            raise FileError(
                f"{path} was made with other parameters or by another version; pass --overwrite to replace it"
            )

    def _is_done(self) -> bool:
        """Raises if the target holds something else that must stay."""
        stamps = destination.existing_stamps(self.target, self.stamp.source)
        if not stamps:
            return False
        self.check_recipe(self.target, stamps)
        try:
            count = len(survey(self.target).one())
        except FileError:  # damaged since it was written
            count = 0
        if all(stamp._replace(place=self.stamp.place) == self.stamp for stamp in stamps):
            return count == len(self.stack)
        # Only a UID shows that changed files are still the same scan, and lost slices may live on here.
        same_scan = self.stack.format == "DICOM" and {stamp.place for stamp in stamps} == {self.stamp.place}
        if not (self.overwrite or (same_scan and count <= len(self.stack))):
            raise FileError(
                f"{self.target} was made before the source changed; pass --overwrite to replace it"
            )
        return False

    def _write(self, path: Path, samples: Samples) -> None:
        stack = self.stack
        with (
            closing(self._slices(range(len(stack)), samples)) as slices,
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
                stamp=str(self.stamp),
                action=self.recipe.action,
            )
            saving.save(path, content)

    def _slices(self, indices: Sequence[int], samples: Samples) -> Generator[Slice, None, None]:
        sampled = {len(self.stack) * sixths // 6 for sixths in (1, 3, 5)}
        with closing(processed(self.stack, self._prepared, indices)) as pairs:
            for index, (piece, values) in zip(indices, pairs, strict=True):
                if index in sampled:
                    samples[index] = piece.values, values.copy()
                yield piece._replace(values=values)

    def _save_preview(self, path: Path, samples: Samples) -> None:
        from jaxct.report.preview import preview  # matplotlib is slow to import

        middle = len(self.stack) // 2
        if middle not in samples:
            list(self._slices([middle], samples))
        row, column = self.stack.geometry.pixel_spacing if self.stack.geometry else (1, 1)
        figure = preview(*samples[middle], aspect=row / column)
        with destination.staged(path) as staging:
            figure.savefig(staging, metadata={"Software": str(self.stamp)})
