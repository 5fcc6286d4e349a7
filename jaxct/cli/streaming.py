"""Reading, computing and writing at once, with a few chunks of slices in memory."""

import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np

from jaxct.cli.recipe import Recipe
from jaxct.io.stack import Slice, Stack

T = TypeVar("T")
CHUNK_SLICES = 8
CHUNK_PIXELS = 2**25


def ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items (never None), each made on another thread while the caller uses the one before."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        pending = thread.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = thread.submit(next, items, None)
            yield item


def processed(
    stack: Stack, recipe: Recipe, indices: Sequence[int]
) -> Generator[tuple[Slice, np.ndarray], None, None]:
    """Each slice at `indices`, with its new values."""
    size = min(CHUNK_SLICES, max(1, CHUNK_PIXELS // math.prod(stack.shape[-2:])))

    def read() -> Generator[list[Slice], None, None]:
        with closing(stack.slices(indices)) as slices:
            while chunk := list(itertools.islice(slices, size)):
                yield chunk

    def compute() -> Generator[Iterator[tuple[Slice, np.ndarray]], None, None]:
        with closing(ahead(read())) as chunks:
            for start, chunk in zip(itertools.count(0, size), chunks):
                images = np.stack([piece.values for piece in chunk])
                yield zip(chunk, recipe.apply(images, indices[start : start + size]), strict=True)

    with closing(ahead(compute())) as results:
        for pairs in results:
            yield from pairs
