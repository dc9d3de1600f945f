"""Drawing the members on a sample, counting all rows, and weighing the members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from nbcli.core import compiled
from nbcli.core.arrays import Array, ratio
from nbcli.core.rows import Rows
from nbcli.models.auto.batch import Basis
from nbcli.models.auto.ensemble import Ensemble
from nbcli.models.auto.members import MEMBERS
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.members.networks import dependence
from nbcli.models.auto.sample import Sample, generator
from nbcli.models.auto.weights import Weighing, weigh
from nbcli.models.base import Data
from nbcli.models.parts import strongest
from nbcli.support.messages import progress

STRUCTURE_ROWS = 50_000  # that the counting members are drawn on
FITTING_ROWS, FITTING_CELLS = 20_000, 1 << 17  # that weigh them, and those rows times classes
MIN_FITTING_ROWS = 250
MAX_CHANNEL_CELLS = 1 << 24  # axes times fitting rows times classes
MIN_GAIN = 1e-3  # the share of the loss that a member must save where its time matters
MIN_NATS = 5.0  # that a correcting member must save, over all held-out rows


@dataclass(frozen=True)
class Counts:
    """Members that hold the counts of some rows, and add up."""

    members: tuple[Member, ...]

    @classmethod
    def of(cls, basis: Basis, members: Sequence[Member], rows: Rows) -> "Counts":
        """Count the rows in these members' structure."""
        batch = basis.batch(rows)
        return cls(tuple(member.counted(batch) for member in members))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(tuple(a + b for a, b in zip(self.members, other.members)))


def count_all(data: Data, basis: Basis, members: Sequence[Member]) -> tuple[Member, ...]:
    """Return the members with the counts of all rows of the data."""
    bare = replace(basis, estimated={})
    return data.total(partial(Counts.of, bare, members)).members


def train(data: Data, sample: Sample) -> Ensemble:
    """Choose the structure on the sample, count all rows, and weigh on held-out rows."""
    basis, k = sample.batch.basis, sample.batch.n_classes
    cells = min(FITTING_CELLS, MAX_CHANNEL_CELLS // min(sample.n_axes + 1, 256))
    n_fit = min(len(sample), FITTING_ROWS, max(cells // k, MIN_FITTING_ROWS))
    compiled.expect(len(sample) * sample.n_axes * 1e-5)
    with progress("Learning", 3, "stages") as advance:
        head = sample.head(STRUCTURE_ROWS)
        drafts = _drafts([kind for kind in MEMBERS if not kind.corrects_others], head)
        channels = sample.side_by_side(partial(_completed, head, n_fit), drafts)
        members = [draft.member for draft in drafts]
        if sample.is_of_large_table:
            members, channels = _worthwhile(members, channels, sample)
        advance(1)
        if head.share < 1:
            members = list(count_all(data, basis, members))
            channels = sample.side_by_side(lambda m: sample.held_out(m, slice(0, n_fit)), members)
        weighing = weigh(channels, sample.log_prior, sample.rows[:n_fit])
        members = [m.changed(weights=w) for m, w in zip(members, weighing.weights)]
        totals = [np.einsum("h,hrc->rc", w, c) for w, c in zip(weighing.weights, channels)]
        advance(1)
    scores = _HeldOut(sample, members, totals, weighing.offsets)
    members, offsets = _corrected(replace(sample, evidence=scores.evidence), scores)
    features, merits = basis.features, sample.information if sample.n_axes else np.ones(0)
    if not features:
        features = list(basis.task.domain.of_kind("text"))
        merits = np.ones(len(features))
    hubs, nats = dependence(head) if sample.n_axes else (np.zeros(0, int), np.zeros((0, 0)))
    return Ensemble(
        axes=basis.axes,
        unit=basis.unit,
        members=cast(Any, tuple(member for member in members if member.is_needed)),
        offsets=offsets + _prior_correction(sample),
        shares=dict(zip(features, ratio(merits, merits.sum()).tolist())),
        dependences=tuple(strongest(nats, tuple(basis.features[hub] for hub in hubs))),
        n_fit=n_fit,
    )


class _HeldOut:
    """The weighted members' held-out scores of the sample's first rows, worked out as needed."""

    def __init__(
        self, sample: Sample, members: list[Member], totals: list[Array], offsets: Array
    ) -> None:
        self.sample, self.members, self.totals, self.offsets = sample, members, totals, offsets

    def first(self, n_rows: int) -> list[Array]:
        """Give each member's scores, (rows, classes)."""
        known = len(self.totals[0]) if self.totals else n_rows
        if n_rows > known:
            more = self.sample.side_by_side(
                partial(self._scored, slice(known, n_rows)), self.members
            )
            self.totals = [np.concatenate(parts) for parts in zip(self.totals, more)]
        return [total[:n_rows] for total in self.totals]

    def _scored(self, rows: slice, member: Member) -> Array:
        if not member.weights.any():
            return np.zeros((rows.stop - rows.start, len(self.offsets)))
        return self.sample.held_out(member, rows, is_weighted=True)[0]

    def evidence(self, n_rows: int) -> Array:
        """Add up the members' scores and the offsets."""
        return sum(self.first(n_rows), np.tile(self.offsets, (n_rows, 1)))


def _drafts(kinds: Sequence[type[Member]], sample: Sample) -> list[Draft]:
    seed = sample.batch.basis.task.settings.seed

    def drawn(kind: type[Member]) -> list[Draft]:
        return list(kind.draw(sample, generator(seed, kind.__name__)))

    return [draft for drafts in sample.side_by_side(drawn, kinds) for draft in drafts]


def _completed(sample: Sample, n_rows: int, draft: Draft) -> Array:
    """Extend a draft's held-out scores to so many rows."""
    if draft.held_out is None or sample.rows.keys is not None:
        return sample.held_out(draft.member, slice(0, n_rows))
    if (known := draft.held_out.shape[1]) >= n_rows:
        return draft.held_out[:, :n_rows]
    return np.hstack([draft.held_out, sample.held_out(draft.member, slice(known, n_rows))])


def _worthwhile(
    members: list[Member], channels: list[Array], sample: Sample
) -> tuple[list[Member], list[Array]]:
    """Drop the members that save too little of the loss to be worth their time, least first."""
    totals = [scores.sum(axis=0, keepdims=True) for scores in channels]
    rows = sample.rows[: totals[0].shape[1]]

    def weighed(kept: list[int]) -> Weighing:
        return weigh([totals[i] for i in kept], sample.log_prior, rows)

    kept = list(range(len(members)))
    best = weighed(kept)
    for i in np.argsort(np.concatenate(best.weights), kind="stable").tolist():
        others = [j for j in kept if j != i]
        if others and (fewer := weighed(others)).loss < best.loss * (1 + MIN_GAIN):
            kept, best = others, fewer
    return [members[i] for i in kept], [channels[i] for i in kept]


def _corrected(sample: Sample, scores: _HeldOut) -> tuple[list[Member], Array]:
    """Add the members that correct the others, if they earn it, and weigh them all again."""
    members, offsets = scores.members, scores.offsets
    drafts = _drafts([kind for kind in MEMBERS if kind.corrects_others], sample)
    if not drafts:
        return members, offsets
    added = [draft.held_out for draft in drafts if draft.held_out is not None]
    n_rows = min(4 * FITTING_CELLS // len(offsets), *(part.shape[1] for part in added))
    earlier = [total[None] for total in scores.first(n_rows)]
    rows, added = sample.rows[:n_rows], [part[:, :n_rows] for part in added]
    before = weigh(earlier, sample.log_prior + offsets, rows, usual=[1.0] * len(earlier))
    after = weigh(
        earlier + added,
        sample.log_prior + offsets,
        rows,
        usual=[0.5] * len(earlier) + [0.7] * len(added),
    )
    needed = max(MIN_NATS, MIN_GAIN * before.loss) if sample.is_of_large_table else MIN_NATS
    if before.loss - after.loss < needed:
        return members, offsets
    members = members + [draft.member for draft in drafts]
    return [
        m.changed(weights=m.weights * w) for m, w in zip(members, after.weights)
    ], offsets + after.offsets


def _prior_correction(sample: Sample) -> Array:
    """Move the classes' shares towards their unweighted shares, as far as a few heavy rows would
    explain the difference by chance."""
    rows, k = sample.rows, sample.batch.n_classes
    if rows.weights is None:
        return np.zeros(k)
    sizes, masses, squares = (
        np.bincount(rows.labels, w, k) for w in (None, rows.mass, rows.mass**2)
    )
    shares = sizes / sizes.sum()
    shifts = np.log(ratio(shares * masses.sum(), masses, 1.0))
    variances = ratio(squares, masses**2) - ratio(np.ones(k), sizes)
    distance = shares @ (shifts - shares @ shifts) ** 2
    return shifts * min(4 * (shares * (1 - shares)) @ variances / max(distance, 1e-12), 1)
