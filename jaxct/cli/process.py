"""`jaxct denoise` and `jaxct simulate`: which series go where, and what became of each."""

from pathlib import Path
from typing import Any

import click

from jaxct.errors import FileError
from jaxct.io import destination, saving
from jaxct.io.picture_folder import PictureFolder
from jaxct.io.stack import Stack
from jaxct.io.survey import survey


def process_path(
    source: str,
    target: str,
    *,
    series: str | None = None,
    preview: str | None = None,
    overwrite: bool = False,
    simulate: bool = False,
    **options: Any,
) -> None:
    """`preview` is a file name, or "" for the default one."""
    found, root = survey(source), saving.resolve(target)
    found.require_series()
    stacks, failures = (found.stacks, found.failures) if series is None else ([found.one(series)], [])
    if not stacks:
        raise FileError("\n".join(failures))
    destination.check_apart(root, found.path.resolve())
    picture = None if preview is None else _preview_path(preview, root, stacks[0])
    several = len(stacks) + len(failures) > 1
    if several:
        if saving.names_file(root):
            raise FileError(f"{source} holds several series; name a folder, or choose one with --series")
        _check_subfolders(root, stacks, complete=not failures)

    from jaxct.cli.job import Job  # only now, so that a refusal does not wait for JAX
    from jaxct.cli.recipe import Denoising, Recipe, Simulation

    recipe: Recipe = Simulation(**options) if simulate else Denoising.from_options(**options)
    if found.skipped:
        click.echo(found.skipped_summary(), err=True)
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    done = 0
    for stack in stacks:
        job = Job(stack, recipe, root, picture, overwrite)
        if several:
            job.target = root / _subfolder(stack)
            job.preview = picture and picture.with_suffix(f".{_subfolder(stack)}.png")
        try:
            outcome = job.run()
        except FileError as error:
            if not several:
                raise
            click.echo(f"Error: series {stack.label}: {error}", err=True)
            continue
        done += 1
        if job.preview:
            click.echo(f"Preview: {_short(job.preview)}")
        click.echo(f"{_short(job.target)}: {outcome}")
    if failed := len(stacks) + len(failures) - done:
        raise FileError(f"{failed} of {failed + done} series failed")


def _subfolder(stack: Stack) -> str:
    """The same when other series join the source, and free of header text."""
    return f"series-{stack.label.partition('.')[0]}-{stack.identity[:8]}"


def _check_subfolders(root: Path, stacks: list[Stack], *, complete: bool) -> None:
    """A series that cannot be read now has no known name, yet may have output from an earlier run."""
    if root.is_file():
        raise destination.foreign(root)
    names, sources = set(map(_subfolder, stacks)), {stack.identity for stack in stacks}
    for entry in destination.entries(root) if root.exists() else []:
        if entry.is_dir() and entry.name in names:
            continue  # its own job looks inside
        stamps = destination.existing_stamps(entry, None)
        ours = not complete or all(stamp.source in sources for stamp in stamps)
        if not (stamps and ours):
            raise destination.foreign(entry)
        if entry.is_file() and entry.suffix != ".png":
            raise FileError(f"{root} holds one series, and several need a subfolder each; choose another")


def _preview_path(name: str, root: Path, stack: Stack) -> Path:
    path = Path(name).expanduser().resolve() if name else root.with_name(f"{root.name}.preview.png")
    if path.suffix.lower() != ".png":
        raise FileError(f"the preview's name must end in .png, and it is {name}")
    if path == root or (
        path.is_relative_to(root) and (isinstance(stack, PictureFolder) or path.parent != root)
    ):
        raise FileError(f"the preview {name} would be taken for output; put it beside {root.name}")
    destination.check_apart(path, stack.path)
    return path


def _short(path: Path) -> str:
    return click.format_filename(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
