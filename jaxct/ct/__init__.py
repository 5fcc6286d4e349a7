"""Phantoms, parallel-beam projection, reconstruction and dose simulation."""

from jaxct.ct.phantoms import body_phantom, shepp_logan
from jaxct.ct.projection import fbp, project, view_angles
from jaxct.ct.simulation import simulate

__all__ = ["body_phantom", "fbp", "project", "shepp_logan", "simulate", "view_angles"]
