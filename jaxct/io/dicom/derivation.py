"""Turning a source's header into that of a derived image."""

from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import UID, generate_uid

from jaxct.io.dicom.pixels import CODECS, PixelFormat

VERSION = version("jaxct")
STALE = (
    *("SmallestImagePixelValue", "LargestImagePixelValue"),
    *("SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *("IconImageSequence", "InstanceCreatorUID"),
    *("ExtendedOffsetTable", "ExtendedOffsetTableLengths", "EncapsulatedPixelDataValueTotalLength"),
    *("MACParametersSequence", "DigitalSignaturesSequence"),
    *("ConcatenationUID", "InConcatenationNumber", "InConcatenationTotalNumber"),
    *("ConcatenationFrameOffsetNumber", "SOPInstanceUIDOfConcatenationSource"),
)
SOURCE_IMAGE = ("121322", "Source image for image processing operation", "DCM")
SMOOTHING = ("113087", "Smoothing", "DCM")
SIMULATION = ("SIMULATED", "Simulated acquisition", "99JAXCT")  # 99 marks a private scheme
PROCESSING_EQUIPMENT = ("109102", "Processing Equipment", "DCM")


def new_uid() -> UID:
    return generate_uid(prefix=None)


@dataclass(frozen=True)
class Derivation:
    """What the files of one new series share."""

    text: str
    part: int = 0
    action: str = "denoised"
    series_uid: UID = field(default_factory=new_uid)
    time: datetime = field(default_factory=datetime.now)

    @property
    def description(self) -> str:
        return f"jaxct {VERSION}: {self.text}"


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    _replace(dataset, **values)
    return dataset


def _code(code: tuple[str, str, str]) -> Dataset:
    return item(CodeValue=code[0], CodingSchemeDesignator=code[2], CodeMeaning=code[1])


def _replace(dataset: Dataset, **values: Any) -> None:
    """Without parsing the old values, which is slow and fails on those that break the standard."""
    for keyword, value in values.items():
        dataset.pop(keyword, None)
        setattr(dataset, keyword, value)


def _append(dataset: Dataset, keyword: str, entry: Dataset) -> None:
    setattr(dataset, keyword, [*(dataset.get(keyword) or []), entry])


def _derived_type(image_type: Any, second: str) -> list[str]:
    rest = list(image_type)[2:] if isinstance(image_type, MultiValue) else []
    return ["DERIVED", second, *(rest or ["AXIAL"])]


def make_new_instance(dataset: Dataset, derivation: Derivation) -> None:
    date, time = derivation.time.strftime("%Y%m%d %H%M%S").split()
    _replace(dataset, SOPInstanceUID=new_uid(), SeriesInstanceUID=derivation.series_uid)
    for event in ("Series", "Content", "InstanceCreation"):
        _replace(dataset, **{f"{event}Date": date, f"{event}Time": time})


def derive(
    dataset: Dataset, derivation: Derivation, series_number: int, pixels: PixelFormat, frames: list[int]
) -> None:
    """Change `dataset` in place to describe new values for `frames` of the same image."""
    _remove_private(dataset)
    for keyword in STALE:
        dataset.pop(keyword, None)
    if "PerFrameFunctionalGroupsSequence" in dataset:
        _derive_frames(dataset, derivation, frames)
    else:
        _replace(dataset, ImageType=_derived_type(dataset.get("ImageType"), "SECONDARY"))
        _record(dataset, derivation, _source_image(dataset))
    make_new_instance(dataset, derivation)
    # Counted in bytes, as some validators and archives do.
    kept = (
        str(dataset.get("SeriesDescription") or "")
        .encode()[: 63 - len(derivation.action)]
        .decode(errors="ignore")
    )
    number = (series_number + 1000 * (derivation.part + 1)) % 2**31
    _replace(dataset, SeriesDescription=f"{kept} {derivation.action}".strip(), SeriesNumber=number)
    equipment = item(Manufacturer="jaxct", SoftwareVersions=VERSION)
    equipment.PurposeOfReferenceCodeSequence = [_code(PROCESSING_EQUIPMENT)]
    _append(dataset, "ContributingEquipmentSequence", equipment)
    written = pixels.widened()
    _replace(dataset, BitsAllocated=8 * written.itemsize, BitsStored=written.bits, HighBit=written.bits - 1)
    if pixels.lossy:
        dataset.LossyImageCompression = "01"
        codec = CODECS.get(pixels.syntax)
        if codec and codec.loss and not dataset.get("LossyImageCompressionMethod"):
            dataset.LossyImageCompressionMethod = codec.loss


def _remove_private(dataset: Dataset) -> None:
    """pydicom's own parses every element, which costs more than all the rest of writing."""
    for tag, raw in list(dataset.items()):
        if tag.is_private:
            del dataset[tag]
        elif raw.VR in ("SQ", "UN", None) and dataset[tag].VR == "SQ":
            for entry in dataset[tag].value:
                _remove_private(entry)


def _reference(dataset: Dataset) -> Dataset:
    return item(
        ReferencedSOPClassUID=dataset.get("SOPClassUID"),
        ReferencedSOPInstanceUID=dataset.get("SOPInstanceUID"),
    )


def _source_image(dataset: Dataset, **more: Any) -> Dataset:
    source = _reference(dataset)
    _replace(source, SpatialLocationsPreserved="YES", **more)
    source.PurposeOfReferenceCodeSequence = [_code(SOURCE_IMAGE)]
    return source


def _record(dataset: Dataset, derivation: Derivation, source: Dataset) -> None:
    history = filter(None, [dataset.get("DerivationDescription"), derivation.description])
    _replace(dataset, SourceImageSequence=[source], DerivationDescription="; ".join(history)[-1024:])
    _append(
        dataset, "DerivationCodeSequence", _code(SMOOTHING if derivation.action == "denoised" else SIMULATION)
    )


def _derive_frames(dataset: Dataset, derivation: Derivation, frames: list[int]) -> None:
    groups = [dataset.PerFrameFunctionalGroupsSequence[frame] for frame in frames]
    shared = list(dataset.get("SharedFunctionalGroupsSequence") or [])
    # A functional group is either shared or in every frame.
    inherited = [entry for group in shared for entry in group.get("DerivationImageSequence") or []]
    for group in shared:
        group.pop("DerivationImageSequence", None)
    for frame, group in zip(frames, groups, strict=True):
        entry = Dataset()
        _record(entry, derivation, _source_image(dataset, ReferencedFrameNumber=frame + 1))
        group.DerivationImageSequence = [*inherited, *(group.get("DerivationImageSequence") or []), entry]
    for group in [*shared, *groups]:
        for kind in group.get("CTImageFrameTypeSequence") or []:
            _replace(kind, FrameType=_derived_type(kind.get("FrameType"), "PRIMARY"))
    series = item(
        SeriesInstanceUID=dataset.get("SeriesInstanceUID"), ReferencedSOPSequence=[_reference(dataset)]
    )
    study = item(StudyInstanceUID=dataset.get("StudyInstanceUID"), ReferencedSeriesSequence=[series])
    _append(dataset, "SourceImageEvidenceSequence", study)
    _replace(
        dataset,
        ImageType=_derived_type(dataset.get("ImageType"), "PRIMARY"),
        PerFrameFunctionalGroupsSequence=groups,
        NumberOfFrames=len(groups),
    )
