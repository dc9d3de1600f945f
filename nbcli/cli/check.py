"""nbcli check"""

import warnings
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import Format, TrainingFiles
from nbcli.cli.output import write
from nbcli.settings import CELLS, COLUMNS, FILE, FOLDING, MODEL, RUN, TEXT, in_groups
from nbcli.support.errors import NbcliWarning, listed, shown
from nbcli.support.messages import warn

EXAMPLES = ("nbcli check play.csv", "nbcli check play.csv --model nb --strict --format json")
SETTINGS = in_groups(MODEL, COLUMNS, FILE, CELLS, TEXT, RUN)


@command("data", *SETTINGS, *FOLDING, formats=Format)
def check(
    job: Job,
    data: TrainingFiles = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show every finding.")] = False,
) -> None:
    """Audit a table before training: leaks, suspect labels, duplicates and more.

    Under --strict the exit status is 1 if there is a leak.
    """
    from nbcli.auditing.check import audit
    from nbcli.render import audit as forms

    files = job.files(data)
    job.check_outputs(files)
    with warnings.catch_warnings():
        warnings.simplefilter("always", NbcliWarning)  # --strict must not cut the audit short
        with job.open(files, job.settings) as table:
            result = audit(table, job.settings)
    if report := job.output.report:
        from nbcli.render.report.audit_pages import audit_page

        write([audit_page(result).encode()], report)
    job.output.emit(
        lambda: forms.audit_blocks(result, show_all),
        json=lambda: forms.audit_fields(result),
        csv=lambda: forms.audit_csv(result),
    )
    columns = (leak.details.get("columns", [leak.column]) for leak in result.of_kind("leak"))
    if leaks := [" with ".join(map(shown, names)) for names in columns]:
        warn(f"The target leaks through {listed(leaks)}.")
