"""Random tables, written in random dialects by Python's own writers, read back."""

import csv
import datetime
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nbcli.support.errors import NbcliError
from nbcli.tables import csv_reader

from .reading import csv_of, day, opened, read

seeded = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
cells = st.text('ab1é漢 ,;|\t"\n', max_size=6).map(str.strip)


@seeded
@given(
    rows=st.integers(2, 5).flatmap(
        lambda width: st.lists(st.tuples(*[cells] * width), min_size=1, max_size=12)
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    title=st.sampled_from(["", "Report\n\n"]),
    block=st.integers(1, 80),
)
def test_cells(rows, delimiter, quoting, line_end, encoding, title, block, write, monkeypatch):
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", block)
    header, rows = [f"name{i}" for i in range(len(rows[0]))], [("x",) * len(rows[0]), *rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    writer.writerows([header, *rows])
    file = write((title + text.getvalue()).encode(encoding))
    with opened(file, encoding=encoding.removesuffix("-sig")) as table:
        assert list(table.names) == header
        columns = [[batch.text(name).to_pylist() for name in header] for batch in table.batches()]
    assert [row for batch in columns for row in zip(*batch)] == [row for row in rows if any(row)]


@seeded
@given(
    cents=st.lists(st.integers(-(10**13), 10**13), min_size=2, max_size=20),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ","), ("", ".")]),
    pattern=st.sampled_from(["{}", "${}", "{} €", "{}%"]),
)
def test_numbers(cents, marks, pattern, write):
    amounts = [cent / 100 for cent in cents]
    spelt = [f"{amount:,.2f}".translate({44: marks[0], 46: marks[1]}) for amount in amounts]
    file = write(csv_of(map(pattern.format, spelt)))
    assert read(file, continuous="x").columns["x"] == amounts


@seeded
@given(st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=20))
def test_floats_keep_every_bit(write, numbers):
    assert read(write(csv_of(map(repr, numbers))), continuous="x").columns["x"] == numbers


@seeded
@given(
    moments=st.lists(st.datetimes(datetime.datetime(1000, 1, 1)), min_size=1, max_size=10),
    date=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]),
    time=st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_dates(moments, date, time, write):
    moments = [*moments, datetime.datetime(2025, 1, 31)]  # which shows the order
    found = read(write(csv_of(moment.strftime(date + time) for moment in moments)))
    expected = [day(*moment.timetuple()[:6]) for moment in moments]
    assert found.columns["x"] == pytest.approx(expected, abs=1e-8, rel=0)


@seeded
@given(st.text('ab01.,;"\n\r -/:%e?', max_size=60))
def test_any_text_is_read_or_refused(write, text):
    try:
        read(write("p,q\n" + text))
    except NbcliError as error:
        assert "table.csv" in error.message
