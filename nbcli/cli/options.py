"""The flags that commands share, and those that are made from the declared settings."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nbcli.settings import Declared, flag

_DATA_HELP = "Files of tables, patterns, URLs, or a database's URL; - is standard input."


class Format(StrEnum):
    """The formats in which a result can be written."""

    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


def output_option(description: str) -> Any:
    """Declare the flag -o."""
    return typer.Option("--output", "-o", metavar="FILE", help=description)


def format_option(formats: type[StrEnum], default: str) -> Any:
    """Declare the flag --format."""
    description = f"One of: {', '.join(formats)}. Default: {default}."
    return typer.Option(
        "--format", metavar="NAME", case_sensitive=False, show_default=False, help=description
    )


Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Drop notices and progress.")]
Strict = Annotated[bool, typer.Option("--strict", help="Make every warning an error.")]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="SPEC", help="A YAML spec. Default: ./nbcli.yaml, if any."),
]
AllowRepeats = Annotated[
    bool, typer.Option("--allow-repeats", help="Count rows again that have been learned already.")
]
Formatted = Annotated[Format, format_option(Format, "table")]
Scores = Annotated[bool, typer.Option("--scores", help="Add log scores and evidence.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from nbcli train.")]
DataFiles = Annotated[list[str] | None, typer.Argument(metavar="DATA", help=_DATA_HELP)]
TrainingFiles = Annotated[
    list[str] | None, typer.Argument(metavar="DATA", help=f"{_DATA_HELP} Default: the spec's data.")
]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Also write a page of charts that needs no network."),
]


def result_options(formats: type[StrEnum]) -> dict[str, Any]:
    """Declare the flags that say where and how a result is written."""
    default = "a table, or by the ending of -o: .csv, .json or .md"
    return {
        "output": Annotated[Path | None, output_option("Write the result to this file.")],
        "style": Annotated[formats | None, format_option(formats, default)],
        "report": Report,
    }


def setting_option(setting: Declared) -> Any:
    """Declare a setting's flag. It takes text, so that it is checked as the spec's key is."""
    name, description = flag(setting.name), setting.description
    if setting.type is bool:
        off = flag(f"no_{setting.name}".removeprefix("no_no_"))
        option = typer.Option(f"{name}/{off}", help=description, rich_help_panel=setting.group)
        return Annotated[bool | None, option]
    if setting.metavar == "NAME" and setting.choices:
        description = f"{description} One of: {', '.join(setting.choices)}."
    if setting.default not in (None, ()):
        description = f"{description} Default: {setting.default}."
    option = typer.Option(
        name,
        metavar=setting.metavar,
        help=description + (" Repeatable." if setting.repeatable else ""),
        rich_help_panel=setting.group,
        autocompletion=(lambda: setting.choices) if setting.choices else None,
    )
    return Annotated[list[str] | None if setting.repeatable else str | None, option]
