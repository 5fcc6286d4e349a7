"""Score methods, with no parameters, on the pairs under JAXCT_DATA.

Usage: python scripts/quality.py [METHOD ...]
"""

import sys

import numpy as np
from pairs import WINDOWS, gain, load_pairs

import jaxct
from jaxct.methods import METHODS


def main() -> None:
    pairs = load_pairs()
    for dose in ("low", "full"):
        ratios = pairs.sigma_ratios([jaxct.estimate_noise(x).sigma for x in getattr(pairs, dose)], dose)
        print(f"Sigma over the truth, {dose} dose: {ratios.min():.2f} to {ratios.max():.2f}")
    print("\n| Method | Soft tissue | B30f only | Lung | Bone | Worst slice |\n" + "| --- " * 6 + "|")
    for name in sys.argv[1:] or METHODS:
        output = jaxct.denoise(pairs.low, name)
        soft, lung, bone = gains = np.array([gain(output, pairs.low, pairs.full, w) for w in WINDOWS])
        figures = soft.mean(), soft[pairs.soft_kernel].mean(), lung.mean(), bone.mean(), gains.min()
        print(f"| `{name}` | " + " | ".join(f"{x:.2f}" for x in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
