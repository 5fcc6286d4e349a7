"""The parameters of a run."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np

from jaxct.io.stack import Stack
from jaxct.methods import DEFAULT_METHOD, look_up
from jaxct.pipeline import DEFAULT_KEEP, denoise, learn, training_slices


@dataclass(frozen=True)
class Recipe:
    """Its text goes into the output, and decides whether earlier output is still wanted."""

    method: str
    strength: float
    keep: float
    seed: int | None
    learned: dict[str, Any] = field(default_factory=dict)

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

    def _options(self) -> dict[str, Any]:
        key = None if self.seed is None else jax.random.key(self.seed)
        return {"strength": self.strength, "keep": self.keep, "key": key, **self.learned}

    def trained_on(self, stack: Stack) -> Self:
        """A method that learns does so once, from the slices that `denoise` would choose."""
        if look_up(self.method).learns is None:
            return self
        chosen, repeats = np.unique(training_slices(len(stack)), return_inverse=True)
        images = np.stack([piece.values for piece in stack.slices(chosen.tolist())])[repeats]
        return replace(self, learned=learn(images, self.method, **self._options()))

    def apply(self, images: np.ndarray) -> np.ndarray:
        return np.asarray(denoise(images, self.method, **self._options()))
