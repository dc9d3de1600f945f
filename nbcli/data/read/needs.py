"""Which of a file's columns a command needs, and which of them exactly as typed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from nbcli.data.notation.keys import Names, key
from nbcli.data.read.layout import check_width, delimiter_named
from nbcli.data.schema import Schema
from nbcli.settings import Settings
from nbcli.support.errors import DataError, shown


class Needs(NamedTuple):
    """What the settings ask of a file, and the model if it is read for one."""

    settings: Settings
    schema: Schema | None

    @property
    def case_sensitive(self) -> bool:
        """Whether letter case tells names apart."""
        return (self.schema or self.settings).case_sensitive

    @property
    def delimiter(self) -> str | None:
        """The character between cells, if the settings name one."""
        given = self.settings.delimiter
        return None if given is None else delimiter_named(given)

    @property
    def is_known(self) -> Callable[[str], bool] | None:
        """Recognises the names of the model's columns."""
        if self.schema is None:
            return None
        names = Names(self.schema.columns, self.case_sensitive)
        return lambda cell: names.find(cell) is not None

    def names(self, header: Sequence[str], where: str) -> list[str]:
        """The columns' names, with one made up for each that has none."""
        check_width(len(header), where)
        names = [name or f"column_{i + 1}" for i, name in enumerate(header)]
        seen: dict[str, int] = {}
        for i, name in enumerate(names):
            if (first := seen.setdefault(key(name, self.case_sensitive), i)) != i:
                other = "--no-header if this row is data"
                if key(name, True) != key(names[first], True):
                    other = "--case-sensitive to keep them apart"
                raise DataError(
                    f"{where}: the header repeats the name {shown(name)}, "
                    f"in columns {first + 1} and {i + 1}.",
                    hint=f"Give each column a name of its own, or pass {other}.",
                )
        return names

    def ignored(self, names: Sequence[str]) -> set[str]:
        """The columns that the settings leave out."""
        return set(_named(Names(names, self.case_sensitive), *self.settings.ignore))

    def wanted(self, names: Sequence[str]) -> dict[str, bool]:
        """The columns to parse, each with whether its cells' spelling matters."""
        settings, schema, own = self.settings, self.schema, Names(names, self.case_sensitive)
        named = partial(_named, own)
        typed = named(*settings.keep, settings.fold_column, settings.group_column)
        if schema is None:
            typed += named(*settings.categorical, *settings.text, settings.target or names[-1])
            return dict.fromkeys(names, False) | dict.fromkeys(typed, True)
        pairs = own.pair(schema.columns or schema.names)
        words = [column.name for column in schema.features if column.type in ("category", "text")]
        typed += [pairs[n] for n in (*words, *schema.carried) if n in pairs]
        typed += named(schema.target.name)
        numeric = [pairs[name] for name in schema.names if name in pairs]
        numeric += named(schema.weight, settings.weight, settings.time_column)
        return dict.fromkeys(numeric, False) | dict.fromkeys(typed, True)


def _named(names: Names, *patterns: str | None) -> list[str]:
    return [name for pattern in patterns if pattern for name in names.match(pattern)]
