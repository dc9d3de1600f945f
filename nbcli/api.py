"""The jobs that the command line and the estimator share: train, update and merge.

Each makes a model, then the records that are saved with it, from one seeded sample of its rows.
What only a promise or a holdout needs is imported only for them, so a plain job starts quickly.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nbcli.core.rows import Rows
from nbcli.explaining.reliance import merged_reliance, stored_reliance
from nbcli.learning import jobs
from nbcli.learning.baseline import BASELINE_ROWS, measure_baseline, merge_baselines
from nbcli.learning.fingerprints import merge_fingerprints, take_fingerprints
from nbcli.learning.leaks import warn_of_leaks
from nbcli.learning.model import TrainedModel
from nbcli.learning.train import RecodedModel
from nbcli.settings import PROMISE, Settings, changed, in_groups
from nbcli.support.parallel import Workers
from nbcli.tables.table import ParsedTable

if TYPE_CHECKING:
    from nbcli.evaluation.measured import Evaluation


def train(
    table: ParsedTable, settings: Settings, workers: Workers, partial: bool = False
) -> tuple[TrainedModel, "Evaluation | None"]:
    """Learn the model of a table, and under `holdout` measure one that lacked some of the rows.

    With `partial`, more rows will come, so one class is enough.
    """
    trained = jobs.train(table, settings, workers, partial)
    model, sample, held = trained.model, _sample(trained), None
    warn_of_leaks(model.schema, sample)
    if changed(settings, in_groups(PROMISE)):
        from nbcli.evaluation.promises import choose_operating_point

        point = choose_operating_point(RecodedModel(model, trained.recoding), trained.data)
        model = model.annotated(operating_point=point)
    if settings.holdout is not None:
        from nbcli.evaluation.holdout import hold_out

        held = hold_out(trained.data, model.settings)
    return _with_records(trained._replace(model=model), sample), held


def update(
    earlier: TrainedModel, table: ParsedTable, settings: Settings, workers: Workers
) -> TrainedModel:
    """Add a table's labelled rows to a model. `settings` say how to read the table."""
    trained = jobs.update(earlier, table, settings, workers)
    sample = _sample(trained)
    _review_threshold(earlier, trained.model, sample)
    return _with_records(trained, sample, earlier)


def merge(parts: Sequence[TrainedModel], names: Sequence[str]) -> TrainedModel:
    """Join models into the model of all their rows. `names` are for messages."""
    from nbcli.learning import merging

    model = merging.merge(parts, names)
    _review_threshold(parts[0], model)
    return model.annotated(
        baseline=merge_baselines(model, parts),
        reliance=merged_reliance(parts),
        fingerprints=merge_fingerprints(parts),
    )


def _sample(trained: jobs.TrainingRun) -> Rows:
    """Draw rows at random, in their order, and encode them under the model's schema."""
    drawn = trained.data.sample(BASELINE_ROWS, trained.model.settings.seed)
    return trained.recoding.of_rows(drawn)


def _with_records(
    trained: jobs.TrainingRun, sample: Rows, earlier: TrainedModel | None = None
) -> TrainedModel:
    """Measure the records. The baseline counts decisions, so the threshold must be chosen first."""
    model = trained.model
    return model.annotated(
        baseline=measure_baseline(model, sample, earlier),
        reliance=stored_reliance(model, sample, earlier),
        fingerprints=take_fingerprints(model, trained.data, sample, earlier),
    )


def _review_threshold(
    earlier: TrainedModel, model: TrainedModel, added: Rows | None = None
) -> None:
    if model.operating_point is not None:
        from nbcli.evaluation.promises import review_operating_point

        review_operating_point(earlier, model, added)
