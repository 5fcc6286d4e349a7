"""Finding a method's parameters, with a clean image or without one."""

from jaxct.tuning.grid import Sweep, sweep
from jaxct.tuning.result import Tuned, load
from jaxct.tuning.search import tune

__all__ = ["Sweep", "Tuned", "load", "sweep", "tune"]
