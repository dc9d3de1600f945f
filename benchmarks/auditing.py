"""How well and how fast `drift` and `check` work on real tables.

    python benchmarks/auditing.py drift ../shared/work/*.csv --model nb
    python benchmarks/auditing.py leaks ../shared/work/*.csv --model nb
    python benchmarks/auditing.py labels ../shared/suite/*.csv --model aode
    python benchmarks/auditing.py time ../shared/work/*.csv

Each table's target is its last column. The exit status is 1 if a target is missed.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from nbcli import BayesClassifier

FLIPPED_SHARE = 0.04
MAX_CLEAN_SUSPECTS = 0.02  # a table with a larger share of suspects as it stands is not clean
MAX_CHECK_RATIO, MAX_DRIFT_RATIO = 3.0, 1.0


def read(path):
    frame = pd.read_csv(path, keep_default_na=False, na_values=["", "?"], low_memory=False)
    return frame.iloc[:, :-1], frame.iloc[:, -1].astype(str)


def flagged(model, rows):
    found = model.drift(rows)
    return set(found[found.drifted & (found.kind == "feature")].name)


def drift(path, options, rng):
    """Train on a random half. Change each column of the other half in each way that suits it."""
    X, y = read(path)
    first = rng.permutation(len(X)) < len(X) // 2
    model, new = BayesClassifier(options.model).fit(X[first], y[first]), X[~first]
    unchanged = model.drift(new)
    names = list(unchanged.name[:-1])
    numbers = [name for name in names if new[name].dtype.kind in "if" and new[name].nunique() > 2]
    words = [name for name in names if new[name].dtype.kind not in "if"]
    dates = set(model.explain().query("type == 'date'").iloc[:, 0])
    changes = {
        "shifted": {name: new[name] + new[name].std() for name in numbers},
        "zeroed": dict.fromkeys(numbers, 0),
        "blanked": dict.fromkeys(names, np.nan),
        "recoded": {
            name: new[name].str.replace(r"(\w+)", r"x\1", regex=True)
            for name in set(words) - dates
        },
    }
    line = f"halves: {unchanged.drifted.sum()} flagged, highest PSI {unchanged.psi.max():.3f}"
    passed = not unchanged.drifted.any()
    for how, columns in changes.items():
        missed = set(columns) - flagged(model, new.assign(**columns))
        line += f"; {how} {len(columns) - len(missed)}/{len(columns)}"
        line += f" (not {', '.join(sorted(missed))})" * bool(missed)
        passed &= not missed
    return line, passed


def leaks(path, options, rng):
    """Plant a 98% copy of the label and a column that one class fills. Name any other leak."""
    X, y = read(path)
    planted = {
        "planted_copy": y.where(rng.random(len(y)) >= 0.02, other_labels(y, rng)),
        "planted_filled": pd.Series(rng.random(len(y))).where(y == y.value_counts().index[1]),
    }
    found = BayesClassifier(options.model).check(X.assign(**planted), y).query("kind == 'leak'")
    others = found[~found.column.isin(list(planted))]
    n_found = len(found) - len(others)
    return " ".join([f"{n_found}/2 planted.", *others.message]), n_found == 2


def other_labels(y, rng):
    classes, codes = np.unique(y, return_inverse=True)
    return classes[(codes + rng.integers(1, len(classes), len(y))) % len(classes)]


def labels(path, options, rng):
    """Flip some labels, and see how many of as many first suspects are those rows."""
    X, y = read(path)
    model = BayesClassifier(options.model)
    share = model.check(X, y).attrs["counts"]["suspect_label"] / len(y)
    flipped = rng.permutation(len(y)) < round(FLIPPED_SHARE * len(y))
    found = model.check(X, y.where(~flipped, other_labels(y, rng)))
    first = found.query("kind == 'suspect_label'").row[: flipped.sum()].to_numpy(int) - 1
    hits, is_clean = flipped[first].sum(), share <= MAX_CLEAN_SUSPECTS
    line = (
        f"{hits}/{len(first)} first suspects are among the {flipped.sum()} flipped "
        f"({hits / max(len(first), 1):.0%}); {share:.1%} suspects before{', clean' * is_clean}"
    )
    return line, hits > len(first) / 2 or not is_clean


def time(path, options, rng):
    """Compare the least processor seconds of whole commands."""

    def seconds(*arguments):
        runs = []
        for _ in range(options.repeats):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [sys.executable, "-m", "nbcli", *map(str, arguments)]
            subprocess.run(command, check=True, capture_output=True)
            runs.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        return min(runs)

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.joblib")
        train = seconds("train", path, "--model", options.model, "-o", model)
        check = seconds("check", path, "--model", options.model)
        predict, drift = seconds("predict", model, path), seconds("drift", model, path)
    line = (
        f"check/train {check:.2f}/{train:.2f} = {check / train:.2f}; "
        f"drift/predict {drift:.2f}/{predict:.2f} = {drift / predict:.2f}"
    )
    return line, check <= MAX_CHECK_RATIO * train and drift <= MAX_DRIFT_RATIO * predict


def main():
    runs = {run.__name__: run for run in (drift, leaks, labels, time)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", choices=runs)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3, help="of each timed command")
    options, missed = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    for path in options.tables:
        line, passed = runs[options.run](path, options, np.random.default_rng(options.seed))
        print(f"{path.stem:14} {'ok    ' if passed else 'MISSED'} {line}", flush=True)
        missed += not passed
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
