"""The commands and their options."""

import functools
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for library in ("imagecodecs", "nibabel", "nibabel.global", "tifffile"):
            logging.getLogger(library).setLevel(logging.CRITICAL)  # what matters is raised, with its file
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="pydicom|PIL")  # they quote values from headers
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly
        except (ValueError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="jaxct")
def main() -> None:
    """Denoise CT, from the noise measured in the scan itself."""


SEED = click.IntRange(0, 2**32 - 1)
POSITIVE = click.FloatRange(min=0, min_open=True)


def _shared(*declarations: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: functools.reduce(lambda f, declare: declare(f), reversed(declarations), command)


def _with_cache(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def cached(**options: Any) -> None:
        from jaxct.cli.cache import switch_on

        switch_on()
        command(**options)

    return cached


_METHOD = click.option("--method", metavar="NAME", help="The denoiser, if not the default one.")
_KEEP = click.option(
    "--keep", type=click.FloatRange(0, 1), help="The share of the removed noise to put back."
)
_SERIES = click.option("--series", metavar="LABEL", help="Only this series, as `jaxct info` labels it.")
_source_to_destination = _shared(
    click.argument("source", metavar="SRC"),
    click.argument("target", metavar="DST"),
    _SERIES,
    click.option(
        "--preview",
        is_flag=False,
        flag_value="",
        metavar="[PNG]",
        help="Save a picture of input, output and their difference, by default as DST.preview.png.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace output that was made with other parameters."),
)
_source_to_file = _shared(
    click.argument("source", metavar="SRC"),
    click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The file to write."),
    click.option("--reference", metavar="REF", help="The same slices with less noise."),
    _SERIES,
    click.option("--overwrite", is_flag=True, help="Replace an earlier file of the same kind."),
)


@main.command()
@_METHOD
@click.option(
    "--strength", type=click.FloatRange(min=0), default=1.0, help="Above 1 smooths more; 0, not at all."
)
@_KEEP
@click.option("--params", metavar="FILE", help="Apply parameters from `jaxct tune`.")
@click.option("--tune", is_flag=True, help="First tune the method on each series.")
@click.option("--weights", metavar="FILE", help="Apply a FLANN from `jaxct train`.")
@click.option("--seed", type=SEED, help="For methods that draw random numbers.")
@_source_to_destination
@click.option("--distributed", is_flag=True, help="Share the series among a Slurm, MPI or TPU job's hosts.")
@click.option("--coordinator", metavar="ADDRESS:PORT", help="Without such a job: where process 0 listens.")
@click.option("--processes", type=click.IntRange(min=1), help="How many processes share the series.")
@click.option("--process-id", type=click.IntRange(min=0), help="Which of them this is, from 0.")
@_with_cache
def denoise(
    distributed: bool, coordinator: str | None, processes: int | None, process_id: int | None, **options: Any
) -> None:
    """Denoise the scan in SRC and write it to DST.

    SRC is a DICOM folder, file or zip, a NIfTI, .npy, TIFF, PNG or JPEG file, or a folder of pictures.
    DST is a folder, or a file whose suffix names the format. Several series go to a subfolder each,
    and are listed in DST/summary.csv. DICOM output keeps the patient's identity: jaxct does not anonymise.
    """
    from jaxct.cli.hosts import join
    from jaxct.cli.process import process_path

    join(distributed, coordinator, processes, process_id)
    process_path(**options)


@main.command(context_settings={"show_default": True})
@click.option(
    "--photons", type=click.FloatRange(min=0), default=1e5, help="Per ray and view; 0 adds no noise."
)
@click.option("--views", type=click.IntRange(1, 20_000), default=720, help="Over half a turn.")
@click.option(
    "--filter",
    type=click.Choice(["ramp", "shepp-logan", "cosine", "hamming", "hann"]),
    default="hann",
    help="The kernel, from sharp to soft.",
)
@click.option("--pixel-size", type=POSITIVE, help="In mm, if not the source's.")
@click.option("--water", type=POSITIVE, help="The pixel value of water, for a source that is not in HU.")
@click.option("--seed", type=SEED, default=0, help="For the photon noise.")
@_source_to_destination
@_with_cache
def simulate(**options: Any) -> None:
    """Scan SRC again at a low dose or with few views, and write the result to DST."""
    from jaxct.cli.process import process_path

    process_path(simulate=True, **options)


@main.command(context_settings={"show_default": True})
@_source_to_file
@click.option("--seed", type=SEED, default=0)
@click.option("--trainer", type=click.Choice(["swarm", "lms", "adam"]), default="swarm")
@click.option(
    "--expansion",
    type=click.Choice(["exponential", "trigonometric", "chebyshev", "legendre"]),
    default="exponential",
)
@click.option(
    "--mode", type=click.Choice(["hu", "unit"]), default="hu", help='"unit" is the paper\'s filter.'
)
@click.option("--peak", type=POSITIVE, default=1.0, help='The value of white, in "unit" mode.')
@click.option("--iterations", type=click.IntRange(1, 100_000), default=150)
@_with_cache
def train(**options: Any) -> None:
    """Train a FLANN filter on the scan in SRC, alone or against a reference."""
    from jaxct.cli.fitting import train_weights

    train_weights(**options)


@main.command()
@_source_to_file
@click.option("--seed", type=SEED, default=0)
@_METHOD
@_KEEP
@click.option("--window", type=(float, float), metavar="LOW HIGH", help="Limit the loss to these values.")
@_with_cache
def tune(**options: Any) -> None:
    """Find a method's parameters for the scan in SRC, alone or against a reference."""
    from jaxct.cli.fitting import tune_parameters

    tune_parameters(**options)


@main.command()
@_source_to_file
@click.option("--methods", metavar="A,B", help="The denoisers to compare, if not the usual five.")
@click.option(
    "--slice", "number", type=click.IntRange(min=1), help="Counted from 1; by default the middle one."
)
@click.argument("more", nargs=-1, metavar="")
@_with_cache
def compare(methods: str | None, more: tuple[str, ...], **options: Any) -> None:
    """Compare methods on one slice of SRC, in a self-contained page with a CSV beside it."""
    from jaxct.cli.compare import write_report

    if more and methods is None:
        raise click.UsageError(f"Got unexpected extra argument ({more[0]})")
    write_report(methods=methods and " ".join((methods, *more)), **options)


@main.command()
@click.argument("source", metavar="SRC")
def info(source: str) -> None:
    """List the series in SRC, and the files that are skipped and why."""
    from jaxct.cli.info import show_info

    show_info(source)


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="jaxct-demo")
@_with_cache
def demo(folder: Path) -> None:
    """Simulate a low-dose scan, denoise it and save a picture, all in FOLDER (./jaxct-demo)."""
    from jaxct.cli.demo import run_demo

    run_demo(folder)
