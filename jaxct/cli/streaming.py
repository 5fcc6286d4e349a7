"""Reading, computing and writing at once, with a few slices in memory."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np

from jaxct.cli.recipe import Recipe
from jaxct.io.stack import Slice, Stack
from jaxct.ops.batching import free_devices, launches

T = TypeVar("T")
U = TypeVar("U")


def ahead(work: Callable[[T], U], items: Iterable[T], threads: int) -> Generator[U, None, None]:
    """`map` on other threads, each with one item in hand and one waiting."""
    pool, pending = ThreadPoolExecutor(threads), deque[Future[U]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def processed(
    stack: Stack, recipe: Recipe, indices: Sequence[int]
) -> Generator[tuple[Slice, np.ndarray], None, None]:
    """Each slice at `indices`, with its new values. One thread reads, many compute, and the caller writes."""
    size, threads = launches(free_devices(), math.prod(stack.shape[-2:]))
    slices = stack.slices(indices)

    def read(start: int) -> tuple[list[Slice], Sequence[int]]:
        return list(itertools.islice(slices, size)), indices[start : start + size]

    def compute(chunk: tuple[list[Slice], Sequence[int]]) -> Iterable[tuple[Slice, np.ndarray]]:
        pieces, numbers = chunk
        return zip(pieces, recipe.apply(np.stack([piece.values for piece in pieces]), numbers), strict=True)

    with (
        closing(slices),
        closing(ahead(read, range(0, len(indices), size), 1)) as chunks,
        closing(ahead(compute, chunks, threads)) as results,
    ):
        for pairs in results:
            yield from pairs
