"""`report`: one HTML file on a run."""

from pathlib import Path

from evohtm.api.resuming import find_problem
from evohtm.errors import InputError
from evohtm.inputs import Params, PathLike
from evohtm.reporting.report import write_report
from evohtm.reporting.run import Run
from evohtm.space import BUILT_IN
from evohtm.storage.store import outside_the_store
from evohtm.tasks.base import Experiment
from evohtm.trial import seeds


def report(run: PathLike, *, output: PathLike | None = None, figures: PathLike | None = None) -> Path:
    """Write the HTML report on a run, and return its path.

    Args:
        run: The run's folder.
        output: The file to write. By default report.html in that folder.
        figures: A folder for each plot as PDF and SVG, with its data as CSV.

    >>> import evohtm
    >>> _ = evohtm.run("forgetting", out="run", generations=1)
    >>> report("run").name
    'report.html'
    """
    stored, plot_data, notes = Run(run), [], []
    experiment = None if stored.space.experiment in BUILT_IN else Experiment()

    def allows(params: Params) -> bool:
        try:
            if experiment:
                experiment.check(params)
        except InputError:
            return False
        return bool(experiment)

    if stored.best and not experiment:
        try:
            experiment = find_problem(stored.record, stored.folder).experiment
            seed = seeds(stored.record.seed, "report", 1)[0]
            plot_data = experiment.plot_data(stored.params(stored.best.estimate.genome), seed, stored.best.confirmed)
        except (InputError, FloatingPointError) as error:
            notes.append(f"The model's own plots are left out. {error}")
    path = outside_the_store(Path(output)) if output is not None else stored.folder / "report.html"
    write_report(stored, plot_data, notes, allows, path, Path(figures) if figures is not None else None)
    return path
