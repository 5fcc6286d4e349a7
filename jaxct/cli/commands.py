"""The commands and their options."""

import logging
import warnings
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


@main.command()
@click.argument("source", metavar="SRC")
@click.argument("destination", metavar="DST")
@click.option("--method", metavar="NAME", help="The denoiser, if not the default one.")
@click.option(
    "--strength", type=click.FloatRange(min=0), default=1.0, help="Above 1 smooths more; 0, not at all."
)
@click.option("--keep", type=click.FloatRange(0, 1), help="The share of the removed noise to put back.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="For methods that draw random numbers.")
@click.option("--series", metavar="LABEL", help="Only this series, as `jaxct info` labels it.")
@click.option(
    "--preview",
    is_flag=False,
    flag_value="",
    metavar="[PNG]",
    help="Save a picture of input, output and removed noise, by default as DST.preview.png.",
)
@click.option("--overwrite", is_flag=True, help="Replace output that was made with other parameters.")
def denoise(
    source: str, destination: str, series: str | None, preview: str | None, overwrite: bool, **options: Any
) -> None:
    """Denoise the scan in SRC and write it to DST.

    SRC is a DICOM folder, file or zip, a NIfTI, .npy, TIFF, PNG or JPEG file, or a folder of pictures.
    DST is a folder, or a file whose suffix names the format. Several series go to a subfolder each.
    DICOM output keeps the patient's identity: jaxct does not anonymise.
    """
    from jaxct.cli.denoise import denoise_path

    denoise_path(source, destination, series=series, preview=preview, overwrite=overwrite, **options)


@main.command()
@click.argument("source", metavar="SRC")
def info(source: str) -> None:
    """List the series in SRC, and the files that are skipped and why."""
    from jaxct.cli.info import show_info

    show_info(source)


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="jaxct-demo")
def demo(folder: Path) -> None:
    """Simulate a low-dose scan, denoise it and save a picture, all in FOLDER (./jaxct-demo)."""
    from jaxct.cli.demo import run_demo

    run_demo(folder)
