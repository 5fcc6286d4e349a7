"""Cat swarm optimisation: Chu and Tsai, 2007."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

_MOST_SPEED = 0.25  # of the box's width


class Found(NamedTuple):
    """The best position ever seen, its fitness, and the best fitness after each iteration."""

    position: Array
    fitness: Array
    history: Array


def evaluations(cats: int, mixture: float, copies: int) -> int:
    """How often each iteration calls the fitness function. The start calls it once more for each cat."""
    tracing = round(mixture * cats)
    return tracing + (cats - tracing) * (copies - 1)


def cat_swarm(
    fitness: Callable[[Array], Array],
    lower: ArrayLike,
    upper: ArrayLike,
    key: Array,
    *,
    iterations: int = 500,
    cats: int = 30,
    mixture: float = 0.5,
    copies: int = 5,
    seeking_range: float = 0.2,
    changed: float = 0.8,
    cooling: float = 1e-3,
    acceleration: float = 2.0,
    inertia: float = 0.5,
    start: float = 1.0,
) -> Found:
    """Minimise `fitness` of a vector within a box. Pure: `jit` it, or `vmap` it over keys.

    Each iteration a random share of the cats trace the best position, by v ← `inertia` v + `acceleration` r
    (best - x). Each of the rest seeks: it makes copies of itself with some coordinates scaled, and becomes
    one of them, with a chance in proportion to its lead over the worst.

    Args:
        fitness: From a vector to a number. NaN counts as the worst.
        lower: The box's lowest corner, a vector.
        upper: Its highest.
        key: The same key gives the same result.
        iterations: Each makes `evaluations(cats, mixture, copies)` calls, all in one batch.
        cats: The population.
        mixture: MR, the share that traces. 1 is the variant of the CS-FLANN paper.
        copies: SMP, counting one that is unchanged.
        seeking_range: SRD, the most by which a coordinate is scaled.
        changed: CDC, the chance that a coordinate is.
        cooling: The range falls to this share by the end. At the published 1, cats cannot settle on an
            optimum that is away from the origin.
        acceleration: c.
        inertia: w.
        start: The cats start in this share of the box's width, about its middle.
    """
    low, high = (jnp.asarray(corner)[None] * 1.0 for corner in (lower, upper))
    if low.ndim != 2 or low.shape != high.shape:
        raise ValueError(
            f"lower and upper must be vectors of one length, not {low.shape[1:]} and {high.shape[1:]}"
        )
    if not (0 <= mixture <= 1 and cats >= 1 and copies >= 2 and iterations >= 1):
        raise ValueError("mixture must be from 0 to 1, copies at least 2, and cats and iterations at least 1")
    tracing, size, dtype = round(mixture * cats), low.shape[1], low.dtype
    seeking = cats - tracing

    def evaluate(positions: Array) -> Array:
        worst = jnp.finfo(dtype).max / 8
        return jnp.nan_to_num(jax.vmap(fitness)(positions).astype(dtype), nan=worst, posinf=worst)

    def iterate(state: tuple[Array, ...], item: tuple[Array, Array]) -> tuple[tuple[Array, ...], Array]:
        (x, velocity, values, best, least), (key, reach) = state, item
        shapes = [(cats,), (tracing, size), (seeking, copies - 1, size), (seeking, 1)]
        sizes = [int(np.prod(shape)) for shape in shapes]
        draws = jnp.split(jax.random.uniform(key, (sum(sizes),), dtype), np.cumsum(sizes[:-1]))
        shuffle, pull, scaling, lot = (draw.reshape(shape) for draw, shape in zip(draws, shapes, strict=True))
        order = jnp.argsort(shuffle)
        x, velocity, values = x[order], velocity[order], values[order]

        speed = inertia * velocity[:tracing] + acceleration * pull * (best[None] - x[:tracing])
        speed = jnp.clip(speed, -_MOST_SPEED * (high - low), _MOST_SPEED * (high - low))
        # One draw decides both whether a coordinate changes, and by how much.
        factor = jnp.where(scaling < changed, 1 + reach * (2 * scaling / changed - 1), 1)
        tried = jnp.clip(
            jnp.vstack([x[:tracing] + speed, (x[tracing:, None] * factor).reshape(-1, size)]), low, high
        )
        scores = evaluate(tried)

        pool = jnp.hstack([x[tracing:, None], tried[tracing:].reshape(factor.shape)])
        pool_scores = jnp.hstack([values[tracing:, None], scores[tracing:].reshape(factor.shape[:2])])
        leads = jnp.cumsum(pool_scores.max(1, keepdims=True) - pool_scores, 1)
        chosen = jnp.arange(seeking), (leads < lot * leads[:, -1:]).sum(1)

        best, least = (
            jnp.where(scores.min() < least, tried[scores.argmin()], best),
            jnp.minimum(scores.min(), least),
        )
        x, values = (
            jnp.vstack([tried[:tracing], pool[chosen]]),
            jnp.hstack([scores[:tracing], pool_scores[chosen]]),
        )
        return (x, velocity.at[:tracing].set(speed), values, best, least), least

    first_key, key = jax.random.split(key)
    x = (low + high) / 2 + start * (high - low) * (jax.random.uniform(first_key, (cats, size), dtype) - 0.5)
    values = evaluate(x)
    reaches = seeking_range * cooling ** jnp.linspace(0, 1, iterations, dtype=dtype)
    state: tuple[Array, ...] = x, jnp.zeros_like(x), values, x[values.argmin()], values.min()
    (*_, best, least), history = lax.scan(iterate, state, (jax.random.split(key, iterations), reaches))
    return Found(best, least, history)
