"""What programs and people put around a table, and the everyday columns in one."""

import random

import pytest

from nbcli.support.errors import DataError

from .reading import csv_of, day, read
from .test_columns import beside

SIZES = [i * 1.25 for i in range(30)]
ROWS = "".join(f"{size},{'uvw'[i % 3]},{'ab'[i % 2]}\n" for i, size in enumerate(SIZES))


@pytest.mark.parametrize(
    "title", ["Sales, Q1, 2025\n", "Loans by region, branch, product, and year\n\n", "In,,Out\n"]
)
def test_a_title_may_be_as_wide_as_the_table(title, write):
    found = read(write(title + "size,kind,label\n" + ROWS))
    assert found.columns["size"] == SIZES
    assert "Skipped 1 row above it" in found.notices


@pytest.mark.parametrize("first", ["1.5,z,c", "NA,z,c", "?,z,c"])
def test_a_header_with_spaces_is_no_title(first, write):
    found = read(write(f"size, kind, label\n{first}\n{ROWS}"))
    assert found.columns["size"][1:] == SIZES


@pytest.mark.parametrize(
    "text",
    [
        "size,kind,label\n----,----,-----\n" + ROWS,
        "| size | kind | label |\n|--:|:-:|---|\n"
        + "".join(f"|{row.replace(',', '|')}|\n" for row in ROWS.split()),
    ],
)
def test_dashes_below_the_header_are_no_class(text, write, any_size):
    found = read(write(text))
    assert (found.columns["size"], found.schema.classes) == (SIZES, ("a", "b"))
    assert "row of dashes" in found.notices


def test_stray_quotes_that_swallow_rows_get_a_warning(write):
    cells = ["plain", '"Hello', "one", "two", 'a pipe of 5"', "plain", "plain"]
    text = "text\tlabel\n" + "".join(f"{cell}\t{'ab'[i % 2]}\n" for i, cell in enumerate(cells))
    assert "look like whole rows (line 3)" in read(write(text)).warnings


def test_a_letter_of_several_lines_gets_no_warning(write):
    letter = "Ann, hello\nyes, it is\nno, it is not\nwell, then\nBob"
    assert not read(write(csv_of([letter, "Hi"] * 3))).warnings


def test_a_web_page_is_named(write):
    with pytest.raises(DataError, match=r"table\.csv is a web page, not a table"):
        read(write("<html><table>\n"))


def test_labelled_texts_with_no_header_get_a_notice(write):
    text = "".join(f"see you at {i}\t{'ab'[i % 2]}\n" for i in range(9))
    assert "--no-header" in read(write(text)).notices


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", [i for i in range(1, 100) if i % 7]),
        ("EmployeeNumber", range(1, 90, 3)),
        ("Invoice #", range(5000, 5100, 4)),
        ("account_no", random.Random(0).sample(range(10**7, 10**8), 30)),
        ("USERID", [907, 13, 555, 2048]),
    ],
)
def test_a_counter_with_gaps_is_an_id(name, cells, write, any_size):
    assert read(write(beside(cells, name))).schema.set_aside == {name: "ID"}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("YearBuilt", range(1950, 2010)),
        ("hours_studied", range(1, 13)),
        ("dose", range(0, 300, 5)),
        ("Reynolds number", [i**3 for i in range(10, 60)]),
        ("PAID", random.Random(0).sample(range(10**5, 10**6), 30)),
    ],
)
def test_measurements_in_steps_are_features(name, cells, write):
    assert read(write(beside(cells, name))).types[name] == "number"


def test_postal_codes_read_as_numbers_get_a_notice(write):
    assert "--categorical" in read(write(beside([94110, 10001, 60614] * 3, "ZipCode"))).notices


@pytest.mark.parametrize("scale", [["0", "1", "2", "3+"], ["K", *map(str, range(1, 13))]])
def test_a_scale_may_have_a_word_in_it(scale, write):
    cells = scale * 4 + scale[1:3] * 4
    found = read(write(csv_of(cells)))
    assert (found.columns["x"], found.warnings) == (cells, "")


def test_dates_of_eight_digits_lie_on_the_time_line(write, any_size):
    days = [(2024, month, d) for month in (1, 2) for d in range(1, 29)]
    cells = [f"{year}{month:02}{d:02}" for year, month, d in days]
    assert read(write(csv_of(cells))).columns["x"] == [day(*fields) for fields in days]
    assert read(write(csv_of(["20241300", *cells]))).types == {"x": "number"}


def test_a_duration_may_pass_a_hundred_hours(write):
    assert read(write(csv_of(["120:00:00", "6:00:00"]))).columns["x"] == [5, 0.25]


def test_dollars_have_no_three_decimals(write):
    found = read(write(csv_of(["$1,234", "$25,500", "$70"])))
    assert (found.columns["x"], found.warnings) == ([1234, 25500, 70], "")


def test_one_cell_of_another_column_does_not_make_thousands(write):
    with pytest.raises(DataError, match=r"'1,2' has a decimal comma.*'1\.125'.*--decimal"):
        read(write('x,z,y\n1.125,"1,2",a\n2.250,3,b\n3.500,4,a\n'))


@pytest.mark.parametrize(
    "labels", [[f"{i / 4} kg" for i in range(40)] * 3, [1017 * i for i in range(12)]]
)
def test_weights_and_prices_are_no_classes(labels, write):
    with pytest.raises(DataError, match="looks like a measurement"):
        read(write("x,y\n" + "".join(f"u,{label}\n" for label in labels)))


@pytest.mark.parametrize(("first", "is_remarked"), [(0, False), (18, True)])
def test_many_classes_that_are_not_numbered_get_a_notice(first, is_remarked, write):
    found = read(write("x,y\n" + "".join(f"u,{first + i % 50}\n" for i in range(500))))
    assert ("If it is a measurement" in found.notices) == is_remarked
