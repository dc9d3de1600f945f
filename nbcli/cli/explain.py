"""nbcli explain"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from nbcli.cli.options import Job, ModelFile, Report, command
from nbcli.cli.output import emit, show, write
from nbcli.render.blocks import Block, Cell, left_out
from nbcli.settings import DECISION, READING, flag, in_groups
from nbcli.support.errors import DataError, UsageError, counted, shown
from nbcli.support.files import check_output
from nbcli.support.messages import warn

if TYPE_CHECKING:
    from nbcli.explaining.terms import Explanation
    from nbcli.learning.model import TrainedModel
    from nbcli.learning.policy import Policy

EXAMPLES = (
    "nbcli explain model.joblib new.csv --row 1",
    "nbcli explain model.joblib --set Outlook=Sunny",
    "nbcli explain model.joblib --format dot",
)
SHOWN_ROWS = 5
TERMS_AT_ONCE = 2_000_000  # rows · features · classes

Style = StrEnum("Style", ["table", "csv", "json", "markdown", "dot"])


@command(*READING, *in_groups(DECISION), "jobs")
def explain(
    job: Job,
    model_file: ModelFile,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="Rows to explain. Without any, the model itself."),
    ] = None,
    rows: Annotated[
        list[int] | None,
        typer.Option("--row", min=1, metavar="N", help="Only this row, from 1. Repeatable."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="COL=VALUE", help="What if a cell were this? Repeatable."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every class, term and table.")
    ] = False,
    style: Annotated[
        Style, typer.Option("--format", case_sensitive=False, help="How to write the result.")
    ] = Style.table,
    report: Report = None,
) -> None:
    """Break a row's posterior down term by term, or show what a model has learned."""
    from nbcli import store
    from nbcli.data.encode.encoder import pick
    from nbcli.data.read.table import open_table
    from nbcli.explaining.terms import explain as explain_rows
    from nbcli.learning.policy import Policy

    if rows and data is None:
        raise UsageError("--row needs a file.", "Name it after the model.")
    if style == Style.dot and (data or changes):
        raise UsageError("--format dot draws a model, not rows.", "Leave out the data and --set.")
    if wrong := [text for text in changes or () if "=" not in text]:
        hint = "Give a column and a value: --set age=40."
        raise UsageError(f"--set cannot be {shown(wrong[0])}.", hint)
    check_output(report, [data, model_file, job.spec])
    model, settings = store.read(model_file).model, job.settings
    cells = dict(_change(text, model.schema.names) for text in changes or ())
    policy = Policy.of(model.schema, settings, model.settings)
    if data is None and not cells:
        for name in job.flags.keys() - {"jobs"}:
            warn(f"{flag(name)} has no effect: it applies to rows, and none are given.")
        _explain_model(model, style, everything, report, policy)
        return
    with (
        job.workers() as workers,
        open_table([data], settings, workers, model.schema) if data else nullcontext() as table,
    ):
        n_rows = table.n_rows if table else 1
        if table and rows and max(rows) > n_rows:
            raise DataError(
                f"There is no row {max(rows):,}: {table.name} has {counted(n_rows, 'row')}."
            )
        for_people = style in (Style.table, Style.markdown)
        numbers = rows or range(1, (min(n_rows, SHOWN_ROWS) if for_people else n_rows) + 1)
        step = max(
            TERMS_AT_ONCE // (len(model.schema.features) + 1) // len(policy.classes), SHOWN_ROWS
        )
        parts = (
            explain_rows(
                model, policy, pick(model.schema, table, [n - 1 for n in own], cells, settings), own
            )
            for own in (numbers[i : i + step] for i in range(0, len(numbers), step))
        )
        first = next(parts)
        if report is not None:
            _report(report, model, policy, first[: len(rows) if rows else SHOWN_ROWS])
        hidden = 0 if rows else n_rows - len(numbers)
        _write_rows(itertools.chain([first], parts), policy, style, everything, hidden)


def _change(text: str, names: Sequence[str]) -> tuple[str, str]:
    """The column and the value. Either may contain an equals sign."""
    known = [name for name in names if text.startswith(f"{name}=")]
    name = max(known, key=len, default=text.partition("=")[0])
    return name.strip(), text[len(name) + 1 :]


def _write_rows(
    parts: Iterator[list["Explanation"]],
    policy: "Policy",
    style: str,
    everything: bool,
    hidden: int,
) -> None:
    from nbcli.render import explanations
    from nbcli.render.predictions import json_rows

    if style == Style.json:
        write(json_rows(explanations.as_json(part, policy) for part in parts))
    elif style == Style.csv:
        lines = (explanations.as_csv(part, policy) for part in parts)
        write(itertools.chain([explanations.csv_header(policy)], lines))
    else:
        blocks: list[Block] = []
        for own in itertools.chain.from_iterable(parts):
            blocks += explanations.blocks(own, policy, everything)
        if hidden:
            blocks.append(
                Cell(left_out(hidden, "row", "--row N picks one, and --format json has all"))
            )
        show(blocks, style)


def _explain_model(
    model: "TrainedModel", style: str, everything: bool, report: Report, policy: "Policy"
) -> None:
    from nbcli.explaining.description import describe
    from nbcli.render import models

    described = describe(model)
    if report is not None:
        _report(report, model, policy, [])
    emit(
        style,
        lambda: models.blocks(described, everything),
        json=lambda: models.as_json(described),
        csv=lambda: models.as_csv(described),
        dot=lambda: models.as_dot(described),
    )


def _report(
    path: Report, model: "TrainedModel", policy: "Policy", rows: list["Explanation"]
) -> None:
    from nbcli.render.report.explanation_page import explanation_page

    write([explanation_page(model, policy, rows).encode()], path)
