"""Finding the columns that give the target away, each judged on rows that are left out in turn."""

import math
from typing import NamedTuple

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, by_class, ratio
from nbcli.core.binning import mdl_places
from nbcli.core.duplicates import observations
from nbcli.core.rows import Bag, Rows
from nbcli.support.errors import quoted, shown
from nbcli.support.messages import warn

MIN_ACCURACY = 0.965
MIN_MEAN_RECALL = 0.9  # so that naming the commonest class is not taken for a leak
MIN_CLASS_ROWS = 8  # a smaller class is left out of the mean recall
MIN_ROWS_PER_VALUE = 4  # a number with fewer, on average, is judged by its bins
MIN_GAP_PURITY = 0.98  # the share of one class among the filled cells, or among the blank ones
MIN_GAP_COVERAGE = 0.5  # the share of that class's rows that those cells hold
MAX_GAP_CHANCE = 1e-6
SCREENED_ROWS = 1_000  # a column that does poorly on these is not tried on the rest
SCREEN_SLACK = 0.1
MAX_TABLE_CELLS = 2_000_000  # rows times classes


class Leak(NamedTuple):
    """A leak is a column that gives the target away. `accuracy` is the share that it gets right."""

    column: str
    accuracy: float
    message: str


def warn_of_leaks(schema: Schema, sample: Rows) -> None:
    """Warn of each leak in a sample of the training rows, which is encoded under the schema."""
    for leak in find_leaks(schema, sample):
        warn(leak.message)


def find_leaks(schema: Schema, sample: Rows) -> list[Leak]:
    """Find the features that predict the class almost perfectly, by their values or their gaps."""
    rows, n_classes = sample.labelled(), len(schema.classes)
    if schema.latent or len(rows) < 2 * MIN_CLASS_ROWS:
        return []
    rng = np.random.default_rng(0)
    rows = rows[rng.permutation(len(rows))[: MAX_TABLE_CELLS // n_classes]]
    if schema.entity and rows.groups is not None:  # an entity's rows give each other away
        rows = rows[np.sort(np.unique(rows.groups, return_index=True)[1])]
    screened = rows[:SCREENED_ROWS]
    suspects = [
        j
        for j, column in enumerate(screened.columns)
        if _by_gaps(schema, rows, j) or column_accuracy(column, screened.labels, SCREEN_SLACK)
    ]
    if suspects:  # a row's copy would predict it from any column that has many values
        rows = observations(rows, MAX_TABLE_CELLS // n_classes, rng).rows
    leaks = []
    for j in suspects:
        name, accuracy = schema.features[j].name, column_accuracy(rows.columns[j], rows.labels)
        how = f"by itself it gets {accuracy:.1%} of {len(rows):,} held-out rows right"
        accuracy, how = _by_gaps(schema, rows, j) or (accuracy, how)
        message = (
            f"Column {shown(name)} gives the target {shown(schema.target.name)} away: {how}. If it "
            f"is not known at the time of prediction, pass --ignore {quoted(name)}."
        )
        leaks += [Leak(name, accuracy, message)] if accuracy else []
    return sorted(leaks, key=lambda leak: -leak.accuracy)


def _by_gaps(schema: Schema, rows: Rows, feature: int) -> tuple[float, str] | None:
    """Find a class that has nearly all filled cells, or blank ones. Give the accuracy and why."""
    column = rows.columns[feature]
    filled = column.present if isinstance(column, Bag) else rows.observed(feature)
    if filled.all():
        return None
    counts = by_class(filled, 2, rows.labels, len(schema.classes), None)
    sizes = counts.sum(axis=0)
    for side, state in ((1, "filled"), (0, "blank")):
        c = int(counts[side].argmax())
        inside, prior = counts[side, c], sizes[c] / len(rows)
        if not inside or prior == 1:
            continue
        purity, coverage = inside / counts[side].sum(), inside / sizes[c]
        is_pure = purity >= MIN_GAP_PURITY and 1 - purity <= (1 - prior) / 10
        is_chance = inside * math.log(prior / purity) > math.log(MAX_GAP_CHANCE)
        if is_pure and coverage >= MIN_GAP_COVERAGE and not is_chance:
            others = (counts[side].sum() - inside) / (len(rows) - sizes[c])
            how = (
                f"it is {state} in {coverage:.1%} of the rows of class {shown(schema.classes[c])}, "
                f"and in {others:.1%} of the others"
            )
            return prior * coverage + (1 - prior) * (1 - others), how
    return None


def _if_leak(right: Array, sizes: Array, slack: float = 0.0) -> float:
    """Give the accuracy if it is within `slack` of a leak's, else 0. The arrays are by class."""
    judged = sizes >= MIN_CLASS_ROWS
    if np.count_nonzero(judged) < (1 if slack > 0 else 2):
        return 0.0
    accuracy, recall = right.sum() / sizes.sum(), ratio(right, sizes)[judged].mean()
    is_leak = accuracy >= MIN_ACCURACY - slack and recall >= MIN_MEAN_RECALL - 2 * slack
    return float(accuracy) if is_leak else 0.0


def column_accuracy(column: Array | Bag, labels: Array, slack: float = 0.0) -> float:
    """Let the other rows with a row's value vote on its class, and give the accuracy of a leak.

    First each row has one vote. Then each class has the same say, which finds a rare class's leak.
    The result is 0 unless it comes within `slack` of a leak's.
    """
    values = _telling_words(column, labels) if isinstance(column, Bag) else column
    distinct, place = np.unique(values, return_inverse=True)
    counts = by_class(place, len(distinct), labels, int(labels.max()) + 1, None)
    if values.dtype.kind == "f" and len(values) < MIN_ROWS_PER_VALUE * len(distinct):
        n_known = int(np.count_nonzero(~np.isnan(distinct)))
        starts = sorted({0, *mdl_places(counts[:n_known]), n_known} - {len(distinct)})
        counts = np.add.reduceat(counts, starts)
    sizes, cells = counts.sum(axis=0), np.arange(len(counts))
    for weights in (np.ones(len(sizes)), ratio(np.ones(1), sizes)):
        votes = counts * weights
        winners = votes.argmax(axis=1)
        without_row = votes[cells, winners] - weights[winners]
        votes[cells, winners] = 0.0
        right = counts[cells, winners] * (without_row > votes.max(axis=1))
        if accuracy := _if_leak(np.bincount(winners, right, len(sizes)), sizes, slack):
            return accuracy
    return 0.0


def _telling_words(bag: Bag, labels: Array) -> Array:
    """Code each text by which it has of the words that best mark each class, or -1 if blank."""
    codes, owners, sizes = bag.present.astype(np.intp) - 1, bag.owners, np.bincount(labels)
    having = np.bincount(bag.words)
    for c in np.flatnonzero(sizes >= MIN_CLASS_ROWS) if len(having) else ():
        inside = np.bincount(bag.words[labels[owners] == c], minlength=len(having))
        lift = inside / sizes[c] - (having - inside) / max(len(labels) - sizes[c], 1)
        if lift.max() > 0.5:
            codes[owners[bag.words == lift.argmax()]] = c + 1
    return codes
