"""Measures of image quality. A range, where it matters, is always given and never guessed."""

from jaxct.metrics.error import mse, psnr

__all__ = ["mse", "psnr"]
