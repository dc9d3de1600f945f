"""nbcli evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.options import (
    DataFiles,
    Job,
    ModelFile,
    Report,
    ResultFile,
    ResultFormat,
    command,
    destination,
)
from nbcli.cli.output import emit, write
from nbcli.cli.session import gated
from nbcli.settings import DECISION, EVALUATING, GATES, READING, RUN, Settings, in_groups
from nbcli.support.errors import UsageError
from nbcli.support.files import check_output
from nbcli.support.messages import warn

EXAMPLES = (
    "nbcli evaluate model.joblib play.csv --fail-under accuracy=0.7",
    "nbcli evaluate model.joblib play.csv --by Wind --fail-under recall:yes=0.8",
    "nbcli evaluate north.joblib play.csv --against south.joblib --fail-if-worse",
)


@command(*READING, *in_groups(DECISION, EVALUATING), "class_", "metric", *in_groups(GATES, RUN))
def evaluate(
    job: Job,
    model_file: ModelFile,
    data: DataFiles,
    lift: Annotated[bool, typer.Option("--lift", help="Give only the lift by tenths.")] = False,
    output: ResultFile = None,
    given_style: ResultFormat = None,
    report: Report = None,
) -> None:
    """Measure a saved model on labelled rows."""
    from nbcli import store
    from nbcli.evaluation.evaluate import Candidate, Request
    from nbcli.evaluation.evaluate import evaluate as evaluate_table
    from nbcli.evaluation.fields import evaluation_fields
    from nbcli.learning.policy import Policy
    from nbcli.render import evaluations, machine, measures
    from nbcli.tables.sources import expand
    from nbcli.tables.table import open_table

    def candidate(path: Path) -> Candidate:
        model = store.read(path).model
        return Candidate(str(path), model, Policy.for_model(model, settings))

    files, settings = expand(data), job.settings
    refuse_drift_gate(job)
    output, style = destination(output, given_style)
    other = None if settings.against is None else Path(settings.against)
    check_output(output, [*files, model_file, other, job.spec])
    check_output(report, [*files, model_file, other, job.spec, output])
    if "metric" in job.flags and other is None:
        warn("--metric has no effect: it says what --against compares.")
    request = Request.of(candidate(model_file), settings, candidate(other) if other else None)
    schema = request.candidate.model.schema
    with job.workers() as workers, open_table(files, request.reading, workers, schema) as table:
        result = evaluate_table(request, table, workers)
    if report is not None:
        from nbcli.render.report.evaluation_pages import evaluation_page

        write([evaluation_page(result).encode()], report)
    blocks = [measures.lift_grid(result)] if lift else measures.evaluation_blocks(result)
    with gated(result.failures):
        emit(
            style,
            lambda: measures.with_failures(blocks, result.failures, style),
            output,
            json=lambda: machine.json_document(evaluation_fields(result)),
            csv=lambda: (evaluations.lift_csv if lift else evaluations.evaluation_csv)(result),
        )


def refuse_drift_gate(job: Job) -> None:
    """Refuse a flag's gate on psi. A spec may hold one, since `drift` reads the same spec."""
    from nbcli.evaluation.gates import names_drift

    if names_drift(Settings(**job.flags)):
        raise UsageError("Only nbcli drift measures psi.", "Give it that gate.")
