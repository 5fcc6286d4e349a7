import numpy as np
import pytest

import jaxct
from jaxct.io import FileError
from jaxct.io.destination import staged

from .scans import make_series, noisy_hu, snapshot

HU = np.abs(noisy_hu(1)) // 8
NAMES = ["out", "a.dcm", "a.nii", "a.nii.gz", "a.npy", "a.tif", "a.png", "a.jpg"]


@pytest.mark.parametrize("name", NAMES)
def test_own_output_is_replaced_only_when_asked(tmp_path, name):
    jaxct.write(tmp_path / name, HU)
    with pytest.raises(FileError, match="overwrite=True"):
        jaxct.write(tmp_path / name, HU)
    jaxct.write(tmp_path / name, np.full_like(HU, 7), overwrite=True)
    assert (jaxct.read(tmp_path / name).hu == 7).all()
    assert list(tmp_path.iterdir()) == [tmp_path / name]


@pytest.mark.parametrize("name", NAMES)
def test_nothing_else_is_ever_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileError, match="not jaxct's output"):
        jaxct.write(tmp_path / name, HU, overwrite=True)
    assert snapshot(tmp_path) == {tmp_path / name: b"mine"}


def test_a_failed_write_leaves_things_as_they_were(tmp_path):
    jaxct.write(tmp_path / "out", HU)
    series = jaxct.read(make_series(tmp_path / "in"))
    before, bad = snapshot(tmp_path), series.hu.copy()
    bad[-1, 3, 3] = np.nan
    (tmp_path / "link").symlink_to(tmp_path / "in")
    for name, values, cause in [
        ("out", bad, "slice 4 has NaN"),
        ("new/deep/out.nii", bad, "NaN"),
        ("out", bad[:2], "shape"),
        ("link/out", series.hu, "lies in the source"),
        ("out.nrrd", series.hu, "cannot write .nrrd"),
        ("out.dcm", series.hu, "name a folder"),
    ]:
        with pytest.raises(ValueError, match=cause):
            jaxct.write(tmp_path / name, values, like=series, overwrite=True)
    (tmp_path / "link").unlink()
    assert snapshot(tmp_path) == before


def test_a_second_writer_is_refused_and_harms_nothing(tmp_path):
    with staged(tmp_path / "a.npy") as first:
        first.write_text("first")
        with pytest.raises(FileError, match="another run"):
            jaxct.write(tmp_path / "a.npy", HU)
    assert snapshot(tmp_path) == {tmp_path / "a.npy": b"first"}


def test_a_private_folder_stays_private(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    jaxct.write(tmp_path / "out", HU)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700
