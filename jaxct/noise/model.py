"""The local noise spectrum of a slice."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxct.noise.spectrum import DIRECTIONS, RINGS, basis_response, filter_response, profiles
from jaxct.ops.arrays import as_float, as_key, einsum, matmul
from jaxct.ops.blocks import BLOCK, DCT

CELL = 16  # pixels between the points of the model's grid
_LEAST_LEVEL = 1e-12


def grid_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    return -(-shape[0] // CELL), -(-shape[1] // CELL)


def direction_spectra(radial: Array, basis: np.ndarray = DCT) -> Float[Array, "directions k"]:
    """The coefficients' variances of the noise from each direction, for one radial profile."""
    return einsum("r,rdk->dk", radial, jnp.asarray(basis_response(basis), radial.dtype))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class NoiseModel:
    """Noise whose strength and direction vary over a slice. A pytree, made by `estimate_noise` or `white`.

    Attributes:
        level: The standard deviation, on a grid with a point every 16 pixels.
        directions: At each grid point, the share of the variance in each of five directions of frequency,
            from across the image to down it.
        radial: The weights of the radial profile that the whole slice shares.
        shape: The slice's `(H, W)`.
    """

    level: Array
    directions: Array
    radial: Array
    shape: tuple[int, int] = field(metadata={"static": True})

    @classmethod
    def white(cls, sigma: ArrayLike, shape: tuple[int, ...]) -> "NoiseModel":
        """Independent noise of one standard deviation."""
        sigma = as_float(sigma, "noise")
        grid = grid_shape(shape)
        shares = jnp.asarray(filter_response(1.0)[-1], sigma.dtype)
        return cls(
            jnp.full(grid, jnp.maximum(sigma, _LEAST_LEVEL)),
            jnp.broadcast_to(shares, (*grid, DIRECTIONS)),
            jax.nn.one_hot(RINGS, RINGS + 1, dtype=sigma.dtype),
            (shape[0], shape[1]),
        )

    def __repr__(self) -> str:
        return f"NoiseModel(shape={self.shape})"

    def scaled(self, factor: ArrayLike) -> "NoiseModel":
        """The same noise with its deviation multiplied."""
        return replace(self, level=jnp.maximum(self.level * factor, _LEAST_LEVEL))

    def _refine(self, values: Array, step: int) -> Array:
        """Interpolate the last two axes from the grid to a point every `step` pixels."""

        def weights(side: int, points: int) -> Array:
            centres = (jnp.arange(-(-side // step), dtype=values.dtype) + 0.5) * step / CELL - 0.5
            distance = jnp.clip(centres, 0, points - 1)[:, None] - jnp.arange(points)[None, :]
            return jnp.maximum(1 - jnp.abs(distance), 0)

        down, across = map(weights, self.shape, values.shape[-2:])
        return einsum("ay,...yx,bx->...ab", down, values, across)

    @property
    def sigma(self) -> Float[Array, "*stack h w"]:
        """The standard deviation at each pixel, always above zero."""
        return self._refine(self.level, 1)

    @property
    def variance(self) -> Float[Array, "rows columns 8 8"]:
        """The variance of each frequency of an orthonormal 8×8 DCT, at each point of the grid."""
        level, colour = self.local_spectrum(CELL)
        return (level**2 * colour).reshape(*self.level.shape, BLOCK, BLOCK)

    def local_spectrum(
        self, step: int, basis: np.ndarray = DCT
    ) -> tuple[Float[Array, "r c 1"], Float[Array, "r c k"]]:
        """Every `step` pixels, the deviation, and each coefficient's variance as a multiple of its square."""
        spectra = direction_spectra(self.radial, basis)
        shares = jnp.moveaxis(self._refine(jnp.moveaxis(self.directions, -1, 0), step), 0, -1)
        colour = matmul(shares, spectra / spectra.mean(-1, keepdims=True))
        return self._refine(self.level, step)[..., None], colour

    def sigma_after(self, power: np.ndarray) -> Float[Array, "h w"]:
        """The deviation after a linear filter, given its squared gain at each pair of FREQUENCY."""
        passed, whole = (
            matmul(self.radial, filter_response(p).astype(self.radial.dtype)) for p in (power, 1.0)
        )
        return self._refine(self.level * jnp.sqrt(matmul(self.directions, passed / whole)), 1)

    @jax.jit
    def sample(self, key: Array | None = None) -> Float[Array, "h w"]:
        """Draw Gaussian noise with this local spectrum."""
        dtype = self.level.dtype
        # A margin keeps opposite borders independent.
        height, width = (side * CELL + CELL for side in self.level.shape)
        radial, angular = profiles(
            jnp.fft.fftfreq(height, dtype=dtype)[:, None], jnp.fft.fftfreq(width, dtype=dtype)[None, :]
        )
        power = einsum("r,ryx->yx", self.radial, radial)[None] * angular
        gain = jnp.sqrt(power / power.mean((1, 2), keepdims=True) + 1e-12)[..., : width // 2 + 1]
        white = jax.random.normal(as_key(key), (DIRECTIONS, height, width), dtype)
        streaks = jnp.fft.irfft2(jnp.fft.rfft2(white) * gain)[:, : self.shape[0], : self.shape[1]]
        shares = self._refine(jnp.moveaxis(self.directions, -1, 0), 1)
        return self.sigma * (jnp.sqrt(shares + 1e-12) * streaks).sum(0)
