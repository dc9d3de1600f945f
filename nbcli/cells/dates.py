"""Dates and times as people write them, read as days since 1899-12-30."""

import re
from collections.abc import Collection
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.shapes import count_digits, whole_numbers
from nbcli.cells.storage import DAY_SECONDS, UNIX_DAY, utc_offsets
from nbcli.core.arrays import Array

DateOrder = Literal["dmy", "mdy", "ymd"]

CENTURY = 1950  # the first year that two digits stand for, unless training shows another
COMPACT_DATES = (18_000_000, 22_000_000)  # the range of dates that are written as 20250304
UNIX_SECONDS = (3e8, 4.2e9)  # the years 1979 to 2103, as Unix timestamps

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_ZONES = {
    "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11,
    "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
#: One place for each common rule of summer time.
_CITIES = {
    "Europe": "London Paris Athens",
    "America": "New_York Chicago Denver Los_Angeles Anchorage Halifax St_Johns Mexico_City "
    "Santiago Sao_Paulo",
    "Australia": "Sydney Adelaide",
    "Pacific": "Auckland",
    "Asia": "Jerusalem",
    "Africa": "Cairo",
}
PLACES = [f"{area}/{city}" for area, cities in _CITIES.items() for city in cities.split()]

_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_COMPACT = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_ZONE = (
    rf"(?: ?(?P<zone>z|utc|gmt|{'|'.join(_ZONES)}))?"
    r"(?: ?(?P<ahead>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r"|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.?m\.?)?"
)
# After a date, 15.30 is a time too.
_DATED_CLOCK = _CLOCK.replace("(?::(", "(?:[:.](")
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<day>\d\d?)\.?",
    rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark){_YEAR}",
    r"(?P<first>\d\d?)(?P<mark>\.) ?(?P<other>\d\d?)\. ?(?P<year>\d{4})\.?",
    r"(?P<first>\d\d)(?P<mark>\.)(?P<other>\d\d)\.(?P<year>\d\d)",  # 1.2.10 is a version
    rf"{_DAY}[-/ ]?(?:of |de )?{_NAME},?[-/ ]?(?:de )?{_YEAR}",
    rf"{_NAME}[-/ ]?{_DAY}(?:, ?|[-/ ]){_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
    r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일])?",
)
_WHOLE_CELLS = (
    rf"{_NAME},?[-/ ](?P<year>\d{{4}})",
    # Excel's mmm-yy. In other languages it would take in codes such as SET-01.
    r"(?P<name>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-(?P<year>\d\d)",
    r"(?P<year>\d{4})[-/](?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>\d{4})",
    rf"{_COMPACT}[-t_ :]{_DATED_CLOCK}{_ZONE}",
    rf"{_COMPACT}[-t_ ](?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?{_ZONE}",
    rf"{_WEEKDAY}{_NAME} {_DAY} {_CLOCK}{_ZONE} (?P<year>\d{{4}})",
    rf"{_CLOCK}z?",
)
_FIELDS = ("year", "month", "day", "first", "other", "hour", "minute", "second", "part")
# Compiling the patterns takes a while, and most tables have nothing that could match one.
_MAY_BE_DATE = re.compile(
    r"\d[-/.:] ?\d+[-/.:]|\d:\d|\d{4}|\d ?[ap]\.?m|\d\D*[^\W\d]{3}\D*\d\d|^[a-z]{3}-\d\d$"
)


class DateForm(NamedTuple):
    """What a shape says as a date: which of its digits are each field, and what its words add.

    The fields `first` and `other` are the day and the month, in an order that the file decides.
    `zone` is the hours that a named zone is ahead of UTC, and `ahead` the sign of an offset.
    """

    fields: dict[str, slice]
    month: int = 1
    half: str | None = None
    zone: int = 0
    ahead: int = 1
    dotted: bool = False
    zoned: bool = False
    compact: bool = False  # no mark stands between the year, the month and the day

    @property
    def ordered(self) -> bool:
        """Whether the value depends on the order of day and month."""
        return "first" in self.fields

    @property
    def clock(self) -> str:
        """The parts that a time of day has."""
        return "h:mm:ss" if "second" in self.fields else "h:mm"

    @property
    def may_be_year_first(self) -> bool:
        """Whether the shape may also be a year, a month and a day, as 24/03/17 may."""
        return self.width("first") == self.width("year") == 2

    def offsets(self, digits: Array) -> Array:
        """Read the minutes by which the times with these digits are ahead of UTC."""
        minutes = 60 * self.field(digits, "zone_hour") + self.field(digits, "zone_minute")
        return 60 * self.zone + self.ahead * minutes

    def values(self, digits: Array, order: DateOrder, century: int = CENTURY) -> Array:
        """Read the dates with these digits, (dates, digits), with NaN where there is no such date.

        A time with a zone becomes UTC. A year of two digits is one of the 100 from `century` on.
        """
        field = partial(self.field, digits)
        hour, minute, second = field("hour"), field("minute"), field("second")
        valid = (minute < 60) & (second <= 60)
        if self.half:
            valid &= hour <= 12
            hour = hour % 12 + 12 * (self.half == "p")
        seconds = 3600 * hour + 60 * (minute - self.offsets(digits)) + second
        if "year" in self.fields:  # without a date, 36:00 is a duration
            day, month, year = field("day", 1), field("month", self.month), field("year")
            if self.ordered:
                day, month = field("first"), field("other")
                day, month = (month, day) if order == "mdy" else (day, month)
                if order == "ymd":
                    day, year, valid = year, day, valid & self.may_be_year_first
            if self.width("year") == 2:
                year = century + (year - century) % 100
            if self.compact or not (self.ordered or "day" in self.fields):  # 1200-10 is a code
                valid &= (year >= 1800) & (year < 2200)
            days, exists = day_numbers(year, month, day)
            valid &= exists & (hour <= 24)
            seconds += days * DAY_SECONDS
        exact = seconds + field("part") / 10 ** self.width("part")
        return np.where(valid, exact / DAY_SECONDS, np.nan)

    def field(self, digits: Array, name: str, default: int = 0) -> Array:
        """Read one field of the dates with these digits."""
        if name not in self.fields:
            return np.full(len(digits), default)
        return whole_numbers(digits[:, self.fields[name]])

    def width(self, name: str) -> int:
        """Count the digits of a field."""
        span = self.fields.get(name, slice(0, 0))
        return span.stop - span.start


def day_numbers(year: Array, month: Array, day: Array) -> tuple[Array, Array]:
    """Find each date's place on the time line, and whether the calendar has it."""
    months = (year - 1970) * 12 + month - 1
    start, end = (m.astype("M8[M]").astype("M8[D]").astype(np.int64) for m in (months, months + 1))
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return start + day - 1 + UNIX_DAY, exists


def from_serials(numbers: Array) -> Array:
    """Read the numbers that are a spreadsheet's days or spell a date, and give NaN for the rest.

    >>> from_serials(np.array([45720.0, 20250304.0, 20250304120000.0, 2025.0])).tolist()
    [45720.0, 45720.0, 45720.5, nan]
    """
    is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 1e15)
    digits = np.where(is_whole, numbers, 0).astype(np.int64)
    # With zeros for the time or for its seconds, each is written as 20250304120000.
    digits *= np.select([digits < 10**8, digits < 10**12], [10**6, 100], 1)
    date, time = np.divmod(digits, 10**6)
    days, exists = day_numbers(date // 10_000, date // 100 % 100, date % 100)
    hour, minute, second = time // 10_000, time // 100 % 100, time % 100
    exists &= (date >= COMPACT_DATES[0]) & (date < COMPACT_DATES[1])
    exists &= (hour < 24) & (minute < 60) & (second < 60)
    days = (days * DAY_SECONDS + 3600 * hour + 60 * minute + second) / DAY_SECONDS
    serial = ((numbers >= 3_000) & (numbers < 110_000)) | ((numbers >= 0) & (numbers < 1))
    return np.where(exists, days, np.where(serial, numbers, np.nan))


def from_unix(numbers: Array) -> Array:
    """Read Unix timestamps in seconds, or in thousandths down to nanoseconds. The rest are NaN.

    >>> from_unix(np.array([1741046400, 1741046400e3, 12])).tolist()
    [45720.0, 45720.0, nan]
    """
    days = np.full(len(numbers), np.nan)
    for ticks in (1, 1e3, 1e6, 1e9):
        seconds = numbers / ticks
        fits = (seconds >= UNIX_SECONDS[0]) & (seconds < UNIX_SECONDS[1])
        days[fits] = (seconds[fits] + UNIX_DAY * DAY_SECONDS) / DAY_SECONDS
    return days


def offsets_in(place: str, days: Array) -> Array:
    """Find the minutes by which a place is ahead of UTC at some instants."""
    seconds = np.round(np.nan_to_num(days - UNIX_DAY) * DAY_SECONDS, 3).astype(np.int64)
    return utc_offsets(arrow.to_arrow(seconds).view(pa.timestamp("s", place)))


def place_of(instants: Collection[tuple[float, int]]) -> str:
    """Name a place that had these offsets at these instants, or return "" if none had."""
    days, offsets = np.array(list(instants)).T
    return next((place for place in PLACES if (offsets_in(place, days) == offsets).all()), "")


@cache
def _patterns() -> list[re.Pattern[str]]:
    time = rf"(?:[t:]|,? (?:at )?){_DATED_CLOCK}{_ZONE}"
    timed = [rf"{_WEEKDAY}{date}(?:{time})?" for date in _DATES]
    return [re.compile(pattern) for pattern in (*timed, *_WHOLE_CELLS)]


@cache
def _months() -> dict[str, int]:
    """Map each name, and each abbreviation that only one month has, to its month."""
    found: dict[str, set[int]] = {}
    for month, names in enumerate(_MONTHS, 1):
        for name in names.split():
            for end in range(3, len(name) + 1):
                found.setdefault(name[:end], set()).add(month)
    return {name: months.pop() for name, months in found.items() if len(months) == 1}


def date_form(folded: str) -> DateForm | None:
    """Work out how to read a shape, given by its key, as a date or a time.

    >>> date_form("9 mar 9999").month, date_form("09/09/9999 9:99 pm").ordered
    (3, True)
    """
    if not _MAY_BE_DATE.search(folded) or count_digits(folded) != sum(map(str.isdigit, folded)):
        return None
    for pattern in _patterns():
        if match := pattern.fullmatch(folded):
            groups = {name: text for name, text in match.groupdict().items() if text}
            if "name" in groups and groups["name"] not in _months():
                continue
            fields = {
                name: slice(*(count_digits(folded[:end]) for end in match.span(name)))
                for name in (*_FIELDS, "zone_hour", "zone_minute")
                if name in groups
            }
            return DateForm(
                fields,
                month=_months().get(groups.get("name", ""), 1),
                half=groups.get("half"),
                zone=_ZONES.get(groups.get("zone", ""), 0),
                ahead=-1 if groups.get("ahead") == "-" else 1,
                dotted=groups.get("mark") == ".",
                zoned="zone" in groups or "ahead" in groups,
                compact=folded[:8].isdigit(),
            )
    return None
