"""Making the trees' axes from a sample: those that a column always gets, and those that it may."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.binning import quantile_cuts
from nbcli.core.statistics import information
from nbcli.models.auto import params
from nbcli.models.auto.binning import bins_at, ranks_of
from nbcli.models.auto.features import screening
from nbcli.models.auto.features.quantities import DATE_PARTS, Quantity
from nbcli.models.auto.features.screening import Key
from nbcli.models.auto.features.target_encoding import TargetEncoder
from nbcli.models.auto.features.tree_axes import Derived, source_formulas
from nbcli.models.auto.sample import Sample
from nbcli.scorer.contexts import Views
from nbcli.scorer.formulas import CODES

MAX_ENCODED_WORD_USES = 1 << 20  # in all texts; each takes some hundred bytes while it is encoded


def views(sample: Sample) -> Views:
    """View each number in bins, and each category in the order of each class's share.

    The rows that judge the trees first have no say in that order, or it would tell their labels.
    """
    axes, bins, batch = [], [], sample.some
    is_free = np.arange(len(batch)) >= 2 * params.PILOT_HELD_OUT * len(batch)
    classed = batch.rows.labels, batch.n_classes, batch.rows.mass * is_free
    for axis in np.sort(ranking(sample.information)[: params.TREE_AXES]).tolist():
        if batch.basis.axes[axis].is_ordered:
            found = [bins_at(np.append(sample.places(axis, _n_bins(sample)), sample.sharp[axis]))]
        else:
            counts = by_class(batch.codes[axis], CODES, *classed)[: len(sample.weights[axis])]
            found = _orders(counts, _classes(sample))
        axes += [axis] * len(found)
        bins += found
    return Views(np.array(axes, np.intp), np.array(bins, np.uint8).reshape(-1, CODES))


def usual(sample: Sample) -> list[Derived]:
    """Derive each date's parts, the target encodings of wide categories and of texts, and the one
    axis of each monotone feature."""
    task = sample.basis.task
    dates = sorted(task.dates.intersection(sample.basis.features))
    found: list[Quantity | TargetEncoder] = [Quantity(p, (j,)) for j in dates for p in DATE_PARTS]
    wide = [key for key in _categories(sample) if len(key.constants) > params.MAX_VALUES]
    found += [_encoder(sample, (key,)) for key in wide[: params.ENCODED_CATEGORIES]]
    for j in task.domain.of_kind("text"):
        found.append(replace(_encoder(sample, ()), text=j, word_keys=_word_keys(sample, j)))
        found += _words(sample, j)
    for j in task.directions:
        ranked = j in task.orders
        found.append(
            Quantity("category", (j,), ranks_of(j, task)) if ranked else Quantity("number", (j,))
        )
    return [
        replace(derived, direction=task.directions.get(derived.source.features[0], 0))
        for derived in _derived(found, sample)
    ]


def screened(sample: Sample, errors: Array) -> list[Derived]:
    """Derive whatever explains the residuals, (outputs, rows), of the sample's first rows."""
    rows, task, most = sample.rows[: errors.shape[1]], sample.basis.task, params.PAIRED_KEYS
    numbers = [j for j in _by_information(sample) if task.domain.kinds[j] == "number"]
    codes = [j for j in numbers if j in task.dates or _repeats(sample, j)][: 2 * most]
    quantities = (Quantity("day" if j in task.dates else "number", (j,)) for j in codes)
    code_keys = [Key.of(quantity, rows, task.domain) for quantity in quantities]
    code_keys = [
        k for k in code_keys if params.MIN_CODES <= k.size <= len(rows) / params.MIN_CODE_ROWS
    ]
    chosen = screening.best_keys(sample, errors, code_keys)
    useful = {candidate.parts[0].features for candidate in chosen}
    keys = [key for key in code_keys if key.quantity.features in useful][:4]
    keys += [Key.of(quantity, rows, task.domain) for quantity in _plain_keys(sample)[:most]]
    keys += [key for key in code_keys if key.quantity.features not in useful][:4]
    chosen += screening.best_interactions(sample, errors, [key for key in keys if key.size > 1])
    n_bands = min(math.isqrt(len(rows) // params.GRID_CELL_ROWS), params.ENCODED_BINS)
    bands = (_bands(sample, j, n_bands) for j in numbers[: params.GRID_NUMBERS])
    chosen += screening.best_grids(sample, errors, [Key.of(b, rows, task.domain) for b in bands])
    encoders = [_encoder(sample, candidate.parts, candidate.slope) for candidate in chosen]
    return _derived([*encoders, *screening.best_combinations(sample, errors)], sample)


def _derived(sources: list[Quantity | TargetEncoder], sample: Sample) -> list[Derived]:
    """Count sources on the sample, and cut their axes at the quantiles. A constant has none."""
    domain, some = sample.basis.task.domain, sample.batch.spread(params.CUTTING_ROWS).rows

    def cut(source: Quantity | TargetEncoder) -> Derived:
        has_gaps, n_bins = (
            not all(sample.rows.observed(j).all() for j in source.features),
            _n_bins(sample),
        )
        if isinstance(source, TargetEncoder):
            source, n_bins = source.with_rows(sample.rows, domain), min(n_bins, params.ENCODED_BINS)
        cuts = tuple(quantile_cuts(f.values(some), n_bins) for f in source_formulas(source, domain))
        if isinstance(source, Quantity):
            return Derived(cuts, has_gaps, quantity=source)
        return Derived(cuts, has_gaps, encoder=source)

    return [found for found in sample.side_by_side(cut, sources) if any(map(len, found.cuts))]


def _n_bins(sample: Sample) -> int:
    return int(np.clip(len(sample) // params.BIN_ROWS, *params.TREE_BINS))


def _classes(sample: Sample) -> Array:
    """Pick the classes whose target encodings get axes. With two classes, one says it all."""
    k = sample.batch.n_classes
    sizes = np.bincount(sample.rows.labels, sample.rows.weights, k)
    return np.array([1]) if k == 2 else np.sort(ranking(sizes)[: params.ENCODED_CLASSES])


def _orders(counts: Array, classes: Array) -> list[Array]:
    """Order a category's codes by each class's smoothed share, and keep the different orders."""
    n_values, orders = len(counts), {}
    prior, strength = counts.sum(axis=0) / max(counts.sum(), 1e-9), params.ENCODING_STRENGTH
    shares = (counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength)
    for line in shares.T[classes]:
        ranks = np.argsort(ranking(line))
        orders[min(tuple(ranks), tuple(n_values - 1 - ranks))] = ranks
    padding = np.full(CODES - n_values, n_values)
    return [np.append(ranks, padding).astype(np.uint8) for ranks in orders.values()]


def _encoder(
    sample: Sample, parts: tuple[Quantity, ...], slope: int | None = None
) -> TargetEncoder:
    classes, rows = _classes(sample), sample.rows
    shares = np.bincount(rows.labels, rows.weights, sample.batch.n_classes) / rows.mass.sum()
    standard = (0.0, 1.0) if slope is None else screening.standard(sample, slope)
    return TargetEncoder(parts, classes, shares[classes], slope, standard)


def _by_information(sample: Sample) -> list[int]:
    return [sample.basis.features[axis] for axis in ranking(sample.information)]


def _categories(sample: Sample) -> list[Quantity]:
    domain = sample.basis.task.domain
    discrete = (j for j in _by_information(sample) if domain.kinds[j] == "discrete")
    return [Quantity("category", (j,), np.arange(domain.sizes[j], dtype=float)) for j in discrete]


def _repeats(sample: Sample, feature: int) -> bool:
    """Whether a number repeats its values often enough to be a code."""
    values = sample.rows.array(feature)[:2_000]
    repeats = len(values) - len(np.unique(values))
    return repeats * len(sample) >= len(values) ** 2 / 2 or repeats > len(values) / 2


def _plain_keys(sample: Sample) -> list[Quantity]:
    """List the wide categories, the parts of dates, some words, and then the other features."""
    basis, categories = sample.basis, {key.features[0]: key for key in _categories(sample)}
    found = [key for key in categories.values() if len(key.constants) > params.MAX_VALUES][:6]
    found += [
        Quantity(kind, (j,)) for j in sorted(basis.task.dates)[:1] for kind in ("weekday", "month")
    ]
    found += [
        word for j in basis.task.domain.of_kind("text")[:1] for word in list(_words(sample, j))[:2]
    ]
    for j in _by_information(sample):
        if j not in categories:
            found.append(_bands(sample, j, params.N_BANDS))
        elif len(categories[j].constants) <= params.MAX_VALUES:
            found.append(categories[j])
    return found


def _bands(sample: Sample, feature: int, n_bands: int) -> Quantity:
    axis = sample.basis.features.index(feature)
    cuts = sample.basis.axes[axis].cuts
    assert cuts is not None
    return Quantity("band", (feature,), cuts[sample.places(axis, n_bands) - 1])


def _word_keys(sample: Sample, feature: int) -> Array:
    """Number a text's words, but give -1 to those that tell the least for the memory they take."""
    stats, texts = sample.basis.stats, sample.basis.task.domain.of_kind("text")
    having = stats.tallies[feature].having
    uses = np.bincount(sample.rows.bag(feature).words, minlength=len(having))
    keys, budget = np.arange(len(having)), MAX_ENCODED_WORD_USES / len(texts)
    if uses.sum() > budget:
        nats = information(np.stack([having, np.maximum(stats.classes - having, 0)], axis=1))
        order = ranking(nats / np.sqrt(uses.clip(1)))
        keys[order[uses[order].cumsum() > budget]] = -1
    return keys


def _words(sample: Sample, feature: int) -> Iterator[Quantity]:
    """Yield the words of a text that tell the most, and those that divide the rows most evenly."""
    stats = sample.basis.stats
    having = stats.tallies[feature].having
    lacking = np.maximum(stats.classes - having, 0)
    shared = np.flatnonzero(
        np.bincount(sample.rows.bag(feature).words, minlength=len(having)) >= params.MIN_WORD_ROWS
    )
    nats = (
        information(np.stack([having[shared], lacking[shared]], axis=1)) if len(shared) else shared
    )
    evenness = np.minimum(having.sum(axis=1), lacking.sum(axis=1))[shared]
    chosen = np.stack(
        [ranking(nats)[: params.N_WORDS], ranking(evenness)[: params.N_WORDS]], axis=1
    ).ravel()
    for word in dict.fromkeys(shared[chosen].tolist()):
        yield Quantity("word", (feature,), np.array([float(word)]))
