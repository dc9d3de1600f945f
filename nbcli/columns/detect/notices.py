"""Telling the user how a column of numbers, dates or durations is read, where there is doubt."""

from collections.abc import Iterable

from nbcli.cells.spellings import GAP, NUMBER
from nbcli.columns.profile.measures import Measure
from nbcli.columns.profile.survey import BOUND, Survey
from nbcli.support.errors import counted, listed, shown
from nbcli.support.messages import notice, warn


def examples(cells: Iterable[object]) -> str:
    """List the first three of some cells, in quotes."""
    return listed(sorted(shown(str(cell)) for cell in cells), 3)


def say_how_read(measure: Measure, found: Survey) -> None:
    """Say what was assumed in reading a table's column as numbers."""
    start, column = f"Column {shown(measure.name)}", measure.readers[0].column
    if (
        gaps := found.examples(GAP) - set(measure.table.settings.missing)
    ) and column.type != "date":
        cells = counted(found.cells[GAP], "cell")
        notice(f"{start} is numeric, so {examples(gaps)} is read as missing ({cells}).")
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
            warn(
                f"{start} has durations of two parts and of three. 3:45 is read as 3 hours and 45 "
                "minutes; if it means minutes and seconds, write it as 0:03:45."
            )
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
