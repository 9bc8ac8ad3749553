"""Invented objects on a turntable, for the bundled `views`: clusters of shaded balls, seen from the side."""

import numpy as np

OBJECTS, VIEWS, PIXELS, BALLS = 24, 72, 20, 12
TURNS = 5
"""How often the stream shows each object, all the way round."""
NOISE = 0.1
"""Of a pixel, which keeps the default genome from getting everything right."""


def generate() -> dict[str, np.ndarray]:
    """Return a stream of the even views to train on, followed by the odd views to test. It is the same every time."""
    rng = np.random.default_rng(0)
    images = np.concatenate([_views(rng) for _ in range(OBJECTS)])
    objects = np.concatenate([rng.permutation(OBJECTS) for _ in range(TURNS)])[:, None]
    stream = (objects * VIEWS + 2 * (rng.integers(VIEWS, size=objects.shape) + np.arange(VIEWS // 2)) % VIEWS).ravel()
    rows = np.append(stream, np.arange(1, len(images), 2))
    return {"X": images[rows], "y": rows // VIEWS, "part": np.where(rows % 2, "test", "train")}


def _views(rng: np.random.Generator) -> np.ndarray:
    """Return one object's views, drawn at twice the size and then reduced."""
    places = rng.uniform(0.1, 0.6, BALLS) * np.exp(2j * np.pi * (rng.random(BALLS) + np.arange(VIEWS)[:, None] / VIEWS))
    heights, radii, shades = rng.uniform((-0.6, 0.15, 0.3), (0.6, 0.4, 1.0), (BALLS, 3)).T
    y, x = np.mgrid[-1 : 1 : 2j * PIXELS, -1 : 1 : 2j * PIXELS][..., None]
    bulges = np.sqrt((radii**2 - (x - places.real[:, None, None]) ** 2 - (y - heights) ** 2).clip(0))
    nearest = np.where(bulges > 0, places.imag[:, None, None] + bulges, -np.inf).argmax(axis=-1, keepdims=True)
    pixels = np.take_along_axis(shades * bulges / radii, nearest, axis=-1)
    reduced = pixels.reshape(VIEWS, PIXELS, 2, PIXELS, 2).mean(axis=(2, 4))
    return np.rint(255 * rng.normal(reduced, NOISE).clip(0, 1)).astype(np.uint8)
