"""nbcli explain"""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import ModelFile
from nbcli.cli.output import Output, show, write
from nbcli.render.blocks import Cell, left_out
from nbcli.settings import DECISION, READING, SQL, flag, in_groups
from nbcli.support.errors import DataError, ModelFileError, UsageError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.support.urls import is_database

if TYPE_CHECKING:
    from nbcli.explaining.description import Description
    from nbcli.explaining.terms import Explanation
    from nbcli.tables.table import ParsedTable

EXAMPLES = (
    "nbcli explain model.joblib",
    "nbcli explain model.joblib new.csv --row 1,2",
    "nbcli explain model.joblib new.csv --row 1 --set Outlook=Rain",
    "nbcli explain model.joblib new.csv --row 1 --working",
    "nbcli explain model.joblib play.csv --summary",
)
SHOWN_ROWS = 5

Style = StrEnum("Style", ["table", "csv", "json", "markdown", "dot"])
FOR_PEOPLE = Style.table, Style.markdown


@command("class_", "keep", *READING, *in_groups(DECISION), "jobs", formats=Style)
def explain(
    job: Job,
    model_file: ModelFile,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="Rows to explain. Without any, the model itself."),
    ] = None,
    rows: Annotated[
        list[str] | None,
        typer.Option("--row", metavar="N", help="Only these rows, such as 1,2 or 5-8. Repeatable."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option(
            "--id", metavar="VALUE", help="The row with this ID or kept cell. Repeatable."
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="COL=VALUE", help="What if a cell were this? Repeatable."),
    ] = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Only what the model relies on, measured on any DATA.")
    ] = False,
    working: Annotated[
        bool, typer.Option("--working", help="Show the calculation, with its fractions or points.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every class, term and table, with terms as logs.")
    ] = False,
) -> None:
    """Show what a model relies on, or why a row got its prediction."""
    from nbcli import store
    from nbcli.explaining.description import Description
    from nbcli.explaining.listing import as_typed, class_named
    from nbcli.explaining.picking import Explainer, row_with_id
    from nbcli.explaining.reliance import table_reliance
    from nbcli.learning.policy import Policy

    output, style = job.output, job.output.style
    if job.flags.keys() & in_groups(SQL) or is_database(data or ""):
        (data,) = job.files([data] if data else [])
    for_rows = {"--row": rows, "--id": ids, "--set": changes, "--working": working}
    _check_usage([name for name, given in for_rows.items() if given], data, summary, style)
    if wrong := [text for text in changes or () if "=" not in text]:
        hint = "Give a column and a value: --set age=40."
        raise UsageError(f"--set cannot be {shown(wrong[0])}.", hint)
    ranges = [span for text in rows or () for span in _row_ranges(text)]
    job.check_outputs([data, model_file])
    model = store.read(model_file).model
    schema, policy = model.schema, Policy.for_model(model, job.settings)
    cells = dict(_change(text, schema.names) for text in changes or ())
    focus = class_named(schema, job.settings.class_ or model.settings.class_)
    if focus is None and output.report and len(schema.classes) == 2:
        focus = model.focus  # as on the page of evaluate
    label, settings = None if focus is None else schema.classes[focus], job.settings_for(model)
    if data is None and not cells:
        for name in sorted(job.flags.keys() - {"jobs", "class_"}):
            warn(f"{flag(name)} has no effect: it applies to rows, and none are given.")
        _show_model(output, Description(model), label, everything, summary)
        return
    if working and model.is_ensemble:
        notice(
            f"Model {model.settings.model} adds up weighted members, and has no fractions to show. "
            "Here are its terms. For fractions, train with --model nb, tan or aode."
        )
    if working and (model.is_ensemble or (model.family.has_card and not model.points)):
        working, everything = False, True  # the terms are all the working that there is
    reading = settings if summary else as_typed(settings, schema)
    with job.open([data], reading, schema) if data else nullcontext() as table:
        if table and summary:
            described = Description(model, table_reliance(model, table))
            _show_model(output, described, label, everything, summary)
            return
        chosen = _numbers(table, ranges) if table else [1]
        chosen += [row_with_id(table, schema, settings.keep, value) for value in ids or () if table]
        n_rows = table.n_rows if table else 1
        n_shown = min(n_rows, SHOWN_ROWS) if style in FOR_PEOPLE else n_rows
        explainer = Explainer(model, policy, settings, cells, focus, working)
        parts = explainer.parts(table, chosen or range(1, n_shown + 1))
        first = next(parts)
        if output.report:
            _write_report(output, Description(model), first[: len(chosen) or SHOWN_ROWS], label)
        n_hidden = 0 if chosen else n_rows - n_shown
        _show_rows(output, itertools.chain([first], parts), everything, n_hidden)


def _check_usage(for_rows: list[str], data: str | None, summary: bool, style: str) -> None:
    if summary and for_rows:
        raise UsageError(f"--summary is of all rows, so it cannot go with {for_rows[0]}.")
    needing = [name for name in for_rows if name in ("--row", "--id") or "--set" not in for_rows]
    if needing and data is None:
        raise UsageError(f"{needing[0]} needs a file.", "Name it after the model.")
    if style == Style.dot and (data or for_rows) and not summary:
        raise UsageError("--format dot draws a model, not rows.", "Leave out the data and --set.")


def _row_ranges(text: str) -> Iterator[range]:
    for part in text.split(","):
        match = re.fullmatch(r"\s*\+?(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or not span.start:
            hint = "Rows count from 1, as in --row 1,2 or --row 5-8. For an ID, use --id."
            raise UsageError(f"--row cannot be {shown(text)}.", hint)
        yield span


def _numbers(table: "ParsedTable", ranges: list[range]) -> list[int]:
    if (last := max((span[-1] for span in ranges), default=0)) > table.n_rows:
        raise DataError(
            f"There is no row {last:,}: {table.name} has {counted(table.n_rows, 'row')}."
        )
    return list(itertools.chain.from_iterable(ranges))


def _change(text: str, names: Sequence[str]) -> tuple[str, str]:
    """Split COL=VALUE, where either may contain an equals sign."""
    known = [name for name in names if text.startswith(f"{name}=")]
    name = max(known, key=len, default=text.partition("=")[0])
    return name.strip(), text[len(name) + 1 :]


def _show_rows(
    output: Output, parts: Iterator[list["Explanation"]], everything: bool, n_hidden: int
) -> None:
    from nbcli.render import explanations, terms
    from nbcli.render.predictions import json_rows

    if output.style == Style.json:
        write(json_rows(map(terms.json_lines, parts)), output.path)
    elif output.style == Style.csv:
        write(terms.csv_lines(parts), output.path)
    else:
        rows = itertools.chain.from_iterable(parts)
        blocks = [block for row in rows for block in explanations.row_blocks(row, everything)]
        how = "--row N or --id VALUE picks one, and --format json has all"
        blocks += [Cell(left_out(n_hidden, "row", how))] if n_hidden else []
        show(blocks, output.style, output.path)


def _show_model(
    output: Output, described: "Description", focus: str | None, everything: bool, summary: bool
) -> None:
    from nbcli.explaining.description import provenance, summary_table
    from nbcli.render.machine import csv_table
    from nbcli.render.model_data import model_csv, model_dot, model_fields
    from nbcli.render.models import model_blocks

    if described.reliance is None and summary:
        raise ModelFileError(provenance(described))
    if not described.is_summary_current and output.style not in FOR_PEOPLE:
        notice(provenance(described))
    if output.report:
        _write_report(output, described, [], focus)
    output.emit(
        lambda: model_blocks(described, focus, everything, summary),
        json=lambda: model_fields(described),
        csv=lambda: csv_table(*summary_table(described)) if summary else model_csv(described),
        dot=lambda: model_dot(described),
    )


def _write_report(
    output: Output, described: "Description", rows: list["Explanation"], focus: str | None
) -> None:
    from nbcli.render.report.explanation_page import explanation_page

    write([explanation_page(described, rows, focus).encode()], output.report)
