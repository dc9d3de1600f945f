"""`auto` beside a LightGBM script on real tables, as whole processes on all cores.

    python benchmarks/real_speed.py
    python benchmarks/real_speed.py work --rounds 3

Both train on four fifths of a table, and predict the rest. Prints Markdown tables, and exits with 1
if a target is missed. Tables are kept in .bench/.
"""

import argparse
import compileall
import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import with_folds
from speed import ROOT, WORK, nbcli, race, run

MOST_TRAINING, MOST_PREDICTING, MOST_MEGABYTES = 1.5, 1.0, 10


def split(path):
    """Write the training and the test rows as CSV, and return their paths."""
    train, test = (WORK / f"{path.stem}-{part}.csv" for part in ("train", "test"))
    if not test.exists():
        if path.suffix == ".csv":
            frame = with_folds(path)
        else:
            frame = pd.read_parquet(path)
            frame["fold"] = np.random.default_rng(0).integers(5, size=len(frame))
        is_tested = frame.pop("fold") == 0
        frame[~is_tested].to_csv(train, index=False)
        frame[is_tested].to_csv(test, index=False)
    return train, test


def log_loss(predictions, test):
    """Both programs write a column of posteriors for each class, in the classes' order."""
    posteriors = pd.read_csv(WORK / predictions).filter(regex="^p_").to_numpy()
    labels = pd.Categorical(pd.read_csv(test, usecols=["class"], keep_default_na=False)["class"])
    return -np.log(posteriors[np.arange(len(labels)), labels.codes].clip(1e-6)).mean()


def measured(path, peer, rounds):
    """Give one table's figures. A column's name ends in `peer` for LightGBM."""
    (train, test), found = split(path), {}
    ours = nbcli("train", train, "--target", "class", "-o", "real.joblib")
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = run(ours).seconds
    found["busy cores"] = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start) / wall
    jobs = {
        "train": ours,
        "train, peer": [peer, "train", train, "peer.joblib"],
        "predict": nbcli("predict", "real.joblib", test, "-o", "real.csv"),
        "predict, peer": [peer, "predict", test, "peer.joblib"],
    }
    found |= {name: cost.seconds for name, cost in race(jobs, rounds).items()}
    found["MB"] = (WORK / "real.joblib").stat().st_size / 1e6
    losses = {"log loss": "real.csv", "log loss, peer": "peer.joblib.csv"}
    return found | {name: log_loss(predictions, test) for name, predictions in losses.items()}


def table_of(paths, peer, rounds):
    lines = {}
    for path in paths:
        lines[path.stem] = line = measured(path, peer, rounds)
        if len(lines) == 1:
            print(f"| Table | {' | '.join(line)} |\n|---|" + "---:|" * len(line))
        cells = (f"{value:.{4 if 'loss' in name else 2}f}" for name, value in line.items())
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)
    print()
    return pd.DataFrame(lines).T


def work(found):
    training, predicting = (
        np.exp(np.log(found[job] / found[f"{job}, peer"]).mean()) for job in ("train", "predict")
    )
    return {
        f"Training takes {training:.2f} times as long, at most {MOST_TRAINING}": training
        <= MOST_TRAINING,
        f"Predicting takes {predicting:.2f} times as long, at most {MOST_PREDICTING}": predicting
        <= MOST_PREDICTING,
        f"The largest model has {found.MB.max():.1f} MB, at most {MOST_MEGABYTES}": found.MB.max()
        <= MOST_MEGABYTES,
    }


def large(found):
    targets = {}
    for name, line in found.iterrows():
        times = line["train"] / line["train, peer"]
        targets[f"{name}: {times:.2f} times as long, at most {MOST_TRAINING}"] = (
            times <= MOST_TRAINING
        )
        targets[f"{name}: no higher log loss"] = line["log loss"] <= line["log loss, peer"]
    return targets


def main():
    parts = {"work": (work, "*.csv"), "large": (large, "*.parquet")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help="work, large or both")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--rounds", type=int, default=1)
    options, all_hold = parser.parse_args(), True
    WORK.mkdir(exist_ok=True)
    compileall.compile_dir(ROOT / "nbcli", quiet=1)
    shared = options.shared.resolve()
    for name in options.parts:
        print(f"\n### The {name} tables, in seconds\n")
        targets, pattern = parts[name]
        paths = sorted((shared / name).glob(pattern))
        for target, holds in targets(
            table_of(paths, shared / "bench/lightgbm_peer.py", options.rounds)
        ).items():
            print(f"{target}: {'holds' if holds else 'MISSED'}", flush=True)
            all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
