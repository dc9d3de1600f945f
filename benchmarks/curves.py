"""Learning curves of `auto` from 20 to 1,000,000 rows, on a made-up table and on real ones.

    python benchmarks/curves.py
    python benchmarks/curves.py made-up --most 200000

Each draw takes ever longer beginnings of one shuffle, and is tested on the same other rows. More
rows must never raise the log loss by over 1% beyond the noise, and one more row at a bound of the
recipe must not change it by that much either way. The exit status is 1 if they do.
"""

import argparse
import sys
import time
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from nbcli import BayesClassifier
from nbcli.models.auto import params

ROOT = Path(__file__).resolve().parent.parent
ROUND_SIZES = [20, 30, 50, 100, 200, 500, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000]
BOUNDS = [params.MIN_ROWS - 1, params.MIN_TREE_ROWS - 1, params.STRUCTURE_ROWS, 100_000]
SIZES = sorted(n for n in {*ROUND_SIZES, *BOUNDS, *(n + 1 for n in BOUNDS)} if n >= ROUND_SIZES[0])
TEST_ROWS, TOLERANCE = 10_000, 0.01
REAL = {"adult": "work/adult.csv", "housing": "work/housing.csv", "delays": "large/delays.parquet"}


def made_up(n):
    """15 numbers and 15 categories, and five classes that depend on a product, a sine, a table of
    two categories and an XOR."""
    rng = np.random.default_rng(0)
    table, x, c = rng.normal(size=(8, 8)), rng.normal(size=(15, n)), rng.integers(8, size=(15, n))
    signals = x[0] * x[1], np.sin(3 * x[2]), table[c[0], c[1]], np.sign(x[3]) * (c[2] % 2 * 2 - 1)
    shares = softmax(2 * np.array([*signals, np.zeros(n)]), axis=0)
    columns = {f"x{i}": values.round(3) for i, values in enumerate(x)}
    columns |= {f"c{i}": pd.Categorical.from_codes(v, list("abcdefgh")) for i, v in enumerate(c)}
    return pd.DataFrame(columns | {"class": (shares.cumsum(axis=0) < rng.random(n)).sum(axis=0)})


def row_losses(train, test, seed):
    """Give each test row's log loss, and the seconds of training. A class that training never saw
    would measure the draw and not the model, so it gets one row's share."""
    start = time.process_time()
    model = BayesClassifier(seed=seed).fit(train.drop(columns="class"), train["class"])
    seconds = time.process_time() - start
    is_true = model.classes_ == test["class"].to_numpy()[:, None]
    given = (model.predict_proba(test.drop(columns="class")) * is_true).sum(axis=1)
    return -np.log(np.where(is_true.any(axis=1), given, 1 / len(train)).clip(1e-6)), seconds


def change(before, after):
    """Give the mean change in the losses, (draws, rows), and twice its standard error."""
    differences = after - before[: len(after)]
    over_draws = differences.mean(axis=1).var(ddof=1) / len(after) if len(after) > 1 else 0
    over_rows = differences.mean(axis=0).var(ddof=1) / after.shape[1]
    return differences.mean(), 2 * np.sqrt(over_draws + over_rows)


def curve(frame, most):
    """Print a table's curve, and return whether it holds."""
    frame = frame.sample(frac=1, random_state=0)
    n_test = min(TEST_ROWS, len(frame) // 5)
    test, rest, found, holds = frame[:n_test], frame[n_test:], {}, True
    print("| Rows | Draws | Log loss | Change | Noise | Processor seconds | |\n|" + "---:|" * 7)
    for before, n in pairwise([None, *(n for n in SIZES if n <= min(most, len(rest)))]):
        seeds = range(int(np.clip(round(100 / n**0.4), 1, 12)))
        orders = (np.random.default_rng(seed).permutation(len(rest))[:n] for seed in seeds)
        runs = [row_losses(rest.iloc[order], test, seed) for seed, order in enumerate(orders)]
        found[n], seconds = np.array([losses for losses, _ in runs]), np.mean([s for _, s in runs])
        rise, noise = np.array(change(found[before], found[n]) if before else (0, 0))
        excess = (abs(rise) if before == n - 1 else rise) - noise
        holds &= (is_fine := excess <= TOLERANCE * found[n].mean())
        figures = f"{found[n].mean():.4f} | {rise:+.4f} | ±{noise:.4f} | {seconds:.1f}"
        print(f"| {n:,} | {len(runs)} | {figures} | {'' if is_fine else 'MISSED'} |", flush=True)
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["made-up", *REAL])
    parser.add_argument("--most", type=int, default=SIZES[-1], help="the most rows to train on")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    options, holds = parser.parse_args(), True
    warnings.simplefilter("ignore")
    for name in options.tables:
        if name in REAL:
            path = options.shared / REAL[name]
            frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
        else:
            frame = made_up(options.most + TEST_ROWS)
        print(f"\n### {name}\n")
        holds &= curve(frame, options.most)
    print(f"\nNo rise or jump of over {TOLERANCE:.0%}: {'holds' if holds else 'MISSED'}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
