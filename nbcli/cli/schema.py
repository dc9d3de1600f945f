"""nbcli schema"""

from pathlib import Path
from typing import Annotated

from nbcli.cli.job import Job, command
from nbcli.cli.options import output_option
from nbcli.cli.output import write
from nbcli.settings.spec import json_schema

EXAMPLES = ("nbcli schema -o nbcli.schema.json",)


@command(reads_spec=False)
def schema(
    job: Job, output: Annotated[Path | None, output_option("Write to this file.")] = None
) -> None:
    """Print the spec's JSON Schema, for editors."""
    from nbcli.render.machine import json_document

    output = None if output == Path("-") else output
    job.check_outputs([], output)
    write([json_document(json_schema())], output)
