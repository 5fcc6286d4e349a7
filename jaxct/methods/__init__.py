"""The table of methods. `denoise`, the command line and the contract test all read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from jax import Array

from jaxct.methods.at_pca import at_pca
from jaxct.methods.dct_wiener import dct_wiener
from jaxct.methods.group_wiener import group_wiener
from jaxct.methods.ksvd import ksvd, learn_dictionary
from jaxct.methods.nlm import nlm


@dataclass(frozen=True)
class Entry:
    """A method, and what sets it apart.

    Attributes:
        exceptions: The clauses of the contract that it cannot keep, each with its reason.
        learns: The parameter that it learns once for a stack, and the function that does so from a few
            slices, their stacked NoiseModel and the other parameters.
    """

    function: Callable[..., Array]
    exceptions: Mapping[str, str] = field(default_factory=dict)
    learns: tuple[str, Callable[..., Any]] | None = None


METHODS = {
    entry.function.__name__: entry
    for entry in [
        Entry(group_wiener),
        Entry(dct_wiener),
        Entry(at_pca),
        Entry(nlm),
        Entry(ksvd, learns=("dictionary", learn_dictionary)),
    ]
}
DEFAULT_METHOD = "group_wiener"


def look_up(method: str | Callable[..., Array]) -> Entry:
    """The entry for a name or a function. A function of the user's own gets a plain one."""
    if callable(method):
        return next((entry for entry in METHODS.values() if entry.function is method), Entry(method))
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return METHODS[method]
