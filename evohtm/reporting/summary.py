"""The best genome as people read it, in the terminal, Markdown, LaTeX and the report alike."""

from typing import NamedTuple

import pandas as pd

from evohtm.objectives import Fitness
from evohtm.outputs import show, show_estimate
from evohtm.reporting.run import Best, Run


class Summary(NamedTuple):
    """A genome's tables and notes, as plain text."""

    parameters: pd.DataFrame
    """parameter, value, the default genome's value if there is one, description"""
    metrics: pd.DataFrame
    baselines: pd.DataFrame
    """A row for the genome and for each baseline, or none."""
    notes: list[str]


def summarize(run: Run, best: Best) -> Summary:
    return Summary(_parameters(run, best), _metrics(run, best), _baselines(run, best), _notes(run, best))


def _parameters(run: Run, best: Best) -> pd.DataFrame:
    default, descriptions = run.space.default_genome or {}, run.record.descriptions
    rows = [(n, show(v), show(default.get(n, "")), descriptions.get(n, "")) for n, v in best.estimate.genome.items()]
    if run.verdict and best.confirmed and best == run.best:
        rows += [(name, show(value), "", description) for name, value, description in run.verdict.derived]
    for name, value in run.space.fixed.items():
        rows.append((name, show(value), show(value), f"{descriptions.get(name, '')} (fixed)".strip()))
    table = pd.DataFrame(rows, columns=["parameter", "value", run.record.default_name, "description"])
    table = table if default else table.drop(columns=run.record.default_name)
    return table if table["description"].any() else table.drop(columns="description")


def _metrics(run: Run, best: Best) -> pd.DataFrame:
    estimates = {"chosen" if best != run.best else "recommended" if best.confirmed else "best so far": best.estimate}
    verdict = run.verdict if best.confirmed else None
    if verdict and verdict.default and verdict.default.seeds:
        estimates[run.record.default_name] = verdict.default
    scores = Fitness.of(run.space.objectives, [estimate.mean for estimate in estimates.values()]).score
    columns = {
        n: {"score": show(float(score))} | e.as_text() for (n, e), score in zip(estimates.items(), scores, strict=True)
    }
    order = list(dict.fromkeys(["score", *run.space.objectives, *best.estimate.mean]))
    return pd.DataFrame(columns).reindex(order).fillna("").rename_axis("metric").reset_index()


def _baselines(run: Run, best: Best) -> pd.DataFrame:
    if not (run.verdict and run.verdict.baselines and best.confirmed):
        return pd.DataFrame()
    rivals = (
        run.verdict.baselines
        if best == run.best
        else {n: m for n, m in run.verdict.baselines.items() if "memory_mb" not in m}
    )
    names = [name for name in best.estimate.mean if all(name in metrics for metrics in rivals.values() if metrics)]
    rows = [["this genome", *(best.estimate.as_text()[name] for name in names)]]
    rows += [[rival, *(show_estimate(m.get(n), m.get(f"{n}_stderr")) for n in names)] for rival, m in rivals.items()]
    return pd.DataFrame(rows, columns=["model", *names])


def _notes(run: Run, best: Best) -> list[str]:
    notes = []
    if not best.feasible and run.fitness.feasible.any():
        notes.append(f"This genome is not feasible{' on fresh seeds' * best.confirmed}: {_missed(run, best)}.")
    elif not best.feasible:
        notes.append(f"No genome is feasible: none met the constraints. This one came closest ({_missed(run, best)}).")
    if best.confirmed:
        protocol = run.verdict.protocol if run.verdict else ""
        notes.append(f"Mean ± standard error over {best.estimate.seeds} fresh seeds. {protocol}".strip())
        if best.estimate.seeds < run.space.search.report_seeds and best != run.best:
            notes.append("It failed on the other seeds.")
        if run.verdict and run.verdict.default and not run.verdict.default.seeds:
            notes.append(f"The {run.record.default_name} genome failed on every seed.")
    else:
        notes.append("Not confirmed: these figures are from one search trial, and may be lucky.")
    return notes + (run.verdict.notes if run.verdict and best == run.best else [])


def _missed(run: Run, best: Best) -> str:
    missed = []
    for name, objective in run.space.objectives.items():
        if objective.at_least is not None and best.estimate.mean[name] < objective.at_least:
            missed.append(f"{name} is below {objective.at_least:g}")
        if objective.at_most is not None and best.estimate.mean[name] > objective.at_most:
            missed.append(f"{name} is above {objective.at_most:g}")
    return ", ".join(missed)


def without_result(run: Run) -> str:
    """Return what to say of a run that has no best genome."""
    if run.trials and all(trial.status == "refused" for trial in run.trials):
        return "No genome is feasible: each broke a constraint before it ran. Raise the cap or narrow the genes."
    return "No trial has a result yet."
