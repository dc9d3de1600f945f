"""Finding two columns that give the target away together, though neither does alone."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

import numpy as np

from nbcli.auditing.findings import Finding
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.binning import mdl_places, midpoints, quantile_cuts, to_bins
from nbcli.core.rows import Rows
from nbcli.learning.leaks import SCREEN_SLACK, SCREENED_ROWS, column_accuracy
from nbcli.learning.records.reliance import Reliance
from nbcli.support.errors import quoted, shown

N_FEATURES = 12  # the most important, each pair of which is tested
N_CORRELATED, MAX_NUMBERS = 10, 1_000  # pairs of numbers, from among so many
CONTEXTS = 4  # the bins of one number, within each of which the other is cut
MAX_CONTEXTS = 30  # the values of a category, within each of which a number is cut
EASY_MARGIN = 0.025  # of accuracy, that a pair needs on top if one column comes close by itself

Pair = tuple[int, int]


def strongest_pairs(
    schema: Schema, rows: Rows, reliance: Reliance, leaking: Collection[str]
) -> list[Pair]:
    """Choose a model's interactions, all pairs of its top features, and correlated numbers.

    Texts are left out, and so are the features that leak alone.
    """
    is_tested = [c.type != "text" and c.name not in leaking for c in schema.features]
    ranked = [j for j in ranking(reliance.importance).tolist() if is_tested[j]]
    pairs = [pair.features for pair in reliance.interactions]
    pairs += combinations(sorted(ranked[:N_FEATURES]), 2)
    pairs += _most_correlated(rows[:SCREENED_ROWS], schema.domain.of_kind("number")[:MAX_NUMBERS])
    return [(j, k) for j, k in dict.fromkeys(pairs) if is_tested[j] and is_tested[k]]


def _most_correlated(rows: Rows, numbers: Sequence[int]) -> list[Pair]:
    """Pair the numbers whose ranks agree most, such as a start and an end, or billed and paid.

    Their difference may leak though a model that reads each alone finds neither important.
    """
    ranks = rows.matrix(numbers).argsort(axis=0).argsort(axis=0) - (len(rows) - 1) / 2
    first, second = np.triu_indices(len(numbers), 1)
    best = ranking(np.abs(ranks.T @ ranks)[first, second])[:N_CORRELATED]
    return [(numbers[first[i]], numbers[second[i]]) for i in best]


def leaking_pairs(schema: Schema, rows: Rows, pairs: list[Pair]) -> Iterator[Finding]:
    """Hold each pair to the standard of a column that leaks, on shuffled and independent rows.

    Of the leaking pairs that share a column, only the best is given.
    """
    screened, named = rows[:SCREENED_ROWS], set[int]()
    accuracies = {}
    for pair in pairs:
        if _accuracy(screened, pair, SCREEN_SLACK):
            is_easy = any(column_accuracy(rows.array(j), rows.labels, SCREEN_SLACK) for j in pair)
            accuracies[pair] = _accuracy(rows, pair, -EASY_MARGIN * is_easy)
    for pair, accuracy in sorted(accuracies.items(), key=lambda item: -item[1]):
        if accuracy and named.isdisjoint(pair):
            named.update(pair)
            first, second = names = [schema.features[j].name for j in pair]
            message = (
                f"Columns {shown(first)} and {shown(second)} together give the target "
                f"{shown(schema.target.name)} away: by themselves they get {accuracy:.1%} of "
                f"{len(rows):,} held-out rows right. If one is not known at the time of "
                f"prediction, pass --ignore {quoted(first)} or --ignore {quoted(second)}."
            )
            yield Finding("leak", message, first, details={"accuracy": accuracy, "columns": names})


def _accuracy(rows: Rows, pair: Pair, slack: float) -> float:
    """Give the `column_accuracy` of the best column that can be made of a pair."""
    joined = _joined(rows.array(pair[0]), rows.array(pair[1]), rows.labels)
    return max(column_accuracy(column, rows.labels, slack) for column in joined)


def _joined(first: Array, second: Array, labels: Array) -> Iterator[Array]:
    """Yield the cells of two columns' table, and for numbers their arithmetic and a fitted line."""
    a, b = _codes(first, second, labels), _codes(second, first, labels)
    yield a * (b.max() + 2) + b
    if first.dtype.kind == second.dtype.kind == "f":
        with np.errstate(all="ignore"):
            derived = [first - second, first / second, first * second]
        known, both = ~np.isnan(derived[0]), np.stack([first, second], axis=1)
        if known.any():
            is_commonest = labels[known] == np.bincount(labels).argmax()
            centred = both[known] - both[known].mean(axis=0)
            derived.append(both @ np.linalg.lstsq(centred, is_commonest, rcond=None)[0])
        yield from derived


def _codes(column: Array, other: Array, labels: Array) -> Array:
    """Give a category's codes, or a number's bins, which are cut within each bin of the other."""
    if column.dtype.kind != "f":
        return column.astype(np.intp)
    contexts = to_bins(other, quantile_cuts(other, CONTEXTS)) if other.dtype.kind == "f" else other
    cuts, known = [np.empty(0)], ~np.isnan(column)
    for context in range(min(int(contexts.max()) + 1, MAX_CONTEXTS)):
        inside = known & (contexts == context)
        values, place = np.unique(column[inside], return_inverse=True)
        counts = by_class(place, len(values), labels[inside], int(labels.max()) + 1, None)
        cuts.append(midpoints(values, np.array(mdl_places(counts), np.intp)))
    return to_bins(column, np.unique(np.concatenate(cuts))).astype(np.intp)
