"""`jaxct train`."""

from pathlib import Path
from typing import Any

import click
import jax
import optax

from jaxct import flann
from jaxct.cli.recipe import training_images
from jaxct.errors import FileError
from jaxct.io.destination import check_apart
from jaxct.io.survey import survey


def train_weights(
    source: str,
    reference: str | None,
    output: Path,
    series: str | None,
    trainer: str,
    seed: int,
    overwrite: bool,
    **options: Any,
) -> None:
    noisy = survey(source).one(series)
    clean = None if reference is None else survey(reference).one()
    for stack in filter(None, (noisy, clean)):
        check_apart(output.resolve(), stack.path)
    if clean and (len(clean), clean.shape[-2:]) != (len(noisy), noisy.shape[-2:]):
        raise FileError(
            f"a pair must have one shape, but {source} has {noisy.shape} and {reference} has {clean.shape}"
        )
    weights = flann.train(
        training_images(noisy),
        None if clean is None else training_images(clean),
        trainer=optax.adam(0.05) if trainer == "adam" else trainer,
        key=jax.random.key(seed),
        **options,
    )
    flann.save(output, weights, overwrite=overwrite)
    click.echo(f"{click.format_filename(output)}: apply it with jaxct denoise SRC DST --weights FILE")
