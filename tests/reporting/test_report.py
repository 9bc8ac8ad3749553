import os
import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import evohtm
from evohtm.reporting.run import Run
from tests.helpers import cli, project, records

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or in $CHROMIUM")
MARKUP = "</title></svg><img src=x onerror=alert(1)>$x^$"


@pytest.fixture
def view():
    """Opens a report offline, and checks that the browser has nothing to complain of or to fetch."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, complaints = browser.new_context(offline=True).new_page(), []
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request))

        def open_report(path):
            page.goto(Path(path).resolve().as_uri())
            for figure in page.locator("figure").all():
                assert figure.locator("svg").bounding_box()["height"] > 100
                assert figure.locator("svg [clip-path]").count() > 0, figure.inner_text()
            return page

        yield open_report
        browser.close()
    assert not complaints


@needs_chromium
def test_the_poolers_report_draws_every_plot(view):
    evohtm.run(out="run", generations=12)
    cli("report", "run", "--figures", "figures")
    page = view("run/report.html")
    titles = page.locator("figcaption").all_text_contents()
    assert len(titles) == 2 + 6 + 11 + 3
    assert titles[-3:] == ["Overlap before training", "Overlap after training", "Ablations"]
    assert page.locator("h2").first.inner_text() == "Recommended genome"
    assert "prox_segs = " in page.locator(".point > title").first.text_content()
    assert [len(list(Path("figures").glob(f"*.{kind}"))) for kind in ("pdf", "svg", "csv")] == [len(titles)] * 3
    assert "<image" not in Path("figures/progress.svg").read_text()
    ablations = pd.read_csv("figures/ablations.csv", index_col=0)["intra_overlap"]
    assert ablations["recommended"] > 2 * ablations["no stability"]


@needs_chromium
def test_users_text_stays_text_in_a_run_that_mostly_failed(view):
    genes = f"x = {{ low = 0, high = 1 }}\n'{MARKUP}' = {{ choices = ['{MARKUP}', 'b'] }}"
    body = f"""
        if params["x"] > 0.25:
            raise ValueError({MARKUP!r})
        return {{"a": params["x"], {MARKUP + "!"!r}: params["x"]}}
    """
    evohtm.run(
        project(body, genes, f"a = {{ goal = 'min' }}\n'{MARKUP}!' = {{ goal = 'max' }}", population=12, generations=1),
        out="run",
    )
    page = view(evohtm.report("run", figures="figures"))
    assert page.locator("img, script").count() == 0
    assert f"9\terror: ValueError: {MARKUP}" in page.locator("table").last.inner_text().replace("\n", "")


@needs_chromium
@pytest.mark.parametrize(
    ("space", "title"), [("forgetting", "Fitted curve"), ("digits-incremental", "Accuracy per class")]
)
def test_the_networks_reports(view, space, title):
    evohtm.run(space, out="run", population=3, generations=1)
    assert view(evohtm.report("run", output="report.html")).locator("figcaption").last.inner_text() == title


def test_a_run_without_any_result_has_a_report():
    cli("run", project("raise KeyError('gone')"), "--out", "run", status=1)
    assert "KeyError" in evohtm.report("run").read_text()


def test_the_report_names_what_matters_and_the_command_that_repeats_the_run():
    space = project(
        "return {'loss': params['x'] + params['z'] * params['y'] ** 2}", extra="[fixed]\nz = 9", generations=8
    )
    evohtm.run(space, out="run", seed=3, set={"z": 0.01})
    assert "best genomes sit at its lower bound, -1" in evohtm.report("run", figures="figures").read_text()
    assert pd.read_csv("figures/importance.csv")["gene"].tolist()[0] == "x"
    cli(*shlex.split(Run("run").repeating_command)[1:], "--out", "again")
    assert records("again") == records("run")


@pytest.mark.parametrize("loss", ["1.7e308 * params['x']", "1.7e308 if params['x'] > 0 else params['x']"])
def test_scores_near_the_largest_float_have_a_report(loss):
    evohtm.run(project(f"return {{'loss': {loss}}}"), out="run")
    assert "too large for an axis" in evohtm.report("run").read_text()


def test_the_report_ignores_the_users_matplotlib_settings_and_takes_any_text():
    evohtm.run(project("return {'loss': 1}", 'x = { choices = ["a\\uFFFF", "b"] }', generations=1), out="run")
    with matplotlib.rc_context({"axes.facecolor": "#123456", "text.usetex": True}):
        assert "#123456" not in evohtm.report("run").read_text()
        assert matplotlib.rcParams["axes.facecolor"] == "#123456"


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gets_no_advice(seed):
    evohtm.run(project("return {'loss': random.random()}", generations=10), out="run", seed=seed)
    page = evohtm.report("run").read_text()
    assert "No gene has an effect" in page
    assert [advice for advice in ("wider range", "may help") if advice in page] == []


def test_more_generations_are_advised_only_while_the_search_gains():
    genes = "\n".join(f"x{i} = {{ low = 0, high = 1 }}" for i in range(10))
    space = project("return {'loss': sum((x - 0.13) ** 2 for x in params.values())}", genes, generations=5)
    evohtm.run(space, out="run")
    assert "more generations may help" in evohtm.report("run").read_text()
    evohtm.resume("run", generations=30)
    assert "no clear improvement" in evohtm.report("run").read_text()


def test_no_advice_that_the_model_forbids_and_no_ablation_that_changes_nothing():
    space = {
        "experiment": "stability",
        "fixed": {"enc_size": 256, "objects": 4, "elements": 3, "cycles": 100, "min_stab": 0.0},
        "genes": {
            "prox_segs": {"low": 1, "high": 4, "integer": True},
            "cols": {"low": 600, "high": 3000, "integer": True},
        },
        "objectives": {"memory_mb": {"goal": "min"}},
    }
    evohtm.run(space, out="run", generations=6)
    page = evohtm.report("run", figures="figures").read_text()
    assert set(pd.read_csv("figures/importance.csv")["gene"]) == {"cols", "prox_segs"}
    assert re.findall(r"<li>(\w+): .* bound", page) == ["cols"]
    assert "Ablations" not in page
