"""The loss over a grid of parameters."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from jaxct.tuning import Sweep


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
