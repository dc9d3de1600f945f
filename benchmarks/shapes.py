"""Write a made-up table of another shape: `python shapes.py NAME OUT.csv`.

NAME is measurements, wide, documents, or so many columns by so many classes, such as 300x5.
"""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv

rng = np.random.default_rng(0)


def measurements() -> pa.Table:
    """A million rows of 30 correlated measurements with four decimals, in 5 classes."""
    labels = rng.integers(5, size=1_000_000)
    mixing = np.eye(30) + 0.2 * rng.normal(size=(30, 30))
    values = rng.normal(size=(len(labels), 30)) @ mixing + 0.3 * rng.normal(size=(5, 30))[labels]
    return labelled({f"x{j:02}": line.round(4) for j, line in enumerate(values.T)}, labels)


def wide() -> pa.Table:
    """20,000 rows of 500 columns with 2 to 8 values, in 3 classes."""
    labels, columns = rng.integers(3, size=20_000), {}
    for j in range(500):
        size = int(rng.choice([2, 3, 4, 6, 8]))
        shares = rng.dirichlet(np.full(size, 20.0), 3).cumsum(axis=1)[labels]
        codes = np.minimum((shares < rng.random((len(labels), 1))).sum(axis=1), size - 1)
        columns[f"f{j:03}"] = pa.array([f"v{i}" for i in range(size)]).take(codes)
    return labelled(columns, labels)


def documents() -> pa.Table:
    """100,000 texts of about 100 words, from 50,000 words under Zipf's law, in 4 classes."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(50_000)])
    shares = rng.lognormal(0, 0.5, (4, len(words))) / np.arange(1, len(words) + 1)
    cumulative = (shares / shares.sum(axis=1, keepdims=True)).cumsum(axis=1)[:, :-1]
    labels = rng.integers(4, size=100_000)
    drawn = (words[cumulative[c].searchsorted(rng.random(rng.integers(20, 180)))] for c in labels)
    return labelled({"text": [" ".join(text).capitalize() + "." for text in drawn]}, labels)


def chained(n_columns: int, n_classes: int) -> pa.Table:
    """200,000 rows of categories, each of which depends on the class and on the one before it."""
    labels, columns = rng.integers(n_classes, size=200_000), {}
    codes = np.zeros(len(labels), np.intp)
    for j in range(n_columns):
        size = int(rng.choice([2, 3, 4, 6, 8, 12, 20]))
        common, by_class = (rng.dirichlet(np.full(size, 0.7), (k, 20)) for k in (1, n_classes))
        shares = (0.75 * common + 0.25 * by_class).cumsum(axis=2)[labels, codes]
        codes = np.minimum((shares < rng.random((len(labels), 1))).sum(axis=1), size - 1)
        columns[f"f{j:03}"] = pa.array([f"v{i}" for i in range(size)]).take(codes)
    return labelled(columns, labels)


def labelled(columns: dict[str, object], labels: np.ndarray) -> pa.Table:
    return pa.table(
        columns | {"class": pa.array([f"c{c}" for c in range(labels.max() + 1)]).take(labels)}
    )


if __name__ == "__main__":
    name, shapes = sys.argv[1], {"measurements": measurements, "wide": wide, "documents": documents}
    table = shapes[name]() if name in shapes else chained(*map(int, name.split("x")))
    csv.write_csv(table, sys.argv[2], csv.WriteOptions(quoting_style="none"))
