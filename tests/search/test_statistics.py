import numpy as np
import pytest
from scipy import stats

from evohtm.trial import Mean


@pytest.mark.parametrize("seeds", [2, 3, 30])
def test_the_interval_is_students(seeds):
    values = np.random.default_rng(seeds).normal(size=seeds).tolist()
    assert Mean.of(values).interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_the_luck_of_the_rows_counts_though_all_seeds_agree():
    rows = np.random.default_rng(0).random(12)
    jackknife = [np.delete(rows, row).mean() for row in range(12)]
    mean = Mean.of([rows.mean()] * 30, [jackknife] * 30)
    assert mean.interval == pytest.approx(stats.ttest_1samp(rows, 0).confidence_interval())
