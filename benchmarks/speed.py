"""Whole process against whole process: time and peak memory beside the peers, in one run.

Prints Markdown tables, and exits with 1 if a target is missed. Tables are kept in .bench/.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".bench"
MODELS = ("nb", "spode", "tan", "aode")

Command = list[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Line:
    """A job, and its targets: so many times as `fast` as the peer, in at most so much `memory`."""

    job: str
    cost: Cost
    peer: Cost | None = None
    fast: float | None = None
    memory: float | None = None

    @property
    def holds(self) -> bool:
        slow = self.fast and self.peer and self.peer.seconds / self.cost.seconds < self.fast
        return not (slow or (self.memory and self.cost.megabytes > self.memory))

    def text(self, floor: Cost) -> str:
        targets = [
            f"{self.fast:.2g}×" if self.fast else "",
            f"{self.memory:.0f} MB" if self.memory else "",
        ]
        target = ", ".join(filter(None, targets))
        cells = [
            self.job,
            f"{self.cost.seconds:.2f}",
            f"{self.cost.megabytes:.0f}",
            f"{self.cost.seconds / floor.seconds:.1f}×",
            f"{self.peer.seconds / self.cost.seconds:.2f}×" if self.peer else "",
            target and f"{target}: {'holds' if self.holds else 'MISSED'}",
        ]
        return f"| {' | '.join(cells)} |"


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
            statistics.median(own[name].seconds for own in costs),
            max(own[name].megabytes for own in costs),
        )
        for name in commands
    }


def nbcli(*arguments: str | Path) -> Command:
    return ["-m", "nbcli", "--quiet", *arguments]


def trainings(table: Path, models: tuple[str, ...]) -> dict[str, Command]:
    return {f"train {m}": nbcli("train", table, "--model", m, "-o", f"{m}.joblib") for m in models}


class Benchmarks:
    """Each part gives its lines, the first of which is the parsing floor."""

    def __init__(self, shared: Path, rounds: int) -> None:
        self.bench, self.rounds = shared.resolve() / "bench", rounds
        self.peers = ROOT / "benchmarks/peers.py"

    def table(self, shape: str | int) -> Path:
        path, draft = WORK / f"{shape}.csv", WORK / "draft.csv"
        if not path.exists():
            maker = (
                self.bench / "make_table.py"
                if isinstance(shape, int)
                else ROOT / "benchmarks/shapes.py"
            )
            run([maker, str(shape), draft])
            draft.rename(path)
        return path

    def floor(self, table: Path) -> dict[str, Command]:
        return {"parse only": [self.bench / "parse_only.py", table]}

    def script(self, table: Path, job: str) -> dict[str, Command]:
        return {f"scikit-learn, {job}": [self.bench / "sklearn_nb.py", table, job]}

    def start(self) -> Iterator[Line]:
        """Start-up: the play table"""
        table = ROOT / "sample_data/play.csv"
        jobs = self.floor(table) | self.script(table, "train") | trainings(table, ("auto", "tan"))
        costs = race(jobs, 5 * self.rounds)
        yield from lines(costs, "scikit-learn, train", {"train auto": 3.3, "train tan": 3.3})

    def million(self) -> Iterator[Line]:
        """A million rows of 30 categories"""
        table = self.table(1_000_000)
        jobs = self.floor(table) | self.script(table, "train") | trainings(table, MODELS)
        jobs["predict aode"] = nbcli("predict", "aode.joblib", table, "-o", "out.csv")
        targets = dict.fromkeys(trainings(table, MODELS), 3.0) | {"predict aode": 1.3}
        yield from lines(race(jobs, self.rounds), "scikit-learn, train", targets)
        jobs = self.script(table, "cv")
        jobs["compare, four models"] = nbcli("compare", table, "--models", ",".join(MODELS))
        yield from lines(race(jobs, self.rounds), "scikit-learn, cv", {"compare, four models": 3})

    def forest(self) -> Iterator[Line]:
        """The same table, with auto"""
        table = self.table(1_000_000)
        jobs = self.floor(table) | {"forest": [self.peers, "forest", table]}
        costs = race(jobs | trainings(table, ("auto",)), 1)
        yield from (Line(name, costs[name]) for name in jobs)
        yield Line("train auto", costs["train auto"], costs["forest"], 1, 2000)
        yield Line("predict auto", run(nbcli("predict", "auto.joblib", table, "-o", "out.csv")))

    def large(self) -> Iterator[Line]:
        """Ten million rows, beside a million"""
        table = self.table(10_000_000)
        small = {"train aode, a million": trainings(self.table(1_000_000), ("aode",))["train aode"]}
        costs = race(self.floor(table) | small | trainings(table, ("aode",)), self.rounds)
        yield from (Line(name, costs[name]) for name in ("parse only", *small))
        yield Line("train aode", costs["train aode"], costs["train aode, a million"], 1 / 11, 500)
        predicted = run(nbcli("predict", "aode.joblib", table, "-o", "out.csv"))
        yield Line("predict aode", predicted, memory=500)

    def measurements(self) -> Iterator[Line]:
        """A million rows of 30 measurements"""
        table = self.table("measurements")
        jobs = self.floor(table) | {"GaussianNB": [self.peers, "gaussian", table]}
        costs = race(jobs | trainings(table, ("nb", "tan", "aode")), self.rounds)
        yield from lines(costs, "GaussianNB", {"train nb": 1})

    def wide(self) -> Iterator[Line]:
        """20,000 rows of 500 categories"""
        table = self.table("wide")
        jobs = self.floor(table) | self.script(table, "train") | trainings(table, MODELS)
        yield from lines(race(jobs, self.rounds), "scikit-learn, train", {})

    def text(self) -> Iterator[Line]:
        """100,000 documents"""
        table = self.table("documents")
        jobs = self.floor(table) | {"CountVectorizer": [self.peers, "words", table]}
        costs = race(jobs | trainings(table, ("multinomial",)), self.rounds)
        yield from (Line(name, costs[name]) for name in jobs)
        peer = costs["CountVectorizer"]
        yield Line("train multinomial", costs["train multinomial"], peer, 1, peer.megabytes)


def lines(costs: dict[str, Cost], peer: str, targets: dict[str, float]) -> Iterator[Line]:
    for name, cost in costs.items():
        is_ours = name not in ("parse only", peer)
        yield Line(name, cost, costs[peer] if is_ours else None, targets.get(name))


def main() -> int:
    parts = ["start", "million", "large", "measurements", "wide", "text", "forest"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    compileall.compile_dir(ROOT / "nbcli", quiet=1)  # as an installed package is
    benchmarks, all_hold = Benchmarks(options.shared, options.rounds), True
    for name in options.parts:
        part = getattr(benchmarks, name)
        found = list(part())
        print(f"\n### {part.__doc__}\n")
        print("| Job | Seconds | MB | Of the floor | As fast as the peer | Target |")
        print("|---|---:|---:|---:|---:|---|")
        print("\n".join(line.text(found[0].cost) for line in found), flush=True)
        all_hold &= all(line.holds for line in found)
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
