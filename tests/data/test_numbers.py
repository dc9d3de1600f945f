"""Numbers and dates in their many spellings."""

import pandas as pd
import pytest

from nbcli.columns.encode.records import RecordReader
from nbcli.support.errors import DataError
from nbcli.tables.frames import from_frame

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
    found = read(write(csv_of([cell, "20", "30"])))
    assert found.columns["x"] == [value, 20, 30]
    assert RecordReader(found.schema).values({"x": cell}) == [value]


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
    found = read(write(csv_of([cell, "2020-01-01"])), model="nb")
    assert found.columns["x"] == pytest.approx([day(*moment), day(2020, 1, 1)], abs=1e-10, rel=0)
    assert RecordReader(found.schema).values({"x": cell}) == found.columns["x"][:1]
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
    with pytest.raises(DataError, match=r"'1\.234'.*--decimal"):
        read(write(csv_of(["1.234", "2.500", "7.125"], ";")))


def test_another_column_settles_the_mark_and_the_order(write):
    text = "n;m;d;e;y\n1.234;0,5;03/04/2025;1/13/2025;a\n2.000;1;03/05/2025;;b\n7;2;;;a\n"
    found = read(write(text))
    assert found.columns["n"] == [1234, 2000, 7]
    assert found.columns["d"] == [day(2025, 3, 4), day(2025, 3, 5), None]
    assert not found.warnings


def test_an_order_that_nothing_settles_is_an_error(write):
    file = write(csv_of(["03/04/2025", "05/04/2025"]))
    with pytest.raises(DataError, match=r"'03/04/2025'.*--date-order"):
        read(file)
    found = read(file, date_order="dmy")
    assert (found.columns["x"], found.warnings) == ([day(2025, 4, 3), day(2025, 4, 5)], "")
    assert read(write(csv_of(["03.04.2025"] * 2))).columns["x"][0] == day(2025, 4, 3)


def test_a_model_remembers_the_order_of_dates_but_a_file_can_prove_another(write):
    schema = read(write(csv_of(["13/04/2025", "05/04/2025"]))).schema
    found = read(write("x\n03/04/2025\n"), schema=schema)
    assert found.columns["x"] == [day(2025, 4, 3)]
    assert "as in training" in found.notices
    found = read(write("x\n03/04/2025\n03/14/2025\n03/15/2025\n"), schema=schema)
    assert found.columns["x"] == [day(2025, 3, d) for d in (4, 14, 15)]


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


def test_percent_signs_on_some_numbers_get_a_warning(write):
    found = read(write(csv_of(["0.1", "25%", "0.3"])))
    assert found.columns["x"] == [0.1, 0.25, 0.3]
    assert "percent sign" in found.warnings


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


def test_gaps_among_numbers(write, any_size):
    numbers = [i * 1.25 for i in range(100)]
    gaps = [
        "",
        "?",
        "NA",
        "n/a",
        "NaN",
        "null",
        "#N/A",
        "#DIV/0!",
        "-",
        "-999",
        "-999.0",
        "Unknown",
    ]
    found = read(write(csv_of(numbers + gaps)), missing=["-999", "unknown"])
    assert found.columns["x"] == numbers + [None] * len(gaps)


def test_a_date_as_the_mark_of_a_gap(write):
    found = read(write(csv_of(["2025-01-01", "9999-12-31"])), missing="9999-12-31")
    assert found.columns["x"] == [day(2025, 1, 1), None]


OTHERS = [i + 0.25 for i in range(20)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12.50 Cr", 12.5), ("12.50 Dr", -12.5), ("1,200.50DR", -1200.5), ("£3 dr.", -3),
        ("Dr 4.10", -4.1), ("€551K", 551_000), ("€1.1M", 1_100_000), ("$2.3bn", 2_300_000_000),
        ("-4.1k", -4100), ("($1.5MM)", -1_500_000), ("1.2 Mio. €", 1_200_000), ("1.2M", 1_200_000),
        ("3 million", 3_000_000), ("£0.5m", 500_000), ("<0.5", 0.5), ("< 0.05", 0.05),
        (">=1,000.5", 1000.5), ("≤2", 2), ("90+", 90), ("<-20", -20), ("<1e-5", 0.00001),
    ],
)  # fmt: skip
def test_a_credit_a_magnitude_or_a_limit_in_training_and_in_new_data(cell, value, write):
    assert read(write(csv_of([cell, *OTHERS]))).columns["x"] == [value, *OTHERS]
    schema = read(write(csv_of([cell, *OTHERS]))).schema
    assert read(write(csv_of([cell])), schema=schema).columns["x"] == [value]


def test_abbreviations_are_read_under_a_model_of_plain_numbers(write):
    schema = read(write(csv_of(OTHERS))).schema
    found = read(write(csv_of(["€1,2M", "€551K"], ";")), schema=schema)
    assert found.columns["x"] == [1_200_000, 551_000]
    assert "thousands, millions" in found.notices
    assert read(write("x\n1.2M\n"), schema=schema).columns["x"] == [1_200_000]


def test_m_alone_is_metres_and_b_alone_no_billion(write):
    assert read(write(csv_of([f"{x} m" for x in OTHERS]))).columns["x"] == OTHERS
    with pytest.raises(DataError, match="'12B', but its values have no unit"):
        read(write(csv_of([*OTHERS, "12B"])))


def test_a_model_that_took_m_for_a_unit_goes_on_doing_so(write):
    schema = read(write(csv_of([f"{x}M" for x in OTHERS]))).schema
    assert read(write("x\n€1.5M\n"), schema=schema).columns["x"] == [1.5]
    with pytest.raises(DataError, match="'€900K', but its values are in m"):
        read(write("x\n€900K\n"), schema=schema)


@pytest.mark.parametrize(
    "cells",
    [
        ["4K", "8K", "2K"],
        ["<=50K", ">50K"],
        ["<0.5", ">0.5"],
        ["<1", *map(str, range(1, 11)), ">10"],
    ],
)
def test_a_few_ranges_or_names_stay_categories(cells, write):
    found = read(write(csv_of(cells * 4)))
    assert (found.columns["x"], found.warnings) == (cells * 4, "")


def test_a_limit_is_not_one_of_two_exact_values(write):
    found = read(write("x\n<1\n1\n", "new.csv"), schema=read(write(csv_of([0, 1]))).schema)
    assert found.columns["x"] == [None, "1"]


def test_credits_beside_unmarked_amounts_get_a_warning(write):
    assert "opposite sign" in read(write(csv_of(["3.50 CR", *OTHERS]))).warnings
    assert not read(write(csv_of(["3.50 Cr", "2.00 Dr", "0.00"]))).warnings


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("1:43:00", 6180), ("-02:20:00", -8400), ("109:08:00", 392_880), ("0:00:01.25", 1.25),
        ("0 days 01:43:00", 6180), ("-1 days +21:40:00", -8400), ("-1 day, 21:40:00", -8400),
        ("2 days 00:00:00.500000", 172_800.5), ("-1 days -02:00:00", -93_600), ("3 days", 259_200),
        ("1.02:03:04", 93_784), ("PT1H43M", 6180), ("P1DT0H0M5S", 86_405), ("1h 43m", 6180),
        ("2 hours, 5 minutes", 7500), ("1m30s", 90), ("45 min", 2700), ("45m", 2700), ("0", 0),
    ],
)  # fmt: skip
def test_a_duration(cell, seconds, write):
    found = read(write(csv_of([cell, *(f"{hours}:00:00" for hours in range(20, 40))])))
    assert found.columns["x"][:2] == pytest.approx([seconds / 86_400, 20 / 24], rel=1e-12)
    assert (found.types, found.warnings) == ({"x": "number"}, "")
    assert found.column("x").show(1.5) == "36:00:00"


def test_durations_in_a_frame_are_those_of_its_csv_file(write):
    frame = pd.DataFrame({"x": pd.to_timedelta([-140, 103, 2860], "min"), "y": list("aba")})
    file = write(frame.to_csv(index=False))
    expected = pytest.approx([-140 / 1440, 103 / 1440, 2860 / 1440])
    assert read(file, schema=read(from_frame(frame)).schema).columns["x"] == expected
    assert read(from_frame(frame), schema=read(file).schema).columns["x"] == expected


def test_doubtful_cells_among_durations(write):
    trained = read(write(csv_of(["59:10", "1:03:45", "3:45"])))
    assert trained.columns["x"] == pytest.approx([x / 86_400 for x in (3550, 3825, 225)])
    assert read(write("x\n3:45\n"), schema=trained.schema).columns["x"] == trained.columns["x"][2:]
    assert read(write(csv_of(["36:00", "48:00:00"]))).columns["x"] == [1.5, 2]
    assert "read as days" in read(write("x\n90\n"), schema=trained.schema).warnings
    with pytest.raises(DataError, match="holds durations but contains '2025-01-01'"):
        read(write("x\n2025-01-01\n"), schema=trained.schema)
    with pytest.raises(DataError, match="is numeric but contains '1:30:00'"):
        read(write("x\n1:30:00\n", "new.csv"), schema=read(write(csv_of(OTHERS))).schema)


def test_only_a_model_that_learns_from_the_hour_reads_it_as_written(write):
    moments = ["2025-01-10T09:30:00+01:00", "2025-07-10T09:30:00+02:00"]
    frame = pd.DataFrame(
        {"x": pd.to_datetime(moments, utc=True).tz_convert("CET"), "y": ["a", "b"]}
    )
    for source in (write(csv_of(moments)), from_frame(frame)):
        local, universal = (read(source, model=model).columns["x"] for model in ("auto", "nb"))
        assert local == pytest.approx([day(2025, 1, 10, 9, 30), day(2025, 7, 10, 9, 30)], abs=1e-9)
        assert universal == pytest.approx(
            [day(2025, 1, 10, 8, 30), day(2025, 7, 10, 7, 30)], abs=1e-9
        )


@pytest.mark.parametrize("ticks", [1, 10**3, 10**9])
def test_unix_timestamps_under_a_moment_s_name_are_dates(ticks, write):
    cells = [(1_741_046_400 + 3600 * hour) * ticks for hour in range(0, 24, 2)]
    found = read(write(csv_of(cells, name="created_at")), model="auto")
    expected = [day(2025, 3, 4, hour) for hour in range(0, 24, 2)]
    assert found.columns["created_at"] == pytest.approx(expected, abs=1e-9)
    assert read(write(csv_of(range(7, 99, 9), name="time")), model="auto").types["time"] == "number"


@pytest.mark.parametrize(
    ("code", "flag"),
    [
        ("9999", "--missing 9999"), ("-1", "--missing=-1"), ("999.9", "--missing 999.9"),
        ("99", "--missing 99"),
    ],
)  # fmt: skip
def test_a_number_that_stands_for_missing_gets_a_warning(code, flag, write, any_size):
    file = write(csv_of([*OTHERS * 3, *[code] * 6]))
    assert "(6 rows)" in read(file).warnings
    assert flag in read(file).warnings
    assert not read(file, missing=code).warnings
    assert not read(file, continuous="x").warnings


@pytest.mark.parametrize("code", ["-999", "-999.0", "-9999", "-32768", "-999.25"])
def test_minus_999_far_from_the_other_values_is_missing(code, write, any_size):
    file = write(csv_of([*OTHERS * 3, code]))
    found = read(file)
    assert (found.columns["x"], found.warnings) == ([*OTHERS * 3, None], "")
    assert "is read as missing" in found.notices
    assert read(file, continuous="x").columns["x"][-1] == float(code)


def test_a_sentinel_leaves_two_numbers_a_category(write):
    assert read(write(csv_of([0, 1, -999, 1]))).columns["x"] == ["0", "1", None, "1"]


def test_minus_999_is_suspected_among_other_values_only_if_it_stands_out(write, any_size):
    spread = [7.5 * i for i in range(-300, 300)]
    assert "-999 (40 rows)" in read(write(csv_of(spread + [-999] * 40))).warnings
    assert not read(write(csv_of([*spread, -999]))).warnings
    assert not read(write(csv_of([-2, -1, 0, 1, 60, 99] * 9))).warnings
