"""Making the trees' axes from a sample: those that a column always gets, and those that it may."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.statistics import information
from nbcli.models.auto.boosting import screening
from nbcli.models.auto.boosting.axes import Derived
from nbcli.models.auto.boosting.quantities import DATE_PARTS, Quantity
from nbcli.models.auto.boosting.screening import Key
from nbcli.models.auto.boosting.target_encoding import STRENGTH, Shares
from nbcli.models.auto.grid import CODES, GAP, MAX_VALUES, Views, bins_at
from nbcli.models.auto.sample import Sample

MAX_SHARE_CLASSES = 4  # the commonest classes, whose shares get axes
MAX_GRID_AXES = 512  # the most informative
MAX_WIDE = 32  # categories that get shares
MIN_BINS, MAX_BINS, BIN_ROWS = 32, 254, 40
SHARE_BINS = 64
CUTTING_ROWS = 8_000
WORDS = 16  # of each text that get an axis: so many of the commonest, and of the most telling
MIN_CODES = 8  # the values of a number that may be a code
MIN_CODE_ROWS = 3  # for each of those values, on average
BANDS = 4  # of a number in a pair of keys


def grid_views(sample: Sample) -> Views:
    """View each number in bins, and each category in the order of each class's share."""
    axes, bins, batch = [], [], sample.batch.spread(50_000)
    for axis in (
        np.sort(ranking(sample.information)[:MAX_GRID_AXES]).tolist() if sample.n_axes else []
    ):
        if batch.basis.axes[axis].cuts is not None:
            places = sample.places(axis, _n_bins(sample))
            found = [bins_at(np.append(places, sample.sharp[axis]))]
        else:
            counts = by_class(
                batch.codes[axis], CODES, batch.rows.labels, batch.n_classes, batch.rows.weights
            )
            found = _orders(counts[:GAP], _share_classes(sample))
        axes += [axis] * len(found)
        bins += found
    return Views(np.array(axes, np.intp), np.array(bins, np.uint8).reshape(-1, CODES))


def usual_sources(sample: Sample) -> list[Derived]:
    """Derive each date's parts, each wide category's shares, and each text's words."""
    task = sample.batch.basis.task
    found = [
        cut(Quantity(kind, (j,)), sample)
        for j in sorted(task.dates)
        if j in sample.batch.basis.features
        for kind in DATE_PARTS
    ]
    wide = [key for key in _categories(sample) if len(key.constants) > MAX_VALUES]
    found += [cut(_shares(sample, (key,)), sample) for key in wide[:MAX_WIDE]]
    for j in task.domain.of_kind("text"):
        words = replace(_shares(sample, ()), text=j, word_keys=np.arange(task.domain.sizes[j]))
        found += [cut(words, sample), *(cut(word, sample) for word in _words(sample, j))]
    return list(filter(None, found))


def screened_sources(sample: Sample, errors: Array) -> list[Derived]:
    """Derive whatever explains the residuals, (outputs, rows), of the sample's first rows."""
    n_rows, task = errors.shape[1], sample.batch.basis.task
    numbers = [j for j in _by_information(sample) if task.domain.kinds[j] == "number"]
    codes = [
        Quantity("day" if j in task.dates else "number", (j,))
        for j in numbers
        if _may_be_code(sample, j)
    ]
    code_keys = [Key.of(quantity, sample, n_rows) for quantity in codes[: 2 * screening.MAX_KEYS]]
    code_keys = [key for key in code_keys if MIN_CODES <= key.size <= n_rows / MIN_CODE_ROWS]
    chosen = screening.best_keys(sample, errors, code_keys)
    useful = {candidate.parts[0].features for candidate in chosen}
    keys = [key for key in code_keys if key.quantity.features in useful][:4]
    keys += [
        Key.of(quantity, sample, n_rows) for quantity in _plain_keys(sample)[: screening.MAX_KEYS]
    ]
    keys += [key for key in code_keys if key.quantity.features not in useful][:4]
    chosen += screening.best_interactions(sample, errors, [key for key in keys if key.size > 1])
    sources: list[Quantity | Shares] = [_shares(sample, c.parts, c.slope) for c in chosen]
    sources += screening.best_combinations(sample, errors)
    return list(filter(None, sample.side_by_side(lambda source: cut(source, sample), sources)))


def cut(source: Quantity | Shares, sample: Sample) -> Derived | None:
    """Count a source on the sample, and cut its axes at their quantiles. A constant has none."""
    has_gaps = not all(sample.rows.observed(j).all() for j in source.features)
    if isinstance(source, Quantity):
        cuts = _cuts(source.values(sample.batch.spread(CUTTING_ROWS).rows), _n_bins(sample))
        return Derived((cuts,), has_gaps, quantity=source) if len(cuts) else None
    shares = source.with_rows(sample.rows)
    lines = shares.values(sample.batch.spread(CUTTING_ROWS).rows)
    n_bins = min(_n_bins(sample), SHARE_BINS)
    all_cuts = tuple(_cuts(line, n_bins) for line in lines)
    return Derived(all_cuts, has_gaps, shares=shares) if any(map(len, all_cuts)) else None


def _n_bins(sample: Sample) -> int:
    return min(max(len(sample) // BIN_ROWS, MIN_BINS), MAX_BINS)


def _cuts(values: Array, n_bins: int) -> Array:
    """Cut midway between values, into at most so many bins with about as many rows each."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    above = np.arange(1, len(distinct))
    if len(distinct) > n_bins:
        middles = (counts.cumsum() - counts / 2) / counts.sum()
        above = np.unique(middles.searchsorted(np.arange(1, n_bins) / n_bins).clip(1, len(above)))
    return distinct[above - 1] / 2 + distinct[above] / 2


def _share_classes(sample: Sample) -> Array:
    """Pick the classes whose shares get axes. With two classes, one says it all."""
    k = sample.batch.n_classes
    sizes = np.bincount(sample.rows.labels, sample.rows.weights, k)
    return np.array([1]) if k == 2 else np.sort(ranking(sizes)[:MAX_SHARE_CLASSES])


def _orders(counts: Array, classes: Array) -> list[Array]:
    """Order a category's codes by each class's smoothed share, and keep the different orders."""
    n_values = int(np.flatnonzero(counts.any(axis=1)).max(initial=0)) + 1
    counts, orders = counts[:n_values], {}
    shares = (counts + STRENGTH * counts.sum(axis=0) / max(counts.sum(), 1e-9)) / (
        counts.sum(axis=1, keepdims=True) + STRENGTH
    )
    for line in shares.T[classes]:
        ranks = np.argsort(ranking(line))
        orders[min(tuple(ranks), tuple(n_values - 1 - ranks))] = ranks
    padding = np.full(CODES - n_values, n_values)
    return [np.append(ranks, padding).astype(np.uint8) for ranks in orders.values()]


def _shares(sample: Sample, parts: tuple[Quantity, ...], slope: int | None = None) -> Shares:
    classes, rows = _share_classes(sample), sample.rows
    usual = (
        np.bincount(rows.labels, rows.weights, sample.batch.n_classes)[classes] / rows.mass.sum()
    )
    standard = (0.0, 1.0) if slope is None else screening.standard(sample, slope)
    return Shares(parts, classes, usual, slope, standard)


def _by_information(sample: Sample) -> list[int]:
    features = sample.batch.basis.features
    return [features[axis] for axis in ranking(sample.information)] if features else []


def _categories(sample: Sample) -> list[Quantity]:
    domain = sample.batch.basis.task.domain
    discrete = (j for j in _by_information(sample) if domain.kinds[j] == "discrete")
    return [Quantity("category", (j,), np.arange(domain.sizes[j], dtype=float)) for j in discrete]


def _may_be_code(sample: Sample, feature: int) -> bool:
    """Whether a number is a date, whose day may matter, or repeats its values often enough."""
    values = sample.rows.array(feature)[:2_000]
    repeats = len(values) - len(np.unique(values))
    is_repeated = repeats * len(sample) >= len(values) ** 2 / 2 or repeats > len(values) / 2
    return feature in sample.batch.basis.task.dates or is_repeated


def _plain_keys(sample: Sample) -> list[Quantity]:
    """List the wide categories, the parts of dates, some words, and then the other features."""
    basis, categories = sample.batch.basis, {key.features[0]: key for key in _categories(sample)}
    found = [key for key in categories.values() if len(key.constants) > MAX_VALUES][:6]
    found += [
        Quantity(kind, (j,)) for j in sorted(basis.task.dates)[:1] for kind in ("weekday", "month")
    ]
    found += [
        word for j in basis.task.domain.of_kind("text")[:1] for word in list(_words(sample, j))[:2]
    ]
    for j in _by_information(sample):
        axis = basis.features.index(j)
        if (cuts := basis.axes[axis].cuts) is not None:
            found.append(Quantity("band", (j,), cuts[np.unique(sample.places(axis, BANDS)) - 1]))
        elif len(categories[j].constants) <= MAX_VALUES:
            found.append(categories[j])
    return found


def _words(sample: Sample, feature: int) -> Iterator[Quantity]:
    """Yield the words of a text that tell the most, and those that divide the rows most evenly."""
    stats = sample.batch.basis.stats
    having = stats.tallies[feature].having
    lacking = np.maximum(stats.classes - having, 0)
    shared = np.flatnonzero(
        np.bincount(sample.rows.bag(feature).words, minlength=len(having)) >= 10
    )
    nats = (
        information(np.stack([having[shared], lacking[shared]], axis=1)) if len(shared) else shared
    )
    evenness = np.minimum(having.sum(axis=1), lacking.sum(axis=1))[shared]
    chosen = np.stack([ranking(nats)[:WORDS], ranking(evenness)[:WORDS]], axis=1).ravel()
    for word in dict.fromkeys(shared[chosen].tolist()):
        yield Quantity("word", (feature,), np.array([float(word)]))
