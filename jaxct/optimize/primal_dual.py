"""The primal-dual method of Chambolle and Pock (2011), for the minimum of G(x) + F(Kx)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_BLOCK = 50


class Problem(NamedTuple):
    """x is an array, and y any pytree of arrays.

    Attributes:
        forward: K.
        adjoint: Kᵀ.
        norm: A bound on the norm of K.
        prox_primal: `(x, τ)` to the proximal point of τG.
        prox_dual: `(y, σ)` to the proximal point of σF*, where F* is the conjugate of F.
        convexity: At most the strong convexity of G. Above 0 it accelerates the method.
        gap: `(x, y)` to the primal value less the dual value, where that is finite.
    """

    forward: Callable[[Array], Any]
    adjoint: Callable[[Any], Array]
    norm: float
    prox_primal: Callable[[Array, Array], Array]
    prox_dual: Callable[[Any, Array], Any]
    convexity: float = 0.0
    gap: Callable[[Array, Any], Array] | None = None


class Solution(NamedTuple):
    """The objective at `x` is at most `gap` above its minimum."""

    x: Array
    y: Any
    gap: Array | None


def _schedule(problem: Problem, step: float, iterations: int) -> np.ndarray:
    rows = []
    for _ in range(iterations):
        momentum = 1 / math.sqrt(1 + 2 * problem.convexity * step)
        rows.append((step, 1 / (step * problem.norm**2), momentum))
        step *= momentum
    return np.array(rows)


def primal_dual(problem: Problem, x: Array, y: Any = None, *, iterations: int, step: float = 1.0) -> Solution:
    """Run a fixed number of iterations from `(x, y)`, with `step` as the first primal step."""
    if y is None:
        y = jax.tree.map(jnp.zeros_like, problem.forward(x))

    def iterate(state: tuple[Array, Array, Any], steps: Array) -> tuple[tuple[Array, Array, Any], None]:
        (x, ahead, y), (tau, sigma, momentum) = state, steps
        y = problem.prox_dual(jax.tree.map(lambda y, k: y + sigma * k, y, problem.forward(ahead)), sigma)
        new = problem.prox_primal(x - tau * problem.adjoint(y), tau)
        return (new, new + momentum * (new - x), y), None

    def run(state: tuple[Array, Array, Any], steps: Array) -> tuple[tuple[Array, Array, Any], None]:
        return lax.scan(jax.checkpoint(iterate), state, steps)

    steps = jnp.asarray(_schedule(problem, step, iterations), x.dtype)
    # The gradient keeps every step's state. A long run keeps one for each block, and redoes the block.
    blocks = (iterations - 1) // _BLOCK
    state = x, x, y
    if blocks:
        state, _ = lax.scan(jax.checkpoint(run), state, steps[: blocks * _BLOCK].reshape(blocks, _BLOCK, 3))
    (x, _, y), _ = run(state, steps[blocks * _BLOCK :])
    return Solution(x, y, problem.gap(x, y) if problem.gap else None)
