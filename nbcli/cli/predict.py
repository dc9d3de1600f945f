"""nbcli predict"""

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import DataFiles, ModelFile, Scores, format_option, output_option
from nbcli.cli.output import show, write
from nbcli.settings import DECISION, LISTING, READING, RUN, in_groups, replaced
from nbcli.support.errors import UsageError
from nbcli.support.messages import notice, warn
from nbcli.support.urls import is_database, is_url

BYTES_PER_CELL = 8  # in a file, roughly, by which its rows are estimated before it is read
EXAMPLES = (
    "nbcli predict model.joblib new.csv",
    "nbcli predict model.joblib new.csv --scores -o predictions.csv",
    "nbcli predict model.joblib new.csv --class Yes --top 2 --reasons 3",
)
_EXISTS_HELP = "If that table exists: fail, append or replace. Default: fail."
_STREAM_HELP = "Read a JSON object from each line, and answer each at once."

IfExists = StrEnum("IfExists", ["fail", "append", "replace"])
Style = StrEnum("Style", ["table", "csv", "json", "jsonl", "markdown"])
STYLE_BY_ENDING = {".json": Style.json, ".jsonl": Style.jsonl, ".ndjson": Style.jsonl}


@command("keep", *READING, *in_groups(LISTING, DECISION, RUN))
def predict(
    job: Job,
    model_file: ModelFile,
    data: DataFiles = None,
    destination: Annotated[str | None, output_option("Write to this file or database URL.")] = None,
    output_table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table to write in the database of -o.")
    ] = None,
    if_exists: Annotated[IfExists | None, typer.Option(metavar="HOW", help=_EXISTS_HELP)] = None,
    stream: Annotated[bool, typer.Option("--stream", help=_STREAM_HELP)] = False,
    scores: Scores = False,
    raw: Annotated[bool, typer.Option("--raw", help="Put no apostrophe before formulas.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Rows in a table.")] = None,
    style: Annotated[
        Style | None,
        format_option(Style, "a table on a terminal, else CSV, or by the ending of -o"),
    ] = None,
) -> None:
    """Give each row's class and probabilities, or list the likeliest rows, with reasons."""
    from nbcli import store
    from nbcli.cli.parts import write_in_parts
    from nbcli.columns.detect.matching import carried
    from nbcli.explaining.expected import expected_rows
    from nbcli.explaining.fields import Layout
    from nbcli.explaining.listing import Lister, Listing, Request, as_typed, listings
    from nbcli.learning.policy import Policy
    from nbcli.learning.predict import predict as predict_table
    from nbcli.render.predictions import Writer, json_rows

    to_database = bool(output_table or if_exists or is_database(destination or ""))
    output = None if to_database or destination in (None, "-") else Path(str(destination))
    if to_database and (stream or style):
        raise UsageError(f"{'--stream' if stream else '--format'} does not apply to a database.")
    if stream:
        _stream(job, model_file, data or ["-"], output, style, scores)
        return
    files, table_writer = job.files(data), None
    if to_database:
        from nbcli.cli.output_table import TableWriter

        table_writer = TableWriter(destination, output_table, if_exists, files)
    job.check_outputs([*files, model_file], output)
    model = store.read(model_file).model
    policy, settings = Policy.for_model(model, job.settings), job.settings_for(model)
    if style is None:
        style = Style.table if output is None and sys.stdout.isatty() else Style.csv
        style = STYLE_BY_ENDING.get(output.suffix.lower(), style) if output else style
    if limit and style not in (Style.table, Style.markdown):
        warn("--limit has no effect: it shortens a table, and this is not one.")
    if scores and style == Style.csv and "evidence" in policy.classes:
        warn("Two columns are named log_evidence. The first is the class's.")
    request = Request.of(model, settings, scores)
    if "class_" in job.flags and not (request.top or request.n_reasons):
        warn("--class has no effect without --top or --reasons.")
    reading = as_typed(settings, model.schema) if request.n_reasons else settings
    with suppress(OSError):  # a URL or standard input has no size
        n_bytes = sum(Path(name).stat().st_size for name in files)
        model.network.prepare(n_bytes // (BYTES_PER_CELL * (1 + len(model.schema.features))))
    with job.open(files, reading, model.schema) as table:
        workers = table.workers
        request = replace(request, carried=carried(table, model.schema, settings.keep))
        layout, more = Layout.of(model, policy, request), {}
        writer = Writer(layout, raw)
        lines = {"csv": writer.csv, "json": writer.json, "jsonl": writer.jsonl}.get(style)
        batches: Iterable[Listing] = listings(model, table, policy, request)
        if request.top and request.focus is not None and (batches := list(batches)):
            shares = batches[0].outcome.posteriors[:, request.focus]
            expected = expected_rows(model, policy, request.focus, shares, table.n_rows)
            more["expected"] = expected._asdict()
            if style != Style.json:
                notice(expected.sentence(len(shares), policy.classes[request.focus]))
            if model.is_joint:
                notice("Without --calibrate, this model may be too sure, and expect too many.")
        framed: Callable[..., Iterable[bytes]] = (
            partial(json_rows, more=more) if style == Style.json else iter
        )
        if table_writer is not None:
            table_writer.write(layout, batches)
        elif lines is None:
            show(writer.blocks(batches, table.n_rows, limit), style, output)
        elif request.top:
            write(framed(map(lines, batches)), output)
        else:
            scoring = partial(predict_table, model, table, policy, workers)
            finish = partial(Lister.of(model, table, request).written, lines)
            write_in_parts(lambda finish: framed(scoring(finish)), finish, workers, output)


def _stream(
    job: Job, path: Path, data: list[str], output: Path | None, style: str | None, scores: bool
) -> None:
    """Answer each line of a pipe or a file at once."""
    from nbcli import store
    from nbcli.serving.records import Predictor, answers

    for name in job.flags.keys() & {"top", "table", "query"}:
        raise UsageError(f"--stream answers one line at a time, so it cannot go with --{name}.")
    if output is not None or style not in (None, "jsonl") or len(data) > 1 or is_url(data[0]):
        raise UsageError(
            "--stream reads JSON Lines from one file or pipe, and writes them to standard output.",
            hint="Redirect it with >, or leave out --stream and pass --format jsonl.",
        )
    predictor = Predictor(store.read(path).model, replaced(job.settings, top=None), scores)
    with nullcontext(sys.stdin.buffer) if data == ["-"] else Path(data[0]).open("rb") as lines:
        write(answers(predictor, lines))
