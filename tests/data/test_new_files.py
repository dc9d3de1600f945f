"""Training decides what cells mean, and a new cell is matched to the form that training had."""

import numpy as np
import pandas as pd
import pytest

from nbcli.columns.encode.records import RecordReader
from nbcli.support.errors import DataError
from nbcli.tables.frames import from_frame

from .reading import csv_of, day, plain, read

POINTS = ["5.91", "2793.5", "70"]
COMMAS = ["5,91", "2.793,50", "70"]
DAY_FIRST = ["13/04/2025", "05/04/2025"]
WHOLE_FILES = (["2.500", "1,5", "7,25"], ["19", "53", "1"])  # each is in another convention
ISO = ["2025-01-01", "2025-06-01"]


@pytest.fixture
def reread(write):
    """Reads new cells under the schema of some training cells."""

    def run(trained, new, delimiter=",", model="nb", **settings):
        schema = read(write(csv_of(trained)), model=model).schema
        return read(write(csv_of(new, delimiter), "new.csv"), schema=schema, **settings)

    return run


@pytest.mark.parametrize(
    ("trained", "new", "expected"),
    [
        (POINTS, ["2.500"], [2.5]), (POINTS, ["2,500"], [2500]), (COMMAS, ["2.500"], [2500]),
        (POINTS, ["12,5", "3.25"], [12.5, 3.25]),  # each can be read in only one way
        (POINTS, ["2.500", "1,5", "7,25"], [2500, 1.5, 7.25]),  # the whole file has commas
        (DAY_FIRST, ["03/04/2025"], [day(2025, 4, 3)]),
        (DAY_FIRST, ["04/13/2025", "14/04/2025"], [day(2025, 4, 13), day(2025, 4, 14)]),
        (["1931-05-06", "2001-01-01"], ["14-Mar-35"], [day(1935, 3, 14)]),
        (["2021-05-06", "2024-01-01"], ["14-Mar-55"], [day(2055, 3, 14)]),
        (["84%", "7%", "30%"], ["0.07", "0.19", "1", "3%"], [7, 19, 100, 3]),
        (["84%", "7%", "30%"], ["19", "53", "1"], [19, 53, 1]),
        (["0.5%", "3.25%", "4%"], ["0.035"], [3.5]), (["0.5%", "3.25%", "4%"], ["0.8"], [0.8]),
        (POINTS, ["2.200000047683716", "0.100000001490116"], [2.2, 0.1]),
        (["1.1", "2.2"], ["2.200000047683716", "1.10000002", "1,1"], ["2.2", "1.1", "1.1"]),
        (["02134", "00501", "90210"], ["2134", "501.0"], ["02134", "00501"]),
        (["a", "b", ""], ["NA", "NULL", "\\N", "-"], [None] * 4),
        (POINTS, ["-999", "-9999.0", "-998"], [None, None, -998]),
        (["-2000", "5.5", "900"], ["-999", "-99999"], [-999, None]),
        (["0", "1"], ["-999", "1"], [None, "1"]),
        (["45275", "45300", "45700"], ["2025-03-04"], [45720]),
        (["North", "South", "South."], ["North.", "'South'"], ["North", "South"]),
        (ISO, ["9999-12-31"], [None]),
        (["$1", "$2", "$3"], ["USD 4", "5"], [4, 5]),
    ],
)  # fmt: skip
def test_a_new_cell_takes_the_form_of_training(trained, new, expected, reread):
    found = reread(trained, new)
    assert (found.columns["x"], found.warnings) == (expected, "")
    if new not in WHOLE_FILES:
        rows = RecordReader(found.schema).many([{"x": cell} for cell in new])
        assert plain(found.column("x"), rows.array(0)) == expected


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (POINTS, ["2.137"] * 9 + ["12,5"], r"line 11: '12,5' has a decimal comma.*--decimal"),
        (POINTS, ["2.137", "3.5", "1,5", "2,5"], r"'3\.5' has a decimal point.*--decimal"),
        (DAY_FIRST, ["01/11/2025", "02/13/2025"], r"line 3: '02/13/2025'.*--date-order"),
        (ISO, ["01/11/2025"], r"'01/11/2025'.*--date-order"),
        (["1,5", "2,5", "3"], ["2.500"], r"'2\.500'.*--decimal"),
        (["$1", "$2", "$3"], ["€2"], r"'€2', but its values are in \$"),
        (["84%", "7%", "30%"], ["0.1", "0.2", "53"], "look like fractions"),
    ],
)
def test_a_few_cells_that_contradict_training_are_an_error(trained, new, message, reread):
    with pytest.raises(DataError, match=message):
        reread(trained, new)


def test_a_flag_settles_the_ambiguous_cells_and_leaves_the_others(reread):
    assert reread(POINTS, ["2.137", "12,5"], decimal=".").columns["x"] == [2.137, 12.5]
    found = reread(DAY_FIRST, ["01/11/2025", "02/13/2025"], date_order="dmy")
    assert found.columns["x"] == [day(2025, 11, 1), day(2025, 2, 13)]


def test_three_decimals_throughout_are_told_by_the_delimiter_and_the_range(reread):
    assert reread(["2.137", "3.5", "1"], ["2,137", "3,001"], ";").columns["x"] == [2.137, 3.001]
    assert reread(["2,13", "3,5", "1"], ["2.137", "3.001"]).columns["x"] == [2.137, 3.001]


def test_in_training_one_cell_proves_no_convention(write):
    for delimiter in ",;":
        with pytest.raises(DataError, match=r"line 32: '2,5'.*--decimal"):
            read(write(csv_of([f"2.{100 + i}" for i in range(30)] + ["2,5"], delimiter)))
    with pytest.raises(DataError, match=r"'€2', but its values are in \$"):
        read(write(csv_of(["$1", "€2", "$3"])))


def test_each_training_file_keeps_its_own_convention(write):
    files = write(csv_of(COMMAS, ";")), write(csv_of(["2.137", "3.001"]), "second.csv")
    assert read(*files).columns["x"] == [5.91, 2793.5, 70, 2.137, 3.001]


def test_the_same_instant_in_another_zone_is_the_same_local_time(reread):
    def local(trained, new):
        return reread(trained, new, model="auto").columns["x"]

    fixed = ["2024-01-17T17:15-07:00", "2024-01-19T05:49-07:00"]
    assert local(fixed, ["2024-02-13T05:19Z"]) == [
        pytest.approx(day(2024, 2, 12, 22, 19), abs=1e-9)
    ]
    berlin = ["2025-01-10T09:30+01:00", "2025-07-10T09:30+02:00"]
    expected = [day(2026, 1, 5, 13), day(2026, 8, 5, 14)]
    found = local(berlin, ["2026-01-05T12:00Z", "2026-08-05T07:00-05:00"])
    assert found == pytest.approx(expected, abs=1e-9)
    with pytest.raises(DataError, match="local times of several places"):
        local([fixed[0], berlin[0]], ["2026-01-05T12:00Z"])


def test_a_float32_that_was_widened_is_its_decimal(write):
    schema = read(write(csv_of(POINTS))).schema
    frame = pd.DataFrame({"x": np.array([0.1, 2793.7, 0.5], np.float32).astype(float)})
    assert read(from_frame(frame), schema=schema).columns["x"] == [0.1, 2793.7, 0.5]


def test_a_file_s_mark_of_missing_holds_in_all_its_columns(write):
    file = write("n,kind,y\n1.5,NA,a\nNA,u,b\n2,v,NA\n3,u,a\n")
    found = read(file)
    assert (found.columns["kind"], found.labels) == ([None, *"uvu"], ["a", "b", None, "a"])
    assert read(file, values={"kind": ["NA"]}).columns["kind"] == ["NA", *"uvu"]
    found = read(write("n,y\n1.5,none\nnone,mild\n2,mild\n3,none\n"))
    assert found.schema.classes == ("mild", "none")


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ("monthly income", "monthly.income"), ("Price (€)", "PRICE"), ("2024 sales", "X2024.sales"),
        ("% paid", "X..paid"), ("année-fin", "annee_fin"), ("debt.ratio", "debt ratio"),
    ],
)  # fmt: skip
def test_a_name_that_a_program_rewrote_is_found(trained, new, write):
    schema = read(write(csv_of(POINTS, name=trained))).schema
    assert read(write(f"{new},z\n1,u\n"), schema=schema).columns == {trained: [1]}


def test_a_name_with_another_sign_is_another_column(write):
    schema = read(write(csv_of(POINTS, name="price $"))).schema
    with pytest.raises(DataError, match="has no column 'price \\$'"):
        read(write("price %,z\n1,u\n"), schema=schema)


def test_only_a_column_that_never_varied_may_be_absent(write):
    schema = read(write("x,adult,year,flag,y\nu,Y,2020,Y,a\nv,Y,2020,,b\n")).schema
    found = read(write("x,flag\nu,Y\n"), schema=schema)
    assert (found.columns["adult"], found.columns["year"]) == (["Y"], [2020])
    with pytest.raises(DataError, match="has no column 'flag'"):
        read(write("x,z\nu,Y\n"), schema=schema)
