"""Student-t densities on normal scores, for features that are correlated.

A number is the normal score of its rank, and a category is an indicator for each value. A class
has one component or several, and their scatter is shrunk towards that of all components.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.models.auto.batch import HALVES, Basis, Batch
from nbcli.models.auto.grid import are_finite
from nbcli.models.auto.members.base import Draft, Member, dealt, drawn
from nbcli.models.auto.student import Density, nearest, points_of
from nbcli.scorer.network import Term
from nbcli.support.errors import require

if TYPE_CHECKING:
    from nbcli.models.auto.sample import Sample

MIXTURES, STEADY_MIXTURES = 4, 16
STEADY_MIXTURE_ROWS = 200_000  # mixtures times rows
MAX_COMPONENTS = 8  # of a class
COMPONENT_ROWS = 15
CLUSTERING_ROWS = 2_000  # of a class


class Densities(Member, frozen=True, kw_only=True):
    """The mean of some `parts`. Part i was chosen on half i of the training rows, unless it is
    the only one."""

    parts: tuple[Density, ...]

    description: ClassVar[str]
    max_dimensions: ClassVar[int]
    max_cells: ClassVar[int]  # classes times dimensions squared
    pooling: ClassVar[float | None] = None
    ridge: ClassVar[float] = 0.01

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        if not sample.n_axes:
            return
        size, merits = cls._size(sample), [sample.information]
        if len(_dimensions(sample, ranking(sample.information), size + 1)[0]) > size:
            merits = sample.half_information[:2]
        chosen = (_dimensions(sample, ranking(merit), size) for merit in merits)
        parts = (_density(sample, *dimensions, cls.pooling, cls.ridge) for dimensions in chosen)
        yield Draft(cls(weights=np.ones(1), parts=tuple(parts)))

    @classmethod
    def _size(cls, sample: "Sample") -> int:
        return min(cls.max_dimensions, math.isqrt(cls.max_cells // sample.batch.n_classes))

    def label(self, basis: Basis) -> str:
        return self.description

    def channels(self, batch: Batch) -> Array:
        score = Density.left_out if batch.is_left_out else Density.log_density
        if batch.lots is None or len(self.parts) == 1:
            return np.mean([score(part, batch) for part in self.parts], axis=0)[None]
        sums = np.zeros((1, len(batch), batch.n_classes))
        for half, part in enumerate(self.parts):
            judging = np.flatnonzero(~batch.half(half))
            sums[0, judging] += score(part, batch[judging])
        return sums * (2 / len(self.parts))

    def terms(self, batch: Batch) -> Iterator[Term]:
        weight, features = self.weights[0] / len(self.parts), batch.basis.features
        for part in self.parts:
            yield from (Term(features[axis], weight * logs) for axis, logs in part.terms(batch))

    def counted(self, batch: Batch) -> Self:
        return self.changed(parts=tuple(part.counted(batch) for part in self.parts))

    def __add__(self, other: Self) -> Self:
        return self.changed(parts=tuple(a + b for a, b in zip(self.parts, other.parts)))

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(parts=tuple(part.recoded(recoding) for part in self.parts))

    def check(self, domain: Domain, n_axes: int) -> None:
        require(are_finite(self.weights, 1) and self.parts, "densities")
        for part in self.parts:
            part.check(n_axes, domain.n_classes)


class Linear(Densities, frozen=True, kw_only=True, tag="linear"):
    """All classes share one covariance."""

    description = "Student-t, one covariance"
    max_dimensions, max_cells = 256, 2_000_000


class Quadratic(Densities, frozen=True, kw_only=True, tag="quadratic"):
    """Each class has a covariance of its own."""

    description = "Student-t, a covariance by class"
    max_dimensions, max_cells = 128, 250_000
    pooling = 0.03


class Mixtures(Densities, frozen=True, kw_only=True, tag="mixtures"):
    """Each class has several components, in some of the numbers."""

    description = "mixtures of Student-t"
    max_dimensions, max_cells = 32, 220_000
    ridge = 0.02

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        numbers = np.flatnonzero([sample.is_ordered(axis) for axis in range(sample.n_axes)])
        if len(numbers) < 2:
            return
        size, parts = min(cls._size(sample), math.ceil(0.7 * len(numbers))), []
        components = min(
            max(cls.max_cells // (sample.batch.n_classes * size**2), 1), MAX_COMPONENTS
        )
        for half, chances in enumerate(dealt(numbers.shape, _n_mixtures(sample), rng)):
            merit = sample.half_information[half % HALVES]
            chosen = numbers[drawn(np.log(merit[numbers]), chances)[:size]]
            # The order changes no score but how it is split, which should not be left to chance.
            axes, scores = _dimensions(sample, chosen[ranking(sample.information[chosen])], size)
            nats = merit[axes]  # the clusters should follow what tells the classes apart
            scores = scores * np.sqrt(nats * nats.sum() / (nats @ nats))[:, None]
            centres = _centres(sample.batch, axes, scores, components, half, rng)
            pooling = 20 * sample.share / len(sample)
            parts.append(_density(sample, axes, scores, pooling, cls.ridge, centres))
        yield Draft(cls(weights=np.ones(1), parts=tuple(parts)))


def _n_mixtures(sample: "Sample") -> int:
    """Decide on an even number of mixtures, so that each row is judged by half of them."""
    wanted = min(STEADY_MIXTURE_ROWS // len(sample) // 2 * 2, STEADY_MIXTURES)
    return max(wanted, MIXTURES) if sample.wants_dear_steadiness else MIXTURES


def _dimensions(sample: "Sample", order: Array, size: int) -> tuple[Array, Array]:
    """Give the axes and the scores of the first so many dimensions of these axes."""
    axes, scores = [], []
    for axis in order.tolist():
        scores.append(sample.normal_scores(axis))
        axes += [axis] * len(scores[-1])
        if len(axes) >= size:
            break
    return np.array(axes[:size]), np.concatenate(scores)[:size]


def _centres(
    batch: Batch, axes: Array, scores: Array, most: int, half: int, rng: "np.random.Generator"
) -> list[Array]:
    """Place up to so many centres for each class, by k-means on one half of the rows."""
    labels, used = batch.rows.labels, np.flatnonzero(batch.half(half))
    centres = [np.zeros((1, len(axes)))] * batch.n_classes
    for label, size in enumerate(np.bincount(labels)):
        index = used[labels[used] == label][:CLUSTERING_ROWS]
        if (n := min(size // COMPONENT_ROWS, most, len(index))) < 2:
            continue
        points = points_of(axes, scores, batch.codes.take(index, axis=1))
        centres[label] = points.T[rng.choice(len(index), n, replace=False)]
        for _ in range(5):
            members = np.eye(len(centres[label]))[nearest(points, centres[label])].T
            members = members[members.any(axis=1)]
            centres[label] = members @ points.T / members.sum(axis=1, keepdims=True)
    return centres


def _density(
    sample: "Sample", axes: Array, scores: Array, pooling: float | None, ridge: float,
    centres: list[Array] | None = None,
) -> Density:  # fmt: skip
    """Count a density with these centres for each class, or else with one component."""
    centres = centres or [np.zeros((1, len(axes)))] * sample.batch.n_classes
    owners = np.repeat(np.arange(len(centres)), list(map(len, centres)))
    empty = Density(axes, scores, pooling, ridge, owners, np.vstack(centres), *np.zeros((3, 0)))
    return empty.counted(sample.batch)
