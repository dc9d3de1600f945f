"""Finding the columns that give the target away, each judged on rows that are left out in turn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbcli.columns.profile.measures import quoted
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, by_class, ratio
from nbcli.core.duplicates import observations
from nbcli.core.rows import Bag, Rows
from nbcli.support.errors import shown
from nbcli.support.messages import warn

MIN_ACCURACY = 0.965
MIN_MEAN_RECALL = 0.9  # so that naming the commonest class is not taken for a leak
MIN_CLASS_ROWS = 8  # a smaller class is left out of the mean recall
MIN_ROWS_PER_VALUE = 4  # a number with fewer is judged by its neighbours
WIDE_GAP = 4.0  # times the distance to the second nearest value
MIN_GAP_PURITY = 0.98  # the share of one class among the filled cells, or among the blank ones
MIN_GAP_COVERAGE = 0.5  # the share of that class's rows that those cells hold
MAX_GAP_CHANCE = 1e-6
SCREENED_ROWS = 1_000  # a column that does poorly on these is not tried on the rest
SCREEN_SLACK = 0.1
MAX_TABLE_CELLS = 2_000_000  # rows times classes


@dataclass(frozen=True)
class Leak:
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
    screened = rows[:SCREENED_ROWS]
    suspects = [
        j
        for j in range(len(rows.columns))
        if _gap_leak(schema, rows, j) or _accuracy(screened, j, n_classes, SCREEN_SLACK)
    ]
    if not suspects:
        return []
    # A row's copy would predict it from any column that has many values.
    rows = observations(rows, MAX_TABLE_CELLS // n_classes, rng).rows
    found = (_gap_leak(schema, rows, j) or _value_leak(schema, rows, j) for j in suspects)
    return sorted(filter(None, found), key=lambda leak: -leak.accuracy)


def _leak(schema: Schema, feature: int, accuracy: float, how: str) -> Leak:
    name = schema.features[feature].name
    message = (
        f"Column {shown(name)} gives the target {shown(schema.target.name)} away: {how}. If it is "
        f"not known at the time of prediction, pass --ignore {quoted(name)}."
    )
    return Leak(name, accuracy, message)


def _value_leak(schema: Schema, rows: Rows, feature: int) -> Leak | None:
    if not (accuracy := _accuracy(rows, feature, len(schema.classes))):
        return None
    how = f"by itself it gets {accuracy:.1%} of {len(rows):,} held-out rows right"
    return _leak(schema, feature, accuracy, how)


def _gap_leak(schema: Schema, rows: Rows, feature: int) -> Leak | None:
    """Find a class that nearly all filled cells belong to, or nearly all blank ones."""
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
            return _leak(schema, feature, prior * coverage + (1 - prior) * (1 - others), how)
    return None


def _accuracy(rows: Rows, feature: int, n_classes: int, slack: float = 0.0) -> float:
    """Give a feature's leave-one-out accuracy if it comes within `slack` of a leak's, else 0."""
    counts, votes = _votes(rows, feature, n_classes)
    sizes = counts.sum(axis=0)
    judged = sizes >= MIN_CLASS_ROWS
    if np.count_nonzero(judged) < (1 if slack else 2):
        return 0.0
    for right in _rows_right(counts, votes):
        accuracy, recall = right.sum() / sizes.sum(), ratio(right, sizes)[judged].mean()
        if accuracy >= MIN_ACCURACY - slack and recall >= MIN_MEAN_RECALL - 2 * slack:
            return float(accuracy)
    return 0.0


def _rows_right(counts: Array, votes: Array) -> Iterator[Array]:
    """Count each class's rows that win the vote of the other rows in their cell.

    First each row has one vote. Then each class has the same say, which finds a rare class's leak.
    """
    for weights in (np.ones(counts.shape[1]), ratio(np.ones(1), counts.sum(axis=0))):
        weighted = votes * weights
        cells, winners = np.arange(len(votes)), weighted.argmax(axis=1)
        without_row = weighted[cells, winners] - weights[winners]
        weighted[cells, winners] = 0.0
        wins = without_row > weighted.max(axis=1)
        yield np.bincount(winners, counts[cells, winners] * wins, counts.shape[1])


def _votes(rows: Rows, feature: int, n_classes: int) -> tuple[Array, Array]:
    """Count the rows with each value, and the rows that vote on them, both (values, classes)."""
    column = rows.columns[feature]
    values = _telling_words(column, rows.labels) if isinstance(column, Bag) else column
    distinct, place = np.unique(values, return_inverse=True)
    counts = by_class(place, len(distinct), rows.labels, n_classes, None)
    if values.dtype.kind != "f":
        return counts, counts
    return counts, counts + _neighbours_votes(distinct, counts)


def _neighbours_votes(values: Array, counts: Array) -> Array:
    """Let the rows of the two values on each side of a rare number vote on it too.

    `values` rise, with any NaN last. A neighbour across a wide gap has less say, and the nearest
    has more, which breaks a tie.
    """
    n_known, steps = np.count_nonzero(~np.isnan(values)), (-2, -1, 1, 2)
    padded_values = np.pad(values[:n_known], 2, constant_values=np.inf)
    padded_counts = np.pad(counts[:n_known], ((2, 2), (0, 0)))
    gaps = np.abs([padded_values[2 + step :][:n_known] - values[:n_known] for step in steps])
    nearest, second = np.sort(gaps, axis=0)[:2]
    with np.errstate(invalid="ignore"):  # where there are too few values to have neighbours
        says = np.fmin(WIDE_GAP * second / gaps, 1.0) * np.where(gaps == nearest, 1.5, 1.0)
    says *= counts[:n_known].sum(axis=1) < MIN_ROWS_PER_VALUE
    votes = np.zeros(counts.shape)
    for step, say in zip(steps, says):
        votes[:n_known] += padded_counts[2 + step :][:n_known] * say[:, None]
    return votes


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
