"""Small DICOM series made with pydicom alone, and the outside readers that judge jaxct's output."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid

SHAPE = (40, 48)


def noisy_hu(count=4, shape=SHAPE, seed=0):
    """A block of tissue in air, different in every slice."""
    hu = np.full((count, *shape), -950.0)
    hu[:, 6:-6, 8:-4] = 40 + 5 * (np.arange(count) % 20)[:, None, None]
    return np.rint(hu + np.random.default_rng(seed).normal(0, 15, hu.shape)).astype(np.float32)


def assert_same_pixels(result, expected, step=1):
    """Routes round differently. This allows 0.01 of a deviation of 10, and less past a format's `step`."""
    assert np.shape(result) == np.shape(expected)
    excess = np.maximum(np.abs(result - np.asarray(expected)) - step / 2, 0)
    assert np.sqrt(np.mean(excess**2)) < (0.01 if step else 0.1)


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def ct_image(stored, **tags):
    dataset = item(
        SOPClassUID=uid.CTImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.826.0.1.3680043.8.498.11",
        FrameOfReferenceUID="1.2.826.0.1.3680043.8.498.12",
        ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        Modality="CT",
        PatientName="Secret^Phantom",
        PatientID="SECRET-1",
        SeriesNumber=3,
        SeriesDescription="Abdomen",
        Rows=stored.shape[-2],
        Columns=stored.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=8 * stored.itemsize,
        BitsStored=8 * stored.itemsize,
        HighBit=8 * stored.itemsize - 1,
        PixelRepresentation=int(stored.dtype.kind == "i"),
    )
    dataset.add_new("PixelData", "OW", stored.tobytes())
    dataset.update(tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)


def make_series(folder, hu=None, *, positions=None, prefix="IM", dtype="i2", **tags):
    hu = noisy_hu() if hu is None else hu
    tags = {
        "SeriesInstanceUID": uid.generate_uid(),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [0.5, 0.75],
        "SliceThickness": 2,
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
        **tags,
    }
    stored = np.rint((hu - tags["RescaleIntercept"]) / tags["RescaleSlope"]).astype(dtype)
    for index, plane in enumerate(stored):
        origin = [-10, 20, 30 + 2 * index] if positions is None else positions[index]
        dataset = ct_image(plane, ImagePositionPatient=list(origin), InstanceNumber=index + 1, **tags)
        save(dataset, folder / f"{prefix}{index}.dcm")
    return folder


def make_enhanced(path, hu, heights):
    """Frame i has the intercept -1024 - i."""
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, height])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024 - index)],
        )
        for index, height in enumerate(heights)
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.75], SliceThickness=1)],
        CTImageFrameTypeSequence=[item(FrameType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"])],
    )
    dataset = ct_image(
        (hu + 1024 + np.arange(len(hu))[:, None, None]).astype("i2"),
        SOPClassUID=uid.EnhancedCTImageStorage,
        SeriesInstanceUID=uid.generate_uid(),
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
        NumberOfFrames=len(hu),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    save(dataset, path)
    return path


def edit(path, **tags):
    dataset = pydicom.dcmread(path)
    dataset.update(tags)
    dataset.save_as(path)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def itk_series(folder):
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    return sitk.ReadImage(names if len(names) > 1 else names[0])


def assert_same_geometry(a, b):
    assert a.GetSize() == b.GetSize()
    for get in (sitk.Image.GetOrigin, sitk.Image.GetSpacing, sitk.Image.GetDirection):
        np.testing.assert_allclose(get(a), get(b), atol=1e-4)


def validator_errors(path):
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy (dicom3tools) is not installed")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
    return {line for line in report.splitlines() if "Error" in line}
