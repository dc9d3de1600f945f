"""The Typer app."""

from typing import Annotated

import typer

from nbcli import __version__
from nbcli.cli import compare, evaluate, explain, init, merge, predict, schema, train, update
from nbcli.cli.options import Quiet, Strict, example

app = typer.Typer(
    name="nbcli",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=example("nbcli train play.csv --model tan", "nbcli predict model.joblib new.csv"),
)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"nbcli {__version__}")
        raise typer.Exit


@app.callback()
def main(
    quiet: Quiet = False,
    strict: Strict = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify the rows of CSV files with Bayesian classifiers, and see why."""


for module in (train, predict, explain, compare, evaluate, update, merge, init, schema):
    name = module.__name__.rpartition(".")[2]
    app.command(name, epilog=example(*module.EXAMPLES))(getattr(module, name))
