"""Chains: a few features, each of which depends on the class and on all before it.

They find exact rules and sharp thresholds, which information between pairs cannot see. By Bayes'
rule, a link's term log P(x | c, before) - log P(x | before) is the change that it makes to the
log posterior, so a chain needs only the class counts in each of its contexts.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.core.recoding import Recoding
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.members.chain_search import search
from nbcli.models.auto.members.count_tables import CountTables
from nbcli.models.auto.sample import Sample
from nbcli.scorer.contexts import BLOCK_CELLS, ContextSum
from nbcli.scorer.network import Factor


class Chains(Member, frozen=True, kw_only=True, tag="chains"):
    """The mean of the chains in `tables`, whose equal parts were each chosen on half the rows."""

    tables: CountTables

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        if sample.n_axes:
            per_half = sample.n_draws(params.CHAIN_WORK, params.CHAINS_PER_HALF)
            views, paths = search(sample, per_half, rng)
            tables = CountTables.grow(views, paths, None, sample.batch, params.CHAIN_CELLS)
            yield Draft(cls(weights=np.ones(1), tables=tables))

    def label(self, basis: Basis) -> str:
        return "chains of features"

    def compile(self, basis: Basis) -> list[Factor]:
        contexts = self.tables.contexts
        contexts.check(len(basis.axes))
        logs = _logs(self.tables.smoothed()) - _logs(self.tables.base).take(contexts.tables, axis=0)
        logs *= np.float32(self.weights[0] / len(contexts.paths))
        return [ContextSum(basis.inputs, basis.features, contexts, logs, is_chain=True)]

    def left_out(self, batch: Batch) -> Array:
        sums, n_chains = np.zeros((len(batch), batch.n_classes)), len(self.tables.strengths)
        for half, chains in enumerate(np.arange(n_chains).reshape(params.N_HALVES, -1)):
            judging = np.flatnonzero(~batch.half(half))
            some = batch[judging]
            for part in slices(len(chains), 2 * BLOCK_CELLS // max(sums.size, 1)):
                logs = _logs(self.tables.left_out(some, chains[part]))
                sums[judging] += logs.sum(axis=0) - len(logs) * _logs(self.tables.base[0])
        return sums[None] * (2 / n_chains)

    def counted(self, batch: Batch) -> Self:
        return self.changed(tables=self.tables.counted(batch))

    def __add__(self, other: Self) -> Self:
        return self.changed(tables=self.tables + other.tables)

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(tables=self.tables.recoded(recoding, params.CHAIN_CELLS))


def _logs(posteriors: Array) -> Array:
    return np.log(posteriors + np.float32(params.POSTERIOR_FLOOR / posteriors.shape[-1]))
