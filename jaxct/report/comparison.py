"""Several methods measured on one slice."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from jaxct import metrics
from jaxct.noise import noise_level
from jaxct.pipeline import denoise, learn
from jaxct.report.preview import display_window

_REGION, _MOST_REGIONS, _LESION_RADIUS = 32, 8, 3


@dataclass(frozen=True)
class Outcome:
    name: str
    image: np.ndarray
    spectrum: metrics.NoiseSpectrum
    measures: dict[str, float]


def flat_regions(image: np.ndarray) -> list[tuple[slice, slice]]:
    """Separate squares in the object, flattest first, none much less flat than the first."""
    side = min(_REGION, *image.shape)
    smooth = ndimage.gaussian_filter(image.astype(float), 2)
    whole = tuple(slice(side // 2, side // 2 + length - side + 1) for length in image.shape)
    mean, square = (ndimage.uniform_filter(x, side)[whole] for x in (smooth, smooth**2))
    variance = np.where(mean >= min(image.mean(), mean.max()), np.maximum(square - mean**2, 0), np.inf)
    regions: list[tuple[slice, slice]] = []
    bar = 3 * variance.min()
    while len(regions) < _MOST_REGIONS and variance.min() <= bar:
        top, left = (int(i) for i in np.unravel_index(variance.argmin(), variance.shape))
        regions.append((slice(top, top + side), slice(left, left + side)))
        variance[max(0, top - side) : top + side, max(0, left - side) : left + side] = np.inf
    return regions


def compare(
    image: np.ndarray, methods: Sequence[str], spacing: tuple[float, float], reference: np.ndarray | None
) -> list[Outcome]:
    """The input's outcome, and then each method's with its defaults."""
    if min(image.shape) < 16:
        raise ValueError(f"a report needs slices of at least 16×16 pixels, not {image.shape}")
    regions, ((low, high), _) = flat_regions(image), display_window(image)
    lesion = metrics.disc(image.shape, tuple((s.start + s.stop) // 2 for s in regions[0]), _LESION_RADIUS)
    contrast = -max(noise_level(image), (high - low) / 1000)

    def outcome(name: str, output: np.ndarray, kept: float, milliseconds: float) -> Outcome:
        spectrum = metrics.noise_power_spectrum([output[region] for region in regions], spacing, detrend=True)
        measures = {
            "Noise": spectrum.variance**0.5,
            "Mean noise frequency (1/mm)": spectrum.mean_frequency,
            "Bias": float(np.mean([(output - image)[region] for region in regions])),
            "Lesion contrast kept (%)": 100 * kept,
        }
        if reference is not None:
            pair = output.clip(low, high), reference.clip(low, high)
            measures["PSNR (dB)"] = float(metrics.psnr(*pair, data_range=high - low))
            measures["SSIM"] = float(metrics.ssim(*pair, data_range=high - low))
        return Outcome(name, output, spectrum, measures | {"Time (ms)": milliseconds})

    def run(name: str) -> Outcome:
        learned = learn(image, name)
        kept = metrics.contrast_kept(lambda x: denoise(x, name, **learned), image, lesion, contrast)
        start = time.perf_counter()  # by now it is compiled
        output = np.asarray(denoise(image, name))
        return outcome(name, output, float(kept), 1e3 * (time.perf_counter() - start))

    return [outcome("input", image, 1.0, 0.0), *map(run, methods)]
