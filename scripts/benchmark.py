"""Time jaxct beside its peers on one 512² slice, in one run.

The slice is a real quarter-dose one under JAXCT_DATA, or else a simulated one. Needs scikit-image, and
`pip install bm3d`, which is for non-commercial use and no dependency of jaxct.
"""

import bisect
import os
from collections.abc import Callable
from typing import Any

import bm3d
import jax
import numpy as np
from pairs import data_folder
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle
from skimage.transform import iradon
from timing import seconds

import jaxct


def load_slice() -> np.ndarray:
    if os.environ.get("JAXCT_DATA"):
        return jaxct.read(data_folder() / "series/liver_quarter_dose").hu[15]
    return np.asarray(jaxct.ct.simulate(jaxct.ct.body_phantom()))


def fewest_iterations(solve: Callable[[int], Any], converged: np.ndarray) -> int:
    """That bring a solver within 0.5 HU (RMS) of the converged result."""
    return bisect.bisect_left(range(400), True, 1, key=lambda n: bool(np.std(solve(n) - converged) < 0.5))


def main() -> None:
    image = load_slice()
    sigma = float(jaxct.noise.noise_level(image))
    angles = jaxct.ct.view_angles(360)
    sinogram = np.asarray(jaxct.ct.project(image + 1000, angles))

    def our_tv(iterations: int) -> Any:
        return jaxct.tv(image, 1.0, weight=25.0, iterations=iterations)

    def their_tv(iterations: int) -> Any:
        return denoise_tv_chambolle(image, 25.0, eps=0, max_num_iter=iterations)

    converged = np.asarray(our_tv(3000))
    our_count, their_count = (fewest_iterations(solve, converged) for solve in (our_tv, their_tv))
    peers: dict[str, Callable[[], Any]] = {
        "bm3d": lambda: bm3d.bm3d(image, sigma),
        "scikit-image, TV": lambda: their_tv(their_count),
        "scikit-image, `iradon`": lambda: iradon(sinogram.T, np.degrees(angles), 512, circle=False),
        "jaxct's `tv`": lambda: jaxct.tv(image, sigma),
        "scikit-image, fast mode": lambda: denoise_nl_means(image, 5, 6, 0.7 * sigma, sigma=sigma),
    }
    cases: list[tuple[str, Callable[[], Any], str]] = [
        ("`denoise`, `dct_wiener`", lambda: jaxct.denoise(image, "dct_wiener"), "bm3d"),
        ("`denoise`, the default", lambda: jaxct.denoise(image), "bm3d"),
        ("`denoise`, `at_pca`", lambda: jaxct.denoise(image, "at_pca"), "bm3d"),
        ("`nlm`", lambda: jaxct.nlm(image, sigma), "scikit-image, fast mode"),
        ("`tv`, weight 25 HU, to 0.5 HU", lambda: our_tv(our_count), "scikit-image, TV"),
        ("`aodtv`", lambda: jaxct.aodtv(image, sigma), "jaxct's `tv`"),
        ("`fbp`, 360 views", lambda: jaxct.ct.fbp(sinogram, angles, image.shape), "scikit-image, `iradon`"),
    ]
    peer_seconds = {name: seconds(run)[1] for name, run in peers.items()}
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n")
    print("| Call | First, s | Then, ms | Peer | Peer, ms | Times faster |\n" + "| --- " * 6 + "|")
    for name, run, peer in cases:
        jax.clear_caches()
        (first, steady), theirs = seconds(run), peer_seconds[peer]
        ours = f"{first:.1f} | {steady * 1e3:.0f}"
        print(f"| {name} | {ours} | {peer} | {theirs * 1e3:.0f} | {theirs / steady:.3g} |", flush=True)


if __name__ == "__main__":
    main()
