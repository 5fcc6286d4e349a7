"""Measures of image quality. A range, where it matters, is always given and never guessed."""

from jaxct.metrics.error import mse, psnr, snr
from jaxct.metrics.physics import (
    NoiseSpectrum,
    TransferFunction,
    detectability,
    noise_power_spectrum,
    task_transfer_function,
)
from jaxct.metrics.regions import cnr, contrast_kept, disc, roi_deviation, roi_statistics
from jaxct.metrics.structure import beta, gmsd, ssim

mssim = ssim  # the AODTV paper's name for it

__all__ = [
    "NoiseSpectrum",
    "TransferFunction",
    "beta",
    "cnr",
    "contrast_kept",
    "detectability",
    "disc",
    "gmsd",
    "mse",
    "mssim",
    "noise_power_spectrum",
    "psnr",
    "roi_deviation",
    "roi_statistics",
    "snr",
    "ssim",
    "task_transfer_function",
]
