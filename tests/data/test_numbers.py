"""Numbers and dates in their many spellings."""

import pytest

from nbcli.support.errors import DataError

from .reading import csv_of, day, read


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234,567.5", 1234567.5), ("1.234.567,5", 1234567.5), ("1 234,5", 1234.5),
        ("1'234.5", 1234.5), ("12,34,567", 1234567), ("0,125", 0.125), (".5", 0.5), ("5.", 5),
        ("+7", 7), ("−7", -7), ("7-", -7), ("(1,200.50)", -1200.5), ("1.5E+03", 1500),
        ("2,5e-1", 0.25), ("$1,200.5", 1200.5), ("-$3", -3), ("$-3", -3), ("$(3.00)", -3),
        ("3,50 €", 3.5), ("EUR 12", 12), ("１２．５", 12.5), ("12.5 %", 12.5),
        ("0.1234567890123456789", 0.1234567890123456789), ("$ -  ", 0), ("-   €", 0),
    ],
)  # fmt: skip
def test_a_number(cell, value, write):
    assert read(write(csv_of([cell, "20", "30"]))).columns["x"] == [value, 20, 30]


@pytest.mark.parametrize(
    "cell", ["1,2,3", "1.2.3", "15-19", "10²", "0x1F", "1_000", "(3", "--3", "$", "5 kg", "1/2"]
)
def test_what_is_no_number(cell, write):
    assert read(write(csv_of([cell, "20", "30"]))).types == {"x": "category"}


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *((cell, (2025, 3, 14)) for cell in (
            "2025-03-14", "2025/3/14", "14/03/2025", "3/14/25", "14.3.2025", "14.03.25",
            "14-Mar-25", "14 March 2025", "Mar 14, 2025", "Friday, March 14th, 2025", "14MAR2025",
            "14. März 2025", "14 de marzo de 2025", "2025年3月14日",
        )),
        *((cell, (2025, 3, 14, 15, 30)) for cell in (
            "2025-03-14T15:30", "2025-03-14 15:30:00.000", "3/14/2025 3:30 PM", "20250314T153000Z",
            "2025-03-14T10:30:00-05:00", "2025-03-14T21:00:00+0530", "Fri Mar 14 15:30:00 2025",
            "Fri, 14 Mar 2025 15:30:00 GMT", "14.3.2025 15.30.00", "14MAR2025:15:30:00",
            "14/Mar/2025:16:30:00 +0100", "14-MAR-25 03.30.00.000000 PM", "2025-03-14 10:30 CDT",
        )),
        ("3/14/2025 12:05 am", (2025, 3, 14, 0, 5)), ("14/03/87", (1987, 3, 14)),
        ("2025-03", (2025, 3, 1)), ("Mar 2025", (2025, 3, 1)), ("2024-02-29", (2024, 2, 29)),
        ("18:00", (1899, 12, 30, 18)), ("6 pm", (1899, 12, 30, 18)),
        ("18:00:00Z", (1899, 12, 30, 18)), ("Mar-25", (2025, 3, 1)),
    ],
)  # fmt: skip
def test_a_date(cell, moment, write):
    found = read(write(csv_of([cell, "2020-01-01"])))
    assert found.columns["x"] == pytest.approx([day(*moment), day(2020, 1, 1)], abs=1e-10, rel=0)
    assert not found.warnings


def test_a_mark_that_nothing_settles_is_assumed_aloud(write):
    cells = ["1,234", "2,500", "70"]
    found = read(write(csv_of(cells)))
    assert found.columns["x"] == [1234, 2500, 70]
    assert "--decimal" in found.warnings
    found = read(write(csv_of(cells, ";")))
    assert found.columns["x"] == [1.234, 2.5, 70]
    assert "--decimal" in found.warnings
    found = read(write(csv_of(cells)), decimal=",")
    assert (found.columns["x"], found.warnings) == ([1.234, 2.5, 70], "")


def test_three_decimals_in_a_plain_file_are_no_puzzle(write):
    found = read(write(csv_of(["1.234", "2.500", "7.125"])))
    assert (found.columns["x"], found.warnings) == ([1.234, 2.5, 7.125], "")


def test_another_column_settles_the_mark_and_the_order(write):
    text = "n;m;d;e;y\n1.234;0,5;03/04/2025;1/13/2025;a\n2.000;1;03/05/2025;;b\n7;2;;;a\n"
    found = read(write(text))
    assert found.columns["n"] == [1234, 2000, 7]
    assert found.columns["d"] == [day(2025, 3, 4), day(2025, 3, 5), None]
    assert not found.warnings


def test_an_order_that_nothing_settles_is_assumed_aloud(write):
    file = write(csv_of(["03/04/2025", "05/04/2025"]))
    assert "--date-order" in read(file).warnings
    found = read(file, date_order="dmy")
    assert (found.columns["x"], found.warnings) == ([day(2025, 4, 3), day(2025, 4, 5)], "")
    assert read(write(csv_of(["03.04.2025"] * 2))).columns["x"][0] == day(2025, 4, 3)


def test_a_model_remembers_the_order_of_dates_but_a_file_can_prove_another(write):
    schema = read(write(csv_of(["13/04/2025", "05/04/2025"]))).schema
    found = read(write("x\n03/04/2025\n"), schema=schema)
    assert found.columns["x"] == [day(2025, 4, 3)]
    assert "as in training" in found.notices
    found = read(write("x\n03/04/2025\n03/14/2025\n"), schema=schema)
    assert found.columns["x"] == [day(2025, 3, 4), day(2025, 3, 14)]


def test_a_model_does_not_pass_on_its_decimal_mark(write):
    schema = read(write(csv_of(["1,5", "2,5", "3"], ";")), decimal=",").schema
    assert read(write("x,z\n1.250,u\n"), schema=schema).columns["x"] == [1.25]


def test_dates_that_a_spreadsheet_saved_as_numbers(write):
    schema = read(write(csv_of(["2025-01-01", "2025-02-01"]))).schema
    found = read(write(f"x\n{day(2025, 3, 4):.0f}\n20250304\n"), schema=schema)
    assert found.columns["x"] == [day(2025, 3, 4)] * 2


@pytest.mark.parametrize(
    ("trained", "value"),
    [(["0.1", "0.5", "1"], 0.123), (["10", "50", "9"], 12.3), (["1%", "2%", "3%"], 12.3)],
)
def test_a_percentage_takes_the_scale_of_training(trained, value, write):
    schema = read(write(csv_of(trained))).schema
    assert read(write("x\n12.3%\n"), schema=schema).columns["x"] == [value]


def test_doubtful_units_get_a_warning(write):
    assert "mixes the units $, €" in read(write(csv_of(["$1", "€2", "$3"]))).warnings
    found = read(write(csv_of(["0.1", "25%", "0.3"])))
    assert found.columns["x"] == [0.1, 0.25, 0.3]
    assert "percent sign" in found.warnings
    schema = read(write(csv_of(["10%", "20%", "30%"]))).schema
    assert "percent signs in training" in read(write("x\n0.25\n"), schema=schema).warnings


def test_one_unit_in_every_cell(write):
    cells = [f"{i}.5 kg" for i in range(30)]
    found = read(write(csv_of(cells)))
    assert found.columns["x"] == [i + 0.5 for i in range(30)]
    assert read(write("x\n3\n4KG\n"), schema=found.schema).columns["x"] == [3, 4]
    with pytest.raises(
        DataError, match=r"line 2: column 'x' has '3 lbs', but its values are in kg"
    ):
        read(write("x\n3 lbs\n"), schema=found.schema)
    with pytest.raises(DataError, match=r"line 32: column 'x' has '300 g'"):
        read(write(csv_of([*cells, "300 g"])))
    assert read(write(csv_of(["3G", "4G", "5G"] * 3))).types == {"x": "category"}


def test_another_currency_than_in_training_gets_a_warning(write):
    schema = read(write(csv_of(["$1", "$2", "$3"]))).schema
    assert "$, €" in read(write("x\n€2\n"), schema=schema).warnings


def test_gaps_among_numbers(write, any_size):
    numbers = [i * 1.25 for i in range(100)]
    gaps = ["", "?", "NA", "n/a", "NaN", "null", "#N/A", "-", "-999", "-999.0", "Unknown"]
    found = read(write(csv_of(numbers + gaps)), missing=["-999", "unknown"])
    assert found.columns["x"] == numbers + [None] * len(gaps)


def test_a_date_as_the_mark_of_a_gap(write):
    found = read(write(csv_of(["2025-01-01", "9999-12-31"])), missing="9999-12-31")
    assert found.columns["x"] == [day(2025, 1, 1), None]
