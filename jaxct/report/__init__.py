"""Pictures of results."""

from jaxct.report.sweep import plot_sweep

__all__ = ["plot_sweep"]
