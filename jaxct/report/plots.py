"""Figures for notebooks. Each is returned, to be shown or saved, and none goes through pyplot."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from jaxct.report.preview import WINDOWS, display_window

if TYPE_CHECKING:
    from jaxct.metrics import NoiseSpectrum
    from jaxct.noise import NoiseModel
    from jaxct.tuning import Sweep


def plot_slices(images: Mapping[str, ArrayLike], window: str | tuple[float, float] | None = None) -> Figure:
    """Titled slices side by side. `window` is "soft tissue", "lung", "bone", `(low, high)`, or automatic."""
    slices = [np.asarray(image) for image in images.values()]
    if isinstance(window, str) and window not in WINDOWS:
        raise ValueError(f"window must be (low, high) or one of {', '.join(WINDOWS)}, not {window!r}")
    low, high = WINDOWS[window] if isinstance(window, str) else window or display_window(slices[0])[0]
    figure = Figure(figsize=(4 * len(slices), 4.3), layout="constrained")
    for axes, title, image in zip(
        figure.subplots(1, len(slices), squeeze=False)[0], images, slices, strict=True
    ):
        axes.imshow(image, cmap="gray", vmin=low, vmax=high)
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def plot_noise(noise: "NoiseModel") -> Figure:
    """The noise's deviation over the slice, and at each DCT frequency."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    maps = {"Deviation by place": noise.sigma, "Deviation by frequency": noise.variance.mean((0, 1)) ** 0.5}
    for axes, (title, values) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        figure.colorbar(axes.imshow(np.asarray(values), vmin=0))
        axes.set_title(title)
    return figure


def plot_spectrum(spectra: Mapping[str, "NoiseSpectrum"]) -> Figure:
    """Radial noise power spectra, on a logarithmic scale."""
    figure = Figure(figsize=(4.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, spectrum in spectra.items():
        axes.semilogy(spectrum.frequency, np.maximum(spectrum.radial, 1e-30), label=name)
    axes.set(xlabel="Cycles per mm", ylabel="Noise power")
    axes.legend()
    return figure


def plot_history(history: ArrayLike) -> Figure:
    """The `.history` of `tune`, of FLANN weights or of a swarm."""
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(np.asarray(history), ".-")
    axes.set(xlabel="Step", ylabel="Loss")
    return figure


def plot_sweep(sweep: "Sweep") -> Figure:
    """A panel for each parameter: the loss along it, with the others at their best."""
    figure = Figure(figsize=(4 * len(sweep.grid), 3.2), layout="constrained")
    best = [values.index(sweep.best[name]) for name, values in sweep.grid.items()]
    panels = figure.subplots(1, len(best), squeeze=False)[0]
    for axis, (panel, (name, values)) in enumerate(zip(panels, sweep.grid.items(), strict=True)):
        losses = np.moveaxis(sweep.losses, axis, -1)[tuple(best[:axis] + best[axis + 1 :])]
        panel.plot(values, losses, "o-")
        panel.plot(values[best[axis]], losses[best[axis]], "*", markersize=14)
        panel.set(xlabel=name, ylabel="Loss")
    return figure
