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
from skimage.restoration import denoise_nl_means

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
        "scikit-image, fast mode": lambda: denoise_nl_means(image, 5, 6, 0.7 * sigma, sigma=sigma),
    }
    cases: list[tuple[str, Callable[[], Any], str]] = [
        ("`denoise`, `dct_wiener`", lambda: jaxct.denoise(image, "dct_wiener"), "bm3d"),
        ("`denoise`, the default", lambda: jaxct.denoise(image), "bm3d"),
        ("`denoise`, `at_pca`", lambda: jaxct.denoise(image, "at_pca"), "bm3d"),
        ("`nlm`", lambda: jaxct.nlm(image, sigma), "scikit-image, fast mode"),
    ]
    peer_seconds = {name: seconds(run)[1] for name, run in peers.items()}
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n")
    print("| Call | First, s | Then, ms | Peer | Peer, ms | Times faster |\n" + "| --- " * 6 + "|")
    for name, run, peer in cases:
        jax.clear_caches()
        (first, steady), theirs = seconds(run), peer_seconds[peer]
        ours = f"{first:.1f} | {steady * 1e3:.0f}"
        print(f"| {name} | {ours} | {peer} | {theirs * 1e3:.0f} | {theirs / steady:.1f} |", flush=True)


if __name__ == "__main__":
    main()
