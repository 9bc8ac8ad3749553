"""The commands' arguments. Each has the name of the API parameter that it feeds."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

SPACE = (
    "a TOML file, or quick (the default), stability, stability-2017, forgetting, digits, digits-incremental, "
    "anomaly or forecast"
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class Version(argparse.Action):
    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version  # It would double the time of --help.

        print(f"evohtm {version('evohtm')}")
        sys.exit()


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    """Return the command and its options. What follows `--` is for the objective."""
    words, parser = list(arguments), build_parser()
    if "--" not in words[2:] or words[0] not in ("run", "evaluate", "init"):
        return vars(parser.parse_args(words))
    end = words.index("--", 2)
    return vars(parser.parse_args(words[:end])) | {"argv": words[end + 1 :]}


def build_parser() -> Parser:
    parser = Parser(prog="evohtm", description="Evolve the parameters of HTM models.", epilog="To begin: evohtm run")
    parser.add_argument(
        "--version", action=Version, nargs=0, default=argparse.SUPPRESS, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    run = command("run", "start a search")
    run.add_argument("space", nargs="?", default="quick", metavar="SPACE", help=SPACE)
    run.add_argument("--out", metavar="DIR", help="the run folder (default: a new one under runs/)")
    run.add_argument("--resume", action="store_true", help="continue the run in --out, if there is one")
    run.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same run (default: 0)")
    run.add_argument("--population", type=int, metavar="N", help="evaluations per generation")
    run.add_argument("--generations", type=int, metavar="N", help="the run's total, the first population included")
    run.add_argument("--trials", type=int, metavar="N", help="the budget in evaluations, in place of --generations")
    run.add_argument("--lag", type=int, metavar="N", help="trials that may be running while more are bred")
    _add_resources(run)
    run.add_argument("--start-from", metavar="RUN|FILE", help="begin with the best of a run or an exported table")
    _add_set(run)

    resume = command("resume", "continue a run")
    resume.add_argument("run", metavar="RUN", help="the run folder")
    resume.add_argument("--generations", metavar="N|+N", help="a new total, or how many to add to the budget")
    resume.add_argument("--trials", metavar="N|+N", help="the same, in evaluations")
    _add_resources(resume)

    status = command("status", "show how a run stands, or list the runs")
    status.add_argument("run", nargs="?", metavar="RUN", help="the run folder (default: all under runs/)")
    status.add_argument("--json", action="store_true", help="print JSON")

    export = command("export", "write the recommended genome, or more records")
    export.add_argument("run", metavar="RUN", help="the run folder")
    records = export.add_mutually_exclusive_group()
    records.add_argument("--top", type=int, metavar="N", help="the N best genomes")
    records.add_argument("--pareto", action="store_true", help="the Pareto front")
    records.add_argument("--all", action="store_true", help="every search evaluation")
    records.add_argument("--trial", type=int, metavar="N", help="the genome of this trial")
    export.add_argument("--format", metavar="csv|json|md|tex|toml", help="default: the extension of -o, else md")
    export.add_argument("-o", "--output", metavar="FILE", help="default: standard output")

    confirm = command("confirm", "measure a chosen trial's genome on fresh seeds")
    confirm.add_argument("run", metavar="RUN", help="the run folder")
    confirm.add_argument("--trial", type=int, required=True, metavar="N", help="as `export --pareto` lists it")
    _add_workers(confirm)

    compare = command("compare", "measure the winners of several runs on shared fresh seeds")
    compare.add_argument("runs", nargs="+", metavar="RUN", help="two run folders or more")
    compare.add_argument(
        "-o", "--output", metavar="FILE", help="the plot of their progress (default: compare.png in the first run)"
    )
    _add_workers(compare)

    evaluate = command("evaluate", "measure one genome")
    evaluate.add_argument("space", nargs="?", default="quick", metavar="SPACE", help=SPACE)
    evaluate.add_argument("--params", metavar="FILE", help="an exported table (default: each gene's default)")
    _add_set(evaluate)
    evaluate.add_argument("--seed", type=int, default=0, metavar="N", help="the first seed (default: 0)")
    evaluate.add_argument("--repeats", type=int, default=1, metavar="N", help="seeds to average over (default: 1)")
    evaluate.add_argument("--rows", default="test", metavar="test|selection", help="of a table (default: test)")
    _add_workers(evaluate)
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    apply = command("apply", "write a prediction or an anomaly score for each row of a table")
    apply.add_argument("source", metavar="RUN|SPACE", help="a run, or a space such as anomaly for its default genome")
    apply.add_argument("data", metavar="DATA", help="a table with the same features, or time series")
    apply.add_argument("--params", metavar="FILE", help="an exported genome to use instead")
    apply.add_argument("--label", metavar="COLUMN", help="a time series' column of values")
    apply.add_argument("--order", metavar="COLUMN", help="its column of times")
    apply.add_argument("--group", metavar="COLUMN", help="its column that tells several series apart")
    _add_set(apply, "a parameter, or a setting of the file such as data.decimal=,")
    apply.add_argument("-o", "--output", metavar="FILE", required=True, help="the CSV file to write")

    init = command("init", "write a space file to edit")
    init.add_argument("file", metavar="FILE", help="the file to write")
    init.add_argument("--from", dest="source", metavar="SPACE|SCRIPT", help="a space to copy, or a Python file to tune")
    init.add_argument(
        "--data", metavar="PATH", help="your own table: text, ARFF, Excel, Parquet or NPZ; or a folder of time series"
    )
    init.add_argument("--label", metavar="COLUMN", help="the column that names the object or target")
    init.add_argument("--group", metavar="COLUMN", help="the column that names the subject")
    init.add_argument("--sequence", metavar="COLUMN", help="the column that names the recording (default: the group)")
    init.add_argument("--split", metavar="COLUMN", help="your own column of train, select and test")
    init.add_argument("--order", metavar="COLUMN", help="the column that gives the time")
    init.add_argument("--windows", metavar="FILE|COLUMN", help="the known anomalies of time series")
    _add_set(init, "a further setting, such as data.decimal=, or horizon=5")

    reproduce = command("reproduce", "repeat a paper's experiments")
    reproduce.add_argument("paper", choices=("stability", "forgetting"))
    reproduce.add_argument("--out", metavar="DIR", help="where files go (default: runs/reproduce-PAPER)")

    report = command("report", "write an HTML report on a run")
    report.add_argument("run", metavar="RUN", help="the run folder")
    report.add_argument("-o", "--output", metavar="FILE", help="default: report.html in the run folder")
    report.add_argument("--figures", metavar="DIR", help="also write each plot as PDF and SVG, with its data as CSV")
    return parser


def _add_resources(command: argparse.ArgumentParser) -> None:
    command.add_argument("--time", metavar="8h", help="search for this long; with --generations, at most this long")
    _add_workers(command)
    command.add_argument("--scheduler", metavar="ADDRESS", help="evaluate on this Dask cluster")


def _add_workers(command: argparse.ArgumentParser) -> None:
    command.add_argument("--workers", type=int, metavar="N", help="processes (default: what cores and memory allow)")


def _add_set(command: argparse.ArgumentParser, purpose: str = "fix a parameter") -> None:
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=f"{purpose} (repeatable)")
