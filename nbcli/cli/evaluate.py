"""nbcli evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import DataFiles, Format, ModelFile
from nbcli.cli.output import write
from nbcli.settings import DECISION, EVALUATING, GATES, READING, RUN, in_groups
from nbcli.support.messages import warn

EXAMPLES = (
    "nbcli evaluate model.joblib play.csv --fail-under accuracy=0.7",
    "nbcli evaluate model.joblib play.csv --by Wind --fail-under recall:yes=0.8",
    "nbcli evaluate north.joblib play.csv --against south.joblib --fail-if-worse",
)

SETTINGS = (
    *READING,
    *in_groups(DECISION, EVALUATING),
    "class_",
    "top",
    "metric",
    *in_groups(GATES, RUN),
)


@command(*SETTINGS, formats=Format)
def evaluate(
    job: Job,
    model_file: ModelFile,
    data: DataFiles = None,
    lift: Annotated[bool, typer.Option("--lift", help="Give only the lift by tenths.")] = False,
) -> None:
    """Measure a saved model on labelled rows."""
    from nbcli import api, store
    from nbcli.evaluation.evaluate import Candidate, Request
    from nbcli.evaluation.evaluate import evaluate as evaluate_table
    from nbcli.evaluation.fields import evaluation_fields, evaluation_lines
    from nbcli.learning.policy import Policy
    from nbcli.render import evaluations, machine

    def candidate(path: Path) -> Candidate:
        model = store.read(path).model
        return Candidate(str(path), model, Policy.for_model(model, settings))

    files, settings = job.files(data), job.settings
    other = None if settings.against is None else Path(settings.against)
    job.check_outputs([*files, model_file, other])
    if "metric" in job.flags and other is None:
        warn("--metric has no effect: it says what --against compares.")
    request = Request.of(candidate(model_file), settings, candidate(other) if other else None)
    model, report = request.candidates[0].model, job.output.report
    checksum = store.checksum(model_file) if report else ""
    with job.open(files, request.reading, model.schema) as table:
        result = evaluate_table(request, table)
        drift = api.drift(model, table) if report else None
    if report and drift:
        from nbcli.explaining.description import Description
        from nbcli.render.report.evaluation_pages import Provenance, evaluation_page

        trained_on = store.training_files(model, model_file)
        source = Provenance(Description(model), str(model_file), checksum, trained_on, drift)
        write([evaluation_page(result, source).encode()], report)
    job.output.emit(
        lambda: [evaluations.lift_grid(result)] if lift else evaluations.evaluation_blocks(result),
        result.failures,
        json=lambda: evaluation_fields(result),
        csv=lambda: machine.csv_records(
            [top._asdict() for top in result.lift] if lift else evaluation_lines(result)
        ),
    )
