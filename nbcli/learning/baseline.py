"""Measuring the baseline that drift is judged against, and keeping it current."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.rows import Rows
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.learning.records.baseline import Baseline, Quantiles
from nbcli.settings import DECISION, PROMISE, changed, in_groups

BASELINE_ROWS = 20_000  # the size of the sample that a baseline needs
MAX_SCORED_ROWS = 5_000  # whose decisions are counted, of the training rows and of new ones
MIN_SCORED_ROWS = 200
MAX_SCORED_LOOKUPS = 200_000_000  # rows · features² · classes, in a model that reads every pair


def measure_baseline(
    model: TrainedModel, sample: Rows, earlier: TrainedModel | None = None
) -> Baseline | None:
    """Summarise a sample of the training rows, which is encoded under the model's schema.

    After an update, the sample is of the added rows and `earlier` is the model before them. A
    model that had no baseline gets none, since its first rows are gone.
    """
    if earlier is None:
        return _summarised(model, sample, _weight(model))
    if earlier.baseline is None:
        return None
    added = _summarised(model, sample, _weight(model) - _weight(earlier))
    kept = _respelt(earlier.baseline, model)
    return kept if added is None else kept + added


def merge_baselines(merged: TrainedModel, parts: Sequence[TrainedModel]) -> Baseline | None:
    """Add up the baselines of the models that were merged, if each has one."""
    baselines = [_respelt(part.baseline, merged) for part in parts if part.baseline is not None]
    return sum(baselines[1:], baselines[0]) if len(baselines) == len(parts) else None


def decision_rule(model: TrainedModel) -> str:
    """Spell out the model's decision settings, so that a change in them can be noticed."""
    return repr(changed(model.settings, in_groups(DECISION, PROMISE)))


def n_scored_rows(model: TrainedModel) -> int:
    """Decide on how many training rows the decisions are counted: fewer where scoring is dear."""
    if model.is_ensemble or not model.family.mixes_features(model.learned):
        return MAX_SCORED_ROWS
    lookups = max(len(model.schema.features), 1) ** 2 * len(model.schema.classes)
    return min(max(MAX_SCORED_LOOKUPS // lookups, MIN_SCORED_ROWS), MAX_SCORED_ROWS)


def count_decisions(model: TrainedModel, policy: Policy, rows: Rows) -> Array:
    """Sum the weight of the rows that get each class.

    A row that is referred counts for its likeliest class. A model is surer of its training rows
    than of any others, so the share of referrals would seem to drift at once.
    """
    outcome = policy.decide(model.scores(rows), model.network.log_prior)
    n_classes = len(policy.classes)
    classes = np.where(outcome.decisions < n_classes, outcome.decisions, outcome.likeliest)
    return np.bincount(classes, rows.mass, n_classes)


def effective_rows(weight: float, squares: float) -> float:
    """Say how many unweighted rows some weights are worth, from their sum and squares (Kish).

    >>> effective_rows(3 * 2.0, 3 * 2.0**2)
    3.0
    """
    return weight**2 / squares if squares > 0 else 0.0


def drawn(rows: Rows, share: float) -> Rows:
    """Draw a share of the rows at random, and the same ones each time."""
    if share >= 1:
        return rows
    size = max(round(len(rows) * share), 1)
    return rows[np.sort(np.random.default_rng(len(rows)).choice(len(rows), size, replace=False))]


def _weight(model: TrainedModel) -> float:
    return float(model.learned.stats.classes.sum())


def _summarised(model: TrainedModel, sample: Rows, weight: float) -> Baseline | None:
    """Make the baseline of a sample that stands for training rows of this total weight."""
    rows = sample if model.settings.em else sample.labelled()
    mass = rows.mass
    if weight <= 0 or not mass.any():
        return None
    scale = weight / mass.sum()
    missing, unfamiliar = np.zeros((2, len(rows.columns)))
    numbers = {}
    for j, kind in enumerate(model.schema.domain.kinds):
        present = rows.bag(j).present if kind == "text" else rows.observed(j)
        missing[j] = scale * mass[~present].sum()
        if kind == "text":
            unfamiliar[j] = scale * mass[present & ~_has_shared_word(model, rows, j)].sum()
        elif kind != "discrete":
            numbers[j] = Quantiles.of(rows.array(j), rows.weights, scale)
    policy = Policy.for_model(model)
    counts = count_decisions(model, policy, drawn(rows, n_scored_rows(model) / len(rows)))
    decisions = dict(zip(policy.classes, (ratio(counts, counts.sum()) * weight).tolist()))
    n_rows = effective_rows(float(mass.sum()), float(mass @ mass))
    return Baseline(n_rows, numbers, missing, unfamiliar, decisions, decision_rule(model))


def _has_shared_word(model: TrainedModel, rows: Rows, feature: int) -> Array:
    """Tell whether each text would have a known word, had its row been left out of training."""
    stats, bag = model.learned.stats, rows.bag(feature)
    having = stats.tallies[feature].having.sum(axis=1)
    shared = having[bag.words] > rows.mass[bag.owners] * (1 + 1e-9)
    return np.bincount(bag.owners, shared, len(bag)) > 0


def _respelt(baseline: Baseline, model: TrainedModel) -> Baseline:
    """Spell the classes in a baseline as a wider model does."""
    schema, decisions = model.schema, {}
    spellings = dict(zip(schema.target.keys(schema.case_sensitive), schema.classes))
    for name, weight in baseline.decisions.items():
        decisions[spellings.get(schema.target.key(name, schema.case_sensitive), name)] = weight
    return replace(baseline, decisions=decisions)
