"""Images as a grid of cells, each with its brightness and the strength of its edges in several directions."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evohtm.models.jit import kernel, step
from evohtm.models.pooler.wiring import Fields
from evohtm.thinning import evenly_spaced

MAX_CHANNELS = 4
SMALLEST_GUESS = 8
"""Fewer pixels a side show too little of how neighbours go together."""


def guess_shape(table: np.ndarray) -> list[int]:
    """Return the shape of the square images that a table's rows hold, or [] if they seem to hold none.

    In an image a pixel is much more like the one below it than like the one half a line further on.
    """
    side, rows = math.isqrt(table.shape[1]), np.nan_to_num(table[evenly_spaced(len(table), 500)].astype(float))
    if side < SMALLEST_GUESS or side**2 != table.shape[1]:
        return []
    rows -= rows.mean(axis=0)
    right, below, far = (np.abs(rows[:, lag:] - rows[:, :-lag]).mean() for lag in (1, side, side // 2))
    return [side, side] if max(right, below) < 0.85 * far else []


class Grid(NamedTuple):
    """Cells that cover an image evenly. Each has `channels + edges` features."""

    shape: tuple[int, ...]
    """Of an image: height and width, with any colours before or after them."""
    cell: int
    edges: int

    def upright(self, rows: np.ndarray) -> np.ndarray:
        """Return flat rows as [image, y, x, channel]."""
        images = rows.reshape(len(rows), *self.shape)
        if len(self.shape) == 2:
            return images[..., None]
        return np.moveaxis(images, 1, 3) if self.shape[0] <= MAX_CHANNELS < self.shape[2] else images

    @property
    def pixels(self) -> Sequence[int]:
        """The height, the width and the channels."""
        return self.upright(np.empty((0, math.prod(self.shape)))).shape[1:]

    @property
    def cells(self) -> tuple[int, int, int]:
        """The cells down and across, and each one's features."""
        height, width, channels = self.pixels
        return -(-height // self.cell), -(-width // self.cell), channels + self.edges

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Return [image, cell, feature] for flat rows: the levels of the channels first, then the edges."""
        images = np.require(np.nan_to_num(self.upright(rows)), np.float32, ("C", "W"))
        (down, across, depth), (height, width, channels) = self.cells, self.pixels
        padded = np.zeros((len(rows), down + 1, across + 1, depth), np.float32)
        _gather(images, *_shares(height, down), *_shares(width, across), padded)
        cells = padded[:, :down, :across].reshape(len(rows), down * across, depth)
        np.sqrt(cells[..., channels:], out=cells[..., channels:])  # So that faint edges count too.
        return cells

    def fields(self, radius: float, bits: int) -> Fields:
        """Return the square windows of cells that pools may lie in, if each cell has so many input bits."""
        down, across, _ = self.cells
        side, first_bits = (
            max(1, round((2 * radius + 1) / self.cell)),
            np.arange(down * across).reshape(down, across) * bits,
        )
        origins = first_bits[: max(1, down - side + 1), : max(1, across - side + 1)]
        return Fields(origins.ravel(), np.add.outer(first_bits[:side, :side], np.arange(bits)).ravel())


@functools.cache
def _shares(pixels: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each pixel along one axis, the cell before it, and its weights in that cell and the next."""
    places = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    touched = places.astype(int)[:, None] + (0, 1)
    weights = 1 - np.abs(touched - places[:, None])
    totals = np.bincount(touched.ravel(), weights.ravel())
    return touched[:, 0].copy(), (weights / totals[touched].clip(1e-9)).astype(np.float32)


@kernel
def _gather(
    images: np.ndarray, tops: np.ndarray, downs: np.ndarray, lefts: np.ndarray, acrosses: np.ndarray, cells: np.ndarray
) -> None:
    """Add each pixel to the four cells around it. Its gradient is shared between the two nearest directions."""
    count, height, width, channels = images.shape
    edges = cells.shape[3] - channels
    for n in range(count):
        for y in range(height):
            for x in range(width):
                strength, turn = _gradient(images, n, y, x) if edges else (0.0, 0.0)
                first, beyond = int(turn * edges), turn * edges - int(turn * edges)
                for corner in range(4):
                    i, j = tops[y] + corner // 2, lefts[x] + corner % 2
                    weight = downs[y, corner // 2] * acrosses[x, corner % 2]
                    for channel in range(channels):
                        cells[n, i, j, channel] += weight * images[n, y, x, channel]
                    if strength:
                        cells[n, i, j, channels + first % edges] += weight * strength * (1 - beyond)
                        cells[n, i, j, channels + (first + 1) % edges] += weight * strength * beyond


@step
def _gradient(images: np.ndarray, n: int, y: int, x: int) -> tuple[float, float]:
    """Return the steepest channel's gradient: its size, and its direction as a share of a turn."""
    _, height, width, channels = images.shape
    square = down = across = 0.0
    for c in range(channels):
        dy = images[n, min(y + 1, height - 1), x, c] - images[n, max(y - 1, 0), x, c]
        dx = images[n, y, min(x + 1, width - 1), c] - images[n, y, max(x - 1, 0), c]
        if dx * dx + dy * dy > square:
            square, down, across = dx * dx + dy * dy, dy, dx
    return (math.sqrt(square), math.atan2(down, across) / (2 * math.pi) + 0.5) if square else (0.0, 0.0)
