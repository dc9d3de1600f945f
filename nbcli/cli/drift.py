"""nbcli drift"""

from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import DataFiles, Format, ModelFile
from nbcli.cli.output import write
from nbcli.settings import READING, RUN, in_groups, replaced
from nbcli.support.errors import SpecError, UsageError, shown

EXAMPLES = ("nbcli drift model.joblib play.csv --fail-over psi=0.25",)


@command(*READING, "fail_over", "ignore", *in_groups(RUN), formats=Format)
def drift(
    job: Job,
    model_file: ModelFile,
    data: DataFiles = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show every column.")] = False,
) -> None:
    """Rank the columns by how far new rows have moved from the training rows.

    The rows need no labels. --fail-over psi=N applies to each column and to the predictions.
    --ignore leaves out a column that is bound to move, such as a date.
    """
    from nbcli import api, store
    from nbcli.drift.comparison import ignored_features
    from nbcli.evaluation.gates import DRIFT_METRIC, Gate, written_gates
    from nbcli.render import drift as forms

    # A spec may hold gates for other commands too, and the flag may not.
    from_flag, hint = "fail_over" in job.flags, "Give a limit on psi, such as psi=0.25."
    try:
        gates = written_gates(job.settings)
    except SpecError as error:
        raise (UsageError if from_flag else SpecError)(error.message, hint) from None
    if from_flag and (others := [g.metric for g in gates if g.metric.lower() != DRIFT_METRIC]):
        raise UsageError(f"--fail-over: drift has no metric {shown(others[0])}.", hint)
    files = job.files(data)
    job.check_outputs([*files, model_file])
    model = store.read(model_file).model
    ignored = ignored_features(model.schema, job.settings.ignore)
    with job.open(files, replaced(job.settings, ignore=()), model.schema) as table:
        result = api.drift(model, table, ignored)
    verdicts = [
        Gate(DRIFT_METRIC, gate.side, gate.limit, *result.judged(gate.limit))
        for gate in gates
        if gate.metric.lower() == DRIFT_METRIC
    ]
    failed = [verdict.failure for verdict in verdicts if verdict.failure]
    if report := job.output.report:
        from nbcli.render.report.audit_pages import drift_page

        write([drift_page(result, failed).encode()], report)
    job.output.emit(
        lambda: forms.drift_blocks(result, show_all),
        failed,
        json=lambda: forms.drift_fields(result, [verdict.record() for verdict in verdicts]),
        csv=lambda: forms.drift_csv(result),
    )
