"""Numbers as people write them: 1.234,5 or (1,234.50) or 12 % or -$3 or 5 kg or €1.2M or <0.5."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nbcli.cells import arrow
from nbcli.cells.shapes import count_digits
from nbcli.core.arrays import Array

_CURRENCY = (
    r"(?:(?:us|au|ca|nz|hk|[acrs])?\$|[¢-¥֏؋৳฿₠-⃀元円원]|zł|kč|kr\.?|rs\.?"
    r"|usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|inr|brl|sek|nok|dkk|pln|czk|huf|mxn|nzd|sgd|hkd|krw|zar|aed)"
)
_UNITS = (
    "mg g kg t lb oz μm nm mm cm m km in ft mi m2 m3 cm2 km2 ha ml l cc ms s sec min h hr hour "
    "day week month year yr km/h m/s mph rpm bpm hz khz mhz ghz v mv ma w kw kwh hp cal kcal kb mb "
    "gb tb ° °c °f pa kpa hpa bar psi mmhg db ppm mg/l mg/dl mmol/l sqft sqm"
)
#: The power of ten that each suffix stands for.
MAGNITUDES = {
    **dict.fromkeys(("k", "thousand", "tsd"), 3),
    **dict.fromkeys(("m", "mm", "mn", "mln", "mio", "million"), 6),
    **dict.fromkeys(("b", "bn", "mrd", "billion"), 9),
    **dict.fromkeys(("t", "tn", "trillion"), 12),
}
_BOUND = r"(?:[<>]=?|[≤≥]) ?(.+)|(.+?) ?\+"
_SIDE = r"(?P<amount>.+?) ?(?P<side>[cd]r)\.?|(?P<first>[cd]r)\.? (?P<rest>.+)"
_WITH_UNIT = re.compile(r"(.*[09]) ?([^\d.,' ][^09]*)")
_NUMBER = (  # compiled on first use, which a table of words never comes to
    rf"(?P<outer>{_CURRENCY} ?(?=\())?(?P<open>\( ?)?(?P<sign>[-+] ?)?"
    rf"(?:(?P<before>{_CURRENCY}) ?(?P<inner>[-+] ?)?)?"
    r"(?P<body>[09.,](?:[09.,' ]*[09.])?)"
    r"(?:e(?P<power_sign>[-+]?)(?P<power>[09]{1,3})"
    rf"| ?(?P<magnitude>{'|'.join(MAGNITUDES)})\.?(?! ?%))?"
    rf"(?: ?(?:(?P<percent>%)|(?P<after>{_CURRENCY})))?(?P<trailing>-)?(?(open) ?\))"
)
_ACCOUNTING_ZERO = rf"(?P<before>{_CURRENCY}) ?-|- ?(?P<after>{_CURRENCY})"
_INFINITE = re.compile(r"[-+]?(?:inf|infinity|∞)")
_PLAIN = re.compile(r"-?[09]+(?:\.[09]+)?")
_BODIES = {
    mark: re.compile(
        rf"(?P<whole>[09]*|9[09]{{0,2}}(?P<group>[{other}' ])(?:[09]{{3}}(?P=group))*[09]{{3}}"
        rf"|9[09]?(?:{other}[09]{{2}})+{other}[09]{{3}})"  # lakhs and crores: 12,34,567
        rf"(?:{re.escape(mark)}[09]*)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}


class NumberForm(NamedTuple):
    """What a shape says as a number. It has `digits` before any exponent, or else is `constant`.

    `points` gives, for each decimal mark under which the shape is a number, how many digits come
    before that mark. A `plain` shape needs no cleaning under a decimal point. The `unit` may be a
    suffix such as k or m, which is a power of ten if its column is abbreviated. A `bound` is a
    limit such as <0.5, and `side` is "cr" or "dr" for a credit or a debit.
    """

    digits: int
    points: dict[str, int]
    negative: bool = False
    power_sign: str = ""
    percent: bool = False
    currency: str = ""
    unit: str = ""
    padded: bool = False
    plain: bool = False
    constant: float = np.inf
    bound: bool = False
    side: str = ""

    @property
    def evidence(self) -> str | None:
        """The decimal mark that this shape proves."""
        return next(iter(self.points)) if len(self.points) == 1 else None

    @property
    def doubtful(self) -> bool:
        """Whether the value depends on which mark is the decimal one, as with 1,234."""
        return len(set(self.points.values())) > 1

    def values(
        self, digits: Array, decimal: str, fraction: bool = False, magnitude: int = 0
    ) -> Array | float:
        """Read the numbers with these digits, (numbers, digits), times 10 ** magnitude.

        With `fraction`, 12% is 0.12.
        """
        if decimal not in self.points:
            return np.nan
        if not self.digits:
            return self.constant
        if magnitude and digits.shape[1] > self.digits:  # 1e3m is in metres, not in millions
            return np.nan
        point, characters = self.points[decimal], digits + np.uint8(ord("0"))
        hundredths = self.percent and fraction
        if hundredths:  # moving the point gives the very float that 0.12 is
            characters = np.pad(characters, ((0, 0), (2, 0)), constant_values=ord("0"))
        end = self.digits + 2 * hundredths

        def repeated(text: str) -> Array:
            return np.tile(np.frombuffer(text.encode(), np.uint8), (len(digits), 1))

        parts = [repeated("-0" if self.negative else "0"), characters[:, :point], repeated(".")]
        exponent = repeated(f"0e{self.power_sign}{magnitude}")
        parts += [characters[:, point:end], exponent, characters[:, end:]]
        text = np.ascontiguousarray(np.concatenate(parts, axis=1))
        return floats(arrow.from_bytes(np.arange(len(text) + 1) * text.shape[1], text.ravel()))


def floats(words: arrow.Strings) -> Array:
    """Read numbers that are written as a program would write them."""
    try:
        return arrow.to_numpy(arrow.cast(words, pa.float64()))
    except pa.ArrowInvalid:  # some versions refuse a number past the range of floats
        return np.array([float(word) for word in words.to_pylist()])


def is_currency(unit: str) -> bool:
    """Say whether a column's unit is a currency."""
    return bool(unit and re.fullmatch(_CURRENCY, unit))


def _unit(suffix: str) -> str:
    """Name a suffix's unit in the singular, or return "" if it is no unit."""
    singular = suffix[:-1] if len(suffix) > 2 and suffix.endswith("s") else suffix
    singular = {"minute": "min", "second": "sec"}.get(singular, singular)
    return singular if singular in _UNITS.split() else ""


def number_form(shape: str, folded: str) -> NumberForm | None:
    """Work out how to read a shape, whose key is `folded`, as a number.

    >>> number_form("9.999,9 €", "9.999,9 €").points, number_form("9,999", "9,999").doubtful
    ({',': 4}, True)
    """
    if _INFINITE.fullmatch(folded):
        return NumberForm(0, {".": 0, ",": 0})
    if not count_digits(folded):
        dash = re.fullmatch(_ACCOUNTING_ZERO, folded) if folded.strip("-") != folded else None
        if dash is None:
            return None
        currency = dash["before"] or dash["after"]
        return NumberForm(0, {".": 0, ",": 0}, currency=currency, constant=0.0)
    unit = side = ""
    if bound := re.fullmatch(_BOUND, folded):
        folded = bound[1] or bound[2]
    elif sided := re.fullmatch(_SIDE, folded):
        folded, side = sided["amount"] or sided["rest"], sided["side"] or sided["first"]
    if (suffixed := _WITH_UNIT.fullmatch(folded)) and (unit := _unit(suffixed[2])):
        folded = suffixed[1]
    match = re.fullmatch(_NUMBER, folded)
    if match is None or not (digits := count_digits(body := match["body"])):
        return None
    signs = [match[name][0] for name in ("open", "sign", "inner", "trailing") if match[name]]
    readings = {mark: pattern.fullmatch(body) for mark, pattern in _BODIES.items()}
    points = {mark: count_digits(found["whole"]) for mark, found in readings.items() if found}
    if len(signs) + bool(side) > 1 or not points or (unit and match["magnitude"]):
        return None
    return NumberForm(
        digits,
        points,
        negative=side == "dr" or signs not in ([], ["+"]),
        power_sign=match["power_sign"] or "",
        percent=bool(match["percent"]),
        currency=(match["outer"] or match["before"] or match["after"] or "").strip(),
        unit=unit or match["magnitude"] or "",
        padded=not (unit or side or bound)
        and len(folded) > 1
        and folded.isdigit()
        and folded[0] == "0",
        plain=_PLAIN.fullmatch(shape) is not None,
        bound=bound is not None,
        side=side,
    )
