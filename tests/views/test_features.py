"""What the pooler sees of images and of a row's past, against plain formulas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from evohtm import StabilityPooler
from evohtm.data import turns
from evohtm.models.table.features import Features
from evohtm.models.table.images import Grid, guess_shape
from evohtm.models.table.parameters import STATISTICS, TableParameters
from evohtm.models.table.past import running_statistics, with_jumps
from tests.reference import dense_synapses


@pytest.mark.parametrize(("slope", "direction"), [((0, -1), 0), ((-1, 0), 1), ((0, 1), 2), ((1, 0), 3)])
def test_a_ramp_has_one_direction_of_edge(slope, direction):
    image = np.tensordot(slope, np.mgrid[:15, :15], 1) / 50
    middle = Grid((15, 15), 5, 4).features(image.reshape(1, -1))[0, 4]
    assert middle == pytest.approx([image[7, 7], *(0.2 * np.eye(4)[direction])], abs=1e-5)


@pytest.mark.parametrize(("shape", "cell"), [((7, 10), 3), ((5, 5, 3), 1), ((1, 9), 4), ((4, 4), 9)])
def test_an_even_image_has_its_level_in_every_cell_and_no_edges(shape, cell):
    grid = Grid(shape, cell, 8)
    cells = grid.features(np.full((2, np.prod(shape)), 0.25))
    assert cells.shape == (2, grid.cells[0] * grid.cells[1], grid.cells[2])
    assert cells[..., :-8] == pytest.approx(0.25)
    assert not cells[..., -8:].any()


def test_colours_may_come_first_or_last():
    images = np.random.default_rng(0).random((3, 9, 8, 3))
    first = Grid((3, 9, 8), 2, 4).features(np.moveaxis(images, 3, 1).reshape(3, -1))
    assert np.array_equal(first, Grid((9, 8, 3), 2, 4).features(images.reshape(3, -1)))


def test_pools_are_local_and_cover_the_image():
    model = StabilityPooler(radius=1, feature_bits=2, cols=60, prox_segs=2, pool_fraction=0.5, passes=0)
    potential = dense_synapses(model.fit(np.random.default_rng(0).random((5, 6, 8))).pooler_)[0]
    assert set(potential.sum(axis=1)) == {9}
    pixels = potential.reshape(2, 60, 6, 8, 2).any(axis=(0, 4))
    assert max(np.ptp(np.argwhere(column), axis=0).max() for column in pixels) == 2
    assert pixels.any(axis=0).all()


def test_flat_images_are_recognised_and_other_tables_are_not():
    rng, views = np.random.default_rng(0), turns.generate()["X"]
    assert guess_shape(load_digits().data) == [8, 8]
    assert guess_shape(views.reshape(len(views), -1)) == list(views.shape[1:])
    assert guess_shape(rng.random((300, 100))) == []
    assert guess_shape(rng.normal(size=(300, 100)).cumsum(axis=1)) == []  # Smooth, as a spectrum is.


def test_running_statistics_are_those_of_pandas():
    values = pd.Series(np.random.default_rng(0).random(60)).mask(lambda x: x < 0.1)
    starts = np.arange(60) % 20 == 0
    found = running_statistics(values.to_numpy()[:, None], starts, np.ones(60, bool), 5)[:, 0]
    for first in (0, 20, 40):
        known = values[first : first + 20].dropna()
        mean, trend, change = (x.ewm(alpha=0.2).mean() for x in (known, known.diff(), known.diff().abs()))
        expected = np.column_stack([mean, known, known.ewm(alpha=0.2).std(bias=True), trend, change])
        np.testing.assert_allclose(found[known.index], expected, atol=1e-6)


def test_a_row_sees_neither_the_future_nor_another_sequence():
    p = TableParameters(window=4, stride=3, jump=2, **dict.fromkeys(STATISTICS, True))
    rng, sequences = np.random.default_rng(0), np.arange(100) // 50
    features, positions = Features(p, np.array([0, 3, 0]), ()), rng.integers(3, size=(100, 3)).astype(np.float32)
    whole = features.steps(positions, sequences, fit=True)
    part = features.steps(positions[50:80], None)
    same = np.isin(whole.rows, part.rows + 50)
    np.testing.assert_array_equal(whole.positions[same], part.positions)
    assert np.array_equal(whole.resets[same], part.resets)
    assert features.names(["a", "kind", "b"])[4:7] == ["a change", "b mean", "b present"]
    assert np.array_equal(whole.positions[:, -1], positions[whole.rows, 1])


def test_a_jump_is_measured_against_the_pace_before_it():
    changes = np.array([0, *[1] * 6, 5, *[4] * 6, 5, 4, 20]) / 100
    starts = np.arange(len(changes)) == 0
    assert np.flatnonzero(with_jumps(changes.cumsum()[:, None], starts, 3)).tolist() == [0, 7, 16]
