"""Whole process against whole process: time and peak memory beside the peers, in one run.

Prints Markdown tables, and exits with 1 if a target is missed. Tables are kept in .bench/.
"""

import argparse
import compileall
import csv
import math
import operator
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".bench"
MODELS = ("nb", "spode", "tan", "aode")
FLOOR = "the floor"
FRESH_ROWS = 100_000

Command = list[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Line:
    """A job beside its `peer`. Its targets are to be so many times as `fast` as the peer, or to
    take at most so many `times` as long, in at most so much `memory`."""

    job: str
    peer: str | None = None
    fast: float | None = None
    times: float | None = None
    memory: float | None = None

    def holds(self, costs: dict[str, Cost]) -> bool:
        cost = costs[self.job]
        ratio = cost.seconds / costs[self.peer or self.job].seconds
        limit = 1 / self.fast if self.fast else self.times or ratio
        return ratio <= limit and cost.megabytes <= (self.memory or cost.megabytes)

    def text(self, costs: dict[str, Cost]) -> str:
        cost, peer = costs[self.job], costs[self.peer or self.job]
        beside = ""
        if self.peer and self.times:
            beside = f"{cost.seconds / peer.seconds:.2f}× as long as {self.peer}"
        elif self.peer:
            beside = f"{peer.seconds / cost.seconds:.2f}× as fast as {self.peer}"
        ratio = self.fast or self.times
        limits = (ratio and f"{ratio:g}×", self.memory and f"{self.memory:.0f} MB")
        target = ", ".join(filter(None, limits))
        verdict = target and f"{target}: {'holds' if self.holds(costs) else 'MISSED'}"
        return f"| {self.job} | {cost.seconds:.2f} | {cost.megabytes:.0f} | {beside} | {verdict} |"


class Part(NamedTuple):
    """Commands that take turns, the lines that compare them, and what else was found."""

    jobs: dict[str, Command]
    lines: list[Line]
    rounds: int | None = None
    check: Callable[[], tuple[str, bool]] | None = None


def run(command: Command) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], cwd=WORK, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return Cost(time.perf_counter() - start, usage.ru_maxrss / unit)


def race(commands: dict[str, Command], rounds: int) -> dict[str, Cost]:
    """Median time and highest memory. The commands take turns, so that noise hits all alike."""
    costs = [{name: run(command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Cost(
            statistics.median(turn[name].seconds for turn in costs),
            max(turn[name].megabytes for turn in costs),
        )
        for name in commands
    }


def nbcli(*arguments: str | Path) -> Command:
    return ["-m", "nbcli", "--quiet", *arguments]


def trainings(table: Path, models: tuple[str, ...]) -> dict[str, Command]:
    return {f"train {m}": nbcli("train", table, "--model", m, "-o", f"{m}.joblib") for m in models}


def prediction(model: str, table: Path) -> Command:
    return nbcli("predict", f"{model}.joblib", table, "-o", "out.csv")


class Benchmarks:
    """Each public method gives one part. Its docstring is the part's title."""

    def __init__(self, shared: Path) -> None:
        self.bench, self.peers = shared.resolve() / "bench", ROOT / "benchmarks/peers.py"
        self._trained_on: Path | None = None  # the table of LightGBM's saved model

    def _table(self, shape: str | int) -> Path:
        path, draft = WORK / f"{shape}.csv", WORK / "draft.csv"
        if not path.exists():
            is_size = isinstance(shape, int)
            maker = self.bench / "make_table.py" if is_size else ROOT / "benchmarks/shapes.py"
            run([maker, str(shape), draft])
            draft.rename(path)
        return path

    def _floor(self, table: Path) -> dict[str, Command]:
        return {FLOOR: [self.bench / "parse_only.py", table]}

    def _script(self, table: Path) -> dict[str, Command]:
        return {"scikit-learn": [self.bench / "sklearn_nb.py", table, "train"]}

    def _lightgbm(self, job: str, table: Path) -> Command:
        return [self.bench / "lightgbm_peer.py", job, table, "lightgbm"]

    def _beside_lightgbm(self, table: Path) -> dict[str, Command]:
        self._trained_on = table
        return {
            "LightGBM's training": self._lightgbm("train", table),
            **trainings(table, ("auto",)),
            "LightGBM's prediction": self._lightgbm("predict", table),
            "predict auto": prediction("auto", table),
        }

    def _fresh_rows(self, name: str, first: int, n_rows: int) -> Path:
        """Copy some rows from past the first million of a longer table."""
        with self._table(1_000_000 + FRESH_ROWS).open() as lines:
            header = next(lines)
            (WORK / name).write_text(header + "".join(islice(lines, first, first + n_rows)))
        return WORK / name

    def _fresh_losses(self) -> tuple[str, bool]:
        fresh = self._fresh_rows("fresh.csv", 1_000_000, FRESH_ROWS)
        run(self._lightgbm("predict", fresh))
        run(prediction("auto", fresh))
        ours, peers = (row_losses(WORK / name, fresh) for name in ("out.csv", "lightgbm.csv"))
        margin = 1.96 * statistics.stdev(map(operator.sub, ours, peers)) / FRESH_ROWS**0.5
        loss, peer_loss = statistics.fmean(ours), statistics.fmean(peers)
        text = f"Log loss on {FRESH_ROWS:,} fresh rows: {loss:.4f}, and LightGBM's {peer_loss:.4f}"
        return f"{text} (the difference is ±{margin:.4f})", loss <= peer_loss

    def start(self) -> Part:
        """Start-up: the play table"""
        table = ROOT / "sample_data/play.csv"
        ours = trainings(table, ("auto", "tan"))
        lines = [Line(job, "scikit-learn", fast=3.3) for job in ours]
        return Part(self._floor(table) | self._script(table) | ours, lines, rounds=15)

    def auto(self) -> Part:
        """A million rows of 30 categories, with auto"""
        jobs = self._beside_lightgbm(self._table(1_000_000))
        lines = [
            Line("train auto", "LightGBM's training", fast=4, memory=1000),
            Line("predict auto", "LightGBM's prediction", fast=6),
        ]
        return Part(jobs, lines, rounds=1, check=self._fresh_losses)

    def row(self) -> Part:
        """One row, with the models of those million"""
        table, one_row = self._table(1_000_000), self._fresh_rows("one.csv", 1_000_000, 1)
        jobs = {
            "LightGBM": self._lightgbm("predict", one_row),
            "predict auto": prediction("auto", one_row),
        }
        if self._trained_on != table:
            run(self._lightgbm("train", table))
        run(trainings(table, ("auto",))["train auto"])
        return Part(jobs, [Line("predict auto", "LightGBM", fast=3)], rounds=9)

    def textbook(self) -> Part:
        """A million rows of 30 categories, with the textbook models"""
        table = self._table(1_000_000)
        jobs = self._floor(table) | self._script(table) | trainings(table, MODELS)
        jobs["predict aode"] = prediction("aode", table)
        jobs["compare all four"] = nbcli("compare", table, "--models", ",".join(MODELS), "--cv=10")
        lines = [Line(f"train {model}", "scikit-learn", fast=3) for model in MODELS[:-1]]
        limits = {"train aode": 1.5, "predict aode": 2.5, "compare all four": 4}
        return Part(jobs, lines + [Line(job, FLOOR, times=n) for job, n in limits.items()])

    def measurements(self) -> Part:
        """A million rows of 30 measurements"""
        table = self._table("measurements")
        jobs = self._floor(table) | {"GaussianNB": [self.peers, "gaussian", table]}
        jobs |= trainings(table, ("nb", "tan", "aode")) | self._beside_lightgbm(table)
        lines = [
            Line("train nb", "GaussianNB", fast=1),
            Line("train tan", "GaussianNB", fast=2),
            Line("train aode", "GaussianNB", fast=2),
            Line("train auto", "LightGBM's training", fast=2),
            Line("predict auto", "LightGBM's prediction", fast=2),
        ]
        return Part(jobs, lines, rounds=1)

    def wide(self) -> Part:
        """20,000 rows of 500 categories"""
        table = self._table("wide")
        jobs = self._floor(table) | self._script(table) | trainings(table, MODELS)
        lines = [Line(f"train {m}", "scikit-learn", 2 if m == "spode" else None) for m in MODELS]
        return Part(jobs, lines)

    def text(self) -> Part:
        """100,000 documents"""
        table = self._table("documents")
        jobs = {"CountVectorizer": [self.peers, "words", table]}
        lines = [Line("train multinomial", "CountVectorizer", fast=1)]
        return Part(jobs | trainings(table, ("multinomial",)), lines)

    def large(self) -> Part:
        """Ten million rows, beside a million"""
        small, large, jobs = self._table(1_000_000), self._table(10_000_000), {}
        for model in ("auto", "aode"):
            (jobs[f"{model} on a million"],) = trainings(small, (model,)).values()
            jobs |= trainings(large, (model,))
        lines = [
            Line("train auto", "auto on a million", times=11, memory=2000),
            Line("train aode", "aode on a million", times=11, memory=500),
            Line("predict aode", memory=500),
        ]
        return Part(jobs | {"predict aode": prediction("aode", large)}, lines, rounds=1)

    def growth(self) -> Part:
        """auto on 200,000 rows, with ten times the columns or the classes"""
        jobs, lines = {}, []
        for shape in ("30x5", "300x5", "30x50"):
            table, name = self._table(shape), "{} columns and {} classes".format(*shape.split("x"))
            (jobs[f"train, {name}"],) = trainings(table, ("auto",)).values()
            jobs[f"predict, {name}"] = prediction("auto", table)
        for first, *others in (list(jobs)[::2], list(jobs)[1::2]):
            lines += [Line(job, first, times=10, memory=2000) for job in others]
        return Part(jobs, lines, rounds=1)


def row_losses(predictions: Path, table: Path) -> list[float]:
    """Give each row's log loss. The posteriors are the last five columns, of c0 to c4."""
    with predictions.open() as predicted, table.open() as labelled:
        rows = islice(zip(csv.reader(predicted), csv.reader(labelled)), 1, None)
        return [-math.log(max(float(p[int(row[-1][1:]) - 5]), 1e-6)) for p, row in rows]


def show(title: str, part: Part, rounds: int) -> bool:
    """Run a part and print its table. Return whether all its targets hold."""
    costs, compared = (
        race(part.jobs, part.rounds or rounds),
        {line.job: line for line in part.lines},
    )
    print(f"\n### {title}\n\n| Job | Seconds | MB | Ratio | Target |\n|---|---:|---:|---|---|")
    print("\n".join(compared.get(job, Line(job)).text(costs) for job in costs), flush=True)
    text, holds = part.check() if part.check else ("", True)
    if text:
        print(f"\n{text}: {'holds' if holds else 'MISSED'}.")
    return holds and all(line.holds(costs) for line in part.lines)


def main() -> int:
    names = [name for name in vars(Benchmarks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    compileall.compile_dir(ROOT / "nbcli", quiet=1)  # as an installed package is
    benchmarks = Benchmarks(options.shared)
    parts = [getattr(benchmarks, name) for name in options.parts]
    held = [show(part.__doc__, part(), options.rounds) for part in parts]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
