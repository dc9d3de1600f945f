"""The Typer app."""

import importlib
from collections.abc import Sequence
from typing import Annotated

import typer

from nbcli import __version__
from nbcli.cli.options import Quiet, Strict, example, narrowed

COMMANDS = (
    "train",
    "predict",
    "explain",
    "compare",
    "evaluate",
    "drift",
    "check",
    "update",
    "merge",
    "init",
    "schema",
)


def make_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Make the app. If the `arguments` name a command it has only that one, to start sooner."""
    app = typer.Typer(
        name="nbcli",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": _full},
        epilog=example("nbcli train play.csv --model tan", "nbcli predict model.joblib new.csv"),
    )
    app.callback()(_root)
    named = [word for word in arguments if word not in ("-q", "--quiet", "--strict")][:1]
    for name in set(named).intersection(COMMANDS) or COMMANDS:
        module = importlib.import_module(f"nbcli.cli.{name}")
        function = getattr(module, name)
        if named == [name]:
            function = narrowed(function, arguments)
        app.command(name, epilog=example(*module.EXAMPLES))(function)
    return app


def _full(word: str) -> str:
    """Spell out the format md, in every command."""
    return "markdown" if word.lower() == "md" else word


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"nbcli {__version__}")
        raise typer.Exit


def _root(
    quiet: Quiet = False,
    strict: Strict = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify the rows of CSV files with Bayesian classifiers, and see why."""
