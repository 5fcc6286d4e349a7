"""Pictures of results."""

from jaxct.report.plots import plot_history, plot_noise, plot_slices, plot_spectrum, plot_sweep

__all__ = ["plot_history", "plot_noise", "plot_slices", "plot_spectrum", "plot_sweep"]
