"""Which of a file's columns a command needs, and which of them exactly as typed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from nbcli.cells.keys import NameIndex, key
from nbcli.settings import COLUMNS, Settings, in_groups
from nbcli.settings.conversion import line_ranges
from nbcli.support.errors import DataError, shown
from nbcli.tables.layout import check_width


class TrainedColumns(Protocol):
    """What a trained model tells the reader of a new table."""

    @property
    def columns(self) -> Sequence[str]:
        """The names of the training table's columns, in their order."""

    @property
    def label_column(self) -> str | None:
        """The column that held the labels, which a table with no header may lack."""

    @property
    def inputs(self) -> Mapping[str, bool]:
        """The columns to parse, each with whether its cells' spelling matters."""

    @property
    def case_sensitive(self) -> bool:
        """Whether letter case tells names apart."""


class ReadRequest(NamedTuple):
    """The settings that a table is read with, and the model that it is read for, if any."""

    settings: Settings
    model: TrainedColumns | None

    @property
    def case_sensitive(self) -> bool:
        """Whether letter case tells names apart."""
        return (self.model or self.settings).case_sensitive

    @property
    def skipped(self) -> list[range]:
        """The lines that the settings leave out."""
        return line_ranges(self.settings.skip_rows)

    @property
    def keeps_all_rows(self) -> bool:
        """Whether `--skip-rows none` says that no row is totals, units or a footer."""
        return self.settings.skip_rows == ("none",)

    @property
    def is_known(self) -> Callable[[str], bool] | None:
        """A test of whether a cell is the name of one of the model's columns."""
        if self.model is None:
            return None
        names = NameIndex(self.model.columns, self.case_sensitive)
        return lambda cell: names.find(cell) is not None

    def names(self, header: Sequence[str], where: str) -> list[str]:
        """Check a header's names, and make one up for each column that has none."""
        check_width(len(header), where)
        names = [name or f"column_{i + 1}" for i, name in enumerate(header)]
        seen: dict[str, int] = {}
        for i, name in enumerate(names):
            if (first := seen.setdefault(key(name, case_sensitive=True), i)) != i:
                raise DataError(
                    f"{where}: the header repeats the name {shown(name)}, "
                    f"in columns {first + 1} and {i + 1}.",
                    hint="Give each column a name of its own, or pass --no-header if this row is "
                    "data, or --skip-rows if it is no header.",
                )
        return names

    def ignored(self, names: Sequence[str]) -> set[str]:
        """Find the columns that the settings leave out."""
        return set(_named(NameIndex(names, self.case_sensitive), *self.settings.ignore))

    def asked_for(self, names: Sequence[str]) -> set[str]:
        """Find the columns that the model has, or that the settings name."""
        settings, index = self.settings, NameIndex(names, self.case_sensitive)
        known = index.pair(self.model.columns).values() if self.model else ()
        given = [getattr(settings, name) for name in in_groups(COLUMNS)]
        given += [settings.by, settings.fold_column, settings.group_column, settings.time_column]
        named = [name for one in given for name in (one if isinstance(one, tuple) else [one])]
        return {*known, *(found for name in named if name and (found := index.find(name)))}

    def wanted(self, names: Sequence[str]) -> dict[str, bool]:
        """Find the columns to parse, each with whether its cells' spelling matters."""
        settings, model, index = self.settings, self.model, NameIndex(names, self.case_sensitive)
        named = partial(_named, index)
        typed = named(*settings.keep, *settings.by, settings.fold_column, settings.group_column)
        if model is None:
            typed += named(*settings.categorical, *settings.text, *settings.choices)
            typed += named(settings.target or names[-1])
            return dict.fromkeys(names, False) | dict.fromkeys(typed, True)
        inputs = model.inputs
        pairs = index.pair(list(dict.fromkeys([*model.columns, *inputs])))
        wanted = dict.fromkeys(named(settings.weight, settings.time_column), False)
        wanted |= {pairs[name]: as_typed for name, as_typed in inputs.items() if name in pairs}
        return wanted | dict.fromkeys(typed, True)


def _named(names: NameIndex, *patterns: str | None) -> list[str]:
    return [name for pattern in patterns if pattern for name in names.match(pattern)]
