"""nbcli init"""

from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import DataFiles, output_option
from nbcli.cli.output import write
from nbcli.settings import CELLS, COLUMNS, FILE, in_groups, replaced
from nbcli.settings.spec import DEFAULT_SPEC
from nbcli.support.errors import NbcliError
from nbcli.support.files import is_stream, relative
from nbcli.support.messages import notice

EXAMPLES = ("nbcli init play.csv -o play.yaml",)


@command("model", *in_groups(COLUMNS, FILE, CELLS), reads_spec=False)
def init(
    job: Job,
    data: DataFiles = None,
    output: Annotated[
        Path, output_option("Where to write it; - is standard output.")
    ] = DEFAULT_SPEC,
    force: Annotated[bool, typer.Option("--force", help="Replace a spec that is there.")] = False,
) -> None:
    """Write a commented spec, with the role that is detected for each column."""
    from nbcli.learning.columns import schema_for
    from nbcli.render.starter import starter_spec

    files, path = job.files(data), None if output == Path("-") else output
    job.check_outputs(files, path)
    if path and path.is_file() and not (force or is_stream(path)):
        raise NbcliError(f"{path} is there already.", "Pass --force to replace it, or -o FILE.")
    with job.open(files, job.settings) as table:
        schema = schema_for(table, job.settings)
    named = files if data and (job.settings.table or job.settings.query) else data or ()
    names = tuple(relative(name, output.resolve().parent) for name in named)
    write([starter_spec(schema, replaced(job.settings, data=names)).encode()], path)
    if path:
        config = "" if path == DEFAULT_SPEC else f" --config {path}"
        notice(f"Wrote {path}. Next: nbcli train{config}")
