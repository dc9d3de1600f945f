"""Drawing the members on a sample, counting all rows, stacking the members, and updating them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from nbcli.core import compiled
from nbcli.core.arrays import Array, ratio
from nbcli.core.rows import Rows
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis
from nbcli.models.auto.ensemble import Ensemble
from nbcli.models.auto.held_out import HeldOut, held_out_scores
from nbcli.models.auto.members import MEMBERS
from nbcli.models.auto.members.base import Draft, Member
from nbcli.models.auto.members.intercepts import Intercepts
from nbcli.models.auto.members.networks import dependence
from nbcli.models.auto.sample import Sample, generator, sample_size
from nbcli.models.auto.stacking import stack, worthwhile
from nbcli.models.base import Data
from nbcli.models.parts import strongest
from nbcli.scorer.network import Network
from nbcli.support.frozen import frozen
from nbcli.support.messages import progress


@frozen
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


def train(data: Data, sample: Sample) -> Ensemble:
    """Choose the structure on the sample, count all rows, and stack on held-out rows."""
    basis, head = sample.basis, sample.head(params.STRUCTURE_ROWS)
    cells = params.STACKING_CELLS * 128 // np.clip(sample.n_axes + 1, 128, params.MAX_CHANNELS)
    n_fit = min(len(head), int(np.clip(cells // sample.batch.n_classes, *params.STACKING_ROWS)))
    compiled.expect(len(sample) * sample.n_axes * 2.5e-5)
    with progress("Drawing the members", None, ""):
        drafts = _drafts([kind for kind in MEMBERS if not kind.corrects_others], sample, head)
        scores = _stacked(drafts, head, n_fit)
    if head.share < 1:
        members = data.total(partial(Counts.of, basis, scores.members)).members
        with progress("Weighing the members", None, ""):
            pairs, before = zip(members, scores.drafts), scores.loss(n_fit)
            scores = _stacked([Draft(m) if m.counts_rows else d for m, d in pairs], sample, n_fit)
        sample = replace(sample, counting_gain=max(1 - scores.loss(n_fit) / (before + 1e-9), 0))
    scores = _corrected(replace(scores, sample=sample))
    features = basis.features or [*basis.task.domain.of_kind("text"), *sample.reserved]
    merits = sample.information if sample.n_axes else np.ones(len(features))
    hubs, nats = dependence(head) if sample.n_axes else (np.zeros(0, int), np.zeros((0, 0)))
    ensemble = Ensemble(
        axes=basis.axes,
        unit=basis.unit,
        members=cast(Any, tuple(scores.members)),
        offsets=scores.offsets + _prior_correction(sample),
        shares=dict(zip(features, ratio(merits, merits.sum()).tolist())),
        dependences=tuple(strongest(nats, tuple(basis.features[hub] for hub in hubs))),
        n_fit=n_fit,
        reserved=sample.reserved,
    )
    for key in set(sample.keys) - set(basis.task.directions):
        fitted = Network(basis.log_prior, ensemble.compile(basis)).scores(sample.rows)
        if intercepts := Intercepts.fit(key, sample.batch, fitted):
            ensemble = replace(ensemble, members=(*ensemble.members, intercepts))
    return ensemble


def updated(ensemble: Ensemble, basis: Basis, data: Data) -> Ensemble:
    """Add the rows of `data` to a model that, like the earlier statistics, has their codes."""
    members = ensemble.members
    if not all(member.counts_rows for member in members):
        rows = data.sample(sample_size(basis.task.domain), basis.task.settings.seed)
        scores = Network(basis.log_prior, ensemble.compile(basis)).scores(rows)
        members = tuple(member.refitted(basis.batch(rows), scores) for member in members)
    added = data.total(partial(Counts.of, basis, members))
    return replace(ensemble, members=cast(Any, (Counts(members) + added).members))


def _drafts(kinds: Sequence[type[Member]], sample: Sample, head: Sample) -> list[Draft]:
    def drawn(kind: type[Member]) -> list[Draft]:
        rng = generator(sample.basis.task.settings.seed, kind.__name__)
        return list(kind.draw(head if kind.counts_rows else sample, rng))

    return [draft for drafts in sample.side_by_side(drawn, kinds) for draft in drafts]


def _stacked(drafts: list[Draft], sample: Sample, n_rows: int) -> HeldOut:
    """Weigh the members' channels on the sample's first rows, and drop those that do not pay."""
    channels = held_out_scores(drafts, sample, 0, n_rows)
    found = stack(channels, sample.basis.log_prior, sample.rows[:n_rows])
    drafts = [d._replace(member=d.member.changed(weights=w)) for d, w in zip(drafts, found.weights)]
    totals = [np.tensordot(weights, scores, 1) for weights, scores in zip(found.weights, channels)]
    return _pruned(HeldOut(sample, drafts, totals, found.offsets), n_rows)


def _pruned(scores: HeldOut, n_rows: int) -> HeldOut:
    sample = scores.sample
    price = sample.price(params.MEMBER_PRICE, params.HALF_PRICE_ROWS)
    start = sample.basis.log_prior + scores.offsets
    return scores.scaled(*worthwhile(scores.first(n_rows), start, sample.rows[:n_rows], price))


def _corrected(scores: HeldOut) -> HeldOut:
    """Add the members that correct the others, if they earn it, and stack them all again."""
    sample = replace(scores.sample, evidence=scores.evidence)
    drafts = _drafts([kind for kind in MEMBERS if kind.corrects_others], sample, sample)
    added = [draft.held_out[0] for draft in drafts if draft.held_out is not None]
    if not added:
        return scores
    n_rows = min(4 * params.STACKING_CELLS // len(scores.offsets), *map(len, added))
    totals = scores.first(n_rows) + [total[:n_rows] for total in added]
    n, start = len(scores.drafts), sample.basis.log_prior + scores.offsets
    channels, rows = [total[None] for total in totals], sample.rows[:n_rows]
    after = stack(channels, start, rows, usual=[0.5] * n + [0.7] * len(added))
    saving = stack(channels[:n], start, rows, usual=[1.0] * n).loss - after.loss
    if saving < params.MIN_NATS and not sample.basis.task.directions:
        return scores
    scores = HeldOut(sample, scores.drafts + drafts, totals, scores.offsets)
    return _pruned(scores.scaled(np.concatenate(after.weights), after.offsets), n_rows)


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
