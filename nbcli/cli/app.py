"""The Typer app."""

import functools
import importlib
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nbcli import __version__
from nbcli.cli.options import Quiet, Strict
from nbcli.support.urls import is_url, redacted

COMMANDS = (
    "train",
    "predict",
    "serve",
    "explain",
    "compare",
    "evaluate",
    "drift",
    "check",
    "update",
    "merge",
    "export",
    "init",
    "schema",
)


class _Command(TyperCommand):
    """A command whose help lists its flags by group, and shows none of Python's types."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments. An error that quotes a misplaced URL loses its password."""
        urls = [url for word in args for url in (word, word.partition("=")[2]) if is_url(url)]
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if hasattr(error, "message"):
                error.message = functools.reduce(redacted, urls, error.message)
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = {}
        for parameter in self.get_params(ctx):
            title, line = "Arguments", (parameter.metavar, getattr(parameter, "help", ""))
            if parameter.param_type_name == "option":
                title = getattr(parameter, "rich_help_panel", None) or "Options"
                line = parameter.get_help_record(ctx) or line
            groups.setdefault(title, []).append(line)
        for title, lines in groups.items():
            with formatter.section(title):
                formatter.write_dl(lines)


def make_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Make the app. If the `arguments` name a command it has only that one, to start sooner."""
    app = typer.Typer(
        name="nbcli",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={
            "help_option_names": ["-h", "--help"],
            "token_normalize_func": _normalize,
        },
        epilog=_epilog("nbcli train play.csv --model tan", "nbcli predict model.joblib new.csv"),
    )
    app.callback()(_root)
    named = [word for word in arguments if word not in ("-q", "--quiet", "--strict")][:1]
    wanted = () if named == ["--version"] else set(named).intersection(COMMANDS) or COMMANDS
    for name in wanted:
        module = importlib.import_module(f"nbcli.cli.{name}")
        function = getattr(module, name).for_typer(arguments if named == [name] else None)
        summary, epilog = str(function.__doc__).splitlines()[0], _epilog(*module.EXAMPLES)
        app.command(name, cls=_Command, short_help=summary, epilog=epilog)(function)
    return app


def _epilog(*examples: str) -> str:
    """Write the examples that end a help text. The backspace keeps their lines from wrapping."""
    return "\n".join(["\b", *(f"Example: {example}" for example in examples)])


def _normalize(word: str) -> str:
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
