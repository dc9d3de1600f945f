"""Numbers as people write them: 1.234,5 or (1,234.50) or 12 % or -$3 or 5 kg or €1.2M or <0.5."""

import re
from typing import NamedTuple

import numpy as np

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
_MAY_BE_UNITS = ("m", "mm", "b", "t")  # metres and tonnes, or millions and trillions
#: The signs and codes that may stand for the same money.
_SAME_CURRENCIES = (
    "$ us$ usd", "$ ca$ c$ cad", "$ au$ a$ aud", "$ nz$ nzd", "$ hk$ hkd", "$ s$ sgd", "$ mxn",
    "r$ brl", "€ eur", "£ gbp", "¥ 円 jpy", "¥ 元 cny rmb", "₹ rs inr", "₩ 원 krw", "zł pln",
    "kč czk", "kr sek", "kr nok", "kr dkk",
)  # fmt: skip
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
    before that mark. The `unit` may be a suffix such as k or m, which may be a power of ten.
    """

    digits: int
    points: dict[str, int]
    negative: bool = False
    power_sign: str = ""
    symbol: str = ""  # a currency or a percent sign
    unit: str = ""
    capital_m: bool = False  # it ends in M, which is seldom metres
    padded: bool = False  # it is whole, and starts with a zero
    plain: bool = False  # it needs no cleaning under a decimal point
    constant: float = np.inf
    bound: bool = False  # it is a limit, such as <0.5
    side: str = ""  # "cr" for a credit, or "dr" for a debit

    @property
    def evidence(self) -> str:
        """The decimal mark that the shape proves, or "decimal" if it is ambiguous, as 1,234 is."""
        if len(self.points) == 1:
            return next(iter(self.points))
        return "decimal" if len(set(self.points.values())) > 1 else ""

    @property
    def measured(self) -> bool:
        """Whether the shape has a mark or a symbol, which no code has."""
        return bool(self.evidence or self.symbol)

    @property
    def code(self) -> bool:
        """Whether the shape has zeros in front, or more digits than a float holds."""
        return self.padded or (self.digits > 15 and not self.measured)

    @property
    def abbreviated(self) -> bool:
        """Whether the suffix can only be a power of ten, as in 5K or €1.2M."""
        is_money = is_currency(self.symbol)
        return self.unit in MAGNITUDES and (is_money or self.unit not in _MAY_BE_UNITS)

    def values(self, digits: Array, decimal: str, magnitude: int = 0) -> Array | float:
        """Read the numbers with these digits, (numbers, digits), times 10 ** magnitude.

        A shape that is a number under only one decimal mark is read under that one.
        """
        if not self.digits:
            return self.constant
        if magnitude and digits.shape[1] > self.digits:  # 1e3m is in metres, not in millions
            return np.nan
        point = self.points[decimal if decimal in self.points else self.evidence]
        characters, sign = digits + np.uint8(ord("0")), "-0" if self.negative else "0"
        power = f"0e{self.power_sign}{magnitude}"
        if len(digits) == 1:
            one = characters.tobytes().decode()
            return float(
                f"{sign}{one[:point]}.{one[point : self.digits]}{power}{one[self.digits :]}"
            )

        def repeated(text: str) -> Array:
            return np.tile(np.frombuffer(text.encode(), np.uint8), (len(digits), 1))

        parts = [repeated(sign), characters[:, :point], repeated(".")]
        parts += [characters[:, point : self.digits], repeated(power), characters[:, self.digits :]]
        text = np.ascontiguousarray(np.concatenate(parts, axis=1))
        return arrow.floats(
            arrow.from_bytes(np.arange(len(text) + 1) * text.shape[1], text.ravel())
        )


def is_currency(unit: str) -> bool:
    """Say whether a column's unit is a currency."""
    return bool(unit and re.fullmatch(_CURRENCY, unit))


def is_same_unit(first: str, second: str) -> bool:
    """Say whether two units or currencies may be one, as $ and USD are."""
    both = {first.rstrip("."), second.rstrip(".")}
    return len(both) == 1 or any(both <= set(same.split()) for same in _SAME_CURRENCIES)


def without_float32_noise(values: Array) -> Array:
    """Give back the short decimals that were widened from 32-bit floats.

    >>> without_float32_noise(np.array([2.200000047683716, 2.20000004768372, 2.2001])).tolist()
    [2.2, 2.2, 2.2001]
    """
    # The last 29 bits of such a float are zero, but for rounding to 15 digits as R writes it.
    low_bits = values.view(np.int64).astype(np.uint32)
    low_bits += 64
    low_bits &= 2**29 - 128
    wide = values.take(noisy := np.flatnonzero(low_bits == 0))
    # A whole number of sixteenths is short in binary too.
    is_noisy = (np.floor(16 * wide) < 16 * wide) & (np.abs(wide) > 1e-15)
    if is_noisy.any():
        noisy, wide, values = noisy[is_noisy], wide[is_noisy], values.copy()
        for places in (6, 5):
            scale = 10 ** (places - np.floor(np.log10(np.abs(wide))))
            short = np.round(wide * scale) / scale
            is_same = short.astype(np.float32) == wide.astype(np.float32)
            values[noisy[is_same]] = short[is_same]
    return values


def _unit(suffix: str) -> str:
    """Name a suffix's unit in the singular, or return "" if it is no unit."""
    singular = suffix[:-1] if len(suffix) > 2 and suffix.endswith("s") else suffix
    singular = {"minute": "min", "second": "sec"}.get(singular, singular)
    return singular if singular in _UNITS.split() else ""


def number_form(shape: str, folded: str) -> NumberForm | None:
    """Work out how to read a shape, whose key is `folded`, as a number.

    >>> number_form("9.999,9 €", "9.999,9 €").points, number_form("9,999", "9,999").evidence
    ({',': 4}, 'decimal')
    """
    if _INFINITE.fullmatch(folded):
        return NumberForm(0, {".": 0, ",": 0})
    if not count_digits(folded):
        dash = re.fullmatch(_ACCOUNTING_ZERO, folded) if folded.strip("-") != folded else None
        if dash is None:
            return None
        return NumberForm(0, {".": 0, ",": 0}, symbol=dash["before"] or dash["after"], constant=0.0)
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
        symbol=next(filter(None, match.group("percent", "outer", "before", "after")), "").strip(),
        unit=unit or match["magnitude"] or "",
        capital_m=shape.endswith(("9M", "0M")),
        padded=not (unit or side or bound) and re.fullmatch(r"0\d+", folded) is not None,
        plain=_PLAIN.fullmatch(shape) is not None,
        bound=bound is not None,
        side=side,
    )
