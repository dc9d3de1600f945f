"""Measure `auto` beside scikit-learn's models on the same folds, on one core.

    python benchmarks/accuracy.py --shared FOLDER [--tables FOLDER] [--only NAME ...]

The shared folder has the tables in suite/ and the peers in bench/baselines.py. `auto` runs through
the command line, and its time includes starting Python and reading the file. The exit status is 1
if a target is missed.
"""

import argparse
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon
from threadpoolctl import threadpool_limits

PEERS = {
    "sklearn-nb": "scikit-learn naive Bayes",
    "forest": "random forest",
    "forest-calibrated": "the same, calibrated",
}
LEAST_ACCURACY, MOST_LOG_LOSS, MOST_TIME = 90.0, 0.255, 5.0


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def score_auto(path: Path, folds) -> tuple[float, float, float]:
    """Accuracy in per cent, log loss and processor seconds, from the out-of-fold posteriors."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    classes, labels = np.unique(frame["class"].to_numpy(str), return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        frame.assign(fold=folds(labels)).to_csv(Path(folder, "table.csv"), index=False)
        command = "compare table.csv --target class --fold-column fold --models auto --jobs 1"
        start = children_seconds()
        run = subprocess.run(
            [sys.executable, "-m", "nbcli", *command.split(), "--predictions", "out.csv"],
            cwd=folder,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        seconds = children_seconds() - start
        if run.returncode:
            sys.exit(f"nbcli failed on {path}:\n{run.stderr}")
        found = pd.read_csv(Path(folder, "out.csv"), dtype={"actual": str}, keep_default_na=False)
    assert len(found) == len(frame), f"{path}: not every row was tested"
    posteriors = found[[f"p_{name}" for name in classes]].to_numpy()
    truth = np.searchsorted(classes, found.actual.to_numpy(str))
    loss = -np.log(posteriors[np.arange(len(truth)), truth].clip(1e-6)).mean()
    return 100 * np.mean(posteriors.argmax(axis=1) == truth), loss, seconds


def measure(paths: list[Path], peers: dict) -> pd.DataFrame:
    """One row for each model and table. Each table's line is printed as it is finished."""
    found = {}
    print(f"{'':18}{'auto':>22}{'random forest':>25}\n{'table':18}", end="")
    print(f"{'%':>8}{'loss':>7}{'s':>7}   " * 2)
    for path in paths:
        found["auto", path.stem] = score_auto(path, peers["folds"])
        for name in PEERS:
            found[name, path.stem] = tuple(map(float, peers["score"](name, path).split("\t")[2:]))
        shown = ("{:8.2f}{:7.3f}{:7.1f}".format(*found[m, path.stem]) for m in ("auto", "forest"))
        print(f"{path.stem:18}{'   '.join(shown)}", flush=True)
    return pd.DataFrame(found, index=["accuracy", "loss", "seconds"]).T


def report(results: pd.DataFrame, is_suite: bool) -> bool:
    """Print the means and the targets, and say whether all hold."""
    print("\n| | Accuracy % | Log loss | Processor seconds |\n|---|---|---|---|")
    for name, label in (PEERS | {"auto": "auto"}).items():
        own = results.loc[name]
        figures = f"{own.accuracy.mean():.2f} | {own.loss.mean():.4f} | {own.seconds.sum():.1f}"
        print(f"| {label} | {figures} |")
    auto, forest, calibrated = (results.loc[m] for m in ("auto", "forest", "forest-calibrated"))
    print()
    for what, leads in (
        ("Accuracy against the forest", (auto.accuracy - forest.accuracy).round(2)),
        ("Log loss against the calibrated forest", (calibrated.loss - auto.loss).round(4)),
    ):
        p = wilcoxon(leads).pvalue if leads.any() else 1.0
        counts = f"{sum(leads > 0)} wins, {sum(leads == 0)} ties, {sum(leads < 0)} losses"
        print(f"{what}: {counts}; two-sided signed-rank p = {p:.2g}")
    accuracy, loss = auto.accuracy.mean(), auto.loss.mean()
    times = auto.seconds.sum() / max(forest.seconds.sum(), 0.1)
    print(f"Processor time: {times:.2f} times the forest's\n")
    targets = {
        "more accurate than the forest": accuracy > forest.accuracy.mean(),
        "lower log loss than the calibrated forest": loss < calibrated.loss.mean(),
    }
    if is_suite:
        targets |= {
            f"accuracy at least {LEAST_ACCURACY}": accuracy >= LEAST_ACCURACY,
            f"log loss at most {MOST_LOG_LOSS}": loss <= MOST_LOG_LOSS,
            f"at most {MOST_TIME:g} times the forest's time": times <= MOST_TIME,
        }
    for target, holds in targets.items():
        print(f"{'met' if holds else 'MISSED':7}{target}")
    return all(targets.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--tables", type=Path, help="other CSV files, whose target is `class`")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only the tables of these names")
    given = parser.parse_args()
    folder, script = given.tables or given.shared / "suite", given.shared / "bench/baselines.py"
    paths = [p for p in sorted(folder.glob("*.csv")) if not given.only or p.stem in given.only]
    if not paths or not script.is_file():
        parser.error(f"needs CSV files in {folder}, and {script}")
    warnings.simplefilter("ignore")
    peers = runpy.run_path(str(script))
    with threadpool_limits(1):
        results = measure(paths, peers)
    sys.exit(not report(results, is_suite=not (given.tables or given.only)))


if __name__ == "__main__":
    main()
