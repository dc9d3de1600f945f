"""Choosing derived axes by how much of the residuals their cells explain."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.binning import quantile_cuts, to_bins
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto import params
from nbcli.models.auto.features.quantities import DATE_PARTS, PAIR_NAMES, Quantity
from nbcli.models.auto.features.target_encoding import standard_score
from nbcli.models.auto.sample import Sample
from nbcli.scorer.formulas import MIXER


class Key(NamedTuple):
    """A quantity, and each row's place among its values."""

    quantity: Quantity
    cells: Array
    size: int

    @classmethod
    def of(cls, quantity: Quantity, rows: Rows, domain: Domain) -> "Key":
        """Number the values that these rows have."""
        values = np.nan_to_num(quantity.formula(domain).values(rows), nan=-1)
        low, high = values.min(), values.max()
        if high - low < 4 * len(rows) and (values % 1 == 0).all():
            return cls(quantity, *_numbered((values - low).astype(np.intp)))
        distinct, cells = np.unique(values, return_inverse=True)
        return cls(quantity, cells, len(distinct))


class Candidate(NamedTuple):
    """The `parts` of a key, or one quantity, with a number whose `slope` it has, if any.

    `cells` works out each row's cell, and `sizes` are the slope's standard scores.
    """

    parts: tuple[Quantity, ...]
    cells: Callable[[], Array]
    slope: int | None = None
    sizes: Array | None = None


class Residuals:
    """Weighted residuals, (outputs, rows), from which each choice takes what it explains."""

    def __init__(self, errors: Array) -> None:
        self.errors = errors.copy()
        self.squares = np.einsum("cr,cr->r", errors, errors)
        self.strength = params.ENCODING_STRENGTH * float(self.squares.mean()) + 1e-12

    def _sums(self, candidate: Candidate) -> tuple[Array, Array, Array, Array]:
        cells, sizes = candidate.cells().astype(np.intp, copy=False), candidate.sizes
        errors = self.errors if sizes is None else self.errors * sizes
        squares = self.squares if sizes is None else self.squares * sizes**2
        sums = np.array([np.bincount(cells, line) for line in errors])
        return cells, sums, np.bincount(cells, squares), squares

    def gain(self, candidate: Candidate) -> float:
        """Measure how far the residuals in a cell agree, or 0 if chance may explain it.

        The products of two different rows' residuals have mean 0 unless the cell matters.
        """
        cells, sums, totals, squares = self._sums(candidate)
        divisors = totals + self.strength
        gain = float(((np.einsum("cv,cv->v", sums, sums) - totals) / divisors).sum())
        if gain <= 0:
            return 0.0
        variance = 2 * ((totals**2 - np.bincount(cells, squares**2)) / divisors**2).sum()
        return gain * (gain**2 > params.MIN_Z**2 * variance / max(len(sums) - 1, 1))

    def absorb(self, candidate: Candidate) -> None:
        """Take from the residuals what a candidate explains."""
        cells, sums, totals, _ = self._sums(candidate)
        sizes = self.squares if candidate.sizes is None else self.squares * candidate.sizes
        self.errors -= (sums / (totals + self.strength)).take(cells, axis=1) * sizes

    def choose(self, candidates: list[Candidate], gains: Array) -> list[Candidate]:
        """Take the best candidate, and then the best for what it leaves, and so on."""
        shortlist = [candidates[i] for i in ranking(gains)[: params.SHORTLIST] if gains[i] > 0]
        chosen: list[Candidate] = []
        while shortlist and len(chosen) < params.MAX_CHOSEN:
            chosen.append(shortlist[0])
            self.absorb(shortlist[0])
            gains = np.array([self.gain(candidate) for candidate in shortlist[1:]])
            shortlist = [shortlist[1 + i] for i in ranking(gains) if gains[i] > 0]
        return chosen


def best_combinations(sample: Sample, errors: Array) -> list[Quantity]:
    """Choose differences, ratios and the like of two numbers."""
    quantities = list(_combinations(sample))
    if not quantities:
        return []
    n_rows = max(params.SCREENING_CELLS // len(quantities), params.MIN_SCREENING_ROWS)
    rows, domain = sample.rows[: min(n_rows, errors.shape[1])], sample.basis.task.domain

    def binned(quantity: Quantity) -> Candidate:
        values = quantity.formula(domain).values(rows)
        cells = to_bins(values, quantile_cuts(values[:256], params.SCREENING_BINS)) + 1
        return Candidate((quantity,), cells.view)

    chosen = _best(sample, errors[:, : len(rows)], sample.side_by_side(binned, quantities))
    return [candidate.parts[0] for candidate in chosen]


def best_keys(sample: Sample, errors: Array, keys: list[Key]) -> list[Candidate]:
    """Choose among these keys, each alone."""
    return _best(sample, errors, [Candidate((key.quantity,), key.cells.view) for key in keys])


def best_interactions(sample: Sample, errors: Array, keys: list[Key]) -> list[Candidate]:
    """Choose pairs of these keys, and slopes of numbers within them."""
    candidates = []
    for first, second in combinations(keys, 2):
        kinds = {first.quantity.kind, second.quantity.kind}
        if first.quantity.features != second.quantity.features or kinds <= {"word", *DATE_PARTS}:
            candidates.append(
                Candidate((first.quantity, second.quantity), _Crossing(first, second).cells)
            )
    for j in _numbers(sample)[: params.N_SLOPES]:
        sizes = standard_score(j, standard(sample, j)).values(sample.rows[: errors.shape[1]])
        others = (key for key in keys if j not in key.quantity.features)
        candidates += [Candidate((key.quantity,), key.cells.view, j, sizes) for key in others]
    # Absorbing a key with small cells biases what is left, so the others go again, finest first.
    coarse = [key for key in keys if key.size <= params.MAX_VALUES]
    for sweep in (keys, sorted(coarse, key=lambda key: -key.size)):
        errors = _without_each(errors, sweep)
    return _best(sample, errors, candidates)


def best_grids(sample: Sample, errors: Array, keys: list[Key]) -> list[Candidate]:
    """Choose pairs of finely cut numbers, such as a latitude and a longitude."""
    pairs = combinations((key for key in keys if key.size > params.N_BANDS), 2)
    candidates = [Candidate((a.quantity, b.quantity), _Crossing(a, b).cells) for a, b in pairs]
    return _best(sample, _without_each(errors, keys), candidates)


def _without_each(errors: Array, keys: list[Key]) -> Array:
    """Take from residuals what each key explains alone, or a pair would get the credit for it."""
    residuals = Residuals(errors)
    for key in keys:
        if residuals.gain(alone := Candidate((key.quantity,), key.cells.view)):
            residuals.absorb(alone)
    return residuals.errors


def standard(sample: Sample, feature: int) -> tuple[float, float]:
    """Find a number's median, and a standard deviation that outliers do not sway."""
    values = sample.rows.array(feature)[:: len(sample) // 4_000 + 1]
    values = np.append(values[~np.isnan(values)], [0.0] * int(np.isnan(values).all()))
    low, middle, high = np.percentile(values, [5, 50, 95])
    return float(middle), float((high - low) / 3.29 or values.std() or 1.0)


class _Crossing(NamedTuple):
    """A pair of keys."""

    first: Key
    second: Key

    def cells(self) -> Array:
        """Number the pairs of values that the rows have."""
        cells = self.first.cells * self.second.size + self.second.cells
        if self.first.size * self.second.size <= len(cells):
            return cells
        if self.first.size * self.second.size <= 32 * len(cells):
            return _numbered(cells)[0]
        # A few cells collide, which costs less than a sort would.
        mixed = cells.astype(np.uint64) * MIXER
        return _numbered(mixed >> np.uint64(64 - (16 * len(cells)).bit_length()))[0]


def _numbered(cells: Array) -> tuple[Array, int]:
    is_used = np.zeros(int(cells.max()) + 1, bool)
    is_used[cells] = True
    used, numbers = np.flatnonzero(is_used), np.empty(len(is_used), np.intp)
    numbers[used] = np.arange(len(used))
    return numbers.take(cells), len(used)


def _best(sample: Sample, errors: Array, candidates: list[Candidate]) -> list[Candidate]:
    residuals = Residuals(errors)
    return residuals.choose(candidates, np.array(sample.side_by_side(residuals.gain, candidates)))


def _numbers(sample: Sample) -> list[int]:
    """List the features that are numbers with more than two values, the most informative first."""
    axes = filter(sample.is_ordered, ranking(sample.information).tolist())
    return [sample.basis.features[axis] for axis in axes if not sample.basis.axes[axis].has_ranks]


def _combinations(sample: Sample) -> Iterator[Quantity]:
    """Yield the quantities of pairs of numbers that are informative, or that move together."""
    numbers, dates = _numbers(sample)[:256], sample.basis.task.dates
    if len(numbers) < 2:
        return
    standards, some = [standard(sample, j) for j in numbers], sample.rows[:2_000]
    scores = [standard_score(j, s).values(some) for j, s in zip(numbers, standards)]
    scores = np.array(scores) - np.mean(scores, axis=1, keepdims=True)
    scores /= np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-9)
    firsts, seconds = np.triu_indices(len(numbers), 1)
    is_date = np.isin(numbers, list(dates))
    closeness = np.abs(scores @ scores.T)[firsts, seconds] + is_date[firsts] * is_date[seconds]
    informative = np.argsort((firsts + 1) * (seconds + 1), kind="stable")[: params.NUMBER_PAIRS]
    for pair in np.union1d(informative, ranking(closeness)[: params.NUMBER_PAIRS // 2]).tolist():
        a, b = sorted((firsts[pair], seconds[pair]), key=lambda i: -standards[i][0])
        features, deviations = (
            (numbers[a], numbers[b]),
            np.array([standards[a][1], standards[b][1]]),
        )
        if is_date[a] and is_date[b]:
            yield Quantity("difference", features)
        elif not (is_date[a] or is_date[b]):
            for kind in PAIR_NAMES:
                yield Quantity(kind, features, deviations[: 2 * (kind in ("sum", "contrast"))])
