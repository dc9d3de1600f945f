"""One record at a time: `predict_proba_one` of auto beside LightGBM on a frame of one row.

Both are warm, and take turns on the same rows. Prints a Markdown table of the median times, and
exits with 1 if nbcli is not at least three times as fast.
"""

import argparse
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from nbcli import BayesClassifier
from nbcli.support.errors import NbcliWarning

TABLES = ("adult", "default")
TARGET = 3
RECORDS = 500
ROUNDS = 5


def median_microseconds(function, inputs) -> float:
    times = []
    for item in inputs:
        start = time.perf_counter()
        function(item)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def measure(path: Path) -> tuple[float, float]:
    """Give the microseconds that nbcli and LightGBM take for one record of a table."""
    table = pd.read_csv(path)
    features, labels = table.iloc[:, :-1], table.iloc[:, -1]
    words = features.select_dtypes(exclude="number")
    coded = features.astype(dict.fromkeys(words, "category"))
    model = BayesClassifier().fit(features, labels)
    peer = LGBMClassifier(verbose=-1, n_jobs=1).fit(coded, labels)  # one row needs no threads
    records = features[:RECORDS].to_dict("records")
    frames = [coded[i : i + 1] for i in range(RECORDS)]  # made beforehand, in LightGBM's favour
    alone = [list(model.predict_proba_one(record).values()) for record in records]
    np.testing.assert_allclose(alone, model.predict_proba(features[:RECORDS]), atol=1e-9, rtol=0)
    rounds = [
        (
            median_microseconds(model.predict_proba_one, records),
            median_microseconds(peer.predict_proba, frames),
        )
        for _ in range(ROUNDS)
    ]
    ours, theirs = zip(*rounds)
    return statistics.median(ours), statistics.median(theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    shared = parser.parse_args().shared
    warnings.simplefilter("ignore", NbcliWarning)
    print("| Table | `predict_proba_one` | LightGBM | Times as fast |\n|---|--:|--:|--:|")
    ratios = []
    for name in TABLES:
        ours, theirs = measure(shared / "work" / f"{name}.csv")
        ratios.append(theirs / ours)
        missed = "" if ratios[-1] >= TARGET else f" (missed: {TARGET})"
        print(
            f"| {name} | {ours:,.0f} µs | {theirs:,.0f} µs | {ratios[-1]:.1f}{missed} |", flush=True
        )
    return min(ratios) < TARGET


if __name__ == "__main__":
    sys.exit(main())
