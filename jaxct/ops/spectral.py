"""A function of many small symmetric matrices, with a gradient that is finite at repeated eigenvalues.

The batch is the last axis. Jacobi rotations vectorise along it, where LAPACK would take one matrix at a time
and can deadlock when two threads call it.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float


def product(a: Float[Array, "p q n"], b: Float[Array, "q r n"]) -> Float[Array, "p r n"]:
    terms = [a[:, i, None] * b[None, i] for i in range(len(b))]
    return sum(terms[1:], terms[0])


def eigh(matrices: Float[Array, "p p n"]) -> tuple[Float[Array, "p n"], Float[Array, "p p n"]]:
    """Eigenvalues, in no order, and eigenvectors as columns."""
    size = len(matrices)
    identity = jnp.eye(size, dtype=matrices.dtype)[..., None]
    index = jnp.arange(size)[:, None, None]

    def rotate(state: tuple[Array, Array], pair: Array) -> tuple[tuple[Array, Array], None]:
        matrices, rows = state
        p, q = pair
        gap, off = (matrices[q, q] - matrices[p, p]) / 2, matrices[p, q]
        tangent = jnp.where(gap < 0, -off, off) / (jnp.abs(gap) + jnp.hypot(gap, off) + 1e-30)
        cos = lax.rsqrt(1 + tangent**2)[None, None]
        sin = tangent[None, None] * cos

        def turn(m: Array) -> Array:
            first, second = m[p][None], m[q][None]
            return jnp.where(
                index == p, cos * first - sin * second, jnp.where(index == q, sin * first + cos * second, m)
            )

        return (turn(turn(matrices).swapaxes(0, 1)), turn(rows)), None

    pairs = jnp.tile(np.transpose(np.triu_indices(size, 1)), (3 + size.bit_length(), 1))
    (diagonal, rows), _ = lax.scan(rotate, (matrices, jnp.broadcast_to(identity, matrices.shape)), pairs)
    return (diagonal * identity).sum(0), rows.swapaxes(0, 1)


@jax.custom_jvp
def noise_share(covariance: Float[Array, "p p n"]) -> Float[Array, "p p n"]:
    """U diag(min(1, 1 / e)) Uᵀ: the part of a signal that LMMSE shrinkage takes for unit white noise."""
    values, vectors = eigh(covariance)
    return product(vectors / jnp.maximum(values, 1)[None], vectors.swapaxes(0, 1))


@noise_share.defjvp
def _noise_share_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # The Daleckii-Krein formula: in the eigenbasis, each entry is scaled by a divided difference.
    values, vectors = eigh(primals[0])
    inverse, above = vectors.swapaxes(0, 1), values > 1
    capped = jnp.maximum(values, 1)
    straddle = above[:, None] != above[None]
    gap = jnp.where(straddle, values[:, None] - values[None], 1)
    part = jnp.where(straddle, (capped[:, None] - capped[None]) / gap, above[:, None] & above[None])
    inner = product(product(inverse, tangents[0]), vectors) * (-part / capped[:, None] / capped[None])
    return product(vectors / capped[None], inverse), product(product(vectors, inner), inverse)
