"""nbcli compare"""

from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import Format, Formatted, Report, TrainingFiles, output_option
from nbcli.cli.output import Output, write
from nbcli.cli.train import DEFAULT_MODEL
from nbcli.settings import COMPARING, DECIDING, INHERITED, Settings, changed, flag, replaced
from nbcli.support.errors import NbcliError, SpecError, UsageError, listed
from nbcli.support.messages import notice, warn
from nbcli.support.urls import is_database, without_secrets

EXAMPLES = (
    "nbcli compare --cv 10",
    "nbcli compare play.csv --models nb,tan --cv loo -o best.joblib",
)


@command("data", *COMPARING)
def compare(
    job: Job,
    data: TrainingFiles = None,
    output: Annotated[
        Path | None, output_option("Train the winner on all rows, and save it.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the out-of-fold predictions as CSV.")
    ] = None,
    style: Formatted = Format.table,
    report: Report = None,
) -> None:
    """Cross-validate several models on the same folds.

    With no DATA it takes the spec's, else the files and columns of ./model.joblib.
    """
    from nbcli.columns.detect.matching import carried
    from nbcli.evaluation.compare import compare as compare_models
    from nbcli.evaluation.entries import BASELINE, entries, overridden
    from nbcli.evaluation.gates import gates, metric_named
    from nbcli.evaluation.metrics import FAIRNESS_METRICS
    from nbcli.learning.policy import Policy
    from nbcli.render import comparisons

    settings, files = _settings(job, data)
    for gate in gates(Settings(**job.flags), has_costs=True):
        if gate.metric in FAIRNESS_METRICS:
            raise UsageError(f"Only nbcli evaluate measures {gate.metric}.", "Give it that gate.")
    try:
        compared = entries(settings)
    except SpecError as error:
        raise (UsageError(*error.args) if "models" in job.flags else error) from None
    if output is not None and list(compared) == [BASELINE]:
        raise UsageError("The baseline majority cannot be saved.", "Compare a model with it.")
    why = "the variants set their own" if settings.variants else "--models says which are compared"
    for name in job.flags:
        if overridden(name, settings, compared):
            warn(f"{flag(name)} has no effect: {why}.")
    job.check_outputs(files, output, predictions, report)
    # Only -o may replace the model that named the data.
    if not (data or job.settings.data or job.settings.query):
        job.check_outputs([DEFAULT_MODEL], predictions, report)
    gates(settings, bool(settings.costs))  # so that a wrong metric fails before the file is read
    metric_named(settings.metric or "accuracy", "--metric", bool(settings.costs))
    with job.open(files, settings) as table:
        result = compare_models(table, settings)
        best, failed = result.best, result.failures
        if output is not None and failed:
            notice(f"A gate failed, so {output} is not written.")
        elif output is not None:
            from nbcli import api, store

            model, _ = api.train(table, best.settings, table.workers)
            store.save(store.Saved(model), output, files)
            rule = Policy.for_model(model).rule
            notice(f"Trained {best.name} on all rows, and saved it to {output}. {rule}".strip())
        if predictions is not None:
            kept = carried(table, result.schema, ())
            write(comparisons.out_of_fold(result, table, kept), predictions)
    if report is not None:
        from nbcli.render.report.evaluation_pages import comparison_page

        write([comparison_page(result).encode()], report)
    Output(style=style).emit(
        lambda: comparisons.comparison_blocks(result),
        failed,
        json=lambda: comparisons.comparison_fields(result),
        csv=lambda: comparisons.comparison_csv(result),
    )


def _settings(job: Job, data: list[str] | None) -> tuple[Settings, list[str]]:
    """Give the job's settings and its files: those named, or the spec's, or the last model's."""
    from nbcli import store

    if data or job.given.keys() & {"data", "table", "query"}:
        named = job.files(data)
        if not (data or "query" in job.flags):
            names = listed([without_secrets(name) for name in named])
            notice(f"Comparing on {names}, the data of the spec {job.spec}.")
        return replaced(job.settings, data=tuple(map(str, named))), named
    if not DEFAULT_MODEL.exists():
        raise UsageError(
            f"compare needs a file: no spec names one, and there is no {DEFAULT_MODEL}.",
            hint="Name one: nbcli compare DATA.",
        )
    model = store.read(DEFAULT_MODEL).model
    files = store.training_files(model, DEFAULT_MODEL)
    if not files or "-" in files or any(map(is_database, files)):  # a model never opens one
        raise NbcliError(
            f"{DEFAULT_MODEL} was not trained from a file.", "Name one: nbcli compare DATA."
        )
    notice(f"Comparing on {listed(files)}, with the columns that {DEFAULT_MODEL} was trained with.")
    for name in sorted(changed(model.settings, DECIDING).keys() - job.given):
        notice(f"The model's {flag(name)} is not used. Pass it again to compare under it.")
    inherited = changed(model.settings, INHERITED)
    return replaced(Settings(**inherited | job.given), data=files), job.files(files)
