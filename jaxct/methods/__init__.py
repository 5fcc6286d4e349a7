"""The table of methods. `denoise`, the command line and the contract test all read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jax import Array

from jaxct.methods.dct_wiener import dct_wiener


@dataclass(frozen=True)
class Entry:
    """A method, and the clauses of the contract that it cannot keep, each with its reason."""

    function: Callable[..., Array]
    exceptions: Mapping[str, str] = field(default_factory=dict)


METHODS = {
    entry.function.__name__: entry
    for entry in [
        Entry(dct_wiener),
    ]
}
DEFAULT_METHOD = "dct_wiener"


def look_up(method: str | Callable[..., Array]) -> Entry:
    """The entry for a name or a function. A function of the user's own gets a plain one."""
    if callable(method):
        return next((entry for entry in METHODS.values() if entry.function is method), Entry(method))
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return METHODS[method]
