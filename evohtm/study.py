"""One sitting of a run: search until the budget or the time is spent, then confirm."""

import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from evohtm.api.evaluator import Evaluator, Hardware
from evohtm.api.matching import changed_message
from evohtm.errors import InputError, RunError
from evohtm.observer import Observer
from evohtm.search.confirmation import Confirmation
from evohtm.search.history import History, whole_generations
from evohtm.search.loop import Search, last_failures
from evohtm.storage.records import RunRecord, Verdict
from evohtm.storage.store import Contents, Store, read
from evohtm.tasks.problem import Problem
from evohtm.trial import Job, Outcome, Trial

SIGNAL_SECONDS = 5
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}


class Sitting:
    """`generations` is the run's new total, or "+N" to add to it. With only a `duration`, time is the budget."""

    def __init__(
        self, generations: int | str | None, duration: str | float | None, hardware: Hardware, observer: Observer
    ) -> None:
        if generations is not None and not re.fullmatch(r"\+?0*[1-9]\d{0,17}", str(generations)):
            raise InputError(
                f"--generations should be a total such as 60, or an addition such as +20, not {generations}"
            )
        self.deadline = None if duration is None else time.monotonic() + _seconds(duration)
        self.generations, self.hardware, self.observer = (
            generations,
            hardware._replace(deadline=self.deadline),
            observer,
        )
        self.working_folder = Path.cwd()
        self.open_ended = generations is None and duration is not None

    def go_on(self, problem: Problem, store: Store, contents: Contents) -> None:
        """Continue a stored run, unless there is nothing left to do."""
        record, verdict, trials = contents
        done = whole_generations(trials, record.space.search.population)
        budget = max(done, record.space.search.generations, problem.space.search.generations)
        if self.generations is not None:
            budget = int(self.generations) + (budget if str(self.generations).startswith("+") else 0)
        if budget < done:
            raise InputError(f"{store.folder}: it has {done} generations already; --generations is the total, or +N")
        record = record.model_copy(update={"space": record.space.changed(generations=budget)})
        concluded = verdict and verdict.generations == done and verdict.recommended.seeds
        failed_checks, finished = store.has_failed_checks(), [trial.outcome for trial in trials if trial.outcome]
        outage = not concluded and (failed_checks or any(outcome.failed for outcome in finished[-1:]))
        if concluded and done == budget and not self.open_ended and not failed_checks:
            store.set_record(record)
            return
        if not record.working_folder or Path(record.working_folder).is_dir():
            problem.experiment.working_folder = Path(record.working_folder) if record.working_folder else None
        with self.hardware.evaluator(problem, self.observer, record.space.search.population) as evaluator:
            store.set_record(record)
            if outage or failed_checks:
                store.reopen(last_failures(trials) if outage else [])
                trials = read(store.folder).trials
            self.work(evaluator, store, record, trials)

    def work(self, evaluator: Evaluator, store: Store, record: RunRecord, trials: Sequence[Trial] = ()) -> None:
        fingerprint = dict(record.fingerprint)

        def watch(imported: dict[str, str]) -> None:
            for part, digest in imported.items():
                if part not in fingerprint:
                    fingerprint[part] = digest
                    store.set_record(record.model_copy(update={"fingerprint": fingerprint}))
                elif fingerprint[part] != digest:
                    raise RunError(changed_message(store.folder, part))

        evaluator.watch = watch
        watch(evaluator.imported)
        search = Search(record.space, record.seed, store, record.starters, trials)
        try:
            self._evolve(search, evaluator, store, record)
        except KeyboardInterrupt:  # A batch system signals every process of a job, and the workers may have been first.
            if cut_short := [trial for when, trial in search.streak if when > time.monotonic() - SIGNAL_SECONDS]:
                store.reopen(cut_short)
            raise
        self.observer.confirming()
        _confirm(search.history, evaluator, store, record)

    def _evolve(self, search: Search, evaluator: Evaluator, store: Store, record: RunRecord) -> None:
        history, settings = search.history, record.space.search

        def deadline() -> float | None:
            """The first generation is finished whatever the time, so that there is something to recommend."""
            return self.deadline if history.generations else None

        def evaluate(jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
            for index, outcome in evaluator(jobs, deadline()):
                yield index, outcome
                self.observer.evaluated(outcome)

        evaluator.log, workers = store.log, evaluator.pool.size
        if settings.population < 2 * workers:
            self.observer.note(
                f"Hint: a population of {settings.population} leaves some of {workers} workers idle. "
                f"A new run with --population {4 * workers} would keep them busy."
            )
        done = len(history.trials) + sum(trial.outcome is not None for trial in search.current)
        budget = None if self.open_ended else settings.generations * settings.population
        self.observer.started(store.folder, done, budget, self.deadline)
        while self.open_ended or history.generations < settings.generations:
            if time.monotonic() > (deadline() or float("inf")) or not search.advance(evaluate):
                break
            self.observer.advanced(history)
            search.stop_in_an_outage(evaluator)


def _confirm(history: History, evaluator: Evaluator, store: Store, record: RunRecord) -> None:
    evaluator.log = store.log
    confirmation = Confirmation(history, record.seed, evaluator, store)
    if (winner := confirmation.recommend()) is None:
        return
    findings = confirmation.report(winner)
    experiment, params = evaluator.problem.experiment, record.space.fixed | winner
    verdict = Verdict(
        generations=history.generations,
        baselines=experiment.baselines(params),
        derived=experiment.derived(params),
        protocol=experiment.protocol(params),
        **findings._asdict(),
    )
    store.set_verdict(verdict)


def _seconds(duration: str | float) -> float:
    text, part = str(duration).replace(" ", "").lower(), r"(\d+(?:\.\d*)?)(d|h|m|s|$)(?:in)?"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or seconds <= 0:
        raise InputError(f"--time takes a duration such as 90s, 30m, 8h or 1h30m, not {duration!r}")
    return seconds
