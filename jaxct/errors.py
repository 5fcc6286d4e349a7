"""The error that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class FileError(ValueError):
    """A source or a destination cannot be used. The message names it and the cause."""


class Failure(NamedTuple):
    """A series that cannot be read, among others that can."""

    source: str  # its folder or file
    message: str


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Name the file in whatever its parser raises: on damaged input, that can be any exception."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise FileError(f"cannot read {name}: {cause}") from error
