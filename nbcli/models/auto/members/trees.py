"""Gradient-boosted trees, which correct what the other members miss."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from nbcli.core import compiled
from nbcli.core.arrays import Array, softmax
from nbcli.core.recoding import Recoding
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.boosting.booster import as_outputs, refitted
from nbcli.models.auto.features.tree_axes import TreeAxes
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.sample import Sample
from nbcli.scorer.forest import DEPTH, Forest, ForestSum
from nbcli.scorer.formulas import GAP, Program
from nbcli.scorer.network import Factor
from nbcli.support.errors import counted


class Trees(Member, frozen=True, kw_only=True, tag="trees"):
    """The mean of `n_runs` sequences of trees, which lie one after another in the `forest`.

    The trees tell the `classes` apart that training had, and have learned from rows of this `mass`
    at this `rate`. A row for which an axis is no evidence follows its bin in `middles`.
    """

    axes: TreeAxes
    middles: Array
    forest: Forest
    n_runs: int
    classes: Array
    mass: float
    rate: float
    focus: int = 0  # the place among those classes of the one that directions are about

    counts_rows: ClassVar[bool] = False
    corrects_others: ClassVar[bool] = True

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        from nbcli.models.auto.boosting.recipe import grow_trees

        if grown := grow_trees(sample, rng):
            member = cls(
                weights=np.ones(1),
                axes=grown.axes,
                middles=grown.middles,
                forest=_with_values(grown.forest, grown.forest.values),
                n_runs=grown.n_runs,
                classes=np.arange(sample.batch.n_classes),
                mass=float(sample.rows.mass.sum()) / sample.share,
                rate=grown.rate,
                focus=sample.basis.task.focus,
            )
            yield Draft(member, grown.held_out[None])

    def label(self, basis: Basis) -> str:
        return f"{counted(len(self.forest), 'boosted tree')} of depth {DEPTH}"

    def compile(self, basis: Basis) -> list[Factor]:
        self.forest.check(len(self.axes.widths))
        factor = ForestSum(
            self.axes.formulas(basis), self.forest, self.n_runs, self.weights[0], self.middles,
            self.axes.sources(basis), self.classes, np.log(basis.stats.classes + 1),
            is_monotone=any(source.direction for source in self.axes.derived),
        )  # fmt: skip
        return [factor]

    def recoded(self, recoding: Recoding) -> Self:
        classes = self.classes if recoding.classes is None else recoding.classes.codes[self.classes]
        return self.changed(axes=self.axes.recoded(recoding), classes=classes)

    def refitted(self, batch: Batch, scores: Array) -> Self:
        """Boost on the new rows with the splits fixed, and move the values that way by the new
        rows' share of all. The target encodings then count the new rows too."""
        axes = self.axes.reordered(batch.basis.task.orders)
        labels, monotone = np.full(batch.n_classes, -1), axes.monotone(self.focus)
        labels[self.classes] = np.arange(len(self.classes))
        if len(familiar := np.flatnonzero(labels[batch.rows.labels] >= 0)) < 2:
            return self.changed(axes=axes)
        compiled.expect(len(self.forest) * len(familiar) * 1e-7)
        batch, start = batch[familiar], scores[familiar][:, self.classes]
        rows = replace(batch.rows, labels=labels[batch.rows.labels])
        bins = Program(axes.formulas(batch.basis))(rows)
        bins = np.where(bins == GAP, self.middles[:, None].astype(np.uint8), bins)
        sizes = np.bincount(rows.labels, rows.weights, len(self.classes))
        for _ in range(5):  # the rows' own mix of classes is the prior's business
            start = start + np.log((sizes + 1e-3) / (rows.mass @ softmax(start) + 1e-3))
        n, mass = len(self.forest) // self.n_runs, float(rows.mass.sum())
        runs = (self.forest[first : first + n] for first in range(0, len(self.forest), n))
        changes = np.vstack(
            [refitted(run, monotone, bins, rows, as_outputs(start), self.rate) for run in runs]
        )
        changes *= mass / (mass + self.mass) / max(self.weights[0], 1)
        return self.changed(
            axes=axes.with_rows(batch.rows, batch.basis.task.domain),
            forest=_with_values(self.forest, self.forest.values + changes),
            mass=self.mass + mass,
        )

    def scores_every_value(self, feature: int) -> bool:
        return any(d.encoder and d.encoder.features == (feature,) for d in self.axes.derived)

    @property
    def reads_gaps(self) -> bool:
        return any(source.has_gaps for source in self.axes.derived)


def _with_values(forest: Forest, values: Array) -> Forest:
    return replace(forest, values=values.astype(np.float16))  # short floats halve the file
