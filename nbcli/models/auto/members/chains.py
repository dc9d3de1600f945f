"""Chains: a few features, each of which depends on the class and on all before it.

They find exact rules and sharp thresholds, which information between pairs cannot see. By Bayes'
rule, a link's term log P(x | c, before) - log P(x | before) is the change that it makes to the
log posterior, so a chain needs only the class counts in each of its contexts.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.models.auto.batch import HALVES, Basis, Batch
from nbcli.models.auto.counts import CountTables
from nbcli.models.auto.grid import are_finite
from nbcli.models.auto.members.base import Draft, Member
from nbcli.scorer.network import Term
from nbcli.support.errors import require

if TYPE_CHECKING:
    from nbcli.models.auto.sample import Sample

MAX_CHAINS, STEADY_CHAINS = 64, 192
# Chains times rows: with many rows, fewer chains do as well.
CHAIN_ROWS, STEADY_CHAIN_ROWS = 1_300_000, 2_600_000
MAX_CELLS = 2_000_000
DOUBT = 0.01  # added to each posterior, shared among the classes, so that no chain has a veto


class Chains(Member, frozen=True, kw_only=True, tag="chains"):
    """The mean of the chains in `tables`, whose equal parts were each chosen on half the rows."""

    tables: CountTables

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        from nbcli.models.auto.chain_search import search

        if sample.n_axes:
            views, paths = search(sample, _n_chains(sample) // HALVES, rng)
            tables = CountTables.grow(views, paths, None, sample.batch, MAX_CELLS)
            yield Draft(cls(weights=np.ones(1), tables=tables))

    def label(self, basis: Basis) -> str:
        return "chains of features"

    @cached_property
    def _sums(self) -> Array:
        """The sum of the terms that lead to each context."""
        logs = _logs(self.tables.smoothed())
        return logs - _logs(self.tables.base).take(self.tables.contexts.tables, axis=0)

    @cached_property
    def _steps(self) -> Array:
        """The term of the last link of each context."""
        return self._sums.astype(float) - self._sums.take(self.tables.contexts.wider, axis=0)

    def _summed(self, batch: Batch, chains: Array) -> Array:
        """Add up the terms of these chains, (rows, classes)."""
        sums, tables = np.zeros((1, len(batch), batch.n_classes)), self.tables
        is_smoothed = tables.repays_smoothing(batch)
        for block in np.array_split(
            chains, min(sums.size * len(chains) // (1 << 18) + 1, len(chains))
        ):
            if is_smoothed:
                current, ones = tables.contexts.narrowest(batch.codes, block), np.ones(len(block))
                tables.add_lines(batch, block, current, 0, self._sums, ones, block * 0, sums)
            else:
                *_, posteriors = tables.estimates(batch, block)
                sums += (_logs(posteriors) - _logs(tables.base[block, None])).sum(
                    axis=0, dtype=float
                )
        return sums[0]

    def channels(self, batch: Batch) -> Array:
        chains = np.arange(len(self.tables.children))
        if batch.lots is None:
            return self._summed(batch, chains)[None] / len(chains)
        sums = np.zeros((1, len(batch), batch.n_classes))
        for half, block in enumerate(np.split(chains, HALVES)):
            judging = np.flatnonzero(~batch.half(half))
            sums[0, judging] += self._summed(batch[judging], block)
        return sums * (2 / len(chains))

    def terms(self, batch: Batch) -> Iterator[Term]:
        tables, contexts = self.tables, self.tables.contexts
        sums = np.zeros((len(batch.codes), len(batch), batch.n_classes))
        weight = self.weights[0] / len(tables.children)
        for block in contexts.blocks(len(batch)):
            axes, weights = contexts.views.axes[contexts.paths[block]], np.full(len(block), weight)
            levels = enumerate(contexts.descend(batch.codes, block))
            for level, current in (step for step in levels if step[0]):
                tables.add_lines(
                    batch, block, current, level, self._steps, weights, axes[:, level - 1], sums
                )
        return map(Term, batch.basis.features, sums)

    def counted(self, batch: Batch) -> Self:
        return self.changed(tables=self.tables.counted(batch))

    def __add__(self, other: Self) -> Self:
        return self.changed(tables=self.tables + other.tables)

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(tables=self.tables.recoded(recoding, MAX_CELLS))

    def check(self, domain: Domain, n_axes: int) -> None:
        self.tables.check(n_axes, domain.n_classes)
        require(are_finite(self.weights, 1) and self.tables.is_posterior, "chains")


def _n_chains(sample: "Sample") -> int:
    wanted = min(CHAIN_ROWS // len(sample), MAX_CHAINS)
    if sample.wants_dear_steadiness:
        wanted = min(STEADY_CHAIN_ROWS // len(sample), STEADY_CHAINS)
    return max(wanted, 2 * HALVES)


def _logs(posteriors: Array) -> Array:
    return np.log(posteriors + np.float32(DOUBT / posteriors.shape[-1]))
