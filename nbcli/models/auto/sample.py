"""The training rows that the members' structure and weights are chosen on."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, by_class, slices
from nbcli.core.duplicates import observations
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import CountingPlan, Statistics, information
from nbcli.models.auto.batch import DEALINGS, HALVES, Basis, Batch
from nbcli.models.auto.grid import CODES, GAP, Views, bins_at, find_axis, nearest_places
from nbcli.models.auto.members.base import Member
from nbcli.models.auto.weights import weigh
from nbcli.models.base import Data, Task

MAX_ROWS = 1_000_000
MAX_CELLS = 1 << 23  # rows times features, and rows times classes
WIDE_TABLE_ROWS = 50_000  # a table with many columns gives so many, up to twice MAX_CELLS
GRID_ROWS = 50_000  # that the bins are cut on
SCORING_CELLS = 1 << 16  # rows times classes that are scored at once
LARGE_TABLE_ROWS = 100_000  # past which a member must earn its time
STEADY_ROWS, STEADY_CLASSES = 3_000, 5  # the fewest and the most at which reasons are steadied
DEAR_STEADY_ROWS = 5_000
FOLDS = 10
COARSE_BINS = 5  # of a number, when its information is measured


def sample_size(domain: Domain) -> int:
    """Decide how many rows to draw."""
    by_cells = MAX_CELLS // max(len(domain.kinds), 4 * domain.n_classes)
    return min(max(by_cells, min(WIDE_TABLE_ROWS, 2 * by_cells)), MAX_ROWS)


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Start the random numbers for one purpose, so that no purpose changes another's draws."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@dataclass(frozen=True)
class Sample:
    """A `batch` of training rows that are left out when they are scored, in the order of their
    `folds`, and each axis's `sharp` cuts.

    The rows are shuffled, by whole groups if they have any, or else come latest first if they have
    times. `share` is the part of all rows that was drawn. `evidence` gives what the members so far
    add to the log prior of each of the first so many rows, when it is held out.
    """

    batch: Batch
    folds: Array
    sharp: tuple[Array, ...]
    share: float
    notes: tuple[str, ...]
    side_by_side: Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]
    evidence: Callable[[int], Array] = np.zeros
    _normal_scores: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Data, stats: Statistics, task: Task) -> "Sample":
        """Draw the rows, and cut the axes. The order of the rows changes nothing if all fit."""
        domain, seed = task.domain, task.settings.seed
        rows, rng = data.sample(sample_size(domain), seed), generator(seed, "sample")
        share = len(rows) / stats.n_rows
        rows, part, notes = observations(rows, sample_size(domain), rng, hedges=True)
        rows, folds, lots = _folded(rows, task.settings.group_column is None, rng)
        # In this unit the weights add up to Kish's effective number of rows.
        unit = float(rows.mass @ (rows.mass / rows.mass.sum())) if rows.weights is not None else 1.0
        some = rows[:: len(rows) // GRID_ROWS + 1]
        some = replace(some, labels=some.labels.astype(np.intp), weights=some.mass / unit)
        features = sorted(domain.of_kind("discrete") + domain.of_kind("number"))
        found = list(
            filter(None, data.side_by_side(lambda j: find_axis(some, j, domain), features))
        )
        batch = Basis(tuple(axis for axis, _ in found), unit, stats, task).batch(rows)
        min_mass = 1.5 * float(np.median(batch.rows.mass))  # two rows, as every context needs
        batch = replace(batch, lots=lots, is_left_out=True, min_mass=min_mass)
        sharp = tuple(cuts for _, cuts in found)
        return cls(batch, folds, sharp, share * part, notes, data.side_by_side)

    def __len__(self) -> int:
        return len(self.batch)

    def head(self, n_rows: int) -> "Sample":
        """Keep no more than the first so many rows."""
        if len(self) <= n_rows:
            return self
        share = self.share * n_rows / len(self)
        return replace(self, batch=self.batch[:n_rows], folds=self.folds[:n_rows], share=share)

    def held_out(self, member: Member, rows: slice, is_weighted: bool = False) -> Array:
        """Score some rows as if new, (channels, rows, classes), or in one weighted channel.

        Where rows have groups or times, two whole folds at a time are left out of the counts.
        """

        def scored(member: Member, batch: Batch) -> Array:
            parts = (batch[part] for part in slices(len(batch), SCORING_CELLS // batch.n_classes))
            return np.hstack(
                [member.total(p)[None] if is_weighted else member.channels(p) for p in parts]
            )

        if self.rows.keys is None:
            return scored(member, self.batch[rows])
        found, blocks, basis = [], self.folds // (2 if self.folds[-1] > 4 else 1), self.batch.basis
        for block in np.unique(blocks[rows]):
            others = self.batch[np.flatnonzero(blocks != block)]
            weighted = replace(others.rows, weights=others.rows.mass * basis.unit)
            plan = CountingPlan(
                singles=tuple(basis.stats.singles), tallies=tuple(basis.stats.tallies)
            )
            recounted = replace(
                basis, stats=Statistics.count(weighted, basis.task.domain, plan), estimated={}
            )
            batch = self.batch[np.flatnonzero(blocks[rows] == block) + rows.start]
            found.append(
                scored(
                    member.counted(others),
                    replace(batch, basis=recounted, is_left_out=False, min_mass=-1.0),
                )
            )
        return np.hstack(found)

    def loss_alone(self, member: Member, n_rows: int) -> float:
        """Measure the loss of a member with its best weight, when the first rows are left out."""
        batch = self.batch[:n_rows]
        return weigh([member.channels(batch)], self.log_prior, batch.rows).loss

    @property
    def rows(self) -> Rows:
        """The rows, with their weights in units."""
        return self.batch.rows

    @property
    def wants_steadiness(self) -> bool:
        """Whether to average over more random draws than prediction needs, so that a row's reasons
        depend less on the seed. Other tables are meant to be quick, or cost too much as it is."""
        is_costly = self.is_of_large_table or self.batch.n_classes > STEADY_CLASSES
        return len(self) >= STEADY_ROWS and not is_costly

    @property
    def wants_dear_steadiness(self) -> bool:
        """Whether to do so in chains and mixtures too, whose draws cost much even on few rows."""
        return self.wants_steadiness and len(self) >= DEAR_STEADY_ROWS

    @property
    def is_of_large_table(self) -> bool:
        """Whether the table is so long that a small gain is not worth much time."""
        return len(self) / self.share > LARGE_TABLE_ROWS

    @property
    def n_axes(self) -> int:
        """How many numbers and categories vary."""
        return len(self.sharp)

    @property
    def log_prior(self) -> Array:
        """The model's log prior, kept finite."""
        basis = self.batch.basis
        return np.maximum(basis.task.smoothing.log_prior(basis.stats.classes), -50)

    @cached_property
    def _some(self) -> Batch:
        return self.batch.spread(GRID_ROWS)

    @cached_property
    def weights(self) -> list[Array]:
        """For each axis, the weight of each of its codes but the gap."""
        counts = (np.bincount(codes, self._some.rows.weights, GAP) for codes in self._some.codes)
        return [np.trim_zeros(by_code[:GAP], "b").astype(float) for by_code in counts]

    def is_ordered(self, axis: int) -> bool:
        """Whether an axis is a number with more than two values."""
        return self.batch.basis.axes[axis].cuts is not None and len(self.weights[axis]) > 2

    def places(self, axis: int, bins: int, shift: float = 0.0) -> Array:
        """Find the codes at which bins of equal weight start, all moved down by a share of a bin.

        A category, or a number with no more than `bins` values, keeps its values apart.
        """
        weights = self.weights[axis]
        if not self.is_ordered(axis) or len(weights) <= bins:
            return np.arange(1, len(weights))
        return nearest_places(weights, (np.arange(1, bins + (shift > 0)) - shift) / bins)

    def normal_scores(self, axis: int) -> Array:
        """Turn an axis's bytes into centred dimensions, (dimensions, bytes): one of normal scores
        for a number, and an indicator for each value of a category."""
        if axis not in self._normal_scores:
            if self.is_ordered(axis):
                scores = _normal_scores(self.weights[axis] / self.weights[axis].sum())
            else:
                scores = _indicators(
                    np.bincount(self._some.codes[axis], self._some.rows.weights, CODES)
                )
            self._normal_scores[axis] = scores
        return self._normal_scores[axis]

    @cached_property
    def coarse(self) -> Views:
        """A view of each axis, with numbers cut at the quintiles."""
        return _views([self.places(axis, COARSE_BINS) for axis in range(self.n_axes)])

    @cached_property
    def information(self) -> Array:
        """Each axis's I(X; C), which is never quite 0."""
        places = [np.append(self.places(i, COARSE_BINS), cuts) for i, cuts in enumerate(self.sharp)]
        return _information(_views(places), self._some)

    @cached_property
    def half_information(self) -> list[Array]:
        """Each axis's I(X; C) in each half of the rows."""
        some = self.batch.spread(GRID_ROWS // 8)
        halves = (some[np.flatnonzero(some.half(number))] for number in range(HALVES))
        return [_information(self.coarse, half) for half in halves]


def _normal_scores(shares: Array) -> Array:
    middles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
    scores = np.array(list(map(NormalDist().inv_cdf, middles.tolist())))
    scores -= scores @ shares
    scores /= max(np.sqrt(scores**2 @ shares), 1e-9)
    return np.append(scores, np.zeros(CODES - len(scores)))[None]


def _indicators(weights: Array) -> Array:
    seen = np.flatnonzero(weights)
    scores = (np.arange(CODES) == seen[:, None]) - weights[seen, None] / weights.sum()
    scores[:, weights == 0] = 0
    return scores[:1] * np.sqrt(2) if len(seen) == 2 else scores


def _views(places: list[Array]) -> Views:
    return Views(np.arange(len(places)), np.array([bins_at(starts) for starts in places]))


def _information(views: Views, batch: Batch) -> Array:
    classed = batch.rows.labels, batch.n_classes, batch.rows.weights
    size = int(views.sizes.max())
    counts = [by_class(column, size, *classed) for column in views.columns(batch.codes)]
    return np.maximum(information(np.array(counts)), 1e-9)


def _folded(
    rows: Rows, keys_are_times: bool, rng: np.random.Generator
) -> tuple[Rows, Array, Array]:
    """Order shuffled rows by their keys, if they have enough different ones. Also return each
    row's fold and lot, which all rows of one key share."""
    units = firsts = np.arange(len(rows))
    if rows.keys is not None:
        distinct, units = np.unique(-rows.keys.astype(float), return_inverse=True)
        if len(distinct) < 2:
            return _folded(replace(rows, keys=None), keys_are_times, rng)
        units = units if keys_are_times else rng.permutation(len(distinct))[units]
        order = np.argsort(units, kind="stable")
        rows, units = rows[order], units[order]
        firsts = units.searchsorted(units)
    folds = firsts * FOLDS // len(rows)
    if not folds[-1]:  # the last key has nearly all the rows
        folds = (units == units[-1]).astype(np.intp)
    return rows, folds, (units % 2**DEALINGS).astype(np.uint8)
