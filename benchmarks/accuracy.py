"""`auto` beside its peers, on the same folds, in one run: a random forest on the suite of small
tables, and CatBoost and LightGBM on the work tables.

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
from scipy.stats import ttest_1samp, wilcoxon

ROOT = Path(__file__).resolve().parent.parent
FOLDS = 5
FIGURES = ["accuracy", "log_loss", "seconds"]
PEERS = {
    "sklearn-nb": "scikit-learn naive Bayes",
    "forest": "random forest",
    "forest-calibrated": "the same, calibrated",
}
FORESTS = "forest", "forest-calibrated"
LEAST_ACCURACY, MOST_LOSS, MOST_TIME = 90.3, 0.237, 1.5
WORK_MODELS = {"catboost": "CatBoost", "lightgbm": "LightGBM", "nbcli:auto": "auto"}
MOST_RATIO, WORST_RATIO, LEAST_AHEAD, MOST_WORK_TIME = 0.955, 1.03, 0.8, 0.25
ONE_CORE = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
ONE_CORE["NBCLI"] = str(Path(sys.executable).with_name("nbcli"))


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
    given = posteriors[np.arange(len(labels)), labels]
    accuracy = 100 * np.mean(posteriors.argmax(axis=1) == labels)
    return accuracy, -np.log(given.clip(1e-6)).mean(), seconds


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
    for name, figures in found.items():
        means = f"{figures.accuracy.mean():.2f} | {figures.log_loss.mean():.3f}"
        print(f"| {PEERS.get(name, name)} | {means} | {figures.seconds.sum():.0f} |")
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


def suite(shared: Path, tables: Path | None) -> dict[str, bool]:
    found = scores(tables or shared / "suite", shared)
    show(found)
    return targets(found, is_suite=tables is None)


def work(shared: Path, tables: Path | None) -> dict[str, bool]:
    """Train on four fifths of each table, and test on the rest."""
    lines = io.StringIO(output(shared / "bench/work.py", tables or shared / "work", *WORK_MODELS))
    names = ["table", "model", "accuracy", "log_loss", "auc", "seconds", "predicting"]
    found = pd.read_csv(lines, sep="\t", names=names).replace({"model": WORK_MODELS})
    losses = found.pivot(index="table", columns="model", values="log_loss")[[*WORK_MODELS.values()]]
    ratios = losses.div(losses.CatBoost, axis=0)
    print(f"| Table | {' | '.join(losses)} | auto over CatBoost |\n|---|---:|---:|---:|---:|")
    for name, line in losses.iterrows():
        print(
            f"| {name} | {' | '.join(f'{loss:.4f}' for loss in line)} | {ratios.auto[name]:.3f} |"
        )
    by_model, means = found.groupby("model"), np.exp(np.log(ratios).mean())
    accuracy, seconds = by_model.accuracy.mean(), by_model.seconds.sum()
    print("\n| | Accuracy % | Log loss over CatBoost's | Processor seconds |\n|---|---:|---:|---:|")
    for name in losses:
        print(f"| {name} | {accuracy[name]:.2f} | {means[name]:.3f} | {seconds[name]:.0f} |")
    low, high = np.exp(ttest_1samp(np.log(ratios.auto), 0).confidence_interval())
    print(f"\nThe ratio's 95% interval over tables is {low:.3f} to {high:.3f}.")
    print(f"Log loss against CatBoost: {record(losses.CatBoost - losses.auto)}.\n")
    ahead, times = (ratios.auto < 1).mean(), seconds["auto"] / seconds["CatBoost"]
    return {
        f"Geometric mean of the ratios at most {MOST_RATIO}": means["auto"] <= MOST_RATIO,
        f"Ahead on at least {LEAST_AHEAD:.0%} of the tables": ahead >= LEAST_AHEAD,
        f"No ratio above {WORST_RATIO}": ratios.auto.max() <= WORST_RATIO,
        "Accuracy at least CatBoost's": accuracy["auto"] >= accuracy["CatBoost"],
        f"{times:.2f} times CatBoost's time, at most {MOST_WORK_TIME}": times <= MOST_WORK_TIME,
    }


def main() -> int:
    parts = {"suite": suite, "work": work}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help="suite, work or both")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--tables", type=Path, help="a folder of CSV files of your own")
    options, all_hold = parser.parse_args(), True
    for name in options.parts:
        print(f"\n### The {name} tables\n")
        for target, holds in parts[name](options.shared.resolve(), options.tables).items():
            print(f"{target}: {'holds' if holds else 'MISSED'}", flush=True)
            all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
