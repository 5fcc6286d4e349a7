"""The table of methods. `denoise`, the command line and the contract test all read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jax import Array

from jaxct.methods.aodtv import aodtv
from jaxct.methods.at_pca import at_pca
from jaxct.methods.dct_wiener import dct_wiener
from jaxct.methods.flann import cs_flann, learn_weights, lms_flann
from jaxct.methods.group_wiener import group_wiener
from jaxct.methods.guided import guided
from jaxct.methods.kernel_regression import kernel_regression
from jaxct.methods.kernel_regression import regression_estimates as regression_estimates
from jaxct.methods.ksvd import ksvd, learn_dictionary
from jaxct.methods.l0 import l0
from jaxct.methods.local import mean, wiener
from jaxct.methods.nlm import nlm
from jaxct.methods.truncated_tv import truncated_tv
from jaxct.methods.tv import dtv, eadtv, tv
from jaxct.methods.wls import wls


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
        Entry(aodtv),
        Entry(eadtv),
        Entry(dtv),
        Entry(tv),
        Entry(kernel_regression),
        Entry(guided),
        Entry(l0),
        Entry(wls),
        Entry(truncated_tv),
        Entry(cs_flann, learns=("weights", partial(learn_weights, "swarm"))),
        Entry(lms_flann, learns=("weights", partial(learn_weights, "lms"))),
        Entry(mean),
        Entry(wiener),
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
