import jax
import numpy as np
import pytest
from scipy.optimize import minimize

import jaxct
from jaxct import ct


def test_reaches_the_minimum_that_a_general_solver_finds():
    angles, shape = ct.view_angles(5), (8, 8)
    matrix = np.float64(jax.jacfwd(lambda u: ct.project(u, angles))(np.zeros(shape))).reshape(-1, 64)
    random = np.random.default_rng(0)
    data = matrix @ np.kron(random.random((2, 2)), np.ones((4, 4))).ravel() + random.normal(
        0, 0.1, len(matrix)
    )
    step = np.diff(np.eye(8), axis=0, append=np.eye(8)[-1:])
    slopes = np.array([np.kron(np.eye(8), step), np.kron(step, np.eye(8))])

    def energy(u):
        size, misfit = np.sqrt(((slopes @ u) ** 2).sum(0) + 1e-8), matrix @ u - data
        pull = np.einsum("dij,di->j", slopes, slopes @ u / size)
        return misfit @ misfit / 2 + 0.25 * size.sum(), matrix.T @ misfit + 0.25 * pull

    expected = minimize(energy, np.zeros(64), jac=True, method="BFGS").x.reshape(shape)
    found = ct.reconstruct(
        data.reshape(5, -1),
        angles,
        shape,
        weight=0.5,
        noise=0.1,
        nonnegative=False,
        directional=False,
        iterations=2000,
    )
    np.testing.assert_allclose(found, expected, atol=3e-3)


@pytest.mark.parametrize("directional", [False, True])
def test_removes_streaks_better_than_a_filter(directional):
    fine = ct.body_phantom(256)
    truth = fine.reshape(128, 2, 128, 2).mean((1, 3)) / 1000 + 1
    scan = ct.scan(fine, pixel_size=1.4, photons=1e6, views=20, binning=2)
    filtered = min(jaxct.metrics.mse(jaxct.tv(ct.fbp(*scan), weight=w), truth) for w in (0.5, 1, 2, 4))
    assert jaxct.metrics.mse(ct.reconstruct(*scan, directional=directional), truth) < filtered / 2
