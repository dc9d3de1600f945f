"""nbcli drift"""

from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import DataFiles, Format, ModelFile
from nbcli.cli.output import write
from nbcli.settings import READING, RUN, in_groups, replaced

EXAMPLES = ("nbcli drift model.joblib play.csv --fail-over psi=0.25",)


@command(*READING, "fail_over", "ignore", *in_groups(RUN), formats=Format)
def drift(
    job: Job,
    model_file: ModelFile,
    data: DataFiles,
    show_all: Annotated[bool, typer.Option("--all", help="Show every column.")] = False,
) -> None:
    """Rank the columns by how far new rows have moved from the training rows.

    The rows need no labels. --fail-over psi=N applies to each column and to the predictions.
    --ignore leaves out a column that is bound to move, such as a date.
    """
    from nbcli import store
    from nbcli.auditing.drift import ignored_features, measure_drift
    from nbcli.auditing.gates import judge, psi_gates
    from nbcli.render import drift as forms

    gates = psi_gates(job.settings, from_flag="fail_over" in job.flags)
    files = job.files(data)
    job.check_outputs([*files, model_file])
    model = store.read(model_file).model
    ignored = ignored_features(model.schema, job.settings.ignore)
    with job.open(files, replaced(job.settings, ignore=()), model.schema) as table:
        result = measure_drift(model, table, table.workers, ignored)
    verdicts = [judge(gate, result) for gate in gates]
    failed = [verdict.failure for verdict in verdicts if verdict.failure]
    if report := job.output.report:
        from nbcli.render.report.audit_pages import drift_page

        write([drift_page(result, failed).encode()], report)
    job.output.emit(
        lambda: forms.drift_blocks(result, show_all, ()),
        failed,
        json=lambda: forms.drift_json(result, [verdict.record() for verdict in verdicts]),
        csv=lambda: forms.drift_csv(result),
    )
