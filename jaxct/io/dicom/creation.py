"""Headers for slices that did not come from DICOM."""

import math
from collections.abc import Iterable, Iterator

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


def choose_rescale(extent: Extent) -> tuple[float, float]:
    """A slope and an intercept that fit the values into int16: 1 and 0 for HU."""
    span = extent.high - extent.low
    slope = 1.0
    if span and not (extent.survives_rounding and span < 2**16):
        slope = 10.0 ** math.ceil(math.log10(span / 60_000))
    if extent.low / slope >= -(2**15) and extent.high / slope < 2**15 - 0.5 and (span or extent.whole):
        return slope, 0.0
    middle = (extent.low + extent.high) / 2
    return slope, float(_decimal(slope * math.ceil(middle / slope) if span else middle))


def _decimal(number: float) -> str:
    return format_number_as_ds(float(number))


def _decimals(numbers: Iterable[float]) -> list[str]:
    return [_decimal(number) for number in numbers]


def new_headers(
    content: Content, derivation: Derivation, slope: float, intercept: float
) -> Iterator[Dataset]:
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
            SeriesDescription="denoised" if content.like else "jaxct",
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
            PixelRepresentation=1,
            RescaleSlope=_decimal(slope),
            RescaleIntercept=_decimal(intercept),
        )
        make_new_instance(dataset, derivation)
        yield dataset
