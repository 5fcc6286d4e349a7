"""The functional-link network of the CS-FLANN paper: training, and files of weights."""

from jaxct.flann.files import load, save
from jaxct.flann.network import Weights
from jaxct.flann.training import train

__all__ = ["Weights", "load", "save", "train"]
