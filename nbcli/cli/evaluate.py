"""nbcli evaluate"""

from nbcli.cli.options import DataFiles, Format, Formatted, Job, ModelFile, Report, command
from nbcli.cli.output import emit, write
from nbcli.cli.session import gated
from nbcli.settings import DECISION, GATES, READING, RUN, in_groups
from nbcli.support.files import check_output

EXAMPLES = ("nbcli evaluate model.joblib play.csv --fail-under accuracy=0.7",)


@command(*READING, *in_groups(DECISION, GATES, RUN))
def evaluate(
    job: Job,
    model_file: ModelFile,
    data: DataFiles,
    style: Formatted = Format.table,
    report: Report = None,
) -> None:
    """Measure a saved model on labelled rows."""
    from nbcli import store
    from nbcli.data.read.sources import expand
    from nbcli.data.read.table import open_table
    from nbcli.evaluation.evaluate import evaluate as evaluate_table
    from nbcli.evaluation.gates import failures, gates
    from nbcli.learning.policy import Policy
    from nbcli.render import measures

    files, settings = expand(data), job.settings
    check_output(report, [*files, model_file, job.spec])
    model = store.read(model_file).model
    policy = Policy.of(model.schema, settings, model.settings)
    own_gates = gates(settings, has_costs=policy.losses is not None)
    with job.workers() as workers, open_table(files, settings, workers, model.schema) as table:
        result = evaluate_table(model, table, policy, workers)
    if report is not None:
        from nbcli.render.report.evaluation_pages import evaluation_page

        write([evaluation_page(result).encode()], report)
    failed = failures(own_gates, result.metrics)
    with gated(failed):
        emit(
            style,
            lambda: measures.with_failures(measures.evaluation_blocks(result), failed, style),
            json=lambda: measures.evaluation_json(result),
            csv=lambda: measures.evaluation_csv(result),
        )
