"""Student-t densities on normal scores, for features that are correlated.

A number is the normal score of its rank, and a category is an indicator for each value. A class
has one component or several, and their scatter is shrunk towards that of all components.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from statistics import NormalDist
from typing import Literal, Self

import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.recoding import Recoding
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.members.base import Draft, Member, stratified_fractions, weighted_order
from nbcli.models.auto.members.moments import Density, nearest
from nbcli.models.auto.sample import Sample
from nbcli.scorer.formulas import CODES
from nbcli.scorer.network import Factor
from nbcli.scorer.student import points_of

LABELS = {
    "linear": "Student-t, one covariance",
    "quadratic": "Student-t, a covariance by class",
    "mixtures": "mixtures of Student-t",
}


class Densities(Member, frozen=True, kw_only=True, tag="densities"):
    """The mean of some `parts`. Part i was chosen on half i of the training rows, unless it is
    the only one."""

    shape: Literal["linear", "quadratic", "mixtures"]
    parts: tuple[Density, ...]

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        drawer = _Drawer(sample)
        if sample.n_axes:
            yield Draft(cls(weights=np.ones(1), shape="linear", parts=drawer.whole("linear", None)))
            parts = drawer.whole("quadratic", params.CLASS_POOLING)
            yield Draft(cls(weights=np.ones(1), shape="quadratic", parts=parts))
        if parts := tuple(drawer.mixtures(rng)):
            yield Draft(cls(weights=np.ones(1), shape="mixtures", parts=parts))

    def label(self, basis: Basis) -> str:
        return LABELS[self.shape]

    def compile(self, basis: Basis) -> list[Factor]:
        return [part.compile(basis, self.weights[0] / len(self.parts)) for part in self.parts]

    def left_out(self, batch: Batch) -> Array:
        if len(self.parts) == 1:
            return self.parts[0].left_out(batch)[None]
        sums = np.zeros((1, len(batch), batch.n_classes))
        for half, part in enumerate(self.parts):
            judging = np.flatnonzero(~batch.half(half))
            sums[0, judging] += part.left_out(batch[judging])
        return sums * (2 / len(self.parts))

    def counted(self, batch: Batch) -> Self:
        return self.changed(parts=tuple(part.counted(batch) for part in self.parts))

    def __add__(self, other: Self) -> Self:
        return self.changed(parts=tuple(a + b for a, b in zip(self.parts, other.parts)))

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(parts=tuple(part.recoded(recoding) for part in self.parts))


class _Drawer:
    """Chooses the dimensions and components of densities on a sample, and counts them."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.k = sample, sample.batch.n_classes
        self.scores = cache(partial(_normal_scores, sample))

    def whole(self, shape: str, pooling: float | None) -> tuple[Density, ...]:
        """Count one component a class in all axes, or else in those that each half prefers."""
        most, cells, ridge = params.DENSITIES[shape]
        n_numbers = sum(map(self.sample.is_ordered, range(self.sample.n_axes)))
        affordable = max(int(most * math.sqrt(params.DENSITY_ROWS / len(self.sample))), n_numbers)
        size = min(most, affordable, math.isqrt(cells // self.k))
        merits = [self.sample.information]
        if len(self._dimensions(ranking(merits[0]), size + 1)[0]) > size:
            merits = self.sample.half_information[:2]
        chosen = (self._dimensions(ranking(merit), size) for merit in merits)
        return tuple(self._counted(*dimensions, pooling, ridge, []) for dimensions in chosen)

    def mixtures(self, rng: "np.random.Generator") -> Iterator[Density]:
        """Count several components a class, in numbers that are drawn by their information."""
        sample, (most, cells, ridge) = self.sample, params.DENSITIES["mixtures"]
        numbers = np.flatnonzero([sample.is_ordered(axis) for axis in range(sample.n_axes)])
        if len(numbers) < 2:
            return
        size = math.ceil(params.MIXTURE_NUMBER_SHARE * len(numbers))
        size = min(size, most, math.isqrt(cells // self.k))
        components = min(max(cells // (self.k * size**2), 1), params.MAX_COMPONENTS)
        pooling = params.COMPONENT_POOLING_ROWS * sample.share / len(sample)
        n = 2 * sample.n_draws(params.MIXTURE_WORK, params.MIXTURE_PAIRS)
        for half, draws in enumerate(stratified_fractions(numbers.shape, n, rng)):
            merit = sample.half_information[half % params.N_HALVES]
            chosen = numbers[weighted_order(np.log(merit[numbers]), draws)[:size]]
            # The order changes no score but how it is split, which should not be left to chance.
            axes, scores = self._dimensions(chosen[ranking(sample.information[chosen])], size)
            nats = merit[axes]  # the clusters should follow what tells the classes apart
            scores = scores * np.sqrt(nats * nats.sum() / (nats @ nats))[:, None]
            centres = _centres(sample.batch, axes, scores, components, half, rng)
            yield self._counted(axes, scores, pooling, ridge, centres)

    def _dimensions(self, order: Array, size: int) -> tuple[Array, Array]:
        """Give the axes and the scores of the first so many dimensions of these axes."""
        scores = [self.scores(axis) for axis in order[:size].tolist()]
        return order[:size].repeat(list(map(len, scores)))[:size], np.concatenate(scores)[:size]

    def _counted(
        self, axes: Array, scores: Array, pooling: float | None, ridge: float, centres: list[Array]
    ) -> Density:
        centres = centres or [np.zeros((1, len(axes)))] * self.k
        owners = np.arange(self.k).repeat(list(map(len, centres)))
        empty = Density(axes, scores, pooling, ridge, owners, np.vstack(centres), *np.zeros((3, 0)))
        return empty.counted(self.sample.batch)


def _normal_scores(sample: Sample, axis: int) -> Array:
    """Turn an axis's bytes into centred dimensions, (dimensions, bytes): one of normal scores for
    a number, and an indicator for each value of a category."""
    if sample.is_ordered(axis):
        shares = sample.weights[axis] / sample.weights[axis].sum()
        middles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
        scores = np.array(list(map(NormalDist().inv_cdf, middles.tolist())))
        scores -= scores @ shares
        scores /= max(np.sqrt(scores**2 @ shares), 1e-9)
        return np.append(scores, np.zeros(CODES - len(scores)))[None]
    weights = np.bincount(sample.some.codes[axis], sample.some.rows.weights, CODES)
    seen = np.flatnonzero(weights)
    scores = (np.arange(CODES) == seen[:, None]) - weights[seen, None] / weights.sum()
    scores[:, weights == 0] = 0
    return scores[:1] * np.sqrt(2) if len(seen) == 2 else scores


def _centres(
    batch: Batch, axes: Array, scores: Array, most: int, half: int, rng: "np.random.Generator"
) -> list[Array]:
    """Place up to so many centres for each class, by k-means on one half of the rows."""
    labels, used = batch.rows.labels, np.flatnonzero(batch.half(half))
    centres = [np.zeros((1, len(axes)))] * batch.n_classes
    for label, size in enumerate(np.bincount(labels)):
        index = used[labels[used] == label][: params.CLUSTERING_ROWS]
        if (n := min(size // params.COMPONENT_ROWS, most, len(index))) < 2:
            continue
        points = points_of(scores, batch.codes[np.ix_(axes, index)])
        centres[label] = points.T[rng.choice(len(index), n, replace=False)]
        for _ in range(5):
            members = np.eye(len(centres[label]))[nearest(points, centres[label])].T
            members = members[members.any(axis=1)]
            centres[label] = members @ points.T / members.sum(axis=1, keepdims=True)
    return centres
