"""The jobs that the command line and the estimator share: train, update and merge.

Each makes a model, then the records that are saved with it, from one seeded sample of its rows.
"""

from collections.abc import Sequence

from nbcli.core.rows import Rows
from nbcli.data.read.table import ParsedTable
from nbcli.explaining.reliance import merged_reliance, stored_reliance
from nbcli.learning import jobs, merging
from nbcli.learning.baseline import BASELINE_ROWS, measure_baseline, merge_baselines
from nbcli.learning.leaks import warn_of_leaks
from nbcli.learning.model import TrainedModel
from nbcli.settings import Settings
from nbcli.support.parallel import Workers

SAMPLE_ROWS = BASELINE_ROWS


def train(
    table: ParsedTable, settings: Settings, workers: Workers, partial: bool = False
) -> TrainedModel:
    """Learn the model of a table. With `partial`, more rows will come, so one class is enough."""
    trained = jobs.train_keeping_rows(table, settings, workers, partial)
    model, sample = trained.model, _sample(trained)
    warn_of_leaks(model.schema, sample)
    return model.annotated(
        baseline=measure_baseline(model, sample), reliance=stored_reliance(model, sample)
    )


def update(
    earlier: TrainedModel, table: ParsedTable, settings: Settings, workers: Workers
) -> TrainedModel:
    """Add a table's labelled rows to a model. `settings` say how to read the table."""
    trained = jobs.update(earlier, table, settings, workers)
    model, sample = trained.model, _sample(trained)
    return model.annotated(
        baseline=measure_baseline(model, sample, earlier),
        reliance=stored_reliance(model, sample, earlier),
    )


def merge(parts: Sequence[TrainedModel], names: Sequence[str]) -> TrainedModel:
    """Join models into the model of all their rows. `names` are for messages."""
    model = merging.merge(parts, names)
    return model.annotated(baseline=merge_baselines(model, parts), reliance=merged_reliance(parts))


def _sample(trained: jobs.Trained) -> Rows:
    """Draw rows at random, in their order, and encode them under the model's schema."""
    return trained.recoding.of_rows(trained.data.sample(SAMPLE_ROWS, trained.model.settings.seed))
