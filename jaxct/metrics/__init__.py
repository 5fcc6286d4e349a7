"""Measures of image quality. A range, where it matters, is always given and never guessed."""

from jaxct.metrics.error import mse, psnr, snr
from jaxct.metrics.regions import disc, roi_deviation
from jaxct.metrics.structure import beta, gmsd, ssim

mssim = ssim  # the AODTV paper's name for it

__all__ = ["beta", "disc", "gmsd", "mse", "mssim", "psnr", "roi_deviation", "snr", "ssim"]
