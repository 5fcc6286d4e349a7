from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxct.optimize import cat_swarm, evaluations

TARGET, CORNER, KEY = np.array([1.5, -2.0, 3.0, 0.7]), np.full(4, 5), jax.random.key(0)


def sphere(x):
    return ((x - TARGET) ** 2).sum()


@pytest.mark.parametrize("mixture", [0.0, 0.5, 1.0])
def test_finds_a_shifted_optimum_and_never_forgets_its_best(mixture):
    found = cat_swarm(sphere, -CORNER, CORNER, KEY, mixture=mixture)
    np.testing.assert_allclose(found.position, TARGET, atol=0.01)
    assert (np.diff(found.history) <= 0).all()
    assert found.history[-1] == found.fitness
    np.testing.assert_allclose(found.fitness, sphere(found.position), atol=1e-9)


def test_a_key_fixes_the_result_also_under_vmap():
    run, keys = jax.jit(partial(cat_swarm, sphere, -CORNER, CORNER, iterations=5)), jax.random.split(KEY, 2)
    np.testing.assert_array_equal(run(keys[0]).position, run(keys[0]).position)
    together = jax.vmap(run)(keys).position
    np.testing.assert_allclose(together[1], run(keys[1]).position, rtol=1e-5)
    assert not np.allclose(*together)


def test_stays_in_the_box_avoids_nan_and_counts_its_calls():
    seen = []

    def fitness(x):
        jax.debug.callback(seen.append, x)
        return jnp.where(x[0] < 0, jnp.nan, sphere(x))

    found = cat_swarm(fitness, -CORNER / 5, CORNER / 5, KEY, iterations=40, cats=10, copies=3)
    jax.effects_barrier()
    assert len(seen) == 10 + 40 * evaluations(10, 0.5, 3)
    assert np.abs(np.array(seen)).max() <= 1
    np.testing.assert_allclose(found.position, TARGET.clip(-1, 1), atol=0.05)
