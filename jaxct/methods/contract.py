"""What every method shares: the declaration of its parameters, the checks on entry, and `jit`."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate, Literal, ParamSpec, Protocol

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxct.noise import Noise, NoiseModel, as_noise_model, estimate_noise
from jaxct.ops.arrays import as_image, is_concrete

P = ParamSpec("P")
Scalar = float | Array


@dataclass(frozen=True)
class Range:
    """A parameter's useful values, ends included.

    Attributes:
        power: The power of sigma that the parameter is a multiple of.
        step: Between the allowed values of a whole number.
        smooth: False where the result changes in jumps, so that the gradient says nothing.
        tuned: False where `tune` leaves it alone, as it trades time for accuracy or guards what no loss sees.
    """

    low: float
    high: float
    power: int = 0
    step: int = 1
    smooth: bool = True
    tuned: bool = True


@dataclass(frozen=True)
class Parameter:
    """A keyword of a method, as its signature declares it."""

    name: str
    default: Any
    kind: Any
    range: Range | None

    @property
    def choices(self) -> tuple[Any, ...]:
        if self.kind is bool:
            return False, True
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is Literal else ()

    @property
    def static(self) -> bool:
        """Sizes, counts and modes shape the compiled program. Everything else is traced."""
        return self.kind is int or bool(self.choices)

    def check(self, value: Any) -> Any:
        """The value, in the one type that its compiled program expects."""
        if self.choices and value not in self.choices:
            raise ValueError(f"{self.name} must be one of {', '.join(map(str, self.choices))}, not {value!r}")
        if self.range is None:
            return value
        if np.ndim(value) != 0 or isinstance(value, str | bool | dict | None):
            raise ValueError(f"{self.name} must be a single number, not {value!r}")
        if not is_concrete(value):
            return value
        slack = 1e-6 * np.abs([self.range.low, self.range.high])  # float32 rounds the ends
        if not self.range.low - slack[0] <= value <= self.range.high + slack[1]:
            raise ValueError(
                f"{self.name} must be from {self.range.low:g} to {self.range.high:g}, not {value}"
            )
        if self.kind is int and (value - self.range.low) % self.range.step:
            raise ValueError(f"{self.name} must be {'odd' if self.range.step == 2 else 'whole'}, not {value}")
        return int(value) if self.kind is int else float(value)


@functools.lru_cache(maxsize=256)
def parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """The parameters of a method, or of any function, after the image and the noise."""
    found = {}
    for name, declared in list(inspect.signature(function).parameters.items())[2:]:
        kind, limits = declared.annotation, None
        if typing.get_origin(kind) is Annotated:
            kind, *notes = typing.get_args(kind)
            limits = next((note for note in notes if isinstance(note, Range)), None)
        found[name] = Parameter(name, declared.default, kind, limits)
    return found


def split_parameters(function: Callable[..., Any], given: Mapping[str, Any]) -> tuple[dict, dict]:
    """Check the values given for a function, and part them into the traced and the static."""
    declared = parameters(function)
    try:
        inspect.signature(function).bind(None, None, **given)
    except TypeError as error:
        name = getattr(function, "__name__", "the method")
        raise TypeError(f"{name} {error}; its parameters are: {', '.join(declared) or 'none'}") from None
    traced: dict[str, Any] = {}
    static: dict[str, Any] = {}
    for name, value in given.items():
        parameter = declared.get(name, Parameter(name, None, None, None))
        value = parameter.check(value)
        is_data = all(isinstance(x, float | np.floating | np.ndarray | Array) for x in jax.tree.leaves(value))
        (traced if is_data and not parameter.static else static)[name] = value
    return traced, static


def check_fit(values: Mapping[str, Any], images: Any) -> None:
    """Let a trained parameter refuse images that it was not made for."""
    for value in values.values():
        if hasattr(value, "check_images"):
            value.check_images(images)


class Method(Protocol[P]):
    __name__: str

    def __call__(self, image: ArrayLike, noise: Noise = None, *args: P.args, **kwargs: P.kwargs) -> Array: ...


def defaults(function: Callable[..., Any]) -> dict[str, Any]:
    return {
        name: p.default
        for name, p in parameters(function).items()
        if p.default is not inspect.Parameter.empty
    }


def method(body: Callable[Concatenate[Array, NoiseModel, P], Array], uses_noise: bool = True) -> Method[P]:
    """Make a public method of a function of a floating image and a NoiseModel."""
    declared = parameters(body)
    compiled = jax.jit(body, static_argnames=[name for name in declared if declared[name].static])

    @functools.wraps(body)
    def checked(image: ArrayLike, noise: Noise = None, **given: Any) -> Array:
        traced, static = split_parameters(body, defaults(body) | given)
        image = as_image(image)
        check_fit(traced, image)
        if noise is None:
            noise = estimate_noise(image) if uses_noise else 1.0
        model = as_noise_model(noise, image.shape)
        model = jax.tree.map(lambda leaf: leaf.astype(image.dtype), model)
        return compiled(image, model, **traced, **static).astype(image.dtype)

    signature = inspect.signature(body)
    image, noise, *rest = signature.parameters.values()
    public = [image.replace(annotation=ArrayLike), noise.replace(annotation=Noise, default=None), *rest]
    vars(checked).update(__signature__=signature.replace(parameters=public), uses_noise=uses_noise)
    return typing.cast(Method[P], checked)


def fixed_filter(body: Callable[Concatenate[Array, NoiseModel, P], Array]) -> Method[P]:
    """Like `method`, for one that ignores the noise. `denoise`'s strength blends it with its input."""
    return method(body, uses_noise=False)
