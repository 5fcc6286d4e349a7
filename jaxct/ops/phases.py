"""The 8×8 blocks of an image at any shift of their grid, without moving a pixel on its own.

Plane k holds pixel k of each unshifted block, row by row. A pixel of the shifted blocks is then one run of
one plane. A run wraps round at the end of each row, but only in the mirrored border.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxct.ops.arrays import matmul
from jaxct.ops.blocks import ACROSS, BLOCK, DOWN


class Phases:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.rows, self.columns = (-(-side // BLOCK) + 2 for side in shape)
        self.count = (self.rows - 1) * self.columns - 1  # blocks at each shift

    def split(self, image: Float[Array, "h w"]) -> Float[Array, "64 m"]:
        grid = self.rows, self.columns
        margins = [(BLOCK, BLOCK * (n - 1) - side) for n, side in zip(grid, self.shape, strict=True)]
        tiles = jnp.pad(image, margins, "symmetric").reshape(self.rows, BLOCK, self.columns, BLOCK)
        return tiles.transpose(1, 3, 0, 2).reshape(BLOCK**2, -1)

    def join(self, planes: Float[Array, "64 m"]) -> Float[Array, "h w"]:
        tiles = planes.reshape(BLOCK, BLOCK, self.rows, self.columns)[..., 1:-1, 1:-1].transpose(2, 0, 3, 1)
        # Fused with what follows, a transposition goes pixel by pixel.
        image = lax.optimization_barrier(tiles.reshape(BLOCK * (self.rows - 2), -1))
        return image[: self.shape[0], : self.shape[1]]

    def list_blocks(self, values: Float[Array, "r c k"]) -> Float[Array, "k m"]:
        """A map with a point for each block of the image, in the order of the planes."""
        return jnp.pad(values.transpose(2, 0, 1), ((0, 0), (1, 1), (1, 1)), "edge").reshape(
            values.shape[2], -1
        )

    def nearest(self, listed: Float[Array, "k m"], shift: Int[Array, " 2"]) -> Float[Array, "k n"]:
        """Of such a map, the point nearest to each shifted block."""
        down, across = 2 * shift // BLOCK
        return lax.dynamic_slice_in_dim(listed, down * self.columns + across, self.count, 1)

    def _runs(self, shift: Int[Array, " 2"]) -> Int[Array, "64 2"]:
        """For each pixel of a block, its plane and where the run starts."""
        down, across = shift[:, None] + jnp.indices((BLOCK, BLOCK), shift.dtype).reshape(2, -1)
        return jnp.stack(
            [down % BLOCK * BLOCK + across % BLOCK, down // BLOCK * self.columns + across // BLOCK], 1
        )

    def blocks(self, planes: Float[Array, "64 m"], shift: Int[Array, " 2"]) -> Float[Array, "64 n"]:
        numbers = lax.GatherDimensionNumbers((1,), (0,), (0, 1))
        return lax.gather(planes, self._runs(shift), numbers, (1, self.count), mode="promise_in_bounds")

    def add(
        self, planes: Float[Array, "64 m"], blocks: Float[Array, "64 n"], shift: Int[Array, " 2"]
    ) -> Float[Array, "64 m"]:
        numbers = lax.ScatterDimensionNumbers((1,), (0,), (0, 1))
        runs = self._runs(shift)
        return lax.scatter_add(planes, runs, blocks, numbers, unique_indices=True, mode="promise_in_bounds")

    def cover(
        self, weights: Float[Array, "shifts n"], window: np.ndarray, shifts: np.ndarray
    ) -> Float[Array, "64 m"]:
        """What `add` makes of one window times each block's weight, for all the shifts in one product."""
        mixing = np.zeros((BLOCK, BLOCK, 2, 2, len(shifts)))
        for index, (down, across) in enumerate(shifts):
            (below, row), (beside, column) = divmod(DOWN + down, BLOCK), divmod(ACROSS + across, BLOCK)
            mixing[row, column, below, beside, index] = window
        last = self.columns + 1
        delayed = jnp.concatenate(
            [jnp.pad(weights, ((0, 0), (lag, last - lag))) for lag in (0, 1, last - 1, last)]
        )
        return matmul(jnp.asarray(mixing.reshape(BLOCK**2, -1), weights.dtype), delayed)
