"""The flags that commands share, and those that are made from the declared settings."""

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import typer

from nbcli.cli.session import session
from nbcli.settings import Declared, Settings, declared, flag, spec_key
from nbcli.settings.conversion import parse
from nbcli.settings.resolution import resolve
from nbcli.settings.spec import find_spec, load_yaml, read_spec
from nbcli.support.errors import SpecError, UsageError, import_extra, listed
from nbcli.support.messages import notice
from nbcli.support.parallel import Workers, workers

TYPES = ("categorical", "continuous", "text", "choices")
_DATA_HELP = "CSV, Excel, Parquet or Feather files, patterns or URLs; - is standard input."


class Format(StrEnum):
    """The forms in which a result can be written."""

    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


_COMMON_FLAGS = {"-o", "--output", "-q", "--quiet", "--strict"}
_FORMAT_BY_ENDING = {".csv": Format.csv, ".json": Format.json, ".md": Format.markdown}
FORMAT_HELP = "How to write the result. Default: a table, or as -o ends: .csv, .json or .md."

Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Drop notices and progress.")]
Strict = Annotated[bool, typer.Option("--strict", help="Make every warning an error.")]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="SPEC", help="A YAML spec. Default: ./nbcli.yaml, if any."),
]
Formatted = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to write the result.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from nbcli train.")]
DataFiles = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help=_DATA_HELP),
]
TrainingFiles = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA",
        help=f"{_DATA_HELP} Default: the spec's data.",
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Also write a page of charts that needs no network."),
]


def output_option(description: str) -> Any:
    """Declare the flag -o."""
    return typer.Option("--output", "-o", metavar="FILE", help=description)


ResultFile = Annotated[Path | None, output_option("Write the result to this file.")]
ResultFormat = Annotated[
    Format | None, typer.Option("--format", case_sensitive=False, help=FORMAT_HELP)
]


def destination(output: Path | None, style: str | None) -> tuple[Path | None, str]:
    """Give the file that -o names, if any, and the format: as given, or by that file's ending."""
    if output is None or output == Path("-"):
        return None, style or Format.table
    return output, style or _FORMAT_BY_ENDING.get(output.suffix.lower(), Format.table)


def example(*commands: str) -> str:
    """Word the examples that end a help text."""
    return "\n\n".join(f"Example: {command}" for command in commands)


@dataclass(frozen=True)
class Job:
    """The settings that a command takes: `given` by `flags`, or else by the `spec`."""

    given: dict[str, Any]
    flags: dict[str, Any]
    spec: Path | None

    @property
    def settings(self) -> Settings:
        """The given settings, with defaults for the rest."""
        return resolve(self.given)

    def workers(self) -> AbstractContextManager[Workers]:
        """Start the threads, or connect to the cluster, that the settings name."""
        return workers(self.settings.jobs, self.settings.scheduler)


def command(
    *names: str, reads_spec: bool = True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each of these settings, and pass them as its first argument."""
    names = tuple(dict.fromkeys(names))

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(context: typer.Context, config: Path | None = None, **values: Any) -> None:
            above = context.find_root().params
            quiet, strict = (values.pop(name) or above[name] for name in ("quiet", "strict"))
            with session(quiet, strict):
                flags = _parsed({n: values.pop(n, None) for n in names if n != "data"})
                spec = find_spec(config) if reads_spec else None
                written = read_spec(spec) if spec else {}
                taken = {key: written[key] for key in names if key in written.keys() - flags}
                if taken:
                    notice(f"Using {listed(list(map(spec_key, taken)), 12)} from the spec {spec}.")
                given = _without_overruled(taken, flags) | flags
                resolve(given)
                if values.get("report"):
                    for module in ("jinja2", "matplotlib"):  # fail before the work, not after it
                        import_extra(module, "report", "--report")
                function(Job(given, flags, spec), **values)

        extra: dict[str, tuple[Any, Any]] = {"context": (typer.Context, None)}
        extra |= {"config": (Config, None)} if reads_spec else {}
        extra |= {"quiet": (Quiet, False), "strict": (Strict, False)}
        extra |= {name: (_option(declared()[name]), None) for name in names if name != "data"}
        parameters = list(inspect.signature(function).parameters.values())[1:]
        parameters += [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
            )
            for name, (kind, default) in extra.items()
        ]
        return _declaring(run, parameters)

    return decorate


def narrowed(function: Callable[..., None], arguments: Sequence[str]) -> Callable[..., None]:
    """Copy a command without the settings that the arguments leave out, to start sooner.

    Typer takes half a millisecond over each flag. All stay if the arguments have any other flag,
    which may ask for help, or be misspelt and need a suggestion.
    """
    parameters = inspect.signature(function).parameters.values()
    settings = {
        flag(each.name): each.name
        for each in parameters
        if each.kind is each.KEYWORD_ONLY and each.name in declared()
    }
    written = {word.partition("=")[0] for word in arguments if word.startswith("-")}
    if not written <= settings.keys() | _COMMON_FLAGS:
        return function
    unused = {name for word, name in settings.items() if word not in written}
    copy = functools.wraps(function)(lambda **values: function(**values))
    return _declaring(copy, [each for each in parameters if each.name not in unused])


def _declaring(
    function: Callable[..., None], parameters: Sequence[inspect.Parameter]
) -> Callable[..., None]:
    """Set the parameters that Typer finds on a function."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _without_overruled(written: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """A column that a flag gives a type loses the type that the spec gave it."""
    typed = [pattern.casefold() for role in TYPES for pattern in flags.get(role, ())]
    typed += [part.strip() for pattern in typed for part in pattern.split(",")]

    def is_overruled(name: str) -> bool:
        return name.casefold() in typed or any(fnmatchcase(name.casefold(), p) for p in typed)

    return written | {
        role: tuple(name for name in written[role] if not is_overruled(name))
        for role in written.keys() & {*TYPES, "ignore"}
    }


def _option(setting: Declared) -> Any:
    """Declare a setting's flag. It takes text, so that it is checked as the spec's key is."""
    names, description = [flag(setting.name)], setting.description
    if setting.type is bool:
        off = flag(f"no_{setting.name}".removeprefix("no_no_"))
        option = typer.Option(f"{names[0]}/{off}", help=description, rich_help_panel=setting.group)
        return Annotated[bool | None, option]
    if setting.metavar == "NAME" and setting.choices:
        description = f"{description} One of: {', '.join(setting.choices)}."
    if setting.default not in (None, ()):
        description = f"{description} Default: {setting.default}."
    option = typer.Option(
        *names,
        metavar=setting.metavar,
        help=description + (" Repeatable." if setting.repeatable else ""),
        rich_help_panel=setting.group,
        autocompletion=(lambda: setting.choices) if setting.choices else None,
    )
    return Annotated[list[str] | None if setting.repeatable else str | None, option]


def _parsed(flags: dict[str, Any]) -> dict[str, Any]:
    """Check the flags' values. A mapping or a list of lists is given as YAML."""
    try:
        given = {name: value for name, value in flags.items() if value not in (None, [], ())}
        for name, value in given.items():
            metavar = declared()[name].metavar
            if metavar == "YAML" or (metavar == "CLASS=P" and value.startswith("{")):
                given[name] = (
                    _lists(name, value) if isinstance(value, list) else load_yaml(value, flag(name))
                )
        return _checked(parse(given), names_metrics="fail_under" in flags)
    except SpecError as error:
        raise UsageError(error.message, error.hint) from None


def _checked(flags: dict[str, Any], names_metrics: bool) -> dict[str, Any]:
    """Refuse flags that contradict each other or misspell a metric, which is bad usage too."""
    resolve({name: value for name, value in flags.items() if name != "fail_if_worse"})
    if names_metrics and flags.keys() & {"fail_under", "fail_over", "metric"}:
        from nbcli.evaluation.gates import gates, metric_named

        gates(Settings(**flags), has_costs=True)
        metric_named(flags.get("metric", "cost"), "--metric", has_costs=True)
    return flags


def _lists(name: str, values: list[str]) -> list[Any]:
    found: list[Any] = []
    for text in values:
        value = load_yaml(text, flag(name)) if text.lstrip().startswith(("[", "{")) else text
        is_one = isinstance(value, list) and all(
            isinstance(v, str) and "->" not in v for v in value
        )
        found += parse({name: [value] if is_one and value else value})[name]
    return found
