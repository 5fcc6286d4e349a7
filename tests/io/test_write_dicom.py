import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import jaxct

from .scans import (
    assert_same_geometry,
    item,
    itk_series,
    make_enhanced,
    make_series,
    noisy_hu,
    save,
    validator_errors,
)

HU = noisy_hu()


def rewrite(tmp_path, change=lambda hu: hu):
    """The datasets written for new values of the series in tmp_path/in."""
    series = jaxct.read(tmp_path / "in")
    jaxct.write(tmp_path / "out", change(series.hu), like=series)
    return [pydicom.dcmread(path) for path in sorted((tmp_path / "out").iterdir())]


def test_the_header_says_what_the_image_is(tmp_path):
    path = make_series(tmp_path / "in", HU[:1]) / "IM0.dcm"
    source = pydicom.dcmread(path)
    source.SpecificCharacterSet, source.SeriesDescription = "ISO_IR 192", "é" * 32
    source.update({"LargestImagePixelValue": 9, "IconImageSequence": [item(Rows=1)]})
    source.update({"DerivationDescription": "earlier", "ReferencedStudySequence": [item()]})
    for owner in (source, source.ReferencedStudySequence[0]):
        owner.private_block(0x0029, "VENDOR", create=True).add_new(1, "LO", "private")
    save(source, path)
    (new,) = rewrite(tmp_path)
    for keyword in ("PatientName", "StudyInstanceUID", "FrameOfReferenceUID", "ImagePositionPatient"):
        assert new[keyword].value == source[keyword].value
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber"):
        assert new[keyword].value != source[keyword].value
    assert new.file_meta.MediaStorageSOPInstanceUID == new.SOPInstanceUID
    assert new.ImageType == ["DERIVED", "SECONDARY", "AXIAL"]
    assert new.SeriesDescription == "é" * 27 + " denoised"
    assert new.DerivationDescription.startswith("earlier; jaxct ")
    assert new.DerivationCodeSequence[0].CodeValue == "113087"
    assert new.ContributingEquipmentSequence[0].Manufacturer == "jaxct"
    (reference,) = new.SourceImageSequence
    assert reference.ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert reference.PurposeOfReferenceCodeSequence[0].CodeValue == "121322"
    assert reference.SpatialLocationsPreserved == "YES"
    assert not any(keyword in new for keyword in ("LargestImagePixelValue", "IconImageSequence"))
    assert not any(element.is_private for element in new.iterall())


def test_values_are_rounded_then_clipped_to_the_stored_bits(tmp_path):
    make_series(tmp_path / "in", HU[:1], dtype="u2", BitsStored=12, HighBit=11, RescaleSlope=2)
    values = np.zeros_like(HU[:1])
    values[0, 0, :4] = -5000, 1.2, 0.8, 1e6
    (new,) = rewrite(tmp_path, lambda _: values)
    assert new.pixel_array[0, :4].tolist() == [0, 513, 512, 4095]


def test_padding_is_restored_and_real_pixels_stay_out_of_it(tmp_path):
    hu = HU[:1].copy()
    hu[0, 0, :10] = -3024 + np.arange(10)
    make_series(tmp_path / "in", hu, PixelPaddingValue=-2000, PixelPaddingRangeLimit=-1991)
    (new,) = rewrite(tmp_path, lambda hu: np.full_like(hu, -3016))
    assert new.pixel_array[0, :10].tolist() == list(range(-2000, -1990))
    assert (new.pixel_array.flat[10:] == -1990).all()


def test_eight_bits_are_widened(tmp_path):
    make_series(tmp_path / "in", HU[:1], dtype="u1", RescaleSlope=8)
    (new,) = rewrite(tmp_path, lambda hu: np.full_like(hu, 2048))
    assert (new.BitsAllocated, new.pixel_array.max()) == (16, 384)


def test_enhanced_frames_keep_their_order_and_name_their_sources(tmp_path):
    source = pydicom.dcmread(make_enhanced(tmp_path / "in/a.dcm", HU, [2, 0, 3, 1]))
    (new,) = rewrite(tmp_path, lambda hu: hu + 1)
    np.testing.assert_array_equal(new.pixel_array, source.pixel_array + 1)
    frame_type = new.SharedFunctionalGroupsSequence[0].CTImageFrameTypeSequence[0].FrameType
    assert frame_type == new.ImageType == ["DERIVED", "PRIMARY", "VOLUME", "NONE"]
    sources = [
        g.DerivationImageSequence[0].SourceImageSequence[0] for g in new.PerFrameFunctionalGroupsSequence
    ]
    assert [reference.ReferencedFrameNumber for reference in sources] == [1, 2, 3, 4]
    evidence = new.SourceImageEvidenceSequence[0].ReferencedSeriesSequence[0]
    assert evidence.SeriesInstanceUID == source.SeriesInstanceUID


def test_one_of_two_stacks_in_an_enhanced_file(tmp_path):
    _, second = jaxct.read_all(make_enhanced(tmp_path / "in.dcm", HU, [0, 1, 0, 1]))
    jaxct.write(tmp_path / "out", second.hu, like=second)
    np.testing.assert_array_equal(jaxct.read(tmp_path / "out").hu, HU[2:])


def test_a_series_outlives_its_files(tmp_path):
    series = jaxct.read(make_series(tmp_path / "in"))
    expected = itk_series(tmp_path / "in")
    shutil.rmtree(tmp_path / "in")
    jaxct.write(tmp_path / "out", series.hu, like=series)
    assert_same_geometry(itk_series(tmp_path / "out"), expected)


def test_a_new_series_is_valid(tmp_path):
    jaxct.write(tmp_path / "out", HU, spacing=(2.5, 0.5, 1 / 3))
    image = itk_series(tmp_path / "out")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), HU)
    np.testing.assert_allclose(image.GetSpacing(), (1 / 3, 0.5, 2.5))
    assert not validator_errors(tmp_path / "out/000001.dcm")


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-2e-5, 3e-4), (0, 65535), (-1e6, 1e7), (500.1, 500.2), (0.3, 0.3)]
)
def test_a_new_series_holds_values_in_any_unit(tmp_path, low, high):
    values = np.linspace(low, high, 2000, dtype=np.float32).reshape(2, 25, 40)
    jaxct.write(tmp_path / "out", values)
    error = np.abs(sitk.GetArrayFromImage(itk_series(tmp_path / "out")) - values).max()
    assert error <= 1e-4 * (high - low) + 1e-7 * high
