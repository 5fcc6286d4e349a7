"""Noise texture, resolution and detectability, as in AAPM TG-233. In mm and HU, computed with NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxct.ops.arrays import check_real

Spacing = float | int | tuple[float | int, ...]


class NoiseSpectrum(NamedTuple):
    """In HU² mm², against cycles per mm.

    Attributes:
        power: 2-D, with zero frequency in the middle.
        frequency: Of each ring, up to the Nyquist frequency.
        radial: The mean power in each ring.
        variance: The integral of `power`.
        spacing: In mm, between rows and between columns.
    """

    power: np.ndarray
    frequency: np.ndarray
    radial: np.ndarray
    variance: float
    spacing: tuple[float, float]

    @property
    def peak_frequency(self) -> float:
        return float(self.frequency[self.radial.argmax()])

    @property
    def mean_frequency(self) -> float:
        return float(self.frequency @ self.radial / self.radial.sum()) if self.radial.any() else np.nan


class TransferFunction(NamedTuple):
    """The share of an insert's `contrast`, in HU, that passes at each `frequency`, in cycles per mm."""

    frequency: np.ndarray
    values: np.ndarray
    contrast: float

    @property
    def ttf50(self) -> float:
        """Where it first falls to a half. NaN if it never does."""
        i = int(np.argmax(self.values < 0.5))
        return float(np.interp(0.5, self.values[[i, i - 1]], self.frequency[[i, i - 1]])) if i else np.nan


def _stack(images: ArrayLike, spacing: Spacing) -> tuple[np.ndarray, tuple[float, float]]:
    array = np.asarray(images)
    check_real(array, "images")
    if array.ndim < 2 or min(array.shape[-2:]) < 4 or not array.size:
        raise ValueError(f"images must have the shape (..., H, W), of at least 4×4, not {array.shape}")
    if np.shape(spacing) not in ((), (2,), (3,)) or not np.min(spacing) > 0:
        raise ValueError(f"spacing must be a pixel's size in mm, or a series' spacing, not {spacing}")
    row, column = np.resize(np.atleast_1d(spacing)[-2:], 2).tolist()
    return array.reshape(-1, *array.shape[-2:]).astype(float), (float(row), float(column))


def _frequencies(shape: tuple[int, ...], spacing: tuple[float, float]) -> np.ndarray:
    down, across = (np.fft.fftshift(np.fft.fftfreq(n, step)) for n, step in zip(shape, spacing, strict=True))
    return np.hypot(down[:, None], across[None])


def noise_power_spectrum(regions: ArrayLike, spacing: Spacing, *, detrend: bool = False) -> NoiseSpectrum:
    """The mean spectrum of `(..., H, W)` uniform regions, less their means or, with `detrend`, quadratics."""
    stack, (row, column) = _stack(regions, spacing)
    shape = stack.shape[1:]
    y, x = (np.indices(shape) / max(shape)).reshape(2, -1)
    trends = np.linalg.qr(np.transpose([x**0, x, y, x * x, x * y, y * y][: 6 if detrend else 1]))[0]
    flat = stack.reshape(len(stack), -1)
    noise = (flat - flat @ trends @ trends.T).reshape(stack.shape)
    power = np.fft.fftshift((np.abs(np.fft.fft2(noise)) ** 2).mean(0)) * row * column / x.size
    width = 1 / min(shape[0] * row, shape[1] * column)
    frequency = _frequencies(shape, (row, column)).ravel()
    ring = np.where(frequency > 0, np.maximum(np.rint(frequency / width), 1), 0).astype(int)
    kept = np.s_[1 : max(1, int(0.5 / max(row, column) / width + 1e-6)) + 1]
    counts, centres, sums = (np.bincount(ring, weights)[kept] for weights in (None, frequency, power.ravel()))
    return NoiseSpectrum(power, centres / counts, sums / counts, float((noise**2).mean()), (row, column))


def task_transfer_function(
    images: ArrayLike, centre: tuple[float | int, ...], radius: float | int, spacing: Spacing
) -> TransferFunction:
    """From the edge of a round insert, averaged over its circumference and over `(..., H, W)` images.

    Args:
        images: Uniform for half the radius on both sides of the edge.
        centre: `(row, column)`, in pixels. It must be accurate to a tenth of one.
        radius: In mm.
        spacing: In mm.
    """
    stack, (row, column) = _stack(images, spacing)
    down, across = np.indices(stack.shape[1:])
    distance = np.asarray(np.hypot((down - centre[0]) * row, (across - centre[1]) * column) - radius)
    rim = np.concatenate([distance[[0, -1]].ravel(), distance[:, [0, -1]].ravel()])
    if not (radius >= 4 * max(row, column) and distance.min() < -radius / 2 and rim.min() >= radius / 2):
        raise ValueError("the insert needs a radius of 4 pixels or more, and half as much again in the image")
    near, width = np.abs(distance) < radius / 2, min(row, column) / 10
    bins = np.unique(np.floor(distance[near] / width), return_inverse=True)[1]
    where, values = (np.bincount(bins, x[near]) / np.bincount(bins) for x in (distance, stack.mean(0)))
    places = (where[1:] + where[:-1]) / 2
    # Flat over the middle half, so that it tapers the noise and not the edge.
    spread = np.diff(values) * np.sin(np.pi / 2 * np.clip(2 - 4 * np.abs(places) / radius, 0, 1)) ** 2
    if not spread.sum():
        raise ValueError("there is no edge at that centre and radius")
    frequency = np.linspace(0, 0.75 / min(row, column), 301)
    response = np.abs(np.exp(2j * np.pi * np.outer(frequency, places)) @ spread)
    return TransferFunction(frequency, response / response[0], float(-spread.sum()))


def detectability(
    spectrum: NoiseSpectrum,
    transfer: TransferFunction | None,
    *,
    contrast: float | int,
    diameter: float | int,
) -> float:
    """d′ of a disc for a non-prewhitening observer: ∬S² / √(∬S² NPS), where S is its spectrum times the TTF.

    `contrast` is in HU and `diameter` in mm. No `transfer` means perfect resolution.
    """
    if not diameter > 0:
        raise ValueError(f"diameter must be positive, not {diameter}")
    from scipy.special import j1  # slow to import, and needed only here

    points = 512
    frequency = _frequencies((points, points), spectrum.spacing)
    phase = np.pi * diameter * np.maximum(frequency, 1e-9)
    signal = contrast * np.pi * diameter**2 / 2 * j1(phase) / phase
    if transfer is not None:
        signal *= np.interp(frequency, transfer.frequency, transfer.values)
    noise = np.interp(frequency, spectrum.frequency, spectrum.radial)
    cell = 1 / (points**2 * np.prod(spectrum.spacing))
    return float((signal**2).sum() * np.sqrt(cell / (signal**2 * noise).sum()))
