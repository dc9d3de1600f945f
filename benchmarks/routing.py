"""`auto` beside a logistic regression on TF-IDF, on short messages with many classes, in one run.

Prints a Markdown table, and exits with 1 if `auto` is less accurate or takes over half the time.
"""

import argparse
import io
import sys
from pathlib import Path

import pandas as pd
from accuracy import ROOT, output

MODELS = {"words": "logistic regression", "nbcli:auto": "auto"}
MOST_TIME = 0.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--tables", type=Path, help="a folder of CSV files of your own")
    options, all_hold = parser.parse_args(), True
    folder = options.tables or options.shared / "routing"
    lines = io.StringIO(output(options.shared / "bench/work.py", folder, *MODELS))
    names = ["table", "model", "accuracy", "log_loss", "auc", "training", "predicting"]
    found = pd.read_csv(lines, sep="\t", names=names).replace({"model": MODELS})
    print("| Table | Model | Accuracy % | Log loss | Training, processor seconds |")
    print("|---|---|---:|---:|---:|")
    for table, pair in found.groupby("table"):
        peer, auto = pair.itertuples()
        for line in peer, auto:
            figures = f"{line.accuracy:.2f} | {line.log_loss:.4f} | {line.training:.1f}"
            print(f"| {table} | {line.model} | {figures} |")
        all_hold &= auto.accuracy >= peer.accuracy and auto.log_loss <= peer.log_loss
        all_hold &= auto.training <= MOST_TIME * peer.training
    print(f"\nAs accurate, in at most {MOST_TIME} of the time: {'holds' if all_hold else 'MISSED'}")
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
