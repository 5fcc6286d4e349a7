"""Finding the pixels outside the reconstructed field, whatever the header says of them."""

import numpy as np

from jaxct.io.dicom.pixels import PixelFormat

AIR = -1000.0
# Air clips at -1024 or scatters a little below it, and dense metal fills 12 bits.
LOWEST_REAL, HIGHEST_REAL = -1200.0, 4095.0


def find_padding(stored: np.ndarray, hu: np.ndarray, pixels: PixelFormat) -> np.ndarray | None:
    padding = np.zeros(hu.shape, bool)
    if pixels.padding:
        padding = (stored >= pixels.padding[0]) & (stored <= pixels.padding[1])
        if padding.any() and LOWEST_REAL <= hu.flat[padding.argmax()] <= HIGHEST_REAL:
            padding = _from_the_sides(padding)  # inside the field, the same value is air or tissue
    # The tag may be missing or wrong, but no image has a flat corner far below air.
    for rows in (np.s_[:2], np.s_[-2:]):
        for columns in (np.s_[:2], np.s_[-2:]):
            corner = hu[rows, columns]
            if corner.max() < LOWEST_REAL and (pixels.lossy or not padding[rows, columns].all()):
                if pixels.lossy:
                    return padding | _from_the_sides(hu < LOWEST_REAL)
                if corner.size == 4 and corner.min() == corner.max():
                    padding |= _from_the_sides(hu == corner.max())
    return padding if padding.any() else None


def _from_the_sides(candidates: np.ndarray) -> np.ndarray:
    """The runs that touch the left or right edge: all that lies outside a convex field."""
    width = candidates.shape[1]
    left, right = candidates.argmin(axis=1), width - candidates[:, ::-1].argmin(axis=1)
    left[candidates.all(axis=1)] = width
    columns = np.arange(width, dtype=np.int32)
    return (columns < left[:, None].astype(np.int32)) | (columns >= right[:, None].astype(np.int32))
