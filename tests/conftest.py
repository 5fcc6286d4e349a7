import os
from pathlib import Path

import jax
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="module", autouse=True)
def forget_programs():
    """Each compiled program maps memory up to a thousand times, and at 65,530 maps Linux ends the process."""
    yield
    jax.clear_caches()


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    if not os.environ.get("JAXCT_DATA"):
        pytest.skip("JAXCT_DATA is not set, so tests on real scans do not run")
    return Path(os.environ["JAXCT_DATA"])


@pytest.fixture(scope="session")
def pairs(data):
    from pairs import load_pairs

    return load_pairs()
