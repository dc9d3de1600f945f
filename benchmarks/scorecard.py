"""The scorecard beside its peers, what true directions cost `auto`, and a very long table.

Prints Markdown tables, and exits with 1 if a target is missed. Times are processor seconds of
whole processes on one core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import command_seconds

from nbcli import BayesClassifier

PEERS = ["optbinning", "ebm"]
MAX_MONOTONE_COST, MAX_MEMORY_GROWTH = 1.01, 1.5
ONE_CORE = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def show(frame):
    print("| " + " | ".join([frame.index.name or "", *frame.columns]) + " |")
    print("|---" * (len(frame.columns) + 1) + "|")
    for name, row in frame.iterrows():
        print(f"| {name} | " + " | ".join(f"{value:.4g}" for value in row) + " |")
    print(flush=True)


def split(path, work):
    """Write the work tables' own split: shuffle once, and test every fifth row of each class."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    shuffled = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
    is_tested = (shuffled.groupby("class").cumcount() % 5 == 0).sort_index()
    frame[~is_tested].to_csv(work / "train.csv", index=False)
    frame[is_tested].to_csv(work / "test.csv", index=False)
    return frame["class"][is_tested]


def ours(model, labels, work):
    flags = "--jobs", "1", "--quiet"
    seconds = command_seconds(
        "train", work / "train.csv", "--model", model, "-o", work / "m", *flags
    )
    command_seconds("predict", work / "m", work / "test.csv", "-o", work / "p.csv", *flags)
    found = pd.read_csv(work / "p.csv").filter(regex="^p_")
    given = found.to_numpy()[np.arange(len(found)), found.columns.get_indexer("p_" + labels)]
    return -np.log(given.clip(1e-6)).mean(), seconds


def peer(name, python, work):
    script = Path(__file__).with_name("scorecard_peers.py")
    command = [python, script, name, work / "train.csv", work / "test.csv"]
    return tuple(map(float, subprocess.check_output(command, env=ONE_CORE).split()[-3:]))


def accuracy(options, work):
    """Compare log loss and training time on the work tables that have two classes."""
    baselines = pd.read_csv(options.shared / "work/baselines.tsv", sep="\t")
    baselines = baselines.pivot(index="table", columns="model", values="log_loss")
    losses, seconds = {}, {}
    for path in sorted((options.shared / "work").glob("*.csv")):
        if options.tables and path.stem not in options.tables:
            continue
        if (labels := split(path, work)).nunique() != 2:
            continue
        found = {"scorecard": ours("scorecard", labels, work)}
        for name in options.beside:
            is_peer = name in PEERS
            found[name] = peer(name, options.python, work) if is_peer else ours(name, labels, work)
        print(path.stem, found, file=sys.stderr, flush=True)
        better = baselines.loc[path.stem, ["logistic", "stumps"]].min()
        losses[path.stem] = {"logistic or stumps": better} | {n: f[0] for n, f in found.items()}
        seconds[path.stem] = {name: figures[1] for name, figures in found.items()}
        seconds[path.stem] |= {f"{n}, fit alone": found[n][2] for n in found if n in PEERS}
    ratios = {}
    for title, figures in {"log loss": losses, "seconds": seconds}.items():
        frame = pd.DataFrame(figures).T.rename_axis(title)
        ratios[title] = frame.apply(lambda other, own=frame.scorecard: geometric_mean(own / other))
        frame.loc["scorecard over it"] = ratios[title]
        show(frame)
    yield "log loss at most the better baseline's", ratios["log loss"]["logistic or stumps"] <= 1
    for name in options.beside:
        yield f"trains faster than {name}", ratios["seconds"][name] <= 1


def made_up(shape, n_rows, seed):
    """Draw rows whose risk rises with a and b and falls with c, in one of three ways."""
    rng = np.random.default_rng(seed)
    a, b, c, d, noise = rng.normal(size=(5, n_rows))
    b, kind = 0.6 * a + 0.8 * b, rng.integers(6, size=n_rows)
    log_odds = np.sin(2 * d) + 0.3 * (kind % 3) - 1.5
    if shape == "linear":
        log_odds += a + 0.5 * b - 0.8 * c
    elif shape == "steps":
        log_odds += 1.5 * (a > 0.5) + np.maximum(b, 0) - np.tanh(3 * c)
    else:
        log_odds += np.maximum(a, b) * (1 + (kind > 2)) - c * (d > 0)
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "noise": noise}).round(4)
    frame["kind"] = np.array(list("uvwxyz"))[kind]
    risk = 1 / (1 + np.exp(-log_odds))
    return frame, np.where(rng.random(n_rows) < risk, "bad", "good"), risk


def monotone(options, work):
    """Measure auto's expected log loss with the true directions over that without."""
    ratios = {}
    for n_rows in (1_000, 5_000, 30_000):
        for shape in ("linear", "steps", "interacting"):
            frame, labels, _ = made_up(shape, n_rows, seed=n_rows)
            new, _, risk = made_up(shape, 30_000, seed=1)
            losses = []
            for directions in (None, {"a": "up", "b": "up", "c": "down"}):
                model = BayesClassifier(class_="bad", monotone=directions).fit(frame, labels)
                logs = np.log(model.predict_proba(new))
                losses.append(-(risk * logs[:, 0] + (1 - risk) * logs[:, 1]).mean())
            ratios.setdefault(f"{n_rows:,} rows", {})[shape] = losses[1] / losses[0]
    show(frame := pd.DataFrame(ratios).rename_axis("with directions over without"))
    mean = geometric_mean(frame.to_numpy())
    yield f"true directions cost at most 1% (ratio {mean:.4f})", mean <= MAX_MONOTONE_COST


def long_table(options, work):
    """Measure the time and the peak memory of training on a million rows and on ten million."""
    figures, path = {}, work / "long.csv"
    for million in range(10):
        frame, labels, _ = made_up("steps", 1_000_000, million)
        frame.assign(y=labels).to_csv(path, mode="a", header=not million, index=False)
        for model in ("scorecard", "auto") if million in (0, 9) else ():
            arguments = ["train", path, "--model", model, "-o", work / "m", "--quiet"]
            command = [sys.executable, "-m", "nbcli", *arguments]
            usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert usage[1] == 0, command
            seconds, megabytes = usage[2].ru_utime + usage[2].ru_stime, usage[2].ru_maxrss / 1024
            figures[f"{model}, {million + 1} million"] = {"seconds": seconds, "MB": megabytes}
    show(frame := pd.DataFrame(figures).T.rename_axis("training"))
    growth = frame.MB["scorecard, 10 million"] / frame.MB["scorecard, 1 million"]
    yield f"ten times the rows take {growth:.2f} times the memory", growth <= MAX_MEMORY_GROWTH
    slower = frame.seconds["scorecard, 10 million"] / frame.seconds["auto, 10 million"]
    yield "no slower than auto on ten million rows", slower <= 1


def main():
    parts = {"accuracy": accuracy, "monotone": monotone, "long": long_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--beside", nargs="*", default=[*PEERS, "auto"], help="peers and models")
    parser.add_argument("--tables", nargs="+", help="only these work tables")
    parser.add_argument("--python", default=sys.executable, help="one that has the peers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        targets = [found for name in options.only for found in parts[name](options, Path(work))]
    for target, is_met in targets:
        print(f"{'Met' if is_met else 'MISSED'}: {target}.")
    sys.exit(not all(is_met for _, is_met in targets))


if __name__ == "__main__":
    main()
