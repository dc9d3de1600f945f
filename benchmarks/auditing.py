"""Measure `drift`, `check` and `predict --top` on real tables, whose target is `class`.

    python benchmarks/auditing.py
    python benchmarks/auditing.py labels time --tables vote telco --model aode

The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import command_seconds as seconds

from nbcli import BayesClassifier

ROOT = Path(__file__).resolve().parent.parent
CHEAP_MODEL = "nb"  # for the columns' drift and for leaks, which no model has a part in
FLIPPED_SHARE = 0.04
MIN_CLEAN_ACCURACY, MAX_CLEAN_ROWS = 95.0, 6_000  # the forest's accuracy in the suite's baselines
MAX_PAIR_ROWS, RARE_SHARE = 3_000, 0.02
ALARM_MODELS, EXPECTED_RUNS = ("nb", "tan", "auto"), 3
TIMED_TABLES = ("birds", "telco", "default")
MAX_CHECK_RATIO, MAX_DRIFT_RATIO = 3.0, 1.0


def read(path):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    return frame.drop(columns="class"), frame["class"].astype(str)


def other_labels(y, rng):
    classes, codes = np.unique(y, return_inverse=True)
    return classes[(codes + rng.integers(1, len(classes), len(y))) % len(classes)]


def drift(path, model_name, rng):
    """Train on a random half. Change each column of the other half in each way that suits it."""
    X, y = read(path)
    is_trained = rng.permutation(len(X)) < len(X) // 2
    model = BayesClassifier(model_name or CHEAP_MODEL).fit(X[is_trained], y[is_trained])
    new = X[~is_trained]
    unchanged = model.drift(new)
    names = list(unchanged.query("kind == 'feature'").name)
    is_numeric = {name: new[name].dtype.kind in "if" for name in names}
    numbers = [name for name in names if is_numeric[name] and new[name].nunique() > 2]
    words = [name for name in names if not is_numeric[name] and not is_date(new[name])]
    changes = {
        "shifted": {name: new[name] + new[name].std() for name in numbers},
        "zeroed": dict.fromkeys(numbers, 0),
        "blanked": dict.fromkeys(names, np.nan),
        "recoded": {name: new[name].str.replace(r"(\w+)", r"x\1", regex=True) for name in words},
    }
    n_flagged = unchanged.drifted.sum() + model.drift(X[is_trained]).drifted.sum()
    line, passed = f"{n_flagged} flagged, highest PSI {unchanged.psi.max():.3f}", not n_flagged
    for how, columns in changes.items():
        found = model.drift(new.assign(**columns)).query("drifted and kind == 'feature'")
        missed = sorted(set(columns) - set(found.name))
        line += f"; {how} {len(columns) - len(missed)}/{len(columns)}"
        line += f" (not {', '.join(missed)})" * bool(missed)
        passed &= not missed
    return line, passed


def is_date(cells):
    return cells.dropna().str.match(r"\d+[-/]\d+[-/]\d+").all()


def leaks(path, model_name, rng):
    """Plant a 98% copy of the label, and a column that one class fills. Name any other leak."""
    X, y = read(path)
    planted = {
        "planted_copy": y.where(rng.permutation(len(y)) >= 0.02 * len(y), other_labels(y, rng)),
        "planted_filled": pd.Series(rng.random(len(y))).where(y == y.value_counts().index[1]),
    }
    findings = BayesClassifier(model_name or CHEAP_MODEL).check(X.assign(**planted), y)
    found = findings.query("kind == 'leak'")
    others = found[~found.column.isin(list(planted))]
    n_found = len(found) - len(others)
    return " ".join([f"{n_found}/2 planted, {len(others)} other.", *others.message]), n_found == 2


def pairs(path, model_name, rng):
    """Plant two amounts that differ only in one class's rows. Name any other leak."""
    X, y = read(path)
    X, y = X[(chosen := rng.permutation(len(y)) < MAX_PAIR_ROWS)], y[chosen]
    y = y == y.value_counts().index[1]
    billed = rng.lognormal(6, 1, len(y)).round(2)
    paid = (billed * np.where(y, rng.uniform(0.7, 0.95, len(y)), 1)).round(2)
    model = BayesClassifier(model_name or "auto")
    before, after = (
        model.check(table, y).query("kind == 'leak'").message
        for table in (X, X.assign(billed=billed, paid=paid))
    )
    is_found = after.str.contains("'billed' and 'paid'").any()
    return " ".join([f"{is_found:d}/1 planted, {len(before)} other.", *before]), is_found


def alarms(path, model_name, rng):
    """Count the drift in unchanged rows, and see a rare class's predictions grow fivefold."""
    X, y = read(path)
    is_rare, is_new = (y == y.value_counts().index[1]).to_numpy(), rng.random(len(y)) < 0.5

    def drawn(pool, share, size):
        sizes = {True: (n := rng.binomial(size, share)), False: size - n}
        pools = {kind: np.flatnonzero(pool & (is_rare == kind)) for kind in sizes}
        return np.concatenate([rng.permutation(pools[kind])[: sizes[kind]] for kind in sizes])

    most = np.count_nonzero(~is_rare) // 2
    n_flagged = n_runs = n_grown = n_caught = 0
    for name in [model_name] if model_name else ALARM_MODELS:
        trained = drawn(~is_new, RARE_SHARE, min(most, MAX_CLEAN_ROWS))
        model = BayesClassifier(name).fit(X.iloc[trained], is_rare[trained])
        for size in (100, 500, min(most, 2_000)) * 4:
            n_flagged += model.drift(X.iloc[drawn(is_new, RARE_SHARE, size)]).drifted.any()
            n_runs += 1
        # The predicted share is what drift sees, so the rows are drawn by their predictions.
        truth, is_rare = is_rare, model.predict(X)
        share, size = is_rare[trained].mean(), min(most, 2_000)
        if 0.005 <= share <= 0.04 and (is_rare & is_new).sum() >= 5 * share * size:
            n_caught += model.drift(X.iloc[drawn(is_new, 5 * share, size)]).drifted.iloc[-1]
            n_grown += 1
        is_rare = truth
    line = f"{n_flagged}/{n_runs} false alarms; {n_caught}/{n_grown} rises caught"
    return line, n_flagged <= n_runs / 20 and n_caught == n_grown


def expected(path, model_name, rng):
    """See how often the interval of `predict --top` holds the list's true count."""
    X, y = read(path)
    label, found = y.value_counts().index[1], {}
    for name in [model_name] if model_name else ALARM_MODELS:
        held = []
        for _ in range(EXPECTED_RUNS):
            trained, new = np.array_split(rng.permutation(len(y))[:MAX_CLEAN_ROWS], 2)
            model = BayesClassifier(name).fit(X.iloc[trained], y.iloc[trained])
            for top in ("1%", "5%", "20%"):
                listed = model.predictions(X.iloc[new], class_=label, top=top)
                _, low, high = listed.attrs["expected"].values()
                held.append(low <= (y[listed.index] == label).sum() <= high)
        found[name] = held
    line = "; ".join(f"{name} {sum(held)}/{len(held)}" for name, held in found.items())
    return line, all(np.mean(held) >= 0.75 for held in found.values())


def labels(path, model_name, rng):
    """Flip some labels, and see how many of as many first suspects are those rows."""
    X, y = read(path)
    is_flipped = rng.permutation(len(y)) < round(FLIPPED_SHARE * len(y))
    flipped_labels = y.where(~is_flipped, other_labels(y, rng))
    findings = BayesClassifier(model_name or "auto").check(X, flipped_labels)
    first = findings.query("kind == 'suspect_label'").row[: is_flipped.sum()].to_numpy(int) - 1
    n_hits = is_flipped[first].sum()
    line = f"{n_hits} of the first {len(first)} suspects are among {is_flipped.sum()} flipped rows"
    return line, n_hits > len(first) / 2


def time(path, model_name, rng):
    """Compare the processor seconds of whole commands. The quick ones get their best of three."""
    with tempfile.TemporaryDirectory() as folder:
        model, flags = Path(folder, "model.joblib"), ("--model", model_name or "auto")
        train, check = seconds("train", path, *flags, "-o", model), seconds("check", path, *flags)
        runs = [[seconds(name, model, path) for name in ("predict", "drift")] for _ in range(3)]
    predict, drift = np.min(runs, axis=0)
    line = (
        f"check/train {check:.2f}/{train:.2f} = {check / train:.2f}; "
        f"drift/predict {drift:.2f}/{predict:.2f} = {drift / predict:.2f}"
    )
    return line, check <= MAX_CHECK_RATIO * train and drift <= MAX_DRIFT_RATIO * predict


def default_tables(job, shared):
    if job is time:
        return [shared / "work" / f"{name}.csv" for name in TIMED_TABLES]
    if job is not labels:
        return sorted(shared.glob("work/*.csv"))
    baselines = pd.read_csv(shared / "suite/baselines.tsv", sep="\t")
    clean = baselines[(baselines.model == "forest") & (baselines.accuracy >= MIN_CLEAN_ACCURACY)]
    paths = [shared / "suite" / f"{name}.csv" for name in clean.table]
    return [path for path in paths if len(read(path)[1]) <= MAX_CLEAN_ROWS]


def main():
    jobs = {job.__name__: job for job in (drift, alarms, leaks, pairs, labels, expected, time)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(jobs)}; default all")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--tables", nargs="+", default=[], help="names in work/ or suite/")
    parser.add_argument("--model", help="in place of each job's own")
    parser.add_argument("--seed", type=int, default=0)
    options, n_missed = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    named = [path for name in options.tables for path in options.shared.glob(f"*/{name}.csv")]
    for name in options.jobs or jobs:
        print(f"\n{name}: {jobs[name].__doc__}")
        for path in named or default_tables(jobs[name], options.shared):
            line, passed = jobs[name](path, options.model, np.random.default_rng(options.seed))
            print(f"{path.stem:14} {'ok    ' if passed else 'MISSED'} {line}", flush=True)
            n_missed += not passed
    sys.exit(bool(n_missed))


if __name__ == "__main__":
    main()
