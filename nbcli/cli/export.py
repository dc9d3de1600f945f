"""nbcli export"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import Format, ModelFile, format_option, output_option
from nbcli.cli.output import Output, write
from nbcli.settings import DECISION, flag, in_groups
from nbcli.support.errors import SpecError, UsageError, import_extra

if TYPE_CHECKING:
    from nbcli.learning.model import TrainedModel

EXAMPLES = ("nbcli export model.joblib --to sql --dialect sqlite --table days",)

Target = StrEnum("Target", ["sql", "points"])
Dialect = StrEnum("Dialect", ["duckdb", "postgresql", "postgres", "sqlite"])


def _option(name: str, description: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="NAME", help=description, case_sensitive=False)


@command("keep", "missing", *in_groups(DECISION))
def export(
    job: Job,
    model_file: ModelFile,
    to: Annotated[Target, _option("--to", "sql for one SELECT, or points for a scorecard.")],
    dialect: Annotated[
        Dialect | None, _option("--dialect", "One of: duckdb, postgresql, sqlite. Default: duckdb.")
    ] = None,
    source: Annotated[
        str | None, _option("--table", "The table that the query scores. Default: data.")
    ] = None,
    output: Annotated[Path | None, output_option("Write to this file.")] = None,
    style: Annotated[
        Format | None, format_option(Format, "csv, or by the ending of -o. For points")
    ] = None,
) -> None:
    """Write a model as one SQL query, or a scorecard as its table of points."""
    from nbcli import store
    from nbcli.learning.policy import Policy

    for_sql = {"--dialect": dialect, "--table": source} | dict.fromkeys(map(flag, job.flags), True)
    others = {"--format": style} if to == Target.sql else for_sql
    if stray := next((name for name, value in others.items() if value is not None), None):
        raise UsageError(f"{stray} does not apply to --to {to}.", "Leave it out.")
    output = None if output == Path("-") else output
    job.check_outputs([model_file], output)
    model = store.read(model_file).model
    if to == Target.points:
        _write_card(model, output, style)
        return
    import_extra("sqlglot", "sql", "export --to sql")
    from nbcli.serving.sql import to_sql

    engine = Dialect.postgresql if dialect == Dialect.postgres else dialect or Dialect.duckdb
    kept = list(dict.fromkeys((*model.schema.carried, *job.settings_for(model).keep)))
    policy, table = Policy.for_model(model, job.settings), "data" if source is None else source
    write([to_sql(model, policy, engine, table, kept, job.settings.missing).encode()], output)


def _write_card(model: "TrainedModel", path: Path | None, style: Format | None) -> None:
    from nbcli.explaining.card import printed_card
    from nbcli.render.card import card_blocks
    from nbcli.render.machine import csv_records

    if (card := printed_card(model)) is None:
        raise SpecError(
            f"Only a scorecard has points, and this model is {model.settings.model}.",
            hint="Train it with --model scorecard.",
        )
    output = Output.of(path, style)
    if style is None and output.style == "table":
        output = output._replace(style="csv")
    output.emit(
        lambda: card_blocks(card, True), csv=lambda: csv_records(card.records()), json=lambda: card
    )
