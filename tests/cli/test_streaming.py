import threading
import tracemalloc

import numpy as np

import jaxct
from jaxct.cli.streaming import ahead

from ..io.scans import make_series, noisy_hu


def test_the_next_item_is_made_while_this_one_is_used_and_no_more():
    made, second = [], threading.Event()

    def items():
        for number in range(10):
            made.append(number)
            if number == 1:
                second.set()
            yield number

    stream = ahead(items())
    assert next(stream) == 0
    assert second.wait(60)
    stream.close()
    assert made == [0, 1]


def test_memory_grows_by_far_less_than_a_slice_for_each_slice(run, tmp_path):
    peaks = {}
    for count in (1, 40, 200):  # the first run compiles
        make_series(tmp_path / f"scan{count}", noisy_hu(count))
        tracemalloc.start()
        try:
            run(f"denoise scan{count} out{count}")
            peaks[count] = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert (peaks[200] - peaks[40]) / 160 < noisy_hu(1).nbytes / 2


def test_a_method_that_learns_gives_the_pixels_of_the_python_route(run, tmp_path):
    scan = np.float32(np.random.default_rng(0).normal(0, 20, (11, 32, 32)) + 90 * (np.arange(32) % 7 < 3))
    np.save(tmp_path / "scan.npy", scan)
    run("denoise scan.npy out.npy --method ksvd")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), jaxct.denoise(scan, "ksvd"))
