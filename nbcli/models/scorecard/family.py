"""The family `scorecard`."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, log, logsumexp, ratio
from nbcli.core.duplicates import observations
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.core.statistics import Statistics
from nbcli.models.base import Data, Family, FamilyState, StructureSummary, Task
from nbcli.models.scorecard import parameters
from nbcli.models.scorecard.card import Card, CardTable, Points, PointScale
from nbcli.scorer.lookup import Constant, Lookup, Table
from nbcli.scorer.network import Factor
from nbcli.support.errors import DataError, counted, listed, require, shown
from nbcli.support.messages import progress

BASE_TERM = "base"  # what the card's base adds to the log prior


class Scorecard(Family):
    """log P(c) + Σ t_j(bin of x_j, c): naive Bayes whose tables are fitted together."""

    options = frozenset({"bins", "cuts", "pairs", "points", "monotone"})
    numeric = "gaussian"  # the numbers reach it unbinned, and it cuts them itself
    is_joint = False
    has_card = True
    learns_from_gaps = True
    holds_rows_out = True

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        from nbcli.models.scorecard.fitting import fit_card

        log_prior = np.log((stats.classes + 0.5) / (stats.classes + 0.5).sum())
        if np.count_nonzero(stats.classes) < 2:
            curvature = np.zeros(1 if len(log_prior) == 2 else len(log_prior))
            return FamilyState(stats, own=Card(log_prior, (), curvature))
        rows, unit = _sample(data, stats, task)
        drawn = log(np.bincount(rows.labels, rows.mass, len(log_prior)) + 0.5)
        drawn -= logsumexp(drawn)
        with progress("Fitting the card", 1, "card") as advance:
            card = fit_card(replace(rows, weights=rows.mass / unit), drawn, task)
            advance(1)
        card = replace(card, base=card.base + log_prior - drawn)  # all rows give the prior
        share = rows.mass.sum() / stats.classes.sum()
        card = replace(card.counted(data.total(card.count)), unit=unit / share)
        return FamilyState(stats, notes=tuple(_notes(card, task, share, len(rows))), own=card)

    def updated(
        self, learned: FamilyState, recoding: Recoding, data: Data, task: Task
    ) -> FamilyState:
        from nbcli.models.scorecard.updating import refitted

        found = super().updated(learned, recoding, data, task)
        if np.count_nonzero(learned.stats.classes) < 2:  # so the card is still empty
            return self.learn(data, found.stats, task)
        if recoding.classes is not None:
            raise DataError(
                "A scorecard cannot take on a new class, since its tables have no points for it.",
                hint="Train again, on the earlier rows and the new ones.",
            )
        card = learned.own.recoded(recoding)
        if (added := (found.stats.classes - learned.stats.classes).sum()) <= 0:
            return replace(found, own=card)
        rows, _ = _sample(data, found.stats, task)
        # In the card's unit, a new row counts as much as an earlier one, whichever were sampled.
        weights = rows.mass * (added / rows.mass.sum() / card.unit)
        card = refitted(card, replace(rows, weights=weights), task)
        return replace(found, own=card.counted(data.total(card.count)))

    def card(self, learned: FamilyState) -> Card:
        return learned.own

    def points(self, learned: FamilyState, task: Task) -> Points | None:
        if task.domain.n_classes != 2:
            return None
        scale = PointScale(task.focus, **task.settings.points or {})
        return self.card(learned).in_points(scale, _prior_shift(learned, task))

    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        base, tables = learned.own.base, learned.own.tables
        if points := self.points(learned, task):
            scale = points.scale
            base = scale.logs(np.array(points.base - scale.even)) - _prior_shift(learned, task)
            tables = [replace(t, logs=scale.logs(p)) for t, p in zip(tables, points.tables)]
        singles = [table for table in tables if len(table.bins) == 1]
        offset = Constant(BASE_TERM, base - task.smoothing.log_prior(learned.stats.classes))
        return [offset, _lookup(singles), *(_lookup([t]) for t in tables if len(t.bins) > 1)]

    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        n_pairs = sum(len(table.bins) > 1 for table in learned.own.tables)
        text = f"a table for each of {counted(len(learned.own.tables) - n_pairs, 'feature')}"
        return StructureSummary(text + f" and {counted(n_pairs, 'pair')}" * bool(n_pairs))

    def is_gaussian(self, learned: FamilyState) -> bool:
        return False

    def reads_gaps(self, learned: FamilyState) -> bool:
        return True

    def chosen(self, learned: FamilyState, task: Task) -> str:
        return "the card's features and bins (its points are fitted again; a new value is neutral)"

    def merge_obstacle(self, learned: FamilyState) -> str:
        return "Scorecards do not add up: each has its own bins, and points fitted together."

    def own_type(self) -> type:
        return Card

    def check(self, learned: FamilyState, domain: Domain) -> None:
        card, k = learned.own, domain.n_classes
        require(card.base.shape == (k,) and np.isfinite(card.base).all(), "base of the card")
        require(card.curvature.shape == (1 if k == 2 else k,) and card.unit > 0, "base of the card")
        require(len({table.features for table in card.tables}) == len(card.tables), "tables")
        for table in card.tables:
            table.check(domain)


def _sample(data: Data, stats: Statistics, task: Task) -> tuple[Rows, float]:
    """Draw the rows to fit on, and give the weight at which they add up to their effective number.

    Copies of a row are one observation, weights that are no counts add no certainty, and nor do
    a group's rows as far as their labels agree.
    """
    rarest = stats.classes[stats.classes > 0].min() / stats.classes.sum()
    size = max(parameters.SAMPLE_ROWS, parameters.RAREST_CLASS_ROWS / rarest)
    width = max(len(task.domain.kinds), 4 * task.domain.n_classes)
    size, seed = int(min(size, parameters.MAX_SAMPLE_CELLS // width)), task.settings.seed
    rows = data.sample(size, seed)
    if rows.weights is not None and not (rows.weights % 1).any() and rows.weights.sum() <= size:
        repeated = np.repeat(np.arange(len(rows)), rows.weights.astype(np.intp))
        rows = replace(rows[repeated], weights=None)  # so a whole weight is so many rows, exactly
    rows = observations(rows, size, np.random.default_rng(seed)).rows
    return rows, float(rows.mass @ (rows.mass / rows.mass.sum())) * _design_effect(rows, task)


def _design_effect(rows: Rows, task: Task) -> float:
    """Measure how many times the groups inflate the variance of the classes' shares."""
    if rows.groups is None:
        return 1.0
    _, groups = np.unique(rows.groups, return_inverse=True)
    k, labels = task.domain.n_classes, rows.labels
    counts = by_class(groups, groups.max() + 1, labels, k, rows.weights)
    shares = counts.sum(axis=0) / counts.sum()
    between = ((counts - counts.sum(axis=1, keepdims=True) * shares) ** 2).sum()
    within = rows.mass**2 @ (1 - 2 * shares[labels] + shares @ shares)
    return float(np.clip(ratio(between, within, 1.0), 1, parameters.MAX_DESIGN_EFFECT))


def _prior_shift(learned: FamilyState, task: Task) -> Array:
    """Give the term that the priors of training add to each class when the model decides."""
    log_prior = task.smoothing.log_prior(learned.stats.classes)
    if task.priors is None or not task.priors.all():
        return np.zeros_like(log_prior)
    return log(task.priors) - log_prior + logsumexp(log_prior)


def _lookup(tables: list[CardTable]) -> Lookup:
    """Compile tables that bin no feature in two ways. Each feature of a pair gets half its term."""
    compiled = [
        Table(table.features[i:] + table.features[:i], table.logs.swapaxes(0, i) / len(table.bins))
        for table in tables
        for i in range(len(table.bins))
    ]
    every = [bins for table in tables for bins in table.bins]
    return Lookup(
        [replace(table, logs=np.ascontiguousarray(table.logs)) for table in compiled],
        cuts={bins.feature: bins.cuts for bins in every if bins.cuts is not None},
        groups={b.feature: np.append(b.groups, -1) for b in every if b.groups is not None},
        unseen={bins.feature: bins.size for bins in every if bins.groups is not None},
    )


def _notes(card: Card, task: Task, share: float, n_rows: int) -> list[str]:
    notes = []
    if texts := [shown(task.names[j]) for j in task.domain.of_kind("text")]:
        notes.append(f"A scorecard has no table for words, so it leaves out {listed(texts)}.")
    if (n_pairs := sum(len(t.bins) > 1 for t in card.tables)) < (task.settings.pairs or 0):
        notes.append(
            f"The card has {counted(n_pairs, 'pair')}, since no more can be made of its features. "
            "A monotone feature is in no pair."
        )
    if share < 0.999:
        notes.append(f"The points were fitted on {n_rows:,} rows, drawn at random.")
    return notes
