"""nbcli merge"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import AllowRepeats, Format, Formatted, output_option
from nbcli.cli.output import emit_overview

EXAMPLES = ("nbcli merge north.joblib south.joblib -o both.joblib",)


@command(reads_spec=False)
def merge(
    job: Job,
    models: Annotated[list[str], typer.Argument(metavar="MODEL", help="Files or patterns.")],
    output: Annotated[Path, output_option("Where to save the merged model.")],
    allow_repeats: AllowRepeats = False,
    style: Formatted = Format.table,
) -> None:
    """Join models that were trained apart into the model of all their rows."""
    from nbcli import api, store

    names = job.files(models)
    job.check_outputs(names, output)
    saved = [store.read(Path(name)) for name in names]
    model = api.merge([part.model for part in saved], names, allow_repeats)
    files = [store.training_files(part.model, Path(name)) for part, name in zip(saved, names)]
    store.save(replace(saved[0], model=model), output, list(dict.fromkeys(sum(files, ()))))
    emit_overview(model, "Merged", output, style)
