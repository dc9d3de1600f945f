"""Print reference.md, from the commands and the declared settings. `make docs` runs this."""

import importlib
import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import typer

from nbcli.cli.app import make_app
from nbcli.settings import Declared, declared, flag, in_groups

INTRODUCTION = """\
# Commands and settings

<!-- Written by `make docs`. Edit the declarations in nbcli/settings.py and nbcli/cli/ instead. -->

Each [setting](#settings) is a flag (`--prior-alpha`), a spec key (`prior_alpha`) and, if `train`
takes it, a keyword of `BayesClassifier`. A flag beats the spec. The spec is `--config FILE`, else
`./nbcli.yaml` if there is one, and each command takes from it the settings that it has flags for.
Labels and column names in a spec stay as typed: `no`, `01` and `1.10` are text. A flag that takes a
mapping takes it as YAML. `configs/` has an example for each model.

Every command takes `--quiet`, which drops notices and progress, and `--strict`, which makes every
warning an error. `nbcli --version` prints the version, and `nbcli --install-completion` sets up
your shell. [Output](output.md) gives the fields and the exit statuses.
"""


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def command_lines(name: str, command: Any) -> Iterator[str]:
    examples = importlib.import_module(f"nbcli.cli.{name}").EXAMPLES
    yield from (f"## nbcli {name}", "", inspect.cleandoc(command.help), "")
    yield from ("```", *examples, "```", "", row("Argument", "Meaning"), "|---|---|")
    for parameter in command.params:
        if parameter.name not in (*declared(), "quiet", "strict") or parameter.name in (
            "data",
            "models",
        ):
            flags = ", ".join(word for word in parameter.opts if word.startswith("-"))
            if flags != "--models":
                yield row(f"`{' '.join(filter(None, [flags, parameter.metavar]))}`", parameter.help)
    flags = {word for parameter in command.params for word in parameter.opts}
    groups = []
    for group in dict.fromkeys(setting.group for setting in declared().values()):
        taken = [f"`{key}`" for key in in_groups(group) if flag(key) in flags]
        groups += [f"all of *{group}*"] if len(taken) == len(in_groups(group)) else taken
    yield from ("", f"Settings: {', '.join(groups)}.", "") if groups else ("",)


def setting_line(setting: Declared) -> str:
    choices = ", ".join(f"`{choice}`" for choice in setting.choices)
    takes = (
        choices
        if choices and setting.metavar not in ("N", "YAML")
        else setting.metavar or "true or false"
    )
    default = (
        ""
        if setting.default in (None, ()) or setting.default is False
        else f" Default: {setting.default}."
    )
    return row(
        f"`{setting.name}`",
        takes + (", repeatable" * setting.repeatable),
        setting.description + default,
    )


def lines() -> Iterator[str]:
    yield INTRODUCTION
    app: Any = typer.main.get_command(make_app())
    for name, command in app.commands.items():
        yield from command_lines(name, command)
    yield "## Settings"
    for group, settings in itertools.groupby(declared().values(), lambda setting: setting.group):
        yield from ("", f"### {group}", "", row("Key", "Takes", "Meaning"), "|---|---|---|")
        yield from map(setting_line, settings)


if __name__ == "__main__":
    print("\n".join(lines()))
