from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evohtm import InputError
from evohtm.genes import Gene, Genes
from evohtm.objectives import Fitness, Objective
from evohtm.space import bundled_spaces, read_space
from evohtm.tasks.problem import Problem
from evohtm.toml_text import toml_lines
from evohtm.trial import seeds


def ranges(numbers, **flags):
    return st.lists(numbers, min_size=2, max_size=2, unique=True).map(
        lambda ends: {"low": min(ends), "high": max(ends)} | flags
    )


GENES = st.one_of(
    ranges(st.integers(-(10**9), 10**9).map(lambda n: n / 1000)),
    ranges(st.integers(-40, 40).map(lambda n: 1.7**n), log=True),
    ranges(st.integers(-(10**9), 10**9), integer=True),
    ranges(st.integers(1, 10**6), integer=True, log=True),
    st.lists(st.text(max_size=5) | st.integers(-9, 9), min_size=1, max_size=5, unique=True).map(
        lambda c: {"choices": c}
    ),
)


@given(GENES, st.floats(-0.5, 1.5))
def test_any_point_decodes_to_an_allowed_value_that_encodes_back(definition, unit):
    gene = Gene.parse(definition)
    genes = Genes({"g": gene})
    [genome] = genes.genomes(np.array([[unit]]))
    assert gene.nearest(genome["g"]) == genome["g"]
    assert type(gene.nearest(genome["g"])) is type(genome["g"])
    [again] = genes.genomes(genes.points([genome]))
    assert again == (genome if gene.choices or gene.integer else pytest.approx(genome, rel=1e-12, abs=1e-9))


@given(GENES)
def test_the_ends_of_the_cube_are_the_bounds_exactly(definition):
    gene = Gene.parse(definition)
    low, high = Genes({"g": gene}).genomes(np.array([[0.0], [1.0]]))
    assert (low["g"], high["g"]) == ((gene.choices[0], gene.choices[-1]) if gene.choices else (gene.low, gene.high))


@given(st.dictionaries(st.text(min_size=1, max_size=4), GENES, min_size=1, max_size=4), st.booleans())
def test_a_space_file_round_trips_also_from_windows(genes, windows):
    genes = {f"g{name}": gene for name, gene in genes.items()}
    text = f'experiment = "m.py:f"\n[objectives]\nloss = {{ goal = "min" }}\n[genes]\n{toml_lines(genes)}'
    Path("space.toml").write_text(text, "utf-8-sig" if windows else "utf-8", newline="\r\n" if windows else "\n")
    space = read_space("space.toml")[0]
    assert space.genes == {name: Gene.parse(gene) for name, gene in genes.items()}
    assert space.changed().genes == space.genes


@pytest.mark.parametrize(
    "name",
    ["quick", "stability", "stability-2017", "forgetting", "digits", "digits-incremental", "anomaly", "forecast"],
)
def test_each_bundled_space_is_sound(name):
    problem = Problem.load(bundled_spaces()[name])
    problem.check(problem.space.probes())
    assert problem.space.default_genome.keys() == problem.space.genes.keys()


def test_score_memory_rule_and_ranking():
    objectives = {
        "accuracy": Objective(goal="max", at_least=0.5),
        "memory": Objective(goal="min", weight=0.5, free_below=64, at_most=160),
    }
    rows = [(0.6, 10), (0.9, 112), (0.25, 10), (1.0, 200), (0.55, 100)]
    fitness = Fitness.of(objectives, [{"accuracy": a, "memory": m} for a, m in rows] + [{}, {"memory": 170}])
    assert fitness.score[:3] == pytest.approx([0.6, 0.65, 0.25])
    assert fitness.violation[:4] == pytest.approx([0, 0, 0.5, 0.25])
    assert fitness.ranking().tolist() == [1, 0, 4, 3, 2, 6, 5]
    assert fitness.front().tolist() == [1, 0]


def test_seeds_for_different_purposes_never_meet():
    drawn = [seed for purpose in ("search", "race", "check", "report") for seed in seeds(7, purpose, 5000)]
    assert len(set(drawn)) == len(drawn)
    assert max(drawn) < 2**31


@pytest.mark.parametrize(
    ("gene", "message"),
    [
        ({"low": 1, "high": 1}, "must be below"),
        ({"low": 0, "high": 1, "log": True}, "above 0"),
        ({"low": 0, "high": 1, "default": 2}, "default 2 is not a number from 0 to 1"),
        ({"low": 0, "high": 5, "integer": True, "default": 1.5}, "not an integer"),
        ({"low": 0.5, "high": 5, "integer": True}, "whole"),
        ({"low": "0", "high": 1}, "low should be a valid number"),
        ({"low": 0, "high": float("inf")}, "finite"),
        ({"low": 0, "hihg": 1}, "did you mean 'high'"),
        ({"low": 1e10, "high": 1e10 + 1e-5, "log": True}, "too close"),
        ({"choices": [1, float("inf")]}, "infinite"),
        ({"choices": []}, "at least one"),
        ({"choices": ["a"], "default": "b"}, "not one of"),
        ({"choices": ["a"], "low": 0}, "takes no low"),
    ],
)
def test_a_bad_gene_is_explained(gene, message):
    with pytest.raises(InputError, match=message):
        Gene.parse(gene, strict=True)
