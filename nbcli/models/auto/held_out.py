"""The members' scores of the training rows, each as if that row were new."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.models.auto.batch import Batch
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.sample import Sample
from nbcli.models.auto.stacking import summed_loss

SCORING_CELLS = 1 << 16  # rows times classes that are scored at once
MIN_PART_ROWS = 2_000  # fewer are not worth sharing between threads


def held_out_scores(
    drafts: list[Draft], sample: Sample, start: int, stop: int, is_weighted: bool = False
) -> list[Array]:
    """Score a range of the sample's rows with each member, (channels, rows, classes), or in one
    weighted channel."""

    def scored(task: tuple[int, Callable[[], Array]]) -> Array:
        scores, weights = task[1](), drafts[task[0]].member.weights
        return np.tensordot(weights, scores, 1)[None] if is_weighted else scores

    tasks = [(i, part) for i, d in enumerate(drafts) for part in _parts(d, sample, start, stop)]
    found = list(zip(tasks, sample.side_by_side(scored, tasks)))
    return [np.hstack([x for (own, _), x in found if own == i]) for i in range(len(drafts))]


def _parts(draft: Draft, sample: Sample, start: int, stop: int) -> Iterator[Callable[[], Array]]:
    """Yield functions that score one stretch of the rows after another.

    Where rows have groups or times, two whole folds at a time are left out of the counts.
    """
    member, has_keys = draft.member, sample.rows.has_keys
    if draft.held_out is not None and not (member.counts_rows and has_keys):
        known = draft.held_out[:, start:stop]
        yield known.view
        start += known.shape[1]
    blocks = sample.folds // (2 if sample.folds[-1] > 4 else 1) * has_keys

    def scores(block: int, low: int, high: int) -> Array:
        counted, batch = member, sample.batch[low:high]
        if has_keys and blocks[-1]:
            others = sample.batch[np.flatnonzero(blocks != block)]
            counted, batch = _recounted(member, batch, others)
        return np.hstack([counted.left_out(batch[part]) for part in slices(len(batch), step)])

    step = min(SCORING_CELLS // sample.batch.n_classes, max((stop - start + 1) // 2, MIN_PART_ROWS))
    for block in np.unique(blocks[start:stop]):
        low, high = blocks.searchsorted([block, block + 1]).clip(start, stop)
        ends = [*range(low, high, high - low if blocks[-1] else step), high]
        yield from (partial(scores, block, *pair) for pair in pairwise(ends))


def _recounted(member: Member, batch: Batch, others: Batch) -> tuple[Member, Batch]:
    """Give a member and a batch that know only the counts of the `others`."""
    basis = batch.basis
    rows = replace(others.rows, weights=others.rows.mass * basis.unit)
    plan = CountingPlan(singles=tuple(basis.stats.singles), tallies=tuple(basis.stats.tallies))
    basis = replace(basis, stats=Statistics.count(rows, basis.task.domain, plan))
    return member.counted(others), replace(batch, basis=basis, are_counted=False, min_mass=-1.0)


@dataclass
class HeldOut:
    """Weighted members, with their `totals` for the sample's first rows, each (rows, classes)."""

    sample: Sample
    drafts: list[Draft]
    totals: list[Array]
    offsets: Array

    @property
    def members(self) -> list[Member]:
        """The members, with their weights."""
        return [draft.member for draft in self.drafts]

    def first(self, n_rows: int) -> list[Array]:
        """Give each member's total for so many rows, and work out those that are not yet known."""
        if self.totals and n_rows > (known := len(self.totals[0])):
            more = held_out_scores(self.drafts, self.sample, known, n_rows, is_weighted=True)
            self.totals = [np.concatenate([old, new[0]]) for old, new in zip(self.totals, more)]
        return [total[:n_rows] for total in self.totals]

    def evidence(self, n_rows: int) -> Array:
        """Add up the members' totals and the offsets."""
        return sum(self.first(n_rows), np.tile(self.offsets, (n_rows, 1)))

    def loss(self, n_rows: int) -> float:
        """Measure the mean log loss of the first so many rows."""
        rows, scores = (
            self.sample.rows[:n_rows],
            self.sample.basis.log_prior + self.evidence(n_rows),
        )
        return summed_loss(scores.T, rows) / float(rows.mass.sum())

    def scaled(self, scales: Array, offsets: Array) -> "HeldOut":
        """Multiply each member's weights, drop those that become 0, and add to the offsets."""
        kept = [(draft, total, s) for draft, total, s in zip(self.drafts, self.totals, scales) if s]
        drafts = [Draft(m.changed(weights=m.weights * s), scores) for (m, scores), _, s in kept]
        totals = [total * s for _, total, s in kept]
        return HeldOut(self.sample, drafts, totals, self.offsets + offsets)
