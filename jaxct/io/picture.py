"""PNG and JPEG: one slice of whole, non-negative grey levels."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile, PngInfo

from jaxct.errors import FileError
from jaxct.io.content import Content
from jaxct.io.files import File, Tree
from jaxct.io.stack import Slice, Stack, as_grey

PNG_DEPTH_OFFSET = 24
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


@dataclass(eq=False, kw_only=True, repr=False)
class PictureStack(Stack):
    format = "PNG or JPEG"

    def decode(self, tree: Tree, indices: Iterable[int]) -> Generator[Slice, None, None]:
        with tree.open(self.files[0]) as stream, _open(stream) as image:
            if image.format == "PNG":  # Pillow would cut 16-bit RGB to 8 bits
                stream.seek(0)
                pixels = imagecodecs.png_decode(stream.read())
            else:
                pixels = np.asarray(
                    ImageOps.exif_transpose(image).convert("L" if image.mode == "L" else "RGB")
                )
        for _ in indices:
            yield Slice(as_grey(pixels))


def _open(stream: IO[bytes]) -> ImageFile.ImageFile:
    """By content. `Image.open` would apply its own size limit before ours."""
    is_png = stream.read(4) == b"\x89PNG"
    stream.seek(0)
    return PngImageFile(stream) if is_png else JpegImageFile(stream)


def open_stack(tree: Tree, file: File) -> Stack:
    with tree.open(file) as stream, _open(stream) as image:
        if getattr(image, "is_animated", False):
            raise ValueError("it is animated; save its frames as a multi-page TIFF")
        turned = image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS
        stream.seek(PNG_DEPTH_OFFSET)
        dtype = np.dtype("u2" if image.format == "PNG" and stream.read(1) == b"\x10" else "u1")
        shape = image.size if turned else image.size[::-1]
    return PictureStack(path=tree.path, files=[file], shape=shape, dtype=dtype)


def write(path: Path, content: Content) -> None:
    if content.count > 1:
        raise FileError(f"{path.name} can hold one slice, not {content.count}; write .tif, .nii or .npy")
    is_png = path.suffix.lower() == ".png"
    dtype = _depth(path.name, content, [np.dtype("u1"), np.dtype("u2")] if is_png else [np.dtype("u1")])
    (piece,) = content.slices
    image = Image.fromarray(np.rint(piece.values).clip(0, np.iinfo(dtype).max).astype(dtype))
    if is_png:
        text = PngInfo()
        text.add_text("Software", content.stamp)
        image.save(path, pnginfo=text)
    else:
        image.save(path, quality=100, comment=content.stamp)


def _depth(name: str, content: Content, depths: list[np.dtype]) -> np.dtype:
    """The source's depth, else the smallest that holds the values."""
    low, high, _ = extent = content.extent()
    source = content.like.dtype if content.like else None
    # A filter overshoots a little at the black and the white of a picture; only that may be clipped.
    choices = [(source, (high - low) / 8)] if source is not None and source in depths else []
    choices += [(depth, 0.5) for depth in depths if extent.survives_rounding]
    for depth, slack in choices:
        if -slack <= low and high <= np.iinfo(depth).max + slack:
            return depth
    raise FileError(
        f"{name} can hold whole numbers from 0 to {np.iinfo(depths[-1]).max}, and the values run from "
        f"{low:g} to {high:g}; write .tif, .nii or .npy"
    )
