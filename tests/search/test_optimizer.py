"""Ask and tell, and the budget in trials."""

import math
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evohtm
from evohtm import InputError, Optimizer, RunError
from evohtm.space import SearchSettings, Space
from tests.helpers import BOWL, cli, project, query, records

SPACE = {"genes": {"x": {"low": -5, "high": 5}}, "objectives": {"loss": {"goal": "min"}}}


def test_many_trials_may_be_open_and_be_told_in_any_order():
    optimizer = Optimizer(SPACE, seed=3, starters=[{"x": -4}])
    for _ in range(3):
        for trial in reversed([optimizer.ask() for _ in range(20)]):
            x = trial.params["x"]
            optimizer.tell(trial, None if x > 4 else math.nan if x > 3 else {"loss": (x - 1) ** 2})
    assert sorted(trial.number for trial in optimizer.trials) == list(range(60))
    assert len({trial.params["x"] for trial in optimizer.trials}) == 60
    assert optimizer.trials[19].params == {"x": -4}
    assert optimizer.best["x"] == pytest.approx(1, abs=0.05)
    assert pickle.loads(pickle.dumps(optimizer)).ask() == optimizer.ask()


def test_a_wrong_call_is_explained_and_loses_nothing():
    optimizer = Optimizer(SPACE)
    trial = optimizer.ask()
    with pytest.raises(RunError, match="no trial has a result"):
        optimizer.best  # noqa: B018
    for result, message in (({"los": 1}, "lacks 'loss'"), ("1", "returned str")):
        with pytest.raises(InputError, match=message):
            optimizer.tell(trial, result)
    optimizer.tell(trial, 1)
    with pytest.raises(InputError, match="told already"):
        optimizer.tell(trial, 2)
    assert optimizer.best_trial.metrics == {"loss": 1}


@given(st.integers(2, 40), st.none() | st.integers(0, 99), st.integers(0, 3000))
def test_a_trial_is_bred_from_whole_batches_before_its_own(population, lag, number):
    settings = SearchSettings(population=population, lag=lag)
    known, batch = settings.bred_from(number), settings.batch(number)
    assert number in batch
    assert known == settings.batch(known).start <= min(batch.start, settings.bred_from(number + 1))


@given(st.integers(1, 500), st.booleans(), st.booleans())
def test_any_budget_in_trials_covers_search_race_and_check(trials, default, constrained):
    genes = {"x": {"low": 0, "high": 1} | ({"default": 0} if default else {})}
    objectives = {"loss": {"goal": "min", "at_most": 1 if constrained else None}}
    budget = Space.parse({"genes": genes, "objectives": objectives, "search": {"trials": trials}}).budget
    assert budget.search + budget.race + budget.check_seeds * (budget.checks + default) == trials
    assert budget.search >= trials * 2 / 3


@pytest.mark.parametrize("trials", [1, 5, 31])
def test_a_run_keeps_to_its_trials_and_can_be_extended_exactly(trials):
    space = project(f"open('calls', 'a').write('.')\n{BOWL}")
    assert evohtm.run(space, out="parts", trials=trials)["confirmed"].item()
    [(reporting,)] = query("parts", "SELECT count(*) FROM checks WHERE stage IN ('report', 'repeat')")
    assert trials * 0.8 <= Path("calls").stat().st_size - reporting <= trials
    assert "finished" in cli("resume", "parts", "--trials", f"+{50 - trials}").stdout
    evohtm.run(space, out="whole", trials=50)
    assert records("parts") == records("whole")
    assert evohtm.export("parts").equals(evohtm.export("whole"))


def test_new_genomes_share_seeds_and_repeats_have_their_own():
    optimizer = Optimizer({"genes": {"x": {"choices": list(range(40))}}, "objectives": {"loss": {"goal": "min"}}})
    for _ in range(64):
        optimizer.tell(trial := optimizer.ask(), trial.params["x"])
    assert len({trial.seed for trial in optimizer.trials[:40]}) == 16 + 8 + 2
    assert len({(trial.params["x"], trial.seed) for trial in optimizer.trials}) == 64
