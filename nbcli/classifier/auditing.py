"""The results of `drift` and `check`, as DataFrames."""

from typing import Any

import pandas as pd

from nbcli.auditing.check import audit
from nbcli.auditing.drift import measure_drift
from nbcli.classifier import fitting
from nbcli.classifier.inputs import frame_of
from nbcli.settings import Settings
from nbcli.support.parallel import workers
from nbcli.tables.table import open_table


def drift(state: fitting.EstimatorState, X: Any, settings: Settings) -> pd.DataFrame:
    """Give a row to each feature, by falling PSI, and a last one to the predictions."""
    source, reading = state.source(frame_of(X)), fitting.reading(settings)
    with (
        workers(settings.jobs, settings.scheduler) as pool,
        open_table([source], reading, pool, state.model.schema) as table,
    ):
        result = measure_drift(state.model, table, pool)
    frame = pd.DataFrame(result.records())
    frame.attrs["notes"] = result.notes
    return frame


def check(X: Any, y: Any, settings: Settings) -> pd.DataFrame:
    """Give a row to each finding, the most serious first."""
    source, settings = fitting.training_source(frame_of(X), y, settings)
    with (
        workers(settings.jobs, settings.scheduler) as pool,
        open_table([source], settings, pool) as table,
    ):
        result = audit(table, settings, pool)
    records = [finding.record() for finding in result.findings]
    names = ["kind", "column", "row", "message", *(name for row in records for name in row)]
    frame = pd.DataFrame(records, columns=list(dict.fromkeys(names))).astype({"row": "Int64"})
    frame.attrs.update(counts=result.counts, notes=result.notes)
    return frame
