"""Finding two columns that give the target away together, though neither does alone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from nbcli.auditing.findings import Finding
from nbcli.columns.profile.measures import quoted
from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.folds import Plan
from nbcli.core.rows import Rows
from nbcli.learning.dataset import Dataset
from nbcli.learning.leaks import SCREEN_SLACK, leak_accuracy
from nbcli.learning.records.reliance import Reliance
from nbcli.learning.train import learn
from nbcli.settings import Settings
from nbcli.support.errors import shown

N_INTERACTIONS = 3  # the strongest, which are tested
N_FEATURES = 3  # the most important, each pair of which is tested
TRAINING_ROWS = 1_000, 20_000  # a pair that does poorly with the first is not given the second

Pair = tuple[int, int]


def strongest_pairs(reliance: Reliance, leaking: Collection[int]) -> list[Pair]:
    """Choose the pairs that a model relies on most, among the features that do not leak alone."""
    pairs = [p.features for p in reliance.interactions if not set(p.features) & set(leaking)]
    ranked = [j for j in ranking(reliance.importance).tolist() if j not in leaking]
    important = combinations(sorted(ranked[:N_FEATURES]), 2)
    return list(dict.fromkeys([*pairs[:N_INTERACTIONS], *important]))


def leaking_pairs(data: Dataset, plan: Plan, pairs: list[Pair], seed: int) -> Iterator[Finding]:
    """Train `auto` on each pair alone, and hold it to the standard of a column that leaks.

    The rows must be shuffled. Of the leaking pairs that share a column, only the best is given.
    """
    rows, named = data.rows(), set[int]()
    accuracies = {pair: _accuracy(data, rows, plan.split(0), pair, seed) for pair in pairs}
    for pair in sorted(pairs, key=lambda pair: -accuracies[pair]):
        if accuracies[pair] and named.isdisjoint(pair):
            named.update(pair)
            first, second = names = [data.schema.features[j].name for j in pair]
            message = (
                f"Columns {shown(first)} and {shown(second)} together give the target "
                f"{shown(data.schema.target.name)} away: by themselves they get "
                f"{accuracies[pair]:.1%} of held-out rows right. If one is not known at the time "
                f"of prediction, pass --ignore {quoted(first)} or --ignore {quoted(second)}."
            )
            details = {"accuracy": accuracies[pair], "columns": names}
            yield Finding("leak", message, first, details=details)


def _accuracy(data: Dataset, rows: Rows, split: Sequence[Array], pair: Pair, seed: int) -> float:
    """Give a pair's `leak_accuracy` on the tested rows of a split."""
    schema = replace(data.schema, features=tuple(data.schema.features[j] for j in pair))
    rows, k = replace(rows, columns=tuple(rows.columns[j] for j in pair)), len(schema.classes)
    for size, slack in zip(TRAINING_ROWS, (SCREEN_SLACK, 0.0)):
        trained, tested = (rows[_balanced(rows.labels, index, size)] for index in split)
        fitted = learn(Dataset.of_rows(trained, schema, data.workers), Settings(seed=seed))
        is_right = fitted.scores(tested).argmax(axis=1) == tested.labels
        recalls = ratio(*(np.bincount(tested.labels, w, k) for w in (is_right, None)))
        sizes = np.bincount(rows.labels[split[1]], minlength=k)
        if not (accuracy := leak_accuracy(recalls * sizes, sizes, slack)):
            break
    return accuracy


def _balanced(labels: Array, index: Array, size: int) -> Array:
    """Take so many of some shuffled rows, from each class in turn, so that none is too rare."""
    index = index[np.argsort(labels[index], kind="stable")]
    turns = np.arange(len(index)) - labels[index].searchsorted(labels[index])
    return np.sort(index[np.argsort(turns, kind="stable")[:size]])
