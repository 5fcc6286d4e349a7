"""Peak memory and time of `jaxct denoise` as a series grows. Unix only; needs 1 MB of disk a slice.

Usage: python scripts/benchmark_streaming.py [--slices 300 3000] [--suffix .nii]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import jaxct

ALLOWED_GROWTH = 1.2


def write_scan(path: Path, count: int, size: int) -> None:
    """A noisy disc of tissue in air. One slice repeated: a child starts with its parent's peak memory."""
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    hu = np.where(np.hypot(x, y) < 0.8, 40, -1000) + np.random.default_rng(0).normal(0, 20, (size, size))
    jaxct.write(path, np.broadcast_to(hu.astype(np.float32), (count, size, size)))


def measure(source: Path, target: Path) -> tuple[float, float]:
    """Seconds and peak resident MiB of one run."""
    command = [
        sys.executable,
        "-c",
        "from jaxct.cli import main; main()",
        "denoise",
        str(source),
        str(target),
        "--method=dct_wiener",  # the fastest, where reading and writing show most
    ]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("jaxct denoise failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, nargs="+", default=[300, 1000, 3000])
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--suffix", default="", help="of a format other than DICOM, such as .nii")
    arguments = parser.parse_args()
    rows = []
    for count in sorted(set(arguments.slices)):
        with tempfile.TemporaryDirectory() as folder:
            source, target = (Path(folder, name + arguments.suffix) for name in ("scan", "out"))
            write_scan(source, count, arguments.size)
            rows.append((count, *measure(source, target)))
    print("\n| slices | seconds | ms for each further slice | peak MiB |\n| --- | --- | --- | --- |")
    for index, (count, seconds, peak) in enumerate(rows):
        fewer, sooner, _ = rows[index - 1]
        each = f"{1000 * (seconds - sooner) / (count - fewer):.1f}" if index else ""
        print(f"| {count} | {seconds:.1f} | {each} | {peak:.0f} |")
    growth = rows[-1][2] / rows[0][2]
    print(f"\nPeak memory on {rows[-1][0]} slices is {growth:.2f} times that on {rows[0][0]}.")
    sys.exit(growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    main()
