"""`jaxct denoise` and `jaxct simulate`: which series go where."""

from pathlib import Path
from typing import Any

import click

from jaxct.cli.cohort import output_name, run_cohort
from jaxct.cli.hosts import Hosts
from jaxct.cli.job import Job
from jaxct.cli.recipe import Denoising, Recipe, Simulation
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
    hosts = Hosts()
    with hosts.stopping_together():
        recipe: Recipe = Simulation(**options) if simulate else Denoising.from_options(**options)
        found, root = survey(source), saving.resolve(target)
        if not found.stacks:
            found.all()  # raises, with the causes
        stacks, failures = (found.stacks, found.failures) if series is None else ([found.one(series)], [])
        place = found.path.resolve()
        destination.check_apart(root, place)
        picture = None if preview is None else _preview_path(preview, root, place, stacks[0])
        several = len(stacks) + len(failures) > 1
        if several and saving.names_file(root):
            raise FileError(f"{source} holds several series; name a folder, or choose one with --series")
        if found.skipped and hosts.index == 0:
            click.echo(found.skipped_summary(), err=True)

        jobs = [Job(stack, recipe, place, root, picture, overwrite) for stack in stacks]
        if several:
            for job in jobs:
                job.target = root / output_name(job.stack)
                job.preview = picture and picture.with_suffix(f".{job.target.name}.png")
            run_cohort(jobs, failures, root, hosts)
        else:
            if hosts.index == 0:
                jobs[0].announce(jobs[0].run())
            hosts.gather(None)


def _preview_path(name: str, root: Path, source: Path, stack: Stack) -> Path:
    path = Path(name).expanduser().resolve() if name else root.with_name(f"{root.name}.preview.png")
    if path.suffix.lower() != ".png":
        raise FileError(f"the preview's name must end in .png, and it is {name}")
    if path == root or (
        path.is_relative_to(root) and (isinstance(stack, PictureFolder) or path.parent != root)
    ):
        raise FileError(f"the preview {name} would be taken for output; put it beside {root.name}")
    destination.check_apart(path, source)
    return path
