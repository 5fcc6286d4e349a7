"""Headers for slices that did not come from DICOM."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydicom import Dataset, uid
from pydicom.valuerep import format_number_as_ds

from jaxct.io.content import Content, Extent
from jaxct.io.dicom.derivation import Derivation, item, make_new_instance, new_uid
from jaxct.io.geometry import Geometry

# The standard wants these present, even when nothing is known.
UNKNOWN = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition", "Laterality"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("Manufacturer", "PositionReferenceIndicator", "KVP", "AcquisitionNumber"),
)


class Rescale(NamedTuple):
    slope: float
    intercept: float = 0.0
    signed: bool = True


def choose_rescale(extent: Extent) -> Rescale:
    """How to fit the values into 16 bits: as they are, for HU and grey levels."""
    span = extent.high - extent.low
    middle = (extent.low + extent.high) / 2
    if not (span or extent.whole):
        return Rescale(1.0, float(_decimal(middle)))
    slope = 1.0
    if not (extent.survives_rounding and span < 2**16):
        slope = 10.0 ** math.ceil(math.log10(span / 60_000))
    low, high = round(extent.low / slope), round(extent.high / slope)
    if low >= -(2**15) and high < 2**15:
        return Rescale(slope)
    if low >= 0 and high < 2**16:
        return Rescale(slope, signed=False)
    return Rescale(slope, float(_decimal(slope * math.ceil(middle / slope))))


def _decimal(number: float) -> str:
    return format_number_as_ds(float(number))


def _decimals(numbers: Iterable[float]) -> list[str]:
    return [_decimal(number) for number in numbers]


def new_headers(content: Content, derivation: Derivation, rescale: Rescale) -> Iterator[Dataset]:
    geometry = content.geometry or Geometry.axial(content.count)
    study, frame_of_reference = new_uid(), new_uid()
    for number, origin in enumerate(geometry.origins, 1):
        dataset = item(
            **dict.fromkeys(UNKNOWN),
            SOPClassUID=uid.CTImageStorage,
            Modality="CT",
            ImageType=["DERIVED", "SECONDARY", "AXIAL"],
            DerivationDescription=derivation.description,
            StudyInstanceUID=study,
            FrameOfReferenceUID=frame_of_reference,
            SeriesNumber=1,
            SeriesDescription=content.action if content.like else "jaxct",
            InstanceNumber=number,
            ImagePositionPatient=_decimals(origin),
            ImageOrientationPatient=_decimals(geometry.orientation.flat),
            PixelSpacing=_decimals(geometry.pixel_spacing),
            SliceThickness=_decimal(geometry.spacing[0]),
            Rows=content.shape[-2],
            Columns=content.shape[-1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=int(rescale.signed),
            RescaleSlope=_decimal(rescale.slope),
            RescaleIntercept=_decimal(rescale.intercept),
        )
        make_new_instance(dataset, derivation)
        yield dataset
