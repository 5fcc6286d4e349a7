import numpy as np
import pytest
from scipy import stats

from jaxct.noise import add_noise


@pytest.mark.parametrize(
    ("kind", "law"),
    [
        ("gaussian", stats.norm(0.3, 0.2)),
        ("rician", stats.rice(1.5, scale=0.2)),
        ("speckle", stats.uniform(0.3 * (1 - 0.12**0.5), 0.6 * 0.12**0.5)),
        ("poisson", stats.rv_discrete(values=(0.04 * np.arange(60), stats.poisson.pmf(np.arange(60), 7.5)))),
        ("salt-and-pepper", stats.rv_discrete(values=([0, 0.3, 1], [0.02, 0.96, 0.02]))),
    ],
)
def test_has_the_moments_of_its_law(kind, law):
    noisy = np.asarray(add_noise(np.full((400, 400), 0.3), kind, 0.04))
    np.testing.assert_allclose([noisy.mean(), noisy.var()], law.stats(), rtol=0.03)
