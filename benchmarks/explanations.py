"""Measure how true, how steady and how cheap the explanations are, on the work tables.

    python benchmarks/explanations.py
    python benchmarks/explanations.py --tables telco default --model aode

Every fifth row is held out. Reasons are timed in processor seconds, and the summary by the clock,
since the idle threads of BLAS would count otherwise. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
import warnings
from itertools import combinations
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance
from timing import command_seconds

from nbcli import BayesClassifier, api

ROOT = Path(__file__).resolve().parent.parent
SEEDS = 4  # every pair of them is compared, since one pair alone is a noisy measure
PERMUTED_ROWS, PERMUTATIONS = 3_000, 3
MIN_AGREEING_SHARE, MIN_SAME_REASON = 13 / 15, 0.88
MAX_REASONS_RATIO, MAX_SUMMARY_RATIO = 5.0, 0.1


class Result(NamedTuple):
    table: str
    top_feature: str
    permutation_rank: int
    same_first_reason: float
    reasons_over_predict: float
    summary_over_training: float
    same_by_pair: np.ndarray


def timed_fit(model, X, y):
    """Fit, and give the seconds that the summary took and those of the rest of training."""
    spent, stored_reliance = [], api.stored_reliance

    def timed(*arguments):
        start = time.perf_counter()
        summary = stored_reliance(*arguments)
        spent.append(time.perf_counter() - start)
        return summary

    start = time.perf_counter()
    with mock.patch.object(api, "stored_reliance", timed):
        model.fit(X, y)
    return sum(spent), time.perf_counter() - start - sum(spent)


def permutation_rank(model, X, y, feature):
    """Rank a feature, from 1, by how much shuffling it raises the log loss of held-out rows."""

    def log_likelihood(model, X, y):
        is_true = model.classes_ == y.to_numpy()[:, None]
        return np.log((model.predict_proba(X) * is_true).sum(axis=1).clip(1e-6)).mean()

    rows = np.random.default_rng(0).permutation(len(X))[:PERMUTED_ROWS]
    losses = permutation_importance(
        model,
        X.iloc[rows],
        y.iloc[rows],
        scoring=log_likelihood,
        n_repeats=PERMUTATIONS,
        random_state=0,
    ).importances_mean
    return 1 + int((losses > losses[X.columns.get_loc(feature)]).sum())


def reasons_ratio(model, path):
    """Time `predict` on the whole table, with three reasons and with none."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(saved := Path(folder, "model.joblib"))
        plain, reasoned = (
            min(command_seconds("predict", saved, path, *flags) for _ in range(2))
            for flags in ((), ("--reasons", "3"))
        )
    return reasoned / plain


def measure(path, model_name):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    X, y, is_held = frame.drop(columns="class"), frame["class"], frame.index % 5 == 0
    models = [BayesClassifier(model_name, seed=seed, jobs=1) for seed in range(SEEDS)]
    summary, training = np.sum([timed_fit(m, X[~is_held], y[~is_held]) for m in models], axis=0)
    reasons = [m.predictions(X[is_held], reasons=1).reason_1.fillna("") for m in models]
    same = [(first == second).mean() for first, second in combinations(reasons, 2)]
    top = models[0].explain().feature[0]
    return Result(
        path.stem,
        top,
        permutation_rank(models[0], X[is_held], y[is_held], top),
        np.mean(same),
        reasons_ratio(models[0], path),
        summary / training,
        np.array(same),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--tables", nargs="+", help="names in work/; default all")
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = sorted(options.shared.glob("work/*.csv"))
    if not (paths := [path for path in paths if path.stem in (options.tables or [path.stem])]):
        sys.exit(f"There are no such tables in {options.shared / 'work'}.")
    results = []
    print("table      top feature           rank  same reason  reasons/predict  summary/training")
    for path in paths:
        results.append(measure(path, options.model))
        print("{:10} {:20} {:5} {:12.1%} {:16.2f} {:17.3f}".format(*results[-1]), flush=True)
    found = pd.DataFrame(results)
    agreeing, same = (found.permutation_rank <= 3).sum(), found.same_first_reason.mean()
    reasons, summary = found.reasons_over_predict.max(), found.summary_over_training.max()
    by_pair = np.mean([result.same_by_pair for result in results], axis=0)
    print("The same first reason, by pair of seeds:", *(f"{share:.1%}" for share in by_pair))
    targets = {
        f"the top feature is among the top three on {agreeing} of {len(found)} tables": (
            agreeing / len(found) >= MIN_AGREEING_SHARE
        ),
        f"two seeds give the same first reason to {same:.1%} of rows": same >= MIN_SAME_REASON,
        f"reasons take at most {reasons:.2f} times as long": reasons <= MAX_REASONS_RATIO,
        f"the summary adds at most {summary:.1%} to training": summary <= MAX_SUMMARY_RATIO,
    }
    for text, holds in targets.items():
        print("ok    " if holds else "MISSED", text)
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
