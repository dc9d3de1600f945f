"""nbcli check"""

import warnings
from typing import Annotated

import typer

from nbcli.cli.options import (
    Job,
    Report,
    ResultFile,
    ResultFormat,
    TrainingFiles,
    command,
    destination,
)
from nbcli.cli.output import emit, write
from nbcli.settings import CELLS, COLUMNS, FILE, MODEL, RUN, TEXT, in_groups
from nbcli.support.errors import NbcliWarning, UsageError, listed, shown
from nbcli.support.files import check_output
from nbcli.support.messages import warn

EXAMPLES = ("nbcli check play.csv", "nbcli check play.csv --model nb --strict --format json")
SETTINGS = in_groups(MODEL, COLUMNS, FILE, CELLS, TEXT, RUN)


@command("data", *SETTINGS, "fold_column", "group_column", "time_column")
def check(
    job: Job,
    data: TrainingFiles = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show every finding.")] = False,
    output: ResultFile = None,
    given_style: ResultFormat = None,
    report: Report = None,
) -> None:
    """Audit a table before training: leaks, suspect labels, duplicates and more.

    Under --strict the exit status is 1 if there is a leak.
    """
    from nbcli.auditing.check import audit
    from nbcli.render import audit as forms
    from nbcli.tables.sources import expand
    from nbcli.tables.table import open_table

    if not (data or job.settings.data):
        raise UsageError("check needs a file.", "Name one, or set data in the spec.")
    files, settings = expand(data or job.settings.data), job.settings
    output, style = destination(output, given_style)
    check_output(output, [*files, job.spec])
    check_output(report, [*files, job.spec, output])
    with warnings.catch_warnings():
        warnings.simplefilter("always", NbcliWarning)  # --strict must not cut the audit short
        with job.workers() as workers, open_table(files, settings, workers) as table:
            result = audit(table, settings, workers)
    if report is not None:
        from nbcli.render.report.audit_pages import audit_page

        write([audit_page(result).encode()], report)
    emit(
        style,
        lambda: forms.audit_blocks(result, show_all),
        output,
        json=lambda: forms.audit_json(result),
        csv=lambda: forms.audit_csv(result),
    )
    if leaks := [shown(finding.column or "") for finding in result.of_kind("leak")]:
        warn(f"The target leaks through {listed(leaks)}.")
