"""What only a real process shows: imports, signals and a full disk."""

import signal
import subprocess
import sys

import pytest

import jaxct

from ..io.scans import make_series, noisy_hu, snapshot

# Stops for good once some slices are on disk, so that a signal always finds the run half done.
PAUSE = """
import signal, time
from jaxct.io.dicom import writer
put = writer._put
def put_then_pause(path, *rest):
    put(path, *rest)
    if path.name == "000003.dcm":
        print("paused", flush=True)
        time.sleep(500)
writer._put = put_then_pause
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def start(folder, line, setup=""):
    code = f"{setup}\nfrom jaxct.cli import main\nmain()"
    command = [sys.executable, "-c", code, *line.split()]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("line", ["--help", "denoise --help", "info scan"])
def test_help_and_info_do_not_import_jax(tmp_path, line):
    make_series(tmp_path / "scan")
    with start(tmp_path, line, "import sys; sys.modules['jax'] = None") as process:
        assert process.wait() == 0, process.stdout.read()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_series_and_a_rerun_finishes(run, tmp_path, stop):
    before = snapshot(make_series(tmp_path / "scan", noisy_hu(30)))
    with start(tmp_path, "denoise scan out", PAUSE) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            assert "another run is writing" in run("denoise scan out", status=1)
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.stdout.read()
    assert process.returncode != 0
    assert [path.name for path in tmp_path.iterdir() if stop == signal.SIGINT or path.name[0] != "."] == [
        "scan"
    ]
    assert len(jaxct.read_all(tmp_path)) == 1
    run("denoise scan out")
    assert len(jaxct.read("out").hu) == 30
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "scan"]
    assert snapshot(tmp_path / "scan") == before


def test_a_write_that_runs_out_of_room_keeps_the_earlier_output(run, tmp_path):
    make_series(tmp_path / "scan")
    run("denoise scan out")
    before = snapshot(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    with start(tmp_path, "denoise scan out --strength 2 --overwrite", limit) as process:
        assert process.stdout.read() == f"Error: cannot write {tmp_path / 'out'}: File too large\n"
    assert process.returncode == 1
    assert snapshot(tmp_path) == before
