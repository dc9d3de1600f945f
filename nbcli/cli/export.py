"""nbcli export"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import ModelFile, output_option
from nbcli.cli.output import write
from nbcli.settings import DECISION, in_groups
from nbcli.support.errors import UsageError, import_extra

EXAMPLES = ("nbcli export model.joblib --to sql --dialect sqlite --table days",)


class Target(StrEnum):
    """What a model is exported as."""

    sql = "sql"
    points = "points"


class Dialect(StrEnum):
    """The engine that the SQL is for."""

    duckdb = "duckdb"
    postgresql = "postgresql"
    postgres = "postgres"
    sqlite = "sqlite"


@command("keep", "missing", *in_groups(DECISION))
def export(
    job: Job,
    model_file: ModelFile,
    to: Annotated[Target, typer.Option(case_sensitive=False, help="One SELECT, or a scorecard.")],
    dialect: Annotated[Dialect, typer.Option(case_sensitive=False)] = Dialect.duckdb,
    table: Annotated[str, typer.Option(metavar="NAME")] = "data",
    output: Annotated[Path | None, output_option("Write to this file.")] = None,
) -> None:
    """Write a model as one SQL query, or a scorecard as its table of points."""
    from nbcli import store
    from nbcli.learning.policy import Policy

    import_extra("sqlglot", "sql", "export --to sql")
    from nbcli.serving.sql import to_sql

    model = store.read(model_file).model
    name = "postgresql" if dialect == Dialect.postgres else dialect.value
    kept = list(dict.fromkeys((*model.schema.carried, *job.settings.keep)))
    sql = to_sql(
        model, Policy.for_model(model, job.settings), name, table, kept, job.settings.missing
    )
    write([sql.encode()], output)
