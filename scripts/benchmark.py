"""Time jaxct beside its peers on one 512² slice, in one run.

The slice is a real quarter-dose one under JAXCT_DATA, or else a simulated one. Needs scikit-image, and
`pip install bm3d`, which is for non-commercial use and no dependency of jaxct.
"""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import bm3d
import jax
import numpy as np
from pairs import data_folder

import jaxct


def seconds(run: Callable[[], Any]) -> tuple[float, float]:
    """The first call, which compiles, and the median of those that follow."""
    times: list[float] = []
    while len(times) < 4 or (sum(times[1:]) < 2 and len(times) < 50):
        start = time.perf_counter()
        jax.block_until_ready(run())
        times.append(time.perf_counter() - start)
    return times[0], statistics.median(times[1:])


def load_slice() -> np.ndarray:
    if os.environ.get("JAXCT_DATA"):
        return jaxct.read(data_folder() / "series/liver_quarter_dose").hu[15]
    return np.asarray(jaxct.ct.simulate(jaxct.ct.body_phantom()))


def main() -> None:
    image = load_slice()
    sigma = float(jaxct.noise.noise_level(image))
    peers: dict[str, Callable[[], Any]] = {
        "bm3d": lambda: bm3d.bm3d(image, sigma),
    }
    cases: list[tuple[str, Callable[[], Any], str]] = [
        ("`denoise`, `dct_wiener`", lambda: jaxct.denoise(image, "dct_wiener"), "bm3d"),
    ]
    peer_seconds = {name: seconds(run)[1] for name, run in peers.items()}
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n")
    print("| Call | First, s | Then, ms | Peer | Peer, ms | Times faster |\n" + "| --- " * 6 + "|")
    for name, run, peer in cases:
        jax.clear_caches()
        (first, steady), theirs = seconds(run), peer_seconds[peer]
        print(
            f"| {name} | {first:.1f} | {steady * 1e3:.0f} | {peer} | {theirs * 1e3:.0f} | {theirs / steady:.1f} |"
        )


if __name__ == "__main__":
    main()
