"""One pass over a DICOM header: enough to group, sort and decode its frames without parsing it again."""

import io
import math
import struct
import sys
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any, NamedTuple

from pydicom import Dataset, uid
from pydicom.datadict import keyword_dict
from pydicom.filereader import read_dataset

from jaxct.errors import FileError, reading
from jaxct.io import formats, limits
from jaxct.io.dicom.pixels import CODECS, PixelFormat
from jaxct.io.files import ZIP_MAGIC, File, Tree

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
NOT_SLICES = {"LOCALIZER": "localizer", "SCREEN SAVE": "screen capture", "CT_SOM5 PROT": "dose report"}
PREAMBLE = 128
PIXEL_DATA = 0x7FE00010
UNDEFINED_LENGTH = 0xFFFFFFFF
ITEM, END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
TRUNCATED = "the file is truncated or incomplete"


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    file: File
    uid: str
    number: int
    series_uid: str
    series_number: int
    description: str
    pixels: PixelFormat
    header_span: tuple[int, int]  # the bytes between the file meta and the pixels
    frame_count: int


class Plane(NamedTuple):
    """What the slices of one series share."""

    shape: tuple[int, int]
    spacing: tuple[float, ...]
    orientation: tuple[float, ...]


class Frame(NamedTuple):
    instance: Instance
    number: int  # within its file, from 0
    span: tuple[int, int]
    plane: Plane
    origin: tuple[float, ...]
    thickness: float
    slope: float
    intercept: float
    acquisition: tuple[int | str, ...]  # tells apart frames at one position


class NotCT(NamedTuple):
    reason: str
    is_dicom: bool = True


class Damaged(NamedTuple):
    file: File
    series_uid: str  # empty if the damage comes before it
    message: str


def read_frames(tree: Tree, file: File) -> list[Frame] | NotCT | Damaged:
    dataset = Dataset()
    try:
        with reading(file.name), tree.open(file) as stream:
            start = stream.read(PREAMBLE + 4)
            marked = start[PREAMBLE:] == b"DICM"
            if not marked and not _looks_like_element(start):
                return _not_dicom(file, start)
            stream.seek(len(start) if marked else 0)
            meta = _parse(stream, uid.ExplicitVRLittleEndian, before=0x00030000)
            if other := _other_class(_text(meta, "MediaStorageSOPClassUID")):
                return other
            offset = stream.tell()
            syntax = uid.UID(_text(meta, "TransferSyntaxUID") or _guess_syntax(stream))
            body = inflated(stream, syntax, offset)
            size = file.size if body is stream else len(body.read())
            body.seek(offset)
            dataset = _parse(body, syntax, before=PIXEL_DATA)
            if other := _other_image(dataset):
                return other
            return _frames(file, dataset, syntax, body, offset, size)
    except FileError as error:
        return Damaged(file, _text(dataset, "SeriesInstanceUID"), str(error))


def inflated(stream: IO[bytes], syntax: str, offset: int) -> IO[bytes]:
    """The file itself or, if its data set (at `offset`) is deflated, a plain copy."""
    if syntax != uid.DeflatedExplicitVRLittleEndian:
        return stream
    stream.seek(offset)
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    data = inflater.decompress(stream.read(limits.ELEMENT_BYTES), limits.ELEMENT_BYTES + 1)
    limits.check(len(data), limits.ELEMENT_BYTES, "bytes or more")
    return io.BytesIO(bytes(offset) + data)


def parse_header(header: bytes, syntax: str) -> Dataset:
    return _parse(io.BytesIO(header), syntax, before=PIXEL_DATA)


def _parse(stream: Any, syntax: str, *, before: int) -> Dataset:
    def stop(tag: int, vr: str | None, length: int) -> bool:
        tag = int(tag)  # pydicom's tags are slow to compare
        if tag < before and length != UNDEFINED_LENGTH:
            limits.check(length, limits.ELEMENT_BYTES, "bytes in one element")
        return tag >= before or tag == length == 0  # an aborted download ends in zeros

    implicit, little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    try:
        return read_dataset(stream, implicit, little, stop_when=stop)
    except (EOFError, struct.error) as error:
        raise ValueError(TRUNCATED) from error


def _looks_like_element(start: bytes) -> bool:
    """Without a preamble, a file opens with the meta group, or with an early element of group 8."""
    return len(start) >= 8 and (
        start[:6] == b"\2\0\0\0UL" or (start[:4:3] == b"\x08\0" and start[1] == 0 < start[4])
    )


def _guess_syntax(stream: IO[bytes]) -> str:
    has_vr = stream.read(6)[4:].isupper()
    return uid.ExplicitVRLittleEndian if has_vr else uid.ImplicitVRLittleEndian


def _not_dicom(file: File, start: bytes) -> NotCT:
    if len(start) < PREAMBLE + 4 and file.name.lower().endswith((".dcm", ".ima")):
        raise ValueError(TRUNCATED)
    readable = start[:4] in ZIP_MAGIC or formats.suffix_of(file.name)
    return NotCT("not DICOM; give its own path to read it" if readable else "not DICOM", is_dicom=False)


def _other_class(sop_class: str) -> NotCT | None:
    if not sop_class or sop_class in CT_CLASSES:
        return None
    name = uid.UID_dictionary.get(sop_class, ["an unknown kind of DICOM object"])[0]
    return NotCT(f"{name}, not a CT slice")


def _other_image(dataset: Dataset) -> NotCT | None:
    kinds = [NOT_SLICES.get(word.strip()) for word in _text(dataset, "ImageType").split("\\")]
    if kind := next(filter(None, kinds), None):
        return NotCT(kind)
    if _short(dataset, "SamplesPerPixel") == 3:
        return NotCT("colour image")
    return _other_class(_text(dataset, "SOPClassUID"))


def _text(dataset: Dataset, keyword: str) -> str:
    """ASCII straight from the bytes, ten times faster than pydicom's values. Empty if absent or cut short."""
    raw: Any = dataset.get_item(keyword_dict[keyword])
    whole = raw is not None and isinstance(raw.value, bytes) and len(raw.value) == raw.length
    return sys.intern(raw.value.decode("latin-1").strip("\0 ")) if whole else ""


def _short(dataset: Dataset, keyword: str, default: Any = None) -> Any:
    """An unsigned 16-bit value, straight from the bytes where they are as the standard has them."""
    raw: Any = dataset.get_item(keyword_dict[keyword])
    if raw is None:
        return default
    if raw.VR in ("US", None) and isinstance(raw.value, bytes) and len(raw.value) == 2:
        return int.from_bytes(raw.value, "little" if raw.is_little_endian else "big")
    return dataset.get(keyword)


def _numbers(dataset: Dataset, keyword: str, default: tuple[float, ...]) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split("\\"))) if (text := _text(dataset, keyword)) else default
    except ValueError:
        numbers = ()
    if len(numbers) != len(default) or not all(map(math.isfinite, numbers)):
        raise ValueError(f"its {keyword} is missing or not valid")
    return numbers


def _ordinal(dataset: Dataset, keyword: str) -> int:
    text = _text(dataset, keyword)
    return int(text) if text.isdecimal() else 0


def _pixel_format(dataset: Dataset, syntax: uid.UID) -> PixelFormat:
    if syntax not in CODECS and syntax not in uid.UncompressedTransferSyntaxes:
        raise ValueError(f"jaxct cannot decode its transfer syntax, {syntax.name}")
    rows, columns, allocated = (_short(dataset, key) for key in ("Rows", "Columns", "BitsAllocated"))
    if not (rows and columns and allocated):
        raise ValueError(TRUNCATED)
    bits, signed = _short(dataset, "BitsStored") or allocated, bool(_short(dataset, "PixelRepresentation"))
    if (
        allocated not in (8, 16, 32)
        or bits > allocated
        or _short(dataset, "HighBit", bits - 1) not in (bits - 1, allocated - 1)
    ):
        raise ValueError("its BitsAllocated, BitsStored and HighBit do not fit together")
    if "ModalityLUTSequence" in dataset:
        raise ValueError("its values go through a Modality LUT, and jaxct needs a slope and an intercept")
    ends = [dataset.get(key) for key in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    # Some scanners write the tag unsigned for signed pixels.
    ends = [end - 2**16 if signed and end >= 2**15 else end for end in ends if isinstance(end, int)]
    padding = (min(ends), max(ends)) if ends else None
    lossy = _text(dataset, "LossyImageCompression") == "01" or (
        syntax in CODECS and bool(CODECS[syntax].loss)
    )
    return _shared(PixelFormat(syntax, (rows, columns), allocated // 8, bits, signed, padding, lossy))


@lru_cache(maxsize=64, typed=True)
def _shared(value: Any) -> Any:
    """One object for equal values, since thousands of slices hold the same."""
    return value


def _frames(
    file: File, dataset: Dataset, syntax: uid.UID, body: IO[bytes], offset: int, size: int
) -> list[Frame]:
    header_span = (offset, body.tell())
    pixels, count = _pixel_format(dataset, syntax), _ordinal(dataset, "NumberOfFrames") or 1
    limits.check_shape((count, *pixels.shape))
    spans = _spans(body, pixels, count, size)
    limits.check(max(stop - start for start, stop in spans), 4 * pixels.frame_bytes + 2**20, "bytes a frame")
    description = "".join(filter(str.isprintable, str(dataset.get("SeriesDescription") or "")))
    instance = Instance(
        file,
        _text(dataset, "SOPInstanceUID"),
        _ordinal(dataset, "InstanceNumber"),
        _text(dataset, "SeriesInstanceUID"),
        _ordinal(dataset, "SeriesNumber"),
        sys.intern(description),
        pixels,
        header_span,
        count,
    )
    shared = list(dataset.get("SharedFunctionalGroupsSequence") or [])
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
    if len(per_frame) != count:
        raise ValueError(f"it has {count} frames but describes {len(per_frame)}")
    return [
        _frame(instance, number, span, dataset, [group, *shared] if group else [])
        for number, (span, group) in enumerate(zip(spans, per_frame, strict=True))
    ]


def _frame(
    instance: Instance, number: int, span: tuple[int, int], dataset: Dataset, groups: list[Dataset]
) -> Frame:
    def within(sequence: str) -> Dataset:
        """An Enhanced file keeps in functional groups what a classic one has at its top level."""
        return next((group[sequence].value[0] for group in groups if group.get(sequence)), dataset)

    measures, rescale = within("PixelMeasuresSequence"), within("PixelValueTransformationSequence")
    content = within("FrameContentSequence")
    spacing = _numbers(measures, "PixelSpacing", (1, 1))
    cosines = _numbers(within("PlaneOrientationSequence"), "ImageOrientationPatient", (1, 0, 0, 0, 1, 0))
    (slope,) = _numbers(rescale, "RescaleSlope", (1,))
    if min(spacing) <= 0 or slope == 0:
        raise ValueError("its PixelSpacing or RescaleSlope is not valid")
    if abs(math.dist(cosines[:3], cosines[3:]) - math.sqrt(2)) > 0.1:
        raise ValueError("its ImageOrientationPatient is not valid")
    acquisition = (
        _ordinal(dataset, "AcquisitionNumber"),
        _text(dataset, "ConvolutionKernel"),
        _ordinal(content, "StackID"),
        *(content.get(key) or 0 for key in ("TemporalPositionIndex", "FrameAcquisitionNumber") if groups),
    )
    return Frame(
        instance,
        number,
        span,
        _shared(Plane(instance.pixels.shape, spacing, cosines)),
        _numbers(within("PlanePositionSequence"), "ImagePositionPatient", (math.nan,) * 3),
        _numbers(measures, "SliceThickness", (1,))[0] or 1.0,
        slope,
        _numbers(rescale, "RescaleIntercept", (0,))[0],
        _shared(acquisition),
    )


def _spans(body: IO[bytes], pixels: PixelFormat, count: int, size: int) -> list[tuple[int, int]]:
    """Where each frame's bytes start and stop."""
    order = "<" if pixels.syntax.is_little_endian else ">"
    element = body.read(8 if pixels.syntax.is_implicit_VR else 12)
    if len(element) < 8 or element[:4] != struct.pack(f"{order}HH", *divmod(PIXEL_DATA, 2**16)):
        raise ValueError(TRUNCATED)
    if pixels.syntax in CODECS:
        return _encapsulated_spans(body, count, size)
    (length,), start = struct.unpack(f"{order}L", element[-4:]), body.tell()
    if min(length, size - start) < count * pixels.frame_bytes:
        raise ValueError(TRUNCATED)
    if length > count * pixels.frame_bytes + pixels.shape[1]:
        raise ValueError("it has more pixel data than its Rows, Columns and NumberOfFrames describe")
    return [(start + i * pixels.frame_bytes, start + (i + 1) * pixels.frame_bytes) for i in range(count)]


def _encapsulated_spans(body: IO[bytes], count: int, size: int) -> list[tuple[int, int]]:
    fragments, position = [], body.tell()
    while (item := body.read(10))[:4] == ITEM:
        fragments.append((position, item[8:] in (b"\xff\xd8", b"\xff\x4f")))
        position += 8 + int.from_bytes(item[4:8], "little")
        body.seek(min(position, size))
    fragments = fragments[1:]  # the first item is the offset table, which is often empty
    if item[:4] != END_OF_ITEMS or len(fragments) < count:
        raise ValueError(TRUNCATED)
    # A frame in several fragments starts with the marker that opens a JPEG or JPEG 2000 stream.
    starts = [start for start, opens in fragments if opens or len(fragments) == count]
    starts = [fragments[0][0]] if count == 1 else starts
    if len(starts) != count:
        raise ValueError(f"it holds {len(starts)} compressed frames, not {count}")
    return list(zip(starts, [*starts[1:], position], strict=True))
