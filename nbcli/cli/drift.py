"""nbcli drift"""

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
from nbcli.settings import READING, RUN, in_groups, replaced
from nbcli.support.files import check_output

EXAMPLES = ("nbcli drift model.joblib play.csv --fail-over psi=0.25",)


@command(*READING, "fail_over", "ignore", *in_groups(RUN))
def drift(
    job: Job,
    model_file: ModelFile,
    data: DataFiles,
    show_all: Annotated[bool, typer.Option("--all", help="Show every column.")] = False,
    output: ResultFile = None,
    given_style: ResultFormat = None,
    report: Report = None,
) -> None:
    """Rank the columns by how far new rows have moved from the training rows.

    The rows need no labels. --fail-over psi=N applies to each column and to the predictions.
    --ignore leaves out a column that is bound to move, such as a date.
    """
    from nbcli import store
    from nbcli.auditing.drift import ignored_features, measure_drift
    from nbcli.auditing.gates import judge, psi_gates
    from nbcli.render import drift as forms
    from nbcli.tables.sources import expand
    from nbcli.tables.table import open_table

    gates = psi_gates(job.settings, from_flag="fail_over" in job.flags)
    files, settings = expand(data), replaced(job.settings, ignore=())
    output, style = destination(output, given_style)
    check_output(output, [*files, model_file, job.spec])
    check_output(report, [*files, model_file, job.spec, output])
    model = store.read(model_file).model
    ignored = ignored_features(model.schema, job.settings.ignore)
    with job.workers() as workers, open_table(files, settings, workers, model.schema) as table:
        result = measure_drift(model, table, workers, ignored)
    verdicts = [judge(gate, result) for gate in gates]
    failed = [verdict.failure for verdict in verdicts if verdict.failure]
    if report is not None:
        from nbcli.render.report.audit_pages import drift_page

        write([drift_page(result, failed).encode()], report)
    with gated(failed):
        emit(
            style,
            lambda: forms.drift_blocks(result, show_all, failed if style == "markdown" else ()),
            output,
            json=lambda: forms.drift_json(result, [verdict.record() for verdict in verdicts]),
            csv=lambda: forms.drift_csv(result),
        )
