import csv
import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import evohtm
from evohtm.inputs import read_records
from evohtm.reporting import formats
from evohtm.toml_text import toml_value
from tests.helpers import cli, project

AWKWARD = [
    "=1+1",
    "@SUM(A1)",
    "-x",
    "'quoted",
    "a|b *c* _d_ `e`",
    "<b>&amp;</b>",
    "[x](y)",
    "50% & $5 #1 ~^_{}\\input{z}",
    "é α 字",
    "two\nlines",
]


@pytest.fixture
def run():
    text = f"'[n_%]' = {{ choices = {toml_value(AWKWARD)}, default = '-x' }}"
    genes = f"x = {{ low = 0, high = 1, default = 0.5 }}\n{text}"
    body = """
        if params["x"] > 0.9:
            raise ValueError
        return {"gain": params["x"], "cost": params["x"] ** 2 + len(params["[n_%]"]) / 100, "=rest": seed % 7 / 3}
    """
    objectives = 'gain = { goal = "max" }\ncost = { goal = "min" }'
    evohtm.run(
        project(body, genes, objectives, "[fixed]\nnested = { a = [1, 2] }", population=20, generations=1), out="run"
    )
    return "run"


def test_records_have_the_promised_columns_and_order(run):
    everything = evohtm.export(run, all=True)
    assert list(everything) == [
        "trial",
        "generation",
        "x",
        "[n_%]",
        "gain",
        "cost",
        "=rest",
        "score",
        "feasible",
        "seed",
        "status",
        "seconds",
    ]
    assert list(everything["trial"]) == list(range(20))
    assert (
        everything.loc[everything["status"] == "error", ["gain", "score"]].isna().to_numpy().tolist()
        == [[True, True]] * 2
    )

    top, front = evohtm.export(run, top=5), evohtm.export(run, pareto=True)
    assert top["score"].is_monotonic_decreasing
    assert top.head(1).equals(evohtm.export(run))
    assert top["confirmed"].iloc[0]
    assert not top["confirmed"].all()
    good = everything.dropna()
    unbeaten = [
        row.x for row in good.itertuples() if not ((good["gain"] > row.gain) & (good["cost"] <= row.cost)).any()
    ]
    assert sorted(front["x"]) == sorted(unbeaten)


def test_text_stays_text_in_every_format(run):
    for kind in formats.FORMATS:
        cli("export", run, "--all", "-o", f"all.{kind}")
        evohtm.export(run, output=f"best.{kind}")
    with Path("all.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+", "-x"))]
    for kind in ("csv", "json", "toml"):
        assert {row["[n_%]"] for row in read_records(f"all.{kind}")} == set(AWKWARD)

    tokens = MarkdownIt("commonmark").enable("table").parse(Path("all.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert {text.replace("\n", " ") for text in AWKWARD} <= {child.content for child in inline}

    assert tomllib.loads(Path("best.toml").read_text()).keys() == {"x", "[n_%]", "nested"}
    assert len(json.loads(Path("best.json").read_text())) == 1
    for kind in ("csv", "json", "toml"):
        assert (
            evohtm.evaluate("space.toml", params=f"best.{kind}").loc["cost", "mean"]
            == evohtm.export(run)["cost"].item()
        )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile(run):
    evohtm.export(run, output="best.tex")
    evohtm.export(run, all=True, output="all.tex")
    Path("any.tex").write_text("\n\n".join(formats.escape_latex(chr(code)) for code in range(0x2C00)))
    Path("paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{best}\input{all}\input{any}\end{document}"
    )
    result = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], capture_output=True)
    assert result.returncode == 0, result.stdout.decode(errors="replace")


@given(
    st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.integers(-(2**53), 2**53)), min_size=1),
    st.sampled_from(["csv", "json", "toml"]),
)
def test_numbers_round_trip_exactly(rows, kind):
    Path(f"table.{kind}").write_text(formats.table_as(kind, pd.DataFrame(rows, columns=["real", "whole"])))
    assert [(repr(row["real"]), repr(row["whole"])) for row in read_records(f"table.{kind}")] == [
        tuple(map(repr, row)) for row in rows
    ]


@pytest.mark.parametrize("kind", ["csv", "json", "toml"])
def test_every_export_rebuilds_the_problem_that_was_measured(kind):
    fixed = "[fixed]\nsize = 1\nepochs = 100\nseed = 5\ncode = '007'\nnested = { a = [1, 'b'] }"
    genes = r'x = { choices = ["a\rb", " 1"] }' + "\ny = { low = 0, high = 1 }"
    space = project("return {'loss': -len(params['x']), 'epochs': 7}", genes, extra=fixed, generations=1)
    evohtm.run(space, out="run", set={"size": 5, "y": 0.25})
    expected = {"x": "a\rb", "y": 0.25, "size": 5, "epochs": 100, "seed": 5, "code": "007", "nested": {"a": [1, "b"]}}
    for records in ({}, {"top": 2}, {"pareto": True}, {"all": True}):
        first = evohtm.export("run", output=f"table.{kind}", **records)["x"].iloc[0]
        assert evohtm.evaluate(space, params=f"table.{kind}").attrs["params"] == expected | {"x": first}


def test_each_form_of_the_winner_builds_the_same_model():
    best = evohtm.run("forgetting", out="run", population=2, generations=1, set={"grid": [5, 7], "passes": 3})
    for kind in ("csv", "json", "toml"):
        evohtm.export("run", output=f"best.{kind}")
    models = [evohtm.SDRRBFRegressor.from_table(table) for table in (best, "best.csv", "best.json", "best.toml")]
    assert [(model.grid, model.passes, model.eta) for model in models] == [([5, 7], 3, best["eta"].item())] * 4
