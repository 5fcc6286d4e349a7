"""General optimisers. None of them knows about images."""

from jaxct.optimize.primal_dual import Problem, Solution, primal_dual

__all__ = ["Problem", "Solution", "primal_dual"]
