"""nbcli predict"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.options import DataFiles, Format, Job, ModelFile, command, output_option
from nbcli.cli.output import show, write
from nbcli.settings import DECISION, READING, RUN, in_groups, replaced
from nbcli.support.files import check_output
from nbcli.support.messages import warn

EXAMPLES = (
    "nbcli predict model.joblib new.csv",
    "nbcli predict model.joblib new.csv --scores -o predictions.csv",
)


@command("keep", *READING, *in_groups(DECISION, RUN))
def predict(
    job: Job,
    model_file: ModelFile,
    data: DataFiles,
    output: Annotated[Path | None, output_option("Write to this file.")] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add log scores and evidence.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Put no apostrophe before formulas.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Rows in a table.")] = None,
    style: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="Default: a table on a terminal, else CSV; JSON for -o *.json.",
        ),
    ] = None,
) -> None:
    """Give each row's class, and the posterior of every class."""
    from nbcli import store
    from nbcli.data.encode.encoder import carried
    from nbcli.data.read.sources import expand
    from nbcli.data.read.table import open_table
    from nbcli.learning.policy import Policy
    from nbcli.learning.predict import predict as predict_table
    from nbcli.render.predictions import Writer, json_rows

    files, output = expand(data), None if output == Path("-") else output
    check_output(output, [*files, model_file, job.spec])
    model = store.read(model_file).model
    policy = Policy.of(model.schema, job.settings, model.settings)
    # What the model keeps anyway is carried if it is there, and is no error if it is not.
    keep = tuple(name for name in job.settings.keep if name not in model.settings.keep)
    settings = replaced(job.settings, keep=keep)
    if style is None:
        style = Format.table if output is None and sys.stdout.isatty() else Format.csv
        style = Format.json if output and output.suffix.lower() == ".json" else style
    if limit and style in (Format.csv, Format.json):
        warn("--limit has no effect: it shortens a table, and this is not one.")
    if scores and style == Format.csv and "evidence" in policy.classes:
        warn("Two columns are named log_evidence. The first is the class's.")
    with job.workers() as workers, open_table(files, settings, workers, model.schema) as table:
        writer = Writer(policy, carried(table, model.schema, keep), scores, model.is_joint, raw)
        if style == Format.csv:
            write(predict_table(model, table, policy, workers, writer.csv), output)
        elif style == Format.json:
            write(json_rows(predict_table(model, table, policy, workers, writer.json)), output)
        else:
            batches = predict_table(model, table, policy, workers, lambda scored: scored)
            show(writer.blocks(batches, table.n_rows, limit), style, output)
