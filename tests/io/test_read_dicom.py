import shutil
import struct
import zipfile

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

import jaxct
from jaxct.io import FileError
from jaxct.io.survey import survey

from .scans import SHAPE, cut, edit, make_enhanced, make_series, noisy_hu, save

HU = noisy_hu()
rows, columns = np.indices(SHAPE)
OUTSIDE = np.hypot(rows - 19.5, columns - 23.5) > 22


def test_slices_ascend_along_the_normal(tmp_path):
    positions = [(x, 0, 0) for x in (3, 9, 0, 6)]
    make_series(tmp_path, positions=positions, ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    series = jaxct.read(tmp_path)
    np.testing.assert_array_equal(series.hu, HU[[1, 3, 0, 2]])
    assert series.spacing == (3, 0.5, 0.75)
    assert not series.padding.any()


def test_a_zip_from_macos(tmp_path):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in make_series(tmp_path / "scan").iterdir():
            archive.write(path, f"scan/{path.stem}")
            archive.writestr(f"__MACOSX/scan/._{path.name}", b"\0\5\x16\7")
    np.testing.assert_array_equal(jaxct.read(tmp_path / "scan.zip").hu, HU)


def recode(path, syntax, encoder=None):
    dataset = pydicom.dcmread(path)
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    elif encoder:
        frames = dataset.pixel_array.reshape(-1, *SHAPE).view("u2")
        dataset.PixelData = encapsulate([encoder(frame) for frame in frames], 2, has_bot=False)
        dataset["PixelData"].VR = "OB"
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = dataset.pixel_array.astype(">i2").tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    save(dataset, path)


ENCODINGS = [
    (uid.ExplicitVRLittleEndian, None),
    (uid.ImplicitVRLittleEndian, None),
    (uid.ExplicitVRBigEndian, None),
    (uid.DeflatedExplicitVRLittleEndian, None),
    (uid.RLELossless, None),
    (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    (uid.JPEGLosslessSV1, lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=16)),
    (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k")),
]


@pytest.mark.parametrize(("syntax", "encoder"), ENCODINGS, ids=[syntax.name for syntax, _ in ENCODINGS])
class TestEncodings:
    def test_frames_are_read_and_written(self, tmp_path, syntax, encoder):
        recode(make_enhanced(tmp_path / "in.dcm", HU, [3, 2, 1, 0]), syntax, encoder)
        series = jaxct.read(tmp_path / "in.dcm")
        np.testing.assert_array_equal(series.hu, HU[::-1])
        jaxct.write(tmp_path / "out.dcm", series.hu, like=series)
        np.testing.assert_array_equal(jaxct.read(tmp_path / "out.dcm").hu, HU[::-1])

    def test_a_file_cut_anywhere_stops_its_series(self, tmp_path, syntax, encoder):
        path = make_series(tmp_path, HU[:2]) / "IM1.dcm"
        recode(path, syntax, encoder)
        size = path.stat().st_size
        for length in [*range(size - 9, 900, -97), *range(900, -1, -7)]:
            cut(path, length)
            with pytest.raises(FileError, match=r"IM1\.dcm"):
                jaxct.read(tmp_path)


def test_a_compressed_frame_cut_inside_a_whole_file(tmp_path):
    syntax, encoder = ENCODINGS[6]
    recode(make_series(tmp_path) / "IM1.dcm", syntax, lambda frame: encoder(frame)[:600])
    with pytest.raises(FileError, match=r"IM1\.dcm.*truncated"):
        jaxct.read(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_a_corrupt_header_is_read_refused_or_listed(tmp_path):
    path = make_series(tmp_path, HU[:1]) / "IM0.dcm"
    whole, outcomes = path.read_bytes(), set()
    for index in range(128, len(whole) - HU[0].size * 2):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0xA5]) + whole[index + 1 :])
        try:
            outcomes.add(jaxct.read(tmp_path).hu.shape)
        except FileError as error:
            outcomes.add("IM0.dcm" in str(error))
    assert outcomes == {True, (1, *SHAPE)}


@pytest.mark.parametrize(
    "tag",
    [None, ("SS", -2000), ("US", 2**16 - 2000), ("SS", -32768)],
    ids=["no", "right", "unsigned", "wrong"],
)
def test_padding_is_found_whatever_its_tag(tmp_path, tag):
    path = make_series(tmp_path, np.where(OUTSIDE, -3024, HU[:1])) / "IM0.dcm"
    if tag:
        dataset = pydicom.dcmread(path)
        dataset.add_new("PixelPaddingValue", *tag)
        dataset.save_as(path)
    series = jaxct.read(tmp_path)
    np.testing.assert_array_equal(series.padding[0], OUTSIDE)
    np.testing.assert_array_equal(series.hu, np.where(OUTSIDE, -1000, HU[:1]))


def test_air_is_not_padding(tmp_path):
    clipped = np.where(OUTSIDE, -1024, HU[0])
    very_noisy = np.rint(np.random.default_rng(0).normal(-1000, 150, SHAPE))
    assert not jaxct.read(make_series(tmp_path, np.stack([clipped, very_noisy]))).padding.any()


def test_a_padding_tag_of_zero_does_not_swallow_water(tmp_path):
    assert (HU == 0).any()
    make_series(tmp_path, RescaleIntercept=0, PixelPaddingValue=0)
    np.testing.assert_array_equal(jaxct.read(tmp_path).hu, HU)


def test_choosing_among_series(tmp_path):
    make_series(tmp_path, HU, SeriesInstanceUID="1.2.3")
    make_series(tmp_path, HU[:2], prefix="B", SeriesNumber=7)
    make_series(tmp_path, HU[:1], prefix="L", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    with pytest.raises(FileError, match=r"(?s)2 series.*--series.*series 3.*series 7"):
        jaxct.read(tmp_path)
    with pytest.raises(FileError, match="no readable series 9"):
        jaxct.read(tmp_path, series=9)
    assert [len(jaxct.read(tmp_path, series=name).hu) for name in (7, "3", "1.2.3")] == [2, 4, 4]
    assert survey(tmp_path).skipped == {"L0.dcm": "localizer"}


def test_a_series_is_split_only_where_positions_repeat(tmp_path):
    make_series(tmp_path, HU, SeriesInstanceUID="1.2.3", AcquisitionNumber=1)
    edit(tmp_path / "IM3.dcm", AcquisitionNumber=2, ImageOrientationPatient=[1, 0, 0, 0, 1, 0.00001])
    assert len(jaxct.read(tmp_path).hu) == 4
    make_series(tmp_path, HU + 9, prefix="A", SeriesInstanceUID="1.2.3", AcquisitionNumber=3)
    first, second = jaxct.read_all(tmp_path)
    assert (first.label, second.label) == ("3.1", "3.2")
    np.testing.assert_array_equal([first.hu, second.hu], [HU, HU + 9])


def test_a_copy_counts_once_unless_its_pixels_differ(tmp_path):
    shutil.copytree(make_series(tmp_path / "a", HU[:1]), tmp_path / "b")
    assert len(jaxct.read_all(tmp_path)) == 1
    edit(tmp_path / "b/IM0.dcm", PixelData=bytes(2 * HU[0].size))
    assert len(jaxct.read_all(tmp_path)) == 2


def test_damage_stops_only_its_own_series(tmp_path):
    make_series(tmp_path / "a", SeriesNumber=1)
    cut(make_series(tmp_path / "a", prefix="B", SeriesNumber=2) / "B1.dcm", 2000)
    cut(make_series(tmp_path / "b", SeriesNumber=3) / "IM1.dcm", 400)  # before it names its series
    found = survey(tmp_path)
    assert ([stack.label for stack in found.stacks], len(found.failures)) == (["1"], 2)
    np.testing.assert_array_equal(jaxct.read(tmp_path, series=1).hu, HU)


def test_links_are_followed_once(tmp_path):
    (tmp_path / "view").mkdir()
    (tmp_path / "view/scan").symlink_to(make_series(tmp_path / "scan"))
    (tmp_path / "view/loop").symlink_to(tmp_path / "view")
    np.testing.assert_array_equal(jaxct.read(tmp_path / "view").hu, HU)
    (tmp_path / "scan/IM4.dcm").symlink_to(tmp_path / "gone")
    with pytest.raises(FileError, match=r"IM4\.dcm"):
        jaxct.read(tmp_path / "view")


def test_an_element_that_claims_gigabytes(tmp_path):
    path = make_series(tmp_path) / "IM0.dcm"
    huge = struct.pack("<HH2sxxL", 0x0029, 0x1010, b"OB", 2**32 - 2)
    path.write_bytes(path.read_bytes().replace(b"\xe0\x7f\x10\x00OW", huge))
    with pytest.raises(FileError, match="size limit"):
        jaxct.read(tmp_path)
