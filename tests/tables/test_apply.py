import numpy as np
import pandas as pd
import pytest

import evohtm
from evohtm import InputError
from tests.helpers import cli
from tests.tables.samples import clean


@pytest.mark.parametrize("source", ["stability", "forgetting"])
def test_apply_writes_each_row_as_it_was_with_its_prediction(source):
    table = clean(120).assign(ratio=-clean(120)["ratio"])
    evohtm.init("my.toml", source=source, data=table, label="kind")
    new = table.drop(columns="kind").iloc[:, ::-1].assign(remark="=1+1")
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    cli("apply", "my.toml", "new.csv", "-o", "out.csv")
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert (written["prediction"] == table["kind"]).mean() > 0.8
    assert (written["ratio"][0], written["remark"][0]) == (str(table["ratio"][0]).replace(".", ","), "'=1+1")
    assert evohtm.apply("my.toml", new)["prediction"].tolist() == written["prediction"].tolist()
    for rows, options, message in (
        (new.drop(columns="ratio"), {}, "unknown column 'ratio'"),
        ("new.csv", {"output": "new.csv"}, "of their own"),
    ):
        with pytest.raises(InputError, match=message):
            evohtm.apply("my.toml", rows, **options)


def test_apply_takes_a_runs_winner_and_gives_a_quantity():
    x = np.linspace(0, 1, 200)
    evohtm.init("my.toml", data=pd.DataFrame({"x": x, "y": np.sin(6 * x)}), label="y")
    evohtm.run("my.toml", out="run", trials=24)
    predicted = evohtm.apply("run", pd.DataFrame({"x": [0.25, 0.75]}))["prediction"]
    assert predicted.tolist() == pytest.approx(np.sin([1.5, 4.5]), abs=0.1)
