"""Everything that is counted. Chunks, workers, folds, updates and merges all add these up."""

import operator
from collections.abc import Callable
from dataclasses import field, fields
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking, ratio, xlogx
from nbcli.core.histogram import Histogram
from nbcli.core.joint import Joint
from nbcli.core.moments import Moments
from nbcli.core.pairs import Pairs, pair_cells
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Bag, Domain, Rows
from nbcli.support import limits
from nbcli.support.frozen import frozen

Features = tuple[int, ...]


@frozen
class CountingPlan:
    """Which features to count, for each part of `Statistics`."""

    singles: Features = ()
    tallies: Features = ()
    moments: Features = ()
    distinct: Features = ()  # histograms without counts
    histograms: Features = ()
    scatter: Features = ()
    pairs: Features = ()
    families: tuple[Features, ...] = ()

    @classmethod
    def naive(cls, domain: Domain) -> "CountingPlan":
        """What each feature needs in order to stand alone."""
        numbers = domain.of_kind("number")
        tallies = domain.of_kind("count") + domain.of_kind("text")
        return cls(domain.of_kind("discrete"), tallies, moments=numbers, distinct=numbers)

    @property
    def subtracts(self) -> bool:
        """Whether unweighted rows can be taken out of these statistics exactly."""
        return self == CountingPlan(singles=self.singles, pairs=self.pairs)


@frozen
class Tally:
    """The counts of a text's words, or of a count column as a single word.

    The words' `totals` and the weight of the rows `having` them are (words, classes), and the
    weight of the `filled` rows is by class.
    """

    totals: Array
    having: Array
    filled: Array

    @classmethod
    def count(cls, rows: Rows, feature: int, domain: Domain) -> "Tally":
        """Count one text or count column."""
        column, k, mass = rows.columns[feature], domain.n_classes, rows.mass
        if isinstance(column, Bag):
            words, counts, owners, present = (
                column.words, column.counts, column.owners, column.present,
            )  # fmt: skip
        else:
            owners, present = np.flatnonzero(column > 0), ~np.isnan(column)
            words, counts = np.zeros(len(owners), np.intp), column[owners]
        labels, weights, size = rows.labels[owners], mass[owners], domain.sizes[feature]
        return cls(
            by_class(words, size, labels, k, counts * weights),
            by_class(words, size, labels, k, weights),
            np.bincount(rows.labels, mass * present, k).astype(float),
        )

    def vocabulary(self, min_frequency: int, max_words: int | None) -> Array:
        """Mark the words that are used: those in enough rows, and among them those in the most."""
        frequency = self.having.sum(axis=1)
        used = frequency >= min_frequency if min_frequency > 1 else frequency > 0
        if max_words is not None:
            used[ranking(frequency)[max_words:]] = False
        return used

    def inverse_frequency(self) -> Array:
        """Give each word's IDF: 1 + log((1 + rows) / (1 + rows with the word))."""
        return 1 + np.log((1 + self.filled.sum()) / (1 + self.having.sum(axis=1)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.totals + other.totals, self.having + other.having, self.filled + other.filled
        )

    def recoded(self, recoding: Recoding, feature: int) -> "Tally":
        """The same counts under new codes."""
        totals, having = (recoding.of_table(feature, part) for part in (self.totals, self.having))
        return Tally(totals, having, recoding.of_classes(self.filled))


@frozen
class Statistics:
    """Raw statistics, unsmoothed. Mappings are by feature, and the class is the last axis."""

    n_rows: int
    classes: Array
    singles: dict[int, Array] = field(default_factory=dict)  # (values, classes)
    tallies: dict[int, Tally] = field(default_factory=dict)
    moments: dict[int, Moments] = field(default_factory=dict)
    histograms: dict[int, Histogram] = field(default_factory=dict)
    scatter: Moments | None = None  # of all pairs of the features in `moments`
    pairs: Pairs | None = None
    joints: dict[int, Joint] = field(default_factory=dict)  # by child

    @classmethod
    def count(cls, rows: Rows, domain: Domain, plan: CountingPlan) -> "Statistics":
        """Count the labelled rows."""
        rows, k = rows.labelled(), domain.n_classes
        classed = rows.labels.astype(np.intp), k, rows.weights
        n_lines = sum(domain.sizes[j] for j in plan.singles + plan.tallies)
        _check_size(n_lines, k)

        def within_limit(part: Any) -> Any:
            nonlocal n_lines
            _check_size(n_lines := n_lines + len(part.counts), k)
            return part

        histograms = {j: Histogram.distinct(rows.array(j)) for j in plan.distinct}
        histograms |= {
            j: within_limit(Histogram.by_class(rows.array(j), *classed)) for j in plan.histograms
        }
        return cls(
            n_rows=len(rows),
            classes=np.bincount(rows.labels, rows.weights, k).astype(float),
            singles={j: by_class(rows.array(j), domain.sizes[j], *classed) for j in plan.singles},
            tallies={j: Tally.count(rows, j, domain) for j in plan.tallies},
            moments={j: Moments.of_column(rows.array(j), rows, k) for j in plan.moments},
            histograms=histograms,
            scatter=Moments.of_pairs(rows, plan.scatter, k) if plan.scatter else None,
            pairs=Pairs.count(rows, plan.pairs, domain) if plan.pairs else None,
            joints={f[0]: within_limit(Joint.count(rows, f, domain)) for f in plan.families},
        )

    @property
    def plan(self) -> CountingPlan:
        """What to count in other rows, so that they can be added."""
        return CountingPlan(
            singles=tuple(self.singles),
            tallies=tuple(self.tallies),
            moments=tuple(self.moments),
            distinct=tuple(j for j, found in self.histograms.items() if found.counts is None),
            histograms=tuple(j for j, found in self.histograms.items() if found.counts is not None),
            scatter=() if self.scatter is None else tuple(sorted(self.moments)),
            pairs=() if self.pairs is None else self.pairs.features,
            families=tuple(joint.family for joint in self.joints.values()),
        )

    def __add__(self, other: "Statistics") -> "Statistics":
        total = self._combined(other, operator.add)
        total._check_size(Recoding(None, {}))
        return total

    def _check_size(self, recoding: Recoding) -> None:
        """Refuse statistics that would be past the limit on cells under these codes."""
        sizes = {j: len(tally.totals) for j, tally in self.tallies.items()}
        sizes |= {j: len(counts) for j, counts in self.singles.items()}
        sizes |= {j: change.size for j, change in recoding.features.items()}
        sparse = [histogram.counts for histogram in self.histograms.values()]
        sparse += [joint.counts for joint in self.joints.values()]
        k = len(self.classes) if recoding.classes is None else recoding.classes.size
        _check_size(sum(sizes.values()) + sum(len(n) for n in sparse if n is not None), k)
        if self.pairs is not None:
            cells = pair_cells([sizes.get(j, 0) for j in self.pairs.features], k)
            limits.check_cells(cells, "The pairs of columns", "Train afresh, with fewer columns.")

    def __sub__(self, other: "Statistics") -> "Statistics":
        return self._combined(other, operator.sub)

    def __or__(self, other: "Statistics") -> "Statistics":
        """The parts of both, the second's where both have one."""
        return self._combined(other, lambda _, theirs: theirs)

    def _combined(self, other: "Statistics", join: Callable[[Any, Any], Any]) -> "Statistics":
        def combine(ours: Any, theirs: Any) -> Any:
            if ours is None or theirs is None:
                return theirs if ours is None else ours
            if isinstance(ours, dict):
                return {j: combine(ours.get(j), theirs.get(j)) for j in sorted(ours | theirs)}
            return join(ours, theirs)

        names = [part.name for part in fields(self)]
        return Statistics(*(combine(getattr(self, name), getattr(other, name)) for name in names))

    def recoded(self, recoding: Recoding) -> "Statistics":
        """The same statistics under new codes."""
        if not recoding:
            return self
        self._check_size(recoding)
        return Statistics(
            n_rows=self.n_rows,
            classes=recoding.of_classes(self.classes),
            singles={j: recoding.of_table(j, counts) for j, counts in self.singles.items()},
            tallies={j: tally.recoded(recoding, j) for j, tally in self.tallies.items()},
            moments={j: part.recoded(recoding) for j, part in self.moments.items()},
            histograms={j: part.recoded(recoding) for j, part in self.histograms.items()},
            scatter=self.scatter and self.scatter.recoded(recoding),
            pairs=self.pairs and self.pairs.recoded(recoding),
            joints={j: joint.recoded(recoding) for j, joint in self.joints.items()},
        )

    def table(self, child: int, parent: int) -> Array:
        """Counts of a feature with one parent, (child's values, parent's values, classes)."""
        if child in self.joints:
            return self.joints[child].dense()
        assert self.pairs is not None
        return self.pairs.table(child, parent)


def _check_size(n_lines: int, n_classes: int) -> None:
    limits.check_cells(
        n_lines * n_classes,
        f"Counting {n_lines:,} values and words in each of {n_classes:,} classes",
        hint="Check --target, or leave out the columns with the most values with --ignore.",
    )


def information(counts: Array) -> Array:
    """I(X; C) in nats from counts (…, values, classes), unsmoothed.

    >>> round(float(information(np.array([[5.0, 0], [0, 5]])) / np.log(2)), 9)
    1.0
    """
    values, classes = counts.sum(axis=-1), counts.sum(axis=-2)
    total = values.sum(axis=-1)
    nats = xlogx(counts).sum(axis=(-2, -1)) + xlogx(total)
    nats = nats - xlogx(values).sum(axis=-1) - xlogx(classes).sum(axis=-1)
    return np.maximum(ratio(nats, total), 0.0)
