"""`auto` beside scikit-learn's naive Bayes and random forest, on the same folds, in one run.

Prints Markdown tables, and exits with 1 if a target is missed. Each table's target is `class`.
"""

import argparse
import io
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

ROOT = Path(__file__).resolve().parent.parent
FOLDS = 5
FIGURES = ["accuracy", "log_loss", "seconds"]
PEERS = {
    "sklearn-nb": "scikit-learn naive Bayes",
    "forest": "random forest",
    "forest-calibrated": "the same, calibrated",
}
FORESTS = "forest", "forest-calibrated"
LEAST_ACCURACY, MOST_LOSS, MOST_TIME = 90.0, 0.255, 5
ONE_CORE = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def output(*arguments: str | Path) -> str:
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=ONE_CORE, text=True)


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def with_folds(path: Path) -> pd.DataFrame:
    """Shuffle once, then deal each class's rows out in turn, as the peers do."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    shuffled = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
    return frame.assign(fold=shuffled.groupby("class").cumcount() % FOLDS)


def score_auto(path: Path, work: Path) -> tuple[float, float, float]:
    """Figures pooled over the out-of-fold predictions, and the whole process's time."""
    frame, data, predictions = with_folds(path), work / "data.csv", work / "predictions.csv"
    frame.to_csv(data, index=False)
    flags = ["--target", "class", "--fold-column", "fold", "--models", "auto", "--jobs", "1"]
    start = processor_seconds()
    output("-m", "nbcli", "--quiet", "compare", data, *flags, "--predictions", predictions)
    seconds = processor_seconds() - start
    found = pd.read_csv(predictions, dtype=str, keep_default_na=False)
    columns = [name for name in found if name.startswith("p_")]
    posteriors = found[columns].to_numpy(float)
    labels = pd.Index(columns).get_indexer("p_" + frame["class"])
    assert len(found) == len(frame) and (labels >= 0).all(), path
    own = posteriors[np.arange(len(labels)), labels]
    accuracy = 100 * np.mean(posteriors.argmax(axis=1) == labels)
    return accuracy, -np.log(own.clip(1e-6)).mean(), seconds


def scores(folder: Path, shared: Path) -> dict[str, pd.DataFrame]:
    """Each model's figures by table."""
    lines = io.StringIO(output(shared / "bench/baselines.py", folder, *PEERS))
    peers = pd.read_csv(lines, sep="\t", names=["table", "model", *FIGURES], index_col="table")
    with tempfile.TemporaryDirectory() as work:
        ours = {path.stem: score_auto(path, Path(work)) for path in sorted(folder.glob("*.csv"))}
    found = {name: peers.loc[peers.model == name, FIGURES] for name in PEERS}
    auto = pd.DataFrame.from_dict(ours, orient="index", columns=FIGURES)
    return found | {"auto": auto.round({"accuracy": 2, "log_loss": 4})}


def record(lead: pd.Series) -> str:
    """Wins, ties and losses, and Wilcoxon's two-sided signed-rank test."""
    counts = f"{(lead > 0).sum()} wins, {(lead == 0).sum()} ties, {(lead < 0).sum()} losses"
    return f"{counts}; signed-rank p = {wilcoxon(lead).pvalue:.2g}"


def show(found: dict[str, pd.DataFrame]) -> None:
    auto, forest, calibrated = (found[name] for name in ("auto", *FORESTS))
    print("| Table | auto % | Forest % | auto loss | Calibrated forest loss |")
    print("|---|---:|---:|---:|---:|")
    for name in auto.index:
        percents = f"{auto.accuracy[name]:.1f} | {forest.accuracy[name]:.1f}"
        losses = f"{auto.log_loss[name]:.3f} | {calibrated.log_loss[name]:.3f}"
        print(f"| {name} | {percents} | {losses} |")
    print("\n| | Accuracy % | Log loss | Processor seconds |\n|---|---:|---:|---:|")
    for name, own in found.items():
        means = f"{own.accuracy.mean():.2f} | {own.log_loss.mean():.3f}"
        print(f"| {PEERS.get(name, name)} | {means} | {own.seconds.sum():.0f} |")
    print(f"\nAccuracy against the forest: {record(auto.accuracy - forest.accuracy)}.")
    print(f"Log loss against the calibrated: {record(calibrated.log_loss - auto.log_loss)}.\n")


def targets(found: dict[str, pd.DataFrame], is_suite: bool) -> dict[str, bool]:
    """On the suite the targets are fixed. On other tables, auto must beat the forest."""
    auto, forest, calibrated = (found[name] for name in ("auto", *FORESTS))
    least = LEAST_ACCURACY if is_suite else forest.accuracy.mean()
    most = MOST_LOSS if is_suite else calibrated.log_loss.mean()
    times = auto.seconds.sum() / forest.seconds.sum()
    return {
        f"Accuracy at least {least:.2f}": auto.accuracy.mean() >= least,
        f"Log loss at most {most:.3f}": auto.log_loss.mean() <= most,
        f"{times:.1f} times the forest's time, at most {MOST_TIME}": times <= MOST_TIME,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--tables", type=Path, help="a folder of CSV files, in place of the suite")
    options = parser.parse_args()
    found = scores(options.tables or options.shared / "suite", options.shared)
    show(found)
    held = targets(found, is_suite=options.tables is None)
    for target, holds in held.items():
        print(f"{target}: {'holds' if holds else 'MISSED'}")
    return 0 if all(held.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
