"""nbcli update"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from nbcli.cli.job import Job, command
from nbcli.cli.options import AllowRepeats, DataFiles, Format, Formatted, ModelFile, output_option
from nbcli.cli.output import emit_overview
from nbcli.settings import READING, RUN, in_groups
from nbcli.support.errors import counted
from nbcli.support.files import Stamp
from nbcli.support.messages import notice

EXAMPLES = ("nbcli update model.joblib more.csv -o updated.joblib",)


@command(*READING, *in_groups(RUN))
def update(
    job: Job,
    model_file: ModelFile,
    data: DataFiles = None,
    output: Annotated[Path | None, output_option("Where to save it. Default: MODEL.")] = None,
    allow_repeats: AllowRepeats = False,
    style: Formatted = Format.table,
) -> None:
    """Add labelled rows to a saved model. New values and new classes are welcome."""
    from nbcli import api, store

    files, output = job.files(data), output or model_file
    job.check_outputs(files, output)
    stamp = Stamp.of(model_file) if output.resolve() == model_file.resolve() else None
    saved = store.read(model_file)
    schema, earlier = saved.model.schema, store.training_files(saved.model, model_file)
    with job.open(files, job.settings, schema) as table:
        model = api.update(saved.model, table, job.settings, table.workers, allow_repeats)
    added = model.learned.stats.n_rows - saved.model.learned.stats.n_rows
    store.save(replace(saved, model=model), output, list(dict.fromkeys([*earlier, *files])), stamp)
    notice(f"Added {counted(added, 'row')}.")
    emit_overview(model, "Updated", output, style)
