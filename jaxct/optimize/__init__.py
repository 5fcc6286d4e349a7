"""General optimisers. None of them knows about images."""

from jaxct.optimize.cat_swarm import Found, cat_swarm, evaluations
from jaxct.optimize.primal_dual import Problem, Solution, primal_dual

__all__ = ["Found", "Problem", "Solution", "cat_swarm", "evaluations", "primal_dual"]
