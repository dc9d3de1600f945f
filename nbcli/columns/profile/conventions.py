"""Settling how each file writes numbers and dates.

The setting decides, else the column's own cells, else the file's other columns. Only then is
something assumed, aloud.
"""

from collections import Counter

from nbcli.cells.dates import DateOrder
from nbcli.cells.numbers import MAGNITUDES, is_currency
from nbcli.cells.spellings import Reading
from nbcli.columns.profile.survey import Survey, survey_of
from nbcli.columns.schema import Column
from nbcli.support.errors import shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable

_MARKS = {".": "point", ",": "comma"}
_POINT_CURRENCIES = {"$", "£", "¥", "usd", "gbp"}  # $1,234 has no three decimals
_ORDERS = {"dmy": "the day first", "mdy": "the month first"}


def readings(
    table: ParsedTable, name: str, column: Column, marks: tuple[str, ...]
) -> list[Reading]:
    """Settle how to read the table's column `name` as a model's `column`, in each source."""
    found = []
    for origin in range(len(table.origins)):
        seen, dates = survey_of(table, name, origin, marks), column.type == "date"
        # A model whose unit is m learned 1.2M as 1.2, and must go on reading it so.
        abbreviated = column.unit not in MAGNITUDES and (
            column.scale == "abbreviated"
            or seen.is_abbreviated
            or (seen.unit in MAGNITUDES and is_currency(column.unit))
        )
        reading = Reading(
            dates,
            decimal=_decimal(table, name, origin, seen, marks),
            order=_order(table, name, origin, seen, column) if dates else "mdy",
            fraction=column.scale == "fraction" and "%" in seen.signs,
            marks=marks,
            unit=column.unit or seen.unit,
            abbreviated=abbreviated and column.type != "date",
            bounds=column.type != "category",
            durations=column.scale == "duration",
            local=bool(column.zones),
            unix=column.scale == "unix",
        )
        found.append(reading)
    return found


def _proved(proofs: Counter[str], options: dict[str, str]) -> str | None:
    best = max(options, key=lambda option: proofs[option])
    return best if proofs[best] else None


def _file_proves(
    table: ParsedTable, origin: int, options: dict[str, str], marks: tuple[str, ...]
) -> str | None:
    """Find the option that the file's columns of numbers and dates agree on, if they show one."""

    def agreed() -> str | None:
        surveys = (survey_of(table, name, origin, marks) for name in table.parsed)
        proved = {_proved(seen.proofs, options) for seen in surveys if not seen.strays} - {None}
        return proved.pop() if len(proved) == 1 else None

    return table.memo(("proves", origin, *options, marks), agreed)


def _decimal(
    table: ParsedTable, name: str, origin: int, seen: Survey, marks: tuple[str, ...]
) -> str:
    if settled := table.settings.decimal or _proved(seen.proofs, _MARKS):
        return settled
    if (cell := seen.doubts.get("decimal")) is None:
        return "."
    source = table.origins[origin]
    assumed, other = ",." if source.delimiter == ";" else ".,"
    example = f"{shown(cell)} (column {shown(name)})"
    if settled := _file_proves(table, origin, _MARKS, marks):
        if settled != assumed and settled not in cell:
            notice(
                f"{source.name}: other columns have a decimal {_MARKS[settled]}, so the mark in "
                f"{example} separates thousands. If not, pass --decimal '{assumed}'."
            )
        return settled
    if "," not in cell and source.delimiter in (",", None):
        return "."  # as any program writes 1.234
    if "," in cell and assumed == "." and seen.signs <= _POINT_CURRENCIES:
        return "."
    example = table.memo(("doubt", origin), lambda: example)  # one warning for each file
    warn(
        f"{source.name}: nothing shows whether the mark in {example} "
        f"is decimal or separates thousands. Assuming a decimal {_MARKS[assumed]} throughout; "
        f"pass --decimal '{assumed}' to confirm that, or --decimal '{other}'."
    )
    return assumed


def _order(table: ParsedTable, name: str, origin: int, seen: Survey, column: Column) -> DateOrder:
    settled = table.settings.date_order or _proved(seen.proofs, _ORDERS)
    cell, source = seen.doubts.get("date_order"), table.origins[origin]
    if not settled and cell is not None:
        settled = _file_proves(table, origin, _ORDERS, ())
    if not settled and cell is not None:
        start = (
            f"{source.name}: nothing shows whether {shown(cell)} (column {shown(name)}) has the "
            "day or the month first."
        )
        if "dotted" in seen.traits:
            settled = "dmy"
        elif column.date_order:
            settled = column.date_order
            notice(f"{start} Taking {_ORDERS[settled]}, as in training; --date-order decides.")
        else:
            settled = "dmy" if source.delimiter == ";" else "mdy"
            warn(f"{start} Assuming {_ORDERS[settled]}; pass --date-order dmy or --date-order mdy.")
    return "dmy" if settled == "dmy" else "mdy"
