"""Fuzz numbers and dates: `python fuzz/values.py CORPUS -max_total_time=600`.

Each line of the input is a cell. Its value must not depend on the other cells, and must agree with
Python's own `float` and `datetime` where those apply. Needs `pip install atheris`.
"""

import contextlib
import re
import sys
import warnings
from datetime import datetime, timedelta

import atheris
import numpy as np

with atheris.instrument_imports(include=["nbcli"]):
    from nbcli.cells.arrow import strings
    from nbcli.cells.numbers import without_float32_noise
    from nbcli.columns.numeric import NumberReader
    from nbcli.columns.profile.census import SpellingTally
    from nbcli.columns.profile.survey import Survey
    from nbcli.columns.schema import EPOCH, Column

NUMBERS, DATES = NumberReader(Column("x", "number"), (), "."), NumberReader(Column("x", "date"))
OTHERS = [
    NumberReader(Column("x", "number", scale="fraction", unit="kg"), decimal=","),
    NumberReader(Column("x", "date"), marks=("9",), order="dmy"),
]
FLOAT = re.compile(r"[-+]?(\d{1,25}\.?\d{0,25}|\.\d{1,25})([eE][-+]?\d{1,3})?", re.ASCII)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)
# High bytes stand for the pieces that numbers and dates are made of.
PIECES = [*"0019.,-/: %€−５²年月日TZe()", "000", "12", "2024", "Mar", "pm", "kg", "inf", "+01:00"]


def check(data):
    cells = "".join(chr(b) if b < 128 else PIECES[b % len(PIECES)] for b in data).split("\n")[:12]
    words = strings(cells)
    Survey().add_words(SpellingTally(words, np.ones(len(cells), int)), ())
    values = {reading: reading.of_words(words)[0] for reading in (NUMBERS, DATES, *OTHERS)}
    for reading, together in values.items():
        alone, _ = reading.of_words(strings(cells[-1:]))
        assert np.array_equal(alone, together[-1:], equal_nan=True)
    for cell, number, date in zip(cells, values[NUMBERS].tolist(), values[DATES].tolist()):
        Column("x", "date").show(date)
        if FLOAT.fullmatch(cell):
            assert number == without_float32_noise(np.array([float(cell)]))[0], cell
        if ISO.fullmatch(cell):
            with contextlib.suppress(ValueError):
                days = (datetime.fromisoformat(cell) - EPOCH) / timedelta(days=1)
                assert abs(date - days) < 1e-8, cell


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
