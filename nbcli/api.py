"""The jobs that the command line and the estimator share: train, update, merge and drift.

The first three make a model, then its records, from one seeded sample of its rows.
What only a promise or a holdout needs is imported only for them, so a plain job starts quickly.
"""

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nbcli.core.decision import Outcome
from nbcli.core.rows import Rows
from nbcli.drift.baseline import Baseline, Decider, scaled
from nbcli.drift.comparison import Drift, compare
from nbcli.drift.monitor import Monitor
from nbcli.explaining.reliance import merged_reliance, stored_reliance
from nbcli.learning import jobs
from nbcli.learning.fingerprints import (
    Fingerprint,
    Fingerprints,
    RowHasher,
    refuse_repeats,
    refuse_shared_tables,
)
from nbcli.learning.information import informations
from nbcli.learning.leaks import warn_of_leaks
from nbcli.learning.model import TrainedModel
from nbcli.learning.monotone import warn_of_contrary
from nbcli.learning.policy import Policy
from nbcli.learning.train import RecodedModel
from nbcli.settings import DECISION, PROMISE, Settings, changed, in_groups
from nbcli.support.parallel import Workers
from nbcli.tables.table import ParsedTable

if TYPE_CHECKING:
    from nbcli.evaluation.measured import Evaluation

SAMPLED_ROWS = 20_000  # that the records are measured on
MIN_SCORED_ROWS, MAX_SCORED_ROWS = 200, 5_000  # whose decisions are counted, for drift
MAX_SCORED_LOOKUPS = 200_000_000  # rows · features² · classes, in a model that reads every pair


def train(
    table: ParsedTable, settings: Settings, workers: Workers, partial: bool = False
) -> tuple[TrainedModel, "Evaluation | None"]:
    """Learn the model of a table, and under `holdout` measure one that lacked some of the rows.

    With `partial`, more rows will come, so one class is enough.
    """
    trained = jobs.train(table, settings, workers, partial)
    model, sample, held = trained.model, _sample(trained), None
    warn_of_leaks(model.schema, sample)
    warn_of_contrary(model.schema, model.settings, sample)
    if changed(settings, in_groups(PROMISE)):
        from nbcli.evaluation.promises import choose_operating_point

        point = choose_operating_point(RecodedModel(model, trained.recoding), trained.data)
        model = model.annotated(operating_point=point)
    if settings.holdout is not None:
        from nbcli.evaluation.holdout import hold_out

        held = hold_out(trained.data, model.settings)
    return _with_records(trained._replace(model=model), sample, _fingerprint(trained, sample)), held


def update(
    earlier: TrainedModel,
    table: ParsedTable,
    settings: Settings,
    workers: Workers,
    allow_repeats: bool = False,
) -> TrainedModel:
    """Add a table's labelled rows to a model. `settings` say how to read the table.

    Rows that the model has learned from are refused, unless `allow_repeats`.
    """
    trained = jobs.update(earlier, table, settings, workers)
    sample = _sample(trained)
    new = _fingerprint(trained, sample)
    if earlier.fingerprints and new is not None and not allow_repeats:
        hashes = RowHasher(trained.model.schema)(sample)
        refuse_repeats(earlier.fingerprints, new, hashes[sample.usable], table.name)
    _review_threshold(earlier, trained.model, sample)
    return _with_records(trained, sample, new, earlier)


def merge(
    parts: Sequence[TrainedModel], names: Sequence[str], allow_repeats: bool = False
) -> TrainedModel:
    """Join models into the model of all their rows. `names` are for messages."""
    from nbcli.learning import merging

    model = merging.merge(parts, names)
    if not allow_repeats:
        refuse_shared_tables([part.fingerprints for part in parts], names)
    _review_threshold(parts[0], model)
    return model.annotated(
        baseline=_total(part.baseline for part in parts),
        reliance=merged_reliance(parts),
        fingerprints=_total(part.fingerprints for part in parts),
    )


def drift(model: TrainedModel, table: ParsedTable, ignored: Collection[str] = ()) -> Drift:
    """Compare a table with the rows that a model was trained on, but for the `ignored` features."""
    assert model.baseline is not None
    monitor = Monitor(model.schema, model.learned.stats, model.baseline, table.n_rows)
    if model.reliance is not None:
        importance = model.reliance.importance
    else:  # each feature's share of the information on the class stands in
        nats = informations(model.learned.stats)
        importance = scaled(np.array([nats[j] for j in sorted(nats)]), 1.0)
    return compare(table, monitor, _decider(model), importance, ignored)


def _decider(model: TrainedModel) -> Decider:
    """Say how a model decides, and on how many rows to count that: fewer where scoring is slow."""
    size, schema = MAX_SCORED_ROWS, model.schema
    if model.family.mixes_features(model.learned) and not model.is_ensemble:
        size = MAX_SCORED_LOOKUPS // (len(schema.features) ** 2 * len(schema.classes))
    _ = model.network  # compiled here, or each thread would do it
    return Decider(
        partial(_decide, model, Policy.for_model(model)),
        repr(changed(model.settings, in_groups(DECISION, PROMISE))),
        min(max(size, MIN_SCORED_ROWS), MAX_SCORED_ROWS),
    )


def _decide(model: TrainedModel, policy: Policy, rows: Rows) -> Outcome:
    return policy.decide(model.scores(rows), model.network.log_prior)


def _sample(trained: jobs.TrainingRun) -> Rows:
    """Draw rows at random, in their order, and encode them under the model's schema."""
    drawn = trained.data.sample(SAMPLED_ROWS, trained.model.settings.seed)
    return trained.recoding.of_rows(drawn)


def _fingerprint(trained: jobs.TrainingRun, sample: Rows) -> Fingerprint | None:
    """Take the fingerprint of the rows, unless the classes are latent."""
    schema = trained.model.schema
    return None if schema.latent else Fingerprint.of(trained.data, sample, schema)


def _with_records(
    trained: jobs.TrainingRun,
    sample: Rows,
    fingerprint: Fingerprint | None,
    earlier: TrainedModel | None = None,
) -> TrainedModel:
    """Measure the records. The baseline counts decisions, so the threshold must be chosen first."""
    model, stats = trained.model, trained.model.learned.stats
    added = stats.classes.sum() - (earlier.learned.stats.classes.sum() if earlier else 0.0)
    rows = sample if model.settings.em else sample.labelled()
    tasks: list[Callable[[], Any]] = [
        partial(stored_reliance, model, sample, earlier),
        partial(Baseline.of, rows, added, model.schema, stats, _decider(model)),
    ]
    reliance, baseline = trained.data.workers.side_by_side(operator.call, tasks)
    used = reliance.used_parts if reliance else ()
    baseline = baseline.with_parts(rows, added, model.schema, used)
    prints = None if fingerprint is None else Fingerprints((fingerprint,))
    return model.annotated(
        baseline=_total([earlier and earlier.baseline, baseline]),
        reliance=reliance,
        fingerprints=_total([earlier and earlier.fingerprints, prints]),
    )


def _total(records: Iterable[Any]) -> Any:
    """Add up the records that there are, or give None if there are none."""
    first, *rest = [record for record in records if record] or [None]
    return sum(rest, first)


def _review_threshold(
    earlier: TrainedModel, model: TrainedModel, added: Rows | None = None
) -> None:
    if model.operating_point is not None:
        from nbcli.evaluation.promises import review_operating_point

        review_operating_point(earlier, model, added)
