"""Inferring the reader of a column of numbers, dates or durations, and saying what was assumed."""

from dataclasses import replace
from itertools import pairwise

from nbcli.cells.dates import CENTURY, place_of
from nbcli.cells.spellings import GAP, NUMBER
from nbcli.columns.numeric import LAST_DAY, SENTINELS
from nbcli.columns.profile.measures import Extent, Measure
from nbcli.columns.profile.sentinels import find_sentinels
from nbcli.columns.profile.survey import BOUND, Survey, survey
from nbcli.columns.schema import EPOCH, Column, Scale
from nbcli.support.errors import counted, listed, quoted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable


def numeric_column(name: str, found: Survey, reads_counts: bool, reads_clock: bool) -> Column:
    """Choose a column's type, scale, unit and time zone from a survey of its cells."""
    if found.main == NUMBER:
        symbols = found.tally("symbol")
        unit = found.unit or next((sign for sign, _ in symbols.most_common() if sign != "%"), "")
        scale: Scale = "percent" if symbols["%"] == found.cells[NUMBER] > 0 else "fraction"
        scale = "abbreviated" if found.is_abbreviated else scale
        return Column(name, "count" if reads_counts else "number", scale=scale, unit=unit)
    if found.has_durations:
        # A stopwatch shows 59:10, and then 1:03:45.
        is_stopwatch = found.times >= {"h:mm", "h:mm:ss"} and "hours" not in found.times
        return Column(name, "number", scale="duration", minutes_first=is_stopwatch)
    zones = tuple(sorted({offset for _, offset in found.instants}))
    if not (reads_clock and any(zones)):
        return Column(name, "date")
    return Column(name, "date", zones=zones, place=place_of(found.instants) if zones[1:] else "")


def fitted_column(
    table: ParsedTable, column: Column, marks: tuple[str, ...], detected: bool = True
) -> tuple[Column, Extent]:
    """Check a column's cells, and give it their conventions and their range."""
    found, measure = survey(table, column.name, marks), Measure(table, column.name, column, marks)
    if years := found.two_digits("first" if measure.readers[0].order == "ymd" else "year"):
        column = replace(column, century=_century(years))
        measure = measure.under(century=column.century)
    extent = measure.check(detected)
    is_endless = column.type == "date" and extent.high >= LAST_DAY - 1
    if column.scale != "duration" and (column.type == "number" or is_endless):
        find_sentinels(measure)
    if detected and (is_endless or extent.low in SENTINELS):
        others = measure.under(span=(0, 0)).extent()  # every sentinel lies apart from that span
        if len(others.few) > 1:
            column = replace(column, span=(others.low, others.high))
            sentinel = extent.high if is_endless else extent.low
            measure = measure.under(span=column.span)
            extent = measure.extent()
            if not extent.low <= sentinel <= extent.high:
                notice(
                    f"Column {shown(column.name)}: {column.show(sentinel)} lies far from its "
                    "other values, so it is read as missing. To learn it as it stands, pass "
                    f"--continuous {quoted(column.name)}."
                )
    if column.scale == "fraction" and max(-extent.low, extent.high) > 1:
        column, measure = replace(column, scale="plain"), measure.under(scale="plain")
        extent = measure.extent() if found.tally("symbol")["%"] else extent
    span = column.span or ((extent.low, extent.high) if extent.few else (0, 0))
    if column.type == "date" and not found.pairs:
        # Two digits stand for the hundred years that lie around those of training.
        first, last = (EPOCH.year + int(day // 365.25) for day in span)
        column = replace(column, century=max((first + last) // 2 - 50, last - 95))
    say_how_read(measure, found)
    reader, constant = measure.readers[0], len(extent.few) == 1 and not extent.gaps
    column = replace(
        column, decimal=reader.decimal, date_order=reader.order, span=span, constant=constant
    )
    inferred_columns(table).add(column)
    return column, extent


def _century(years: list[int]) -> int:
    """Choose the hundred years for some rising two-digit ones, so that close ones stay together.

    >>> _century([25, 87]), _century([5, 35, 48, 52, 70, 99])
    (1950, 1920)
    """
    if not any(year < CENTURY % 100 <= after <= year + 10 for year, after in pairwise(years)):
        return CENTURY
    gaps = [(after - year) % 100 for year, after in pairwise([*years, years[0]])]
    return 1900 + (years[gaps.index(max(gaps))] + (max(gaps) + 1) // 2) % 100


def inferred_columns(table: ParsedTable) -> set[Column]:
    """Give the columns that were inferred from this table, whose cells need no second check."""
    return table.memo("inferred", set)


def say_how_read(measure: Measure, found: Survey) -> None:
    """Say what was assumed in reading a table's column as numbers."""
    start, column = f"Column {shown(measure.name)}", measure.readers[0].column
    if gaps := found.examples(GAP) - set(measure.table.settings.missing):
        marks, cells = listed(sorted(map(shown, gaps)), 3), counted(found.cells[GAP], "cell")
        notice(f"{start} is numeric, so {marks} is read as missing ({cells}).")
    if column.type == "date":
        if found.cells[NUMBER] and column.scale != "unix":
            notice(
                f"{start} holds dates, so its numbers are read as a spreadsheet saves "
                "dates: 45720 and 20250304 are both 2025-03-04."
            )
    elif column.scale == "duration":
        if found.cells[NUMBER] > found.tally("unit").total() and found.examples(NUMBER) - {"0", 0}:
            warn(f"{start} holds durations, so its bare numbers are read as days: 0.5 is 12:00:00.")
        if found.times >= {"h:mm", "h:mm:ss"}:
            units = "minutes and seconds" if column.minutes_first else "hours and minutes"
            notice(f"{start} has durations of two parts and of three. 3:45 is read as {units}.")
    else:
        _say_of_notation(start, measure, found)


def _say_of_notation(start: str, measure: Measure, found: Survey) -> None:
    reader, sides, signed = measure.readers[0], found.tally("side"), found.tally("symbol")["%"]
    if bounds := found.examples(BOUND):
        notice(f"{start}: a limit such as {shown(min(bounds))} is read as its number.")
    if found.tally("unit").keys() - {reader.column.unit}:
        notice(f"{start}: K, M and B are read as thousands, millions and billions.")
    if sides["dr"]:
        notice(f"{start}: a debit (Dr) is read as negative, and a credit (Cr) as positive.")
    elif 0 < sides["cr"] < found.cells[NUMBER]:
        warn(
            f"{start} has amounts with Cr and with no mark, and both are read as positive. If "
            "Cr means the opposite sign, write the others with Dr."
        )
    if signed < found.cells[NUMBER] and reader.largest_fraction:
        notice(f"{start} had percent signs in training, so a fraction such as 0.12 is read as 12%.")
    elif 0 < signed < found.cells[NUMBER]:
        twelve = 0.12 if reader.column.scale == "fraction" else 12
        warn(f"{start} has numbers with and without a percent sign. 12% is read as {twelve}.")
