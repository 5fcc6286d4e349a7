"""Phantoms, parallel-beam projection, reconstruction and dose simulation."""

from jaxct.ct.iterative import reconstruct
from jaxct.ct.measured import find_centre, line_integrals
from jaxct.ct.phantoms import body_phantom, qc_inserts, qc_phantom, shepp_logan
from jaxct.ct.projection import backproject, fbp, project, view_angles
from jaxct.ct.simulation import Scan, scan, simulate

__all__ = [
    "Scan",
    "backproject",
    "body_phantom",
    "fbp",
    "find_centre",
    "line_integrals",
    "project",
    "qc_inserts",
    "qc_phantom",
    "reconstruct",
    "scan",
    "shepp_logan",
    "simulate",
    "view_angles",
]
