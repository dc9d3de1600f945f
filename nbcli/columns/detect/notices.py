"""Telling the user how a column of numbers, dates or durations is read, where there is doubt."""

from collections.abc import Iterable

from nbcli.cells.numbers import MAGNITUDES
from nbcli.cells.spellings import GAP, NUMBER
from nbcli.columns.profile.measures import Measure
from nbcli.columns.profile.survey import Survey
from nbcli.columns.schema import Column
from nbcli.support.errors import counted, listed, shown
from nbcli.support.messages import notice, warn

SUMMER_MINUTES = 60  # zones this close may be one place's summer and winter


def examples(cells: Iterable[object]) -> str:
    """List the first three of some cells, in quotes."""
    return listed(sorted(shown(str(cell)) for cell in cells), 3)


def remark_on_measure(measure: Measure, found: Survey, column: Column) -> None:
    """Say what was assumed in reading a table's column as a model's numeric `column`."""
    start = f"Column {shown(measure.name)}"
    if column.type == "date":
        _remark_on_dates(start, found, column)
        return
    if found.cells[GAP]:
        cells = counted(found.cells[GAP], "cell")
        gaps = examples(found.examples[GAP])
        notice(f"{start} is numeric, so {gaps} is read as missing ({cells}).")
    if column.scale == "duration":
        _remark_on_durations(start, found)
        return
    _remark_on_notation(start, measure, found)
    _remark_on_units(start, measure, found, column)


def _remark_on_dates(start: str, found: Survey, column: Column) -> None:
    if found.cells[NUMBER] and column.scale != "unix":
        notice(
            f"{start} holds dates, so its numbers are read as a spreadsheet saves "
            "dates: 45720 and 20250304 are both 2025-03-04."
        )
    gaps = [abs(zone - trained) for zone in found.zones for trained in column.zones]
    if gaps and min(gaps) > SUMMER_MINUTES:
        warn(
            f"{start} has times in {_zone(min(found.zones))}, and had them in "
            f"{_zone(column.zones[0])} in training. The model reads the hour as it is written, "
            "so write them in the local time."
        )


def _zone(minutes: int) -> str:
    return f"UTC{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def _remark_on_durations(start: str, found: Survey) -> None:
    if found.cells[NUMBER] > found.suffixes.total() and found.examples[NUMBER] - {"0", 0}:
        warn(f"{start} holds durations, so its bare numbers are read as days: 0.5 is 12:00:00.")
    if found.traits >= {"h:mm", "h:mm:ss"}:
        warn(
            f"{start} has durations of two parts and of three. 3:45 is read as 3 hours and 45 "
            "minutes; if it means minutes and seconds, write it as 0:03:45."
        )


def _remark_on_notation(start: str, measure: Measure, found: Survey) -> None:
    if found.bounds:
        notice(f"{start}: a limit such as {shown(min(found.bounds))} is read as its number.")
    if any(reading.abbreviated for reading in measure.readings) and found.suffixes:
        notice(f"{start}: K, M and B are read as thousands, millions and billions.")
    if "dr" in found.traits:
        notice(f"{start}: a debit (Dr) is read as negative, and a credit (Cr) as positive.")
    elif 0 < found.credits < found.cells[NUMBER]:
        warn(
            f"{start} has amounts with Cr and with no mark, and both are read as positive. If "
            "Cr means the opposite sign, write the others with Dr."
        )


def _remark_on_units(start: str, measure: Measure, found: Survey, column: Column) -> None:
    unit = "" if measure.readings[0].abbreviated and found.unit in MAGNITUDES else found.unit
    if unit and not column.unit:
        say = warn if unit in MAGNITUDES else notice  # 1.2M may be a million times too small
        say(f"{start} had no unit in training. Its numbers in {unit} are read as they stand.")
    signs = sorted({*found.signs, unit, column.unit} - {""})
    if len(signs) > 1:
        warn(
            f"{start} mixes the units {listed(signs)}. Its numbers are read as they "
            "stand, with no conversion."
        )
    elif "%" in found.signs and len(found.signs) > 1:
        warn(
            f"{start} has numbers with and without a percent sign. 12% is read as "
            f"{0.12 if column.scale == 'fraction' else 12}."
        )
    if (
        column.scale == "percent"
        and found.signs == {""}
        and 0 < (high := measure.extent().high) <= 1
    ):
        warn(
            f"{start} had percent signs in training, and has none in {measure.table.name}. "
            f"{high:g} is read as {high:g}%."
        )
