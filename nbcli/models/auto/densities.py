"""Multivariate Student-t densities on normal scores, for features that are correlated.

A number is the normal score of its rank, and a category is an indicator for each value. A class
has one component or several, and their scatter is shrunk towards that of all components.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from nbcli.core.arrays import Array, ranking, slices
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Rows
from nbcli.models.auto.grid import CODES
from nbcli.models.auto.sample import Sample, drawn

# The most dimensions, and the most classes times dimensions squared.
LINEAR = 256, 2_000_000
QUADRATIC = 128, 250_000
MIXTURE = 32, 220_000

MIXTURES = 4
MOST_COMPONENTS = 8  # of a class
COMPONENT_ROWS = 15


@dataclass(frozen=True)
class Density:
    """Dimension i reads the byte of axes[i] and looks it up in scores[i].

    A row is counted in the nearest of its class's `centres`; `owners` has their classes, rising.
    `counts`, `sums` and `squares` are by component, but if `pooling` is None they all share one
    scatter, and `squares` has one entry. Otherwise each adds that share of the pooled scatter to
    its own. `ridge` is added to the variances.
    """

    axes: Array
    scores: Array
    pooling: float | None
    ridge: float
    owners: Array
    centres: Array
    counts: Array
    sums: Array
    squares: Array

    def points(self, codes: Array) -> Array:
        """The rows as points, (rows, dimensions)."""
        return _points(self.axes, self.scores, codes)

    def components(self, points: Array, labels: Array) -> Array:
        """The component that each row is counted in."""
        found = np.searchsorted(self.owners, labels)
        for label in np.flatnonzero(np.bincount(self.owners) > 1):
            own = labels == label
            found[own] += _nearest(points[own], self.centres[self.owners == label])
        return found

    def counted(self, codes: Array, rows: Rows) -> "Density":
        """The same density for these rows alone. Scores are near 1, so raw squares are safe."""
        n, d = self.centres.shape
        counts, sums = np.zeros(n), np.zeros((n, d))
        squares = np.zeros((1 if self.pooling is None else n, d, d))
        for part in slices(len(rows), 8192):
            points, mass = self.points(codes[:, part]), rows.mass[part]
            components = self.components(points, rows.labels[part])
            for component in np.flatnonzero(np.bincount(components)):
                own = np.flatnonzero(components == component)
                scaled = points[own] * np.sqrt(mass[own, None])
                counts[component] += mass[own].sum()
                sums[component] += np.sqrt(mass[own]) @ scaled
                squares[component % len(squares)] += scaled.T @ scaled
        return replace(self, counts=counts, sums=sums, squares=squares)

    def __add__(self, other: "Density") -> "Density":
        counts, sums = self.counts + other.counts, self.sums + other.sums
        return replace(self, counts=counts, sums=sums, squares=self.squares + other.squares)

    def recoded(self, recoding: Recoding) -> "Density":
        """Under new class codes. A new class gets one component."""
        if (classes := recoding.classes) is None:
            return self
        new = np.setdiff1d(np.arange(classes.size), classes.codes)
        owners = np.append(classes.codes[self.owners], new)
        order = np.argsort(owners, kind="stable")

        def moved(array: Array) -> Array:
            return np.concatenate([array, np.zeros((len(new), *array.shape[1:]))])[order]

        return replace(
            self,
            owners=owners[order],
            centres=moved(self.centres),
            counts=moved(self.counts),
            sums=moved(self.sums),
            squares=self.squares if self.pooling is None else moved(self.squares),
        )


def _points(axes: Array, scores: Array, codes: Array) -> Array:
    return np.array([own.take(codes[axis]) for axis, own in zip(axes, scores)]).T.copy()


def _nearest(points: Array, centres: Array) -> Array:
    return (points @ centres.T - (centres**2).sum(axis=1) / 2).round(9).argmax(axis=1)


def draw(sample: Sample, rng: np.random.Generator) -> Iterator[tuple[str, Density, Array]]:
    """Each density with its member's name, and which fitting rows it was chosen without."""
    everyone, k = np.arange(sample.n_fit), sample.n_classes
    scores = _Scores(sample)
    for name, pooling, limits in (("linear", None, LINEAR), ("quadratic", 0.03, QUADRATIC)):
        most = _most_dimensions(limits, k)
        choices = [(sample.information, everyone[:0])]
        if scores.chosen(ranking(sample.information), most + 1)[0].size > most:
            choices = [(half.information, half.rows) for half in sample.halves(rng)]
        for information, used in choices:
            axes, lookup = scores.chosen(ranking(information), most)
            density = _density(sample, axes, lookup, pooling, 0.01)
            yield name, density, ~np.isin(everyone, used)
    numbers = np.flatnonzero([sample.is_ordered(axis) for axis in range(len(sample.axes))])
    if len(numbers) < 2:
        return
    most = min(_most_dimensions(MIXTURE, k), math.ceil(0.7 * len(numbers)))
    components = min(max(MIXTURE[1] // (k * most**2), 1), MOST_COMPONENTS)
    for half in (half for _ in range(MIXTURES // 2) for half in sample.halves(rng)):
        axes, lookup = scores.chosen(numbers[drawn(np.log(half.information[numbers]), rng)], most)
        nats = half.information[axes]  # the clusters should follow what tells the classes apart
        lookup = lookup * np.sqrt(nats * nats.sum() / (nats @ nats))[:, None]
        used = np.append(half.rows, np.arange(sample.n_fit, len(sample.rows)))
        centres = _centres(sample, axes, lookup, components, used, rng)
        pooling = 20 * sample.share / len(sample.rows)
        density = _density(sample, axes, lookup, pooling, 0.02, centres)
        yield "mixture", density, ~np.isin(everyone, half.rows)


def _most_dimensions(limits: tuple[int, int], n_classes: int) -> int:
    return min(limits[0], math.isqrt(limits[1] // n_classes))


class _Scores:
    """The dimensions that stand for each axis, centred, (dimensions, bytes)."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.known = sample, dict[int, Array]()

    def chosen(self, order: Array, most: int) -> tuple[Array, Array]:
        """The axes and scores of the first so many dimensions of these axes."""
        axes, scores = [], []
        for axis in order.tolist():
            if axis not in self.known:
                self.known[axis] = self._of(axis)
            axes += [axis] * len(self.known[axis])
            scores.append(self.known[axis])
            if len(axes) >= most:
                break
        return np.array(axes[:most]), np.concatenate(scores)[:most]

    def _of(self, axis: int) -> Array:
        shares = self.sample.weights[axis] / self.sample.weights[axis].sum()
        if self.sample.is_ordered(axis):
            middles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
            scores = np.array([NormalDist().inv_cdf(own) for own in middles.tolist()])
            scores -= scores @ shares
            scores /= max(math.sqrt(scores**2 @ shares), 1e-9)
            return np.append(scores, np.zeros(CODES - len(scores)))[None]
        shares = np.bincount(self.sample.codes[axis], self.sample.rows.weights, CODES)
        seen = np.flatnonzero(shares)
        scores = (np.arange(CODES) == seen[:, None]) - shares[seen, None] / shares.sum()
        scores[:, shares == 0] = 0
        return scores[:1] * math.sqrt(2) if len(seen) == 2 else scores


def _centres(
    sample: Sample, axes: Array, scores: Array, most: int, used: Array, rng: np.random.Generator
) -> list[Array]:
    """Up to `most` centres for each class, placed by k-means on the `used` rows."""
    labels = sample.rows.labels
    centres = [np.zeros((1, len(axes)))] * sample.n_classes
    for label, size in enumerate(np.bincount(labels)):
        index = used[labels[used] == label][:2000]
        if (n := min(size // COMPONENT_ROWS, most, len(index))) < 2:
            continue
        points = _points(axes, scores, sample.codes[:, index])
        centres[label] = points[rng.choice(len(points), n, replace=False)]
        for _ in range(5):
            members = np.eye(len(centres[label]))[_nearest(points, centres[label])].T
            members = members[members.any(axis=1)]
            centres[label] = members @ points / members.sum(axis=1, keepdims=True)
    return centres


def _density(
    sample: Sample,
    axes: Array,
    scores: Array,
    pooling: float | None,
    ridge: float,
    centres: list[Array] | None = None,
) -> Density:
    """With these centres for each class, or else with one component."""
    centres = centres or [np.zeros((1, len(axes)))] * sample.n_classes
    owners = np.repeat(np.arange(len(centres)), [len(own) for own in centres])
    empty = Density(axes, scores, pooling, ridge, owners, np.vstack(centres), *np.zeros((3, 0)))
    return empty.counted(sample.codes, sample.rows)
