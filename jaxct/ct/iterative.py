"""Reconstruction from the sinogram with a total-variation prior."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.ct.projection import Shape, backproject, check_scan, fbp, project, ramp_response
from jaxct.noise import estimate_noise
from jaxct.ops.arrays import is_concrete
from jaxct.ops.differences import Field, Stretch, gradient, gradient_adjoint, level_lines, limit
from jaxct.optimize import Problem, primal_dual

_STEP = 0.5


def reconstruct(
    sinogram: ArrayLike,
    angles: ArrayLike,
    shape: Shape | None = None,
    *,
    centre: ArrayLike | None = None,
    weight: ArrayLike = 0.7,
    alpha: ArrayLike = 3.0,
    directional: bool = True,
    nonnegative: bool = True,
    noise: ArrayLike | None = None,
    iterations: int = 100,
) -> Float[Array, "h w"]:
    """Minimise ½|project(u) - sinogram|² + `weight` × `noise` × views × TV(u).

    Args:
        sinogram: `(views, detectors)` line integrals.
        angles: In radians.
        shape: Of the image. By default it is as wide as the detector.
        centre: The rotation axis on the detector.
        weight: Higher is smoother.
        alpha: With `directional`, how many times more a slope along an edge costs.
        directional: After `iterations` of plain TV, run as many again with TV that follows the edges found.
            False takes half the time.
        nonnegative: Keep attenuation from going below zero.
        noise: In the image's units. By default, the noise and streaks that are measured in the FBP.
        iterations: More come closer to the minimum.
    """
    for name, value in (("weight", weight), ("alpha", alpha), ("noise", noise), ("iterations", iterations)):
        if value is not None and (
            np.ndim(value) or (is_concrete(value) and not 0 < np.asarray(value) < np.inf)
        ):
            raise ValueError(f"{name} must be a positive number, not {value!s}")
    scan = check_scan(sinogram, angles, shape, centre)
    return _reconstruct(*scan, weight, alpha if directional else None, noise, nonnegative, iterations)


@partial(jax.jit, static_argnums=(2, 7, 8))
def _reconstruct(
    sinogram: Array,
    angles: Array,
    shape: Shape,
    centre: Array,
    weight: Array,
    alpha: Array | None,
    noise: Array | None,
    nonnegative: bool,
    iterations: int,
) -> Array:
    views, detectors = sinogram.shape
    start = fbp(sinogram, angles, shape, centre=centre, filter="hann")
    unit = jnp.median(estimate_noise(start).level) if noise is None else noise

    # Half a ramp filter inside K evens out its spectrum, which speeds convergence. The data term
    # takes it out again, so the minimum is that of plain least squares.
    root = jnp.asarray(np.sqrt(np.fft.rfftfreq(detectors) + ramp_response(2 * detectors)[0]), sinogram.dtype)[
        None
    ]

    def filtered(lines: Array, response: Array) -> Array:
        return jnp.fft.irfft(jnp.fft.rfft(lines) * response, detectors)

    def measure(u: Array, response: Array) -> Array:
        return filtered(project(u, angles, detectors=detectors, centre=centre), response)

    def spread(lines: Array, response: Array) -> Array:
        return backproject(filtered(lines, response), angles, shape, centre=centre)

    def power_step(_: Array, u: Array) -> Array:
        return spread(measure(u / jnp.linalg.norm(u), root), root)

    probe = jax.random.normal(jax.random.key(0), shape, sinogram.dtype)
    norm = lax.stop_gradient(jnp.sqrt(1.1 * jnp.linalg.norm(lax.fori_loop(0, 12, power_step, probe))))
    response = root * (8**0.5 / norm)  # the same norm as the gradient's
    target = filtered(sinogram / unit, response)

    def problem(stretch: Stretch | None) -> Problem:
        turn = stretch.apply if stretch else lambda field: field
        radius = weight * (stretch.gain if stretch else jnp.ones((), sinogram.dtype))

        def prox_dual(y: tuple[Array, Field], sigma: Array) -> tuple[Array, Field]:
            return filtered(y[0] - sigma * target, 1 / (1 + sigma * views * response**2)), limit(y[1], radius)

        return Problem(
            forward=lambda u: (measure(u, response), turn(gradient(u))),
            adjoint=lambda y: spread(y[0], response) + gradient_adjoint(turn(y[1])),
            norm=4.0,
            prox_primal=lambda u, _: jnp.maximum(u, 0) if nonnegative else u,
            prox_dual=prox_dual,
        )

    solution = primal_dual(problem(None), start / unit, iterations=iterations, step=_STEP)
    if alpha is not None:
        stretch = Stretch.along(level_lines(solution.x, 0.05, 0.7, 1.5), alpha)
        stretch = stretch._replace(gain=stretch.gain / jnp.sqrt(alpha))
        solution = primal_dual(problem(stretch), solution.x, solution.y, iterations=iterations, step=_STEP)
    return unit * solution.x
