import json
from pathlib import Path

import pytest

from jaxct.io import FileError
from jaxct.tuning import Tuned, load

VERSION_1 = Path(__file__).with_name("parameters-version-1.json")
TEXT = VERSION_1.read_text()
EXPECTED = Tuned("tv", {"iterations": 25, "weight": 1.25}, 0.1, (-160, 240))


def test_version_1_opens_and_round_trips(tmp_path):
    assert load(VERSION_1) == EXPECTED
    EXPECTED.save(tmp_path / "p.json")
    assert load(tmp_path / "p.json", method="tv") == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_opens_after_notepad(tmp_path, encoding):
    (tmp_path / "p.json").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert load(tmp_path / "p.json") == EXPECTED


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 2}, "newer"),
        ({"method": "aodtv"}, "for aodtv, not for tv"),
        ({"method": "bm3d"}, "no method 'bm3d'"),
        ({"params": None}, "params"),
        ({"params": {"wieght": 1}}, "wieght"),
        ({"params": {"weight": -1}}, "weight must be from"),
        ({"params": {"weight": "1,5"}}, "weight must be a single number"),
        ({"params": {"weight": True}}, "weight must be a single number"),
        ({"params": {"iterations": 2.5}}, "iterations must be whole"),
        ({"keep": 2}, "keep"),
        ({"window": [5, 1]}, "window"),
        ({"kepe": 0.3}, "kepe"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_cause(tmp_path, fields, message):
    (tmp_path / "p.json").write_text(json.dumps(json.loads(TEXT) | fields))
    with pytest.raises(FileError, match=rf"p\.json.*{message}"):
        load(tmp_path / "p.json", method="tv")


@pytest.mark.parametrize("text", [TEXT[:70], TEXT.replace('"weight"', '"weight": 3, "weight"')])
def test_a_cut_or_ambiguous_file_is_refused(tmp_path, text):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(FileError, match="damaged"):
        load(tmp_path / "p.json")
