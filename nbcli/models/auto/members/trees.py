"""Boosted trees, which correct what the other members miss.

A tree's term for a feature is the change in value at each split on it. An axis that comes from
several features gives each an equal part.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from nbcli.core.arrays import Array, softmax
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.boosting.axes import TreeAxes
from nbcli.models.auto.boosting.predictor import DEPTH, Forest, as_scores
from nbcli.models.auto.grid import are_finite, are_indices
from nbcli.models.auto.members.base import Draft, Member
from nbcli.scorer.network import Term
from nbcli.support.errors import counted, require

if TYPE_CHECKING:
    from nbcli.models.auto.sample import Sample


class Trees(Member, frozen=True, kw_only=True, tag="trees"):
    """The mean of `n_runs` sequences of trees, which lie one after another in the `forest`.

    The trees tell the `classes` apart that training had, and have learned from rows of this `mass`
    at this `rate`.
    """

    axes: TreeAxes
    forest: Forest
    n_runs: int
    classes: Array
    mass: float
    rate: float

    corrects_others: ClassVar[bool] = True

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        from nbcli.models.auto.boosting.training import grow_trees

        if grown := grow_trees(sample, rng):
            member = cls(
                weights=np.ones(1),
                axes=grown.axes,
                forest=grown.forest,
                n_runs=grown.n_runs,
                classes=np.arange(sample.batch.n_classes),
                mass=float(sample.rows.mass.sum()) / sample.share,
                rate=grown.rate,
            )
            yield Draft(member, grown.held_out[None])

    def label(self, basis: Basis) -> str:
        return f"{counted(len(self.forest), 'boosted tree')} of depth {DEPTH}"

    def _binned(self, batch: Batch) -> tuple[Array, Array]:
        """Bin the rows, and mark where each axis is evidence, both (axes, rows)."""
        bins, known = self.axes.bins(batch), self.axes.known(batch)
        if not known.all():
            np.copyto(bins, self.axes.middles[:, None].astype(np.uint8), where=~known)
        return bins, known

    def _outputs(self, bins: Array, known: Array) -> Array:
        """Add up the trees, (rows, outputs), without the steps on axes that are no evidence."""
        outputs = np.zeros((bins.shape[1], self.forest.values.shape[2]))
        self.forest.add_leaves(bins, outputs)
        if len(partial := np.flatnonzero(~known.all(axis=0))):
            outputs[partial] = self.forest.steps(bins.take(partial, axis=1), ~known[:, partial])[0]
        return outputs / self.n_runs

    def _for_classes(self, outputs: Array, whole: Array, batch: Batch) -> Array:
        """Turn outputs, on the last axis, into scores of the model's classes.

        A class that came with an update has no values in the trees. It takes those of the classes
        that the `whole` of the outputs favours, so that the other members decide for or against it.
        """
        scores = as_scores(outputs)
        if len(self.classes) == batch.n_classes:
            return scores[..., np.argsort(self.classes)]
        favoured = softmax(as_scores(whole) + np.log(batch.basis.stats.classes[self.classes] + 1))
        found = np.einsum("...rc,rc->...r", scores, favoured)[..., None].repeat(batch.n_classes, -1)
        found[..., self.classes] = scores
        return found

    def channels(self, batch: Batch) -> Array:
        outputs = self._outputs(*self._binned(batch))
        return self._for_classes(outputs, outputs, batch)[None]

    def terms(self, batch: Batch) -> Iterator[Term]:
        (bins, known), origins = self._binned(batch), self.axes.origins(batch.basis)
        numbers = {origin: number for number, origin in enumerate(dict.fromkeys(origins), 1)}
        targets = np.array([numbers[origin] for origin in origins], np.uint16)[:, None]
        steps = self.forest.steps(bins, targets * known)[1:] / self.n_runs
        scores = self._for_classes(steps, steps.sum(axis=0), batch)
        for (features, name), logs in zip(numbers, scores):
            part = logs * (self.weights[0] / len(features))
            yield from (Term(j, part, parts={name: part} if name else {}) for j in features)

    def recoded(self, recoding: Recoding) -> Self:
        classes = self.classes if recoding.classes is None else recoding.classes.codes[self.classes]
        return self.changed(axes=self.axes.recoded(recoding), classes=classes)

    def refitted(self, batch: Batch, others: Array) -> Self:
        """Boost on the new rows with the splits fixed, and move the values that way by the new
        rows' share of all. The shares then count the new rows too."""
        from nbcli.models.auto.boosting.training import corrections

        labels = np.full(batch.n_classes, -1)
        labels[self.classes] = np.arange(len(self.classes))
        familiar = np.flatnonzero(labels[batch.rows.labels] >= 0)
        if len(familiar) < 2:
            return self
        batch, weight = batch[familiar], float(self.weights[0])
        bins, known = self._binned(batch)
        start = others[familiar][:, self.classes] + weight * as_scores(self._outputs(bins, known))
        rows = replace(batch.rows, labels=labels[batch.rows.labels])
        changes = corrections(self.forest, self.n_runs, bins, rows, start, self.rate)
        mass = float(batch.rows.mass.sum())
        values = self.forest.values + changes * (mass / (mass + self.mass) / max(weight, 1))
        axes = self.axes.with_rows(batch.rows)
        return self.changed(axes=axes, forest=self.forest.stored(values), mass=self.mass + mass)

    @cached_property
    def _keyed(self) -> set[tuple[int, ...]]:
        return {source.source.features for source in self.axes.derived if source.shares}

    def scores_every_value(self, feature: int) -> bool:
        return (feature,) in self._keyed

    @property
    def reads_gaps(self) -> bool:
        return any(source.has_gaps for source in self.axes.derived)

    def check(self, domain: Domain, n_axes: int) -> None:
        n_classes = len(self.classes)
        self.axes.check(domain, n_axes)
        self.forest.check(len(self.axes.widths), 1 if n_classes == 2 else n_classes)
        require(are_indices(self.classes, domain.n_classes), "classes of the trees")
        require(len(np.unique(self.classes)) == n_classes > 1, "classes of the trees")
        require(self.n_runs > 0 and len(self.forest) % self.n_runs == 0, "runs")
        require(are_finite(self.weights, 1) and self.mass > 0 and 0 < self.rate <= 1, "trees")
