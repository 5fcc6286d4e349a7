"""`jaxct compare`."""

from pathlib import Path

import click

from jaxct.cli.sources import open_pair
from jaxct.errors import FileError
from jaxct.io.destination import staged
from jaxct.methods import DEFAULT_METHOD, look_up
from jaxct.report.comparison import compare
from jaxct.report.page import CSV_START, PAGE_START, as_csv, as_page

_USUAL = [DEFAULT_METHOD, "dct_wiener", "aodtv", "at_pca", "cs_flann"]


def _check_replaceable(path: Path, start: str, overwrite: bool) -> None:
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if file.read(len(start)) != start:
            raise FileError(f"{path} exists and is not a report of jaxct's; choose another name")
    if not overwrite:
        raise FileError(f"{path} exists; pass --overwrite to replace it")


def write_report(
    source: str,
    reference: str | None,
    output: Path,
    series: str | None,
    overwrite: bool,
    methods: str | None,
    number: int | None,
) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"the report's name must end in .html, and it is {output}")
    names = list(dict.fromkeys((methods or "").replace(",", " ").split())) or _USUAL
    for name in names:
        look_up(name)
    scan, clean = open_pair(source, reference, series, output)
    index = len(scan) // 2 if number is None else number - 1
    if index >= len(scan):
        raise FileError(f"{source} has {len(scan)} slices, so there is no slice {number}")
    page, table = output.resolve(), output.resolve().with_suffix(".csv")
    with staged(page) as new_page, staged(table) as new_table:
        _check_replaceable(page, PAGE_START, overwrite)
        _check_replaceable(table, CSV_START, overwrite)
        image, *others = (
            piece.values for stack in filter(None, (scan, clean)) for piece in stack.slices([index])
        )
        spacing = scan.geometry.pixel_spacing if scan.geometry else (1.0, 1.0)
        outcomes = compare(image, names, spacing, others[0] if others else None)
        title = f"{scan.description or 'Series ' + scan.label}, slice {index + 1} of {len(scan)}"
        new_page.write_text(as_page(outcomes, title, spacing), encoding="utf-8")
        new_table.write_bytes(as_csv(outcomes, title))
    click.echo(
        f"Wrote {click.format_filename(output)} and {click.format_filename(output.with_suffix('.csv'))}"
    )
