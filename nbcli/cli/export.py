"""nbcli export"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import ModelFile, output_option
from nbcli.cli.output import write
from nbcli.settings import DECISION, in_groups
from nbcli.support.errors import import_extra

EXAMPLES = ("nbcli export model.joblib --to sql --dialect sqlite --table days",)


class Target(StrEnum):
    """What a model is exported as."""

    sql = "sql"


class Dialect(StrEnum):
    """The engine that the SQL is for. PostgreSQL goes by two names."""

    duckdb = "duckdb"
    postgresql = "postgresql"
    postgres = "postgres"
    sqlite = "sqlite"


def _option(name: str, description: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="NAME", help=description, case_sensitive=False)


@command("keep", "missing", *in_groups(DECISION))
def export(
    job: Job,
    model_file: ModelFile,
    to: Annotated[Target, _option("--to", "What to write: sql.")],
    dialect: Annotated[
        Dialect | None, _option("--dialect", "One of: duckdb, postgresql, sqlite. Default: duckdb.")
    ] = None,
    source: Annotated[
        str | None, _option("--table", "The table that the query scores. Default: data.")
    ] = None,
    output: Annotated[Path | None, output_option("Write to this file.")] = None,
) -> None:
    """Write a model as one SQL query."""
    from nbcli import store
    from nbcli.learning.policy import Policy

    output = None if output == Path("-") else output
    job.check_outputs([model_file], output)
    model = store.read(model_file).model
    import_extra("sqlglot", "sql", "export --to sql")
    from nbcli.serving.sql import to_sql

    engine = Dialect.postgresql if dialect == Dialect.postgres else dialect or Dialect.duckdb
    kept = list(dict.fromkeys((*model.schema.carried, *job.settings_for(model).keep)))
    policy, table = Policy.for_model(model, job.settings), "data" if source is None else source
    write([to_sql(model, policy, engine, table, kept, job.settings.missing).encode()], output)
