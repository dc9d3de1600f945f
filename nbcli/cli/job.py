"""A command's `Job`: its settings from flags and the spec, its data, and its output."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from nbcli.cli import options
from nbcli.cli.output import Output
from nbcli.cli.session import session
from nbcli.settings import SQL, Settings, declared, flag, in_groups, replaced, spec_key
from nbcli.settings.conversion import parse, resolve
from nbcli.settings.spec import DEFAULT_SPEC, load_yaml, read_spec
from nbcli.support.errors import SpecError, UsageError, import_extra, listed
from nbcli.support.files import check_output
from nbcli.support.frozen import frozen
from nbcli.support.messages import notice
from nbcli.support.parallel import workers
from nbcli.support.urls import is_database

if TYPE_CHECKING:
    from nbcli.columns.schema import Schema
    from nbcli.learning.model import TrainedModel
    from nbcli.tables.table import ParsedTable

TYPES = ("categorical", "continuous", "text", "choices")
_COMMON_FLAGS = {"-o", "--output", "-q", "--quiet", "--strict"}


@frozen
class Job:
    """One run of a command. Its settings are `given` by `flags`, or else by the `spec`."""

    name: str
    given: dict[str, Any]
    flags: dict[str, Any]
    spec: Path | None
    output: Output

    @property
    def settings(self) -> Settings:
        """The given settings, with defaults for the rest."""
        return resolve(self.given)

    def settings_for(self, model: "TrainedModel") -> Settings:
        """Give the settings for a model's rows, which may lack the columns that it keeps anyway."""
        keep = tuple(name for name in self.settings.keep if name not in model.settings.keep)
        return replaced(self.settings, keep=keep)

    def files(self, data: Sequence[str] | None) -> list[str]:
        """List the files or the queries that DATA stands for, or else those of the spec."""
        from nbcli.tables.sources import expand

        settings = self.settings
        names = data or [n for n in settings.data if "query" not in self.flags or is_database(n)]
        if self.given.keys() & in_groups(SQL) or any(map(is_database, names)):
            from nbcli.tables.queries import queries

            folder = self.spec.parent if self.spec and "query" not in self.flags else Path()
            return [*queries(names, settings, folder)]
        if not names:
            raise UsageError(f"{self.name} needs a file.", "Name one, or a database, or a --query.")
        return expand(names)

    def check_outputs(self, inputs: Sequence[str | Path | None], *outputs: Path | None) -> None:
        """Refuse outputs that cannot be written, or that would replace an input or each other."""
        paths = [*outputs, self.output.path, self.output.report]
        inputs = [file for name in inputs for file in getattr(name, "files", [name])]
        for i, path in enumerate(paths):
            check_output(path, [*inputs, self.spec, *paths[:i]])

    @contextmanager
    def open(
        self, files: Sequence[str], settings: Settings, schema: "Schema | None" = None
    ) -> Iterator["ParsedTable"]:
        """Parse the data, on the threads or the cluster that the job's settings name."""
        from nbcli.tables.table import open_table

        with (
            workers(self.settings.jobs, self.settings.scheduler) as pool,
            open_table([getattr(f, "source", f) for f in files], settings, pool, schema) as table,
        ):
            yield table


@frozen
class Command:
    """A function of a `Job` and of its own arguments, with a flag for each of its `settings`.

    With `formats` it also has -o, --format and --report, which become the job's `output`.
    """

    function: Callable[..., None]
    settings: tuple[str, ...]
    reads_spec: bool = True
    formats: type[StrEnum] | None = None

    def for_typer(self, arguments: Sequence[str] | None) -> Callable[..., None]:
        """Make the function that Typer calls, with the flags that these `arguments` need.

        Typer takes half a millisecond over each flag. All stay if the arguments have an unknown
        one, which may ask for help, or be misspelt and need a suggestion.
        """
        names = {flag(name): name for name in self.settings if name != "data"}
        written = {word.partition("=")[0] for word in arguments or () if word.startswith("-")}
        if arguments is not None and written <= names.keys() | _COMMON_FLAGS:
            names = {word: name for word, name in names.items() if word in written}
        extra: dict[str, Any] = {"context": typer.Context}
        extra |= options.result_options(self.formats) if self.formats else {}
        extra |= {"config": options.Config} if self.reads_spec else {}
        extra |= {"quiet": options.Quiet, "strict": options.Strict}
        extra |= {name: options.setting_option(declared()[name]) for name in names.values()}
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, default=None)
        parameters = list(inspect.signature(self.function).parameters.values())[1:]
        parameters += [keyword(name, annotation=kind) for name, kind in extra.items()]

        def run(**values: Any) -> None:
            self._run(**values)

        run.__doc__ = self.function.__doc__
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    def _run(self, context: typer.Context, config: Path | None = None, **values: Any) -> None:
        above = context.find_root().params
        quiet, strict = (values.pop(name) or above[name] for name in ("quiet", "strict"))
        with session(quiet, strict):
            flags = _parse_flags({n: values.pop(n, None) for n in self.settings if n != "data"})
            spec = config or (DEFAULT_SPEC if self.reads_spec and DEFAULT_SPEC.is_file() else None)
            written = read_spec(spec) if spec else {}
            taken = {key: written[key] for key in self.settings if key in written.keys() - flags}
            # A spec's table or query describes its training data, and no other file.
            is_other = not all(map(is_database, values.get("data") or ()))
            if is_other or "data" not in self.settings or flags.keys() & in_groups(SQL):
                taken = {key: value for key, value in taken.items() if key not in in_groups(SQL)}
            if taken:
                notice(f"Using {listed(list(map(spec_key, taken)), 12)} from the spec {spec}.")
            given = _without_overridden_types(taken, flags) | flags
            resolve(given)
            if values.get("report"):
                for module in ("jinja2", "matplotlib"):  # fail before the work, not after it
                    import_extra(module, "report", "--report")
            output = Output()
            if self.formats:
                output = Output.of(values.pop("output"), values.pop("style"), values.pop("report"))
            self.function(Job(self.function.__name__, given, flags, spec, output), **values)


def command(*settings: str, **keywords: Any) -> Callable[[Callable[..., None]], Command]:
    """Make a function a `Command` with these settings, and those of SQL if it takes DATA."""

    def decorate(function: Callable[..., None]) -> Command:
        sql = in_groups(SQL) if "data" in inspect.signature(function).parameters else []
        return Command(function, tuple(dict.fromkeys([*sql, *settings])), **keywords)

    return decorate


def _without_overridden_types(written: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """Drop the type that the spec gives a column, where a flag gives it another."""
    typed = [pattern.casefold() for role in TYPES for pattern in flags.get(role, ())]
    typed += [part.strip() for pattern in typed for part in pattern.split(",")]

    def is_overridden(name: str) -> bool:
        return name.casefold() in typed or any(fnmatchcase(name.casefold(), p) for p in typed)

    return written | {
        role: tuple(name for name in written[role] if not is_overridden(name))
        for role in written.keys() & {*TYPES, "ignore"}
    }


def _parse_flags(values: dict[str, Any]) -> dict[str, Any]:
    """Check the flags, alone and together. A mapping or a list of lists is given as YAML."""
    try:
        given = {name: value for name, value in values.items() if value not in (None, [], ())}
        for name, value in given.items():
            metavar = declared()[name].metavar
            if metavar == "YAML" and isinstance(value, list):
                given[name] = [group for text in value for group in _name_lists(name, text)]
            elif metavar == "YAML" or (metavar == "CLASS=P" and value.startswith("{")):
                given[name] = load_yaml(value, flag(name))
        flags = parse(given)
        resolve({name: value for name, value in flags.items() if name != "fail_if_worse"})
        if "fail_under" in values and flags.keys() & {"fail_under", "fail_over", "metric"}:
            from nbcli.evaluation.gates import gates, metric_named, names_drift

            gates(Settings(**flags), has_costs=True)
            metric_named(flags.get("metric", "cost"), "--metric", has_costs=True)
            if names_drift(Settings(**flags)):  # a spec may, since drift reads the same spec
                raise SpecError("Only nbcli drift measures psi.", "Give it that gate.")
        return flags
    except SpecError as error:
        raise UsageError(error.message, error.hint) from None


def _name_lists(name: str, text: str) -> Any:
    """Read one --groups or --edges flag, which may hold one list of names or several."""
    value = load_yaml(text, flag(name)) if text.lstrip().startswith(("[", "{")) else text
    is_one = isinstance(value, list) and all(isinstance(v, str) and "->" not in v for v in value)
    return parse({name: [value] if is_one and value else value})[name]
