"""Files to `Series` and back. Nothing here imports JAX."""

from jaxct.errors import FileError
from jaxct.io.series import Series, read, read_all, write

__all__ = ["FileError", "Series", "read", "read_all", "write"]
