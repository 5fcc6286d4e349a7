import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxct.ops.spectral import noise_share


def by_lapack(matrices):
    values, vectors = np.linalg.eigh(matrices.T)
    return (vectors / np.maximum(values, 1)[:, None] @ vectors.swapaxes(1, 2)).T


@pytest.mark.parametrize("size", [2, 3, 9])
def test_value_and_derivative_match_lapack(size):
    samples, direction = np.random.default_rng(0).normal(size=(2, size, size, 50))
    matrices = np.einsum("ikn,jkn->ijn", samples, samples)
    matrices[..., :2] = np.eye(size)[..., None] * [0, 3]  # repeated eigenvalues
    direction = direction + direction.swapaxes(0, 1)
    with jax.enable_x64():
        value, slope = jax.jvp(noise_share, [jnp.asarray(matrices)], [jnp.asarray(direction)])
    np.testing.assert_allclose(value, by_lapack(matrices), atol=1e-8)
    difference = by_lapack(matrices + 1e-6 * direction) - by_lapack(matrices - 1e-6 * direction)
    np.testing.assert_allclose(slope, difference / 2e-6, atol=1e-5)
