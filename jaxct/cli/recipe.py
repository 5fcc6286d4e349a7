"""The parameters of a run."""

from dataclasses import dataclass
from typing import Self

import jax
import numpy as np

from jaxct.methods import DEFAULT_METHOD, look_up
from jaxct.pipeline import DEFAULT_KEEP, denoise


@dataclass(frozen=True)
class Recipe:
    """Its text goes into the output, and decides whether earlier output is still wanted."""

    method: str
    strength: float
    keep: float
    seed: int | None

    @classmethod
    def from_options(
        cls,
        method: str | None = None,
        strength: float = 1.0,
        keep: float | None = None,
        seed: int | None = None,
    ) -> Self:
        method = DEFAULT_METHOD if method is None else method
        look_up(method)  # refuses an unknown name before any slice is read
        return cls(method, strength, DEFAULT_KEEP if keep is None else keep, seed)

    def __str__(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"denoised by {self.method}, strength {self.strength}, keep {self.keep}{seed}"

    def apply(self, images: np.ndarray) -> np.ndarray:
        key = None if self.seed is None else jax.random.key(self.seed)
        return np.asarray(denoise(images, self.method, strength=self.strength, keep=self.keep, key=key))
