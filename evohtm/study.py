"""A stored search: an optimizer proposes trials, a runner evaluates them, and a store keeps each result."""

import collections
import itertools
import time
from collections.abc import Sequence

from evohtm.errors import RunError
from evohtm.execution.runner import Runner
from evohtm.execution.supervisor import Reply
from evohtm.genes import exact_key
from evohtm.inputs import Params
from evohtm.observer import Observer
from evohtm.optimizer import Optimizer
from evohtm.search.confirmation import Confirmation
from evohtm.storage.records import StoredRun, Verdict, changed_message
from evohtm.storage.store import Store
from evohtm.trial import Purpose, Trial

LAG_PER_WORKER = 2
"""With trial times that vary tenfold, this keeps workers more than 90% busy."""
SIGNAL_SECONDS = 5
"""A batch system signals every process of a job, and may reach the workers this much earlier than the run."""


class Study:
    """Goes on with a stored run. All of its state follows from the stored trials, so it can be killed at any time."""

    def __init__(self, run: StoredRun, store: Store, runner: Runner, observer: Observer) -> None:
        self.record, self.space, self.store, self.runner, self.observer = (
            run.record,
            run.record.space,
            store,
            runner,
            observer,
        )
        self.optimizer = Optimizer(self.space, seed=run.record.seed, starters=run.record.starters)
        self.optimizer.history.trials += run.having("inherited")
        self.stored = run.trials
        self.confirmations = {_identity(trial): trial for trial in run.others if trial.purpose != "inherited"}
        self.streak: list[tuple[float, Trial]] = []
        """The failures since the last result, each with its time on the monotonic clock."""
        runner.listener = self._keep
        self._keep(runner.loaded._replace(answer=None))

    def search(self, budget: int | None, deadline: float | None) -> None:
        """Search until there are `budget` trials or the monotonic clock reaches `deadline`."""
        settings, workers = self.space.search, self.runner.executor.size
        if settings.lag is None and workers > 2 * len(settings.batch(settings.population)):
            lag = LAG_PER_WORKER * workers
            self.observer.note(f"Some of the {workers} workers will wait. --lag {lag} uses all, but needs more trials.")
        self.observer.started(self.store.folder, sum(bool(trial.status) for trial in self.stored), budget, deadline)
        running: collections.deque[list[Trial]] = collections.deque()
        try:
            first = 0
            while True:
                last = budget is not None and first >= budget
                last |= bool(deadline and first >= max(1, len(self.stored)) and time.monotonic() > deadline)
                while running and (last or running[0][0].number < settings.bred_from(first)):
                    if not self._finish_batch(running.popleft(), deadline):
                        return
                if last:
                    return
                running.append(self._start_batch(first, min(settings.batch(first).stop, budget or 2**62)))
                first += len(running[-1])
        except KeyboardInterrupt:
            if cut_short := [trial for when, trial in self.streak if when > time.monotonic() - SIGNAL_SECONDS]:
                self.store.reopen(cut_short)
            raise

    def _start_batch(self, first: int, end: int) -> list[Trial]:
        trials = self.stored[first:end]
        if len(trials) < end - first:  # If a budget cut it short, breeding it again gives the same trials and the rest.
            new = [self.optimizer.ask() for _ in range(first, end)][len(trials) :]
            self.store.save(new)
            trials += new
        self.runner.start(trials := [self.optimizer.add(trial) for trial in trials])
        return trials

    def _finish_batch(self, trials: list[Trial], deadline: float | None) -> bool:
        """Wait for a batch and tell the optimizer. The first generation is finished whatever the time."""
        finished, history = self.runner.wait(trials, deadline if trials[0].generation else None), self.optimizer.history
        for trial in finished:
            self.optimizer.tell(trial)
        if (
            finished
            and not (trials[-1].number + 1) % (size := self.space.search.population)
            and not all(t.status for t in trials)
        ):
            self.observer.advanced(history)
            if not any(trial.status in ("ok", "stopped") for trial in history.trials[-size:]):
                self._require_working(history.trials[-size:])
        return bool(finished)

    def confirm(self) -> None:
        """Choose the genome to recommend, measure it on fresh seeds, and store the verdict."""
        self.observer.confirming()
        if not any(trial.status == "ok" for trial in self.optimizer.history.trials):
            self._require_working(self.optimizer.history.trials)
        confirmation = Confirmation(self.optimizer.history, self.record.seed, self.evaluate)
        if (winner := confirmation.recommend()) is not None:
            findings, experiment = confirmation.report(winner), self.runner.problem.experiment
            params, objective = self.space.fixed | winner, next(iter(self.space.objectives))
            baselines, notes = confirmation.compare_with_baselines(
                winner, experiment.ablations, experiment.baselines(params, objective)
            )
            verdict = Verdict(
                trials=sum(trial.purpose == "search" for trial in self.optimizer.history.trials),
                recommended=findings.recommended,
                default=findings.default,
                baselines=baselines,
                derived=experiment.derived(params),
                protocol=experiment.protocol(params),
                notes=findings.notes + notes,
            )
            self.store.set_verdict(verdict)

    def confirm_genome(self, genome: Params, seeds: Sequence[int]) -> None:
        """Measure a genome that the user chose. Seeds on which it failed before are tried again."""
        self.optimizer.history.trials += [trial for trial in self.stored if trial.status]
        for key, trial in self.confirmations.items():
            if trial.purpose == "confirm" and trial.failed:
                self.confirmations[key] = trial._replace(status=None)
        [trials] = self.evaluate("confirm", [genome], seeds)
        if all(trial.failed for trial in trials):
            raise RunError(f"this genome failed on every fresh seed. The first failure:\n{trials[0].reason}")

    def evaluate(self, purpose: Purpose, genomes: Sequence[Params], seeds: Sequence[int]) -> list[list[Trial]]:
        """Run each genome on each seed, unless that result is stored. Returns the trials by genome."""
        numbers = itertools.count(1 + max((trial.number for trial in self.confirmations.values()), default=-1))
        wanted = [Trial(next(numbers), genome, seed, purpose) for genome in genomes for seed in seeds]
        trials = [self.confirmations.get(_identity(trial), trial) for trial in wanted]
        finished = self.runner.run(trials)
        self._require_working([trial for trial, before in zip(finished, trials, strict=True) if not before.status])
        return [finished[first : first + len(seeds)] for first in range(0, len(finished), len(seeds))]

    def _keep(self, reply: Reply) -> None:
        """Store a finished trial and what it printed."""
        for part, digest in reply.imported.items():
            if part not in self.record.fingerprint:
                self.record.fingerprint[part] = digest
                self.store.set_record(self.record)
            elif self.record.fingerprint[part] != digest:
                raise RunError(changed_message(self.store.folder, part))
        if (trial := reply.answer) and trial.purpose != "measure":
            self.store.save([trial])
        if reply.printed:
            self.store.log(f"seed {trial.seed}: {trial.genome}" if trial else "loading or ending", reply.printed)
        if trial and trial.purpose == "search":
            if trial.status in ("ok", "stopped"):
                self.streak.clear()
            elif trial.failed:
                self.streak.append((time.monotonic(), trial))
            self.observer.evaluated(trial)
        elif trial:
            self.confirmations[_identity(trial)] = trial

    def _require_working(self, trials: Sequence[Trial]) -> None:
        """Raise RunError if these trials' failures are not their genomes' fault: a trial that worked now fails too."""
        if not (failures := [trial for trial in trials if trial.failed]):
            return
        if not (worked := [trial for trial in self.optimizer.history.trials if trial.status == "ok"]):
            raise RunError(f"every trial failed. Mend the cause, then resume. The first one:\n{failures[0].reason}")
        quickest = min(worked, key=lambda trial: trial.seconds)
        [again] = self.runner.run([Trial(quickest.number, quickest.genome, quickest.seed, "measure")])
        if again.failed:
            raise RunError(
                f"trials keep failing, and so does trial {quickest.number}, which worked before. Mend the cause, then "
                f"resume, which redoes them. The failure:\n{again.reason}"
            )


def reopen_failures(run: StoredRun, store: Store) -> bool:
    """Mark failed confirmations, and the failures of an outage, to be done again. Returns whether there were any."""
    failures, finished = (
        [t for t in run.others if t.failed and t.purpose not in ("confirm", "inherited")],
        [t for t in run.trials if t.status],
    )
    if not (run.verdict and run.verdict.recommended.seeds) and (failures or any(t.failed for t in finished[-1:])):
        # What had failed before the last result was even bred is no part of the outage.
        last = max((trial.number for trial in finished if trial.status in ("ok", "stopped")), default=0)
        failures += [t for t in finished if t.failed and t.number >= run.record.space.search.bred_from(last)]
    if failures:
        store.reopen(failures)
    return bool(failures)


def _identity(trial: Trial) -> tuple[str, str, int]:
    return trial.purpose, exact_key(trial.genome), trial.seed
