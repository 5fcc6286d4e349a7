"""Weighted least squares smoothing: Farbman, Fattal, Lischinski and Szeliski, 2008."""

from typing import Annotated

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxct.methods.contract import Range, Scalar, method
from jaxct.noise import NoiseModel
from jaxct.ops.differences import gradient, gradient_adjoint


@method
def wls(
    image: Float[Array, "h w"],
    noise: NoiseModel,
    *,
    weight: Annotated[Scalar, Range(0, 100)] = 1.2,
    alpha: Annotated[Scalar, Range(0.2, 10)] = 1.2,
    offset: Annotated[Scalar, Range(1e-4, 100)] = 1.0,
) -> Float[Array, "h w"]:
    """Solve (I + L) u = image, where neighbours are tied by `weight` / (|Δ log guide|^`alpha` + 10⁻⁴).

    HU can be negative, so the guide is the image scaled to [0, 1], plus `offset`. The steps of its
    logarithm are in units of the noise, so `noise=1` on an image that spans [0, 1] gives the paper's weights.

    Args:
        image: One `(H, W)` slice.
        noise: A NoiseModel, the deviation of white noise, or `None` to measure it.
        weight: Higher is smoother.
        alpha: Higher keeps strong edges sharper, and smooths weak ones more.
        offset: Lower smooths bright regions more than dark ones.
    """
    from jax.scipy.sparse.linalg import cg  # slow to import, and needed only here

    extent = jnp.ptp(image)
    unit = jnp.where(extent > 0, extent, 1)
    data = (image - image.min()) / unit
    signal = unit / noise.sigma
    across, down = (
        weight / ((jnp.clip(step * signal, -1e3, 1e3) ** 2 + 1e-14) ** (alpha / 2) + 1e-4)
        for step in gradient(jnp.log(data + offset))
    )

    def laplacian(u: Array) -> Array:
        slope = gradient(u)
        return gradient_adjoint((across * slope[0], down * slope[1]))

    diagonal = lax.stop_gradient(1 + across + down + jnp.roll(across, 1, 1) + jnp.roll(down, 1, 0))
    tolerance = 10 * float(jnp.finfo(image.dtype).eps) ** 0.85
    removed, _ = cg(
        lambda u: u + laplacian(u), laplacian(data), tol=tolerance, maxiter=5000, M=lambda r: r / diagonal
    )
    return image - unit * removed
