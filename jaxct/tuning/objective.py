"""The loss of a method's parameters on a few slices."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxct.methods import look_up
from jaxct.methods.contract import Scalar, parameters, split_parameters
from jaxct.metrics import ssim
from jaxct.noise import Noise, NoiseModel, as_noise_model
from jaxct.ops.arrays import as_array, as_image, as_key
from jaxct.ops.batching import training_slices
from jaxct.ops.filters import blur
from jaxct.ops.masks import check_mask
from jaxct.pipeline import check_keep, learn, prepare

Loss = Literal["mse", "ssim"] | Callable[[Array, Array], Array]
Window = tuple[float, float]

# In deviations of the noise. A finite step also sees the jumps of thresholds and of block matching.
_PROBE_STEP = 0.1


class Case(NamedTuple):
    """One slice as `denoise` would hand it to the method, and either a reference or a draw of its noise."""

    image: Array
    noise: NoiseModel
    mask: Array
    reference: Array | None
    probe: Array | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Trial:
    """All but the parameters that are differentiated. The static part selects the compiled program."""

    keep: Any
    window: Any
    traced: Any
    static: tuple[tuple[str, Any], ...] = field(metadata={"static": True})
    function: Callable[..., Array] = field(metadata={"static": True})
    loss: Loss = field(metadata={"static": True})


def _stein_risk(run: Callable[[Array], Array], case: Case, probe: Array, window: Any) -> Array:
    """An unbiased estimate of the mean squared error, for correlated noise."""
    image = case.image
    clean, moved = lax.map(jax.checkpoint(run), jnp.stack([image, image + _PROBE_STEP * probe]))
    risk = (clean - image) ** 2 + 2 * probe * (moved - clean) / _PROBE_STEP - case.noise.sigma**2
    counted = ~case.mask
    if window is not None:
        smooth = blur(image, 1.5)  # choosing pixels by their own noise would bias the estimate
        counted &= (smooth >= window[0]) & (smooth <= window[1])
    return risk.sum(where=counted) / jnp.maximum(counted.sum(), 1)


def _loss(free: dict[str, Array], case: Case, trial: _Trial) -> Array:
    def run(image: Array) -> Array:
        return trial.function(image, case.noise, **trial.traced | free, **dict(trial.static))

    if case.probe is not None:
        return _stein_risk(run, case, case.probe, trial.window)
    assert case.reference is not None
    clean, reference = run(case.image), case.reference
    output = jnp.where(case.mask, reference, clean + trial.keep * (case.image - clean))
    if trial.window is not None:
        output, reference = (jnp.clip(x, *trial.window) for x in (output, reference))
    if callable(trial.loss):
        return trial.loss(output, reference)
    if trial.loss == "ssim":
        extent = jnp.ptp(reference) if trial.window is None else trial.window[1] - trial.window[0]
        return 1 - ssim(output, reference, data_range=extent)
    return ((output - reference) ** 2).sum() / jnp.maximum((~case.mask).sum(), 1)


_value = jax.jit(_loss)
_value_and_gradient = jax.jit(jax.value_and_grad(_loss))


@partial(jax.jit, static_argnums=3)
def _values(grid: dict[str, Array], case: Case, trial: _Trial, batch: int) -> Array:
    return lax.map(lambda free: _loss(free, case, trial), grid, batch_size=batch)


def check_window(window: Any) -> Window | None:
    if window is None:
        return None
    if np.shape(window) != (2,) or not -np.inf < float(window[0]) < float(window[1]) < np.inf:
        raise ValueError(f"window must be two numbers, low and then high, not {window!r}")
    return float(window[0]), float(window[1])


class Objective:
    """The mean loss over at most eight evenly spaced slices. Each shares one compiled program."""

    def __init__(
        self,
        method: str | Callable[..., Array],
        images: ArrayLike,
        fixed: Mapping[str, Any],
        *,
        reference: ArrayLike | None,
        loss: Loss,
        keep: Scalar | None,
        window: Window | None,
        noise: Noise,
        mask: ArrayLike | None,
        key: Array | None,
    ) -> None:
        shape = np.shape(images)
        if reference is not None and np.shape(reference) != shape:
            raise ValueError(f"reference has shape {np.shape(reference)}, but the image has {shape}")
        if loss != "mse" and (reference is None or not (loss == "ssim" or callable(loss))):
            raise ValueError('loss must be "mse", or with a reference "ssim" or a function of two images')
        self.function, self.loss = look_up(method).function, loss
        self.keep, self.window = check_keep(keep), check_window(window)
        # This also checks the images, the mask, the noise and the fixed parameters, as denoise does.
        self.given = {**fixed, **learn(images, method, noise=noise, mask=mask, key=key, **fixed)}
        if "key" in parameters(self.function):
            self.given["key"] = as_key(key)

        def slices(stack: Any) -> Any:
            return np.broadcast_to(as_array(stack), shape).reshape(-1, *shape[-2:])

        # Repeats are dropped, so that the command line's eight slices of a short series count once each.
        chosen = {slices(images)[i].tobytes(): i for i in training_slices(len(slices(images)))}
        self.cases = []
        for rank, index in enumerate(chosen.values()):
            hidden = None if mask is None else slices(check_mask(mask, shape))[index]

            def take(stack: Any, name: str, index: int = index, hidden: Any = hidden) -> Array:
                return as_image(np.where(False if hidden is None else hidden, 0, slices(stack)[index]), name)

            model = None if noise is None else as_noise_model(noise, shape[-2:])
            image, model, hidden = prepare(take(images, "image"), hidden, model)
            if reference is None:
                self.cases.append(
                    Case(image, model, hidden, None, model.sample(jax.random.fold_in(as_key(key), rank)))
                )
            else:
                self.cases.append(Case(image, model, hidden, take(reference, "reference"), None))
        if self.window and not any(
            ((c.image >= self.window[0]) & (c.image <= self.window[1])).any() for c in self.cases
        ):
            raise ValueError(f"no pixel lies in the window {self.window}")

    def _trial(self, params: Mapping[str, Any]) -> _Trial:
        traced, static = split_parameters(self.function, {**self.given, **params})
        return _Trial(self.keep, self.window, traced, tuple(sorted(static.items())), self.function, self.loss)

    def value(self, params: Mapping[str, Any]) -> float:
        trial = self._trial(params)
        return float(np.mean([_value({}, case, trial) for case in self.cases]))

    def value_and_gradient(self, params: Mapping[str, Any], names: list[str]) -> tuple[float, np.ndarray]:
        trial, free = self._trial(params), {name: params[name] for name in names}
        results = jax.device_get([_value_and_gradient(free, case, trial) for case in self.cases])
        slopes = [[gradient[name] for name in names] for _, gradient in results]
        return float(np.mean([value for value, _ in results])), np.asarray(np.mean(slopes, 0), np.float64)

    def values(self, params: Mapping[str, Any], grid: dict[str, np.ndarray]) -> np.ndarray:
        """At each point of a list of continuous parameters, vectorised in batches of bounded memory."""
        trial, batch = self._trial(params), max(1, 2**21 // self.cases[0].image.size)
        return np.mean([_values(grid, case, trial, batch) for case in self.cases], 0)
