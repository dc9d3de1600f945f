"""What each column is taken for."""

import random

import pytest

from nbcli.columns.encode.ordering import group_codes, time_values
from nbcli.columns.encode.picking import pick
from nbcli.support.errors import DataError, SpecError

from .reading import csv_of, day, opened, plain, read


def beside(cells, name="x"):
    """A table with these cells, and another feature."""
    rows = [f"{cell},{'uvw'[i % 3]},{'ab'[i % 2]}\n" for i, cell in enumerate(cells)]
    return f"{name},kind,label\n" + "".join(rows)


def test_words_for_gaps_are_values_among_words(write):
    file = write(csv_of(["NA", "EU", "None", "?", ""]))
    found = read(file)
    assert found.columns["x"] == ["NA", "EU", "None", None, None]
    assert "--missing NA" in found.notices
    assert read(file, missing="na").columns["x"] == [None, "EU", "None", None, None]


def test_spellings_merge_under_the_usual_one(write):
    file = write(csv_of(["Aa", "aa", "aa", "Straße", "STRASSE", "Straße"]))
    found = read(file)
    assert found.columns["x"] == ["aa"] * 3 + ["Straße"] * 3
    assert "'Aa' as 'aa'" in found.notices
    assert "--case-sensitive" in found.notices
    apart = read(file, case_sensitive=True).schema
    assert apart.features[0].values == ("Aa", "STRASSE", "Straße", "aa")
    assert read(write("x\nAA\nAa\n"), schema=apart).columns["x"] == [None, "Aa"]


def test_labels_and_declared_categories_stay_as_typed(write):
    found = read(write("x,y\n1.10,01\n1.1,1.10\n1,no\n1.0,no\n"), categorical="x")
    assert found.columns["x"] == ["1.10", "1.1", "1", "1.0"]
    assert found.schema.classes == ("01", "1.10", "no")


def test_classes_sort_as_numbers_and_their_spellings_merge(write):
    file = write("x,y\nu,10\nv,-1\nu,9\nv,9.0\nu,NA\n")
    found = read(file)
    assert (found.schema.classes, found.labels[3]) == (("-1", "9", "10"), "9")
    assert "'9.0' as '9'" in found.notices
    assert "skipped 1 row with no label" in found.warnings
    assert read(file, categorical="y").schema.classes == ("-1", "9", "9.0", "10")
    assert read(write("x,y\nu,gold\nv,gold.\nu,tin\n")).labels == ["gold", "gold", "tin"]
    assert read(write("x,y\nu,1.1\nv,1.10\n")).labels == ["1.1", "1.10"]


def test_a_detected_category_matches_1_with_1_point_0(write):
    two = read(write(csv_of(["0", "1.0", "1", "NA"])))
    assert two.columns["x"] == ["0", "1", "1", None]
    assert read(write("x;z\n1,00;u\n"), schema=two.schema).columns["x"] == ["1"]
    mixed = read(write(csv_of(["2", "2", "2.0", "more"])))
    assert mixed.columns["x"] == ["2", "2", "2", "more"]


def test_two_numbers_stay_numeric_when_asked(write):
    file = write(csv_of(["0", "1", "1"]))
    assert read(file, continuous="x").types == {"x": "number"}
    assert read(file, model="bernoulli").types == {"x": "count"}
    assert read(write(csv_of(["7", "7"]))).types == {"x": "number"}


def test_one_padded_number_makes_a_column_of_codes(write, any_size):
    codes = [str(10_000 + 7 * i) for i in range(70)] * 2 + ["02134"]
    assert read(write(csv_of(codes))).columns["x"] == codes


def test_a_few_numbers_with_a_word_are_categories(write):
    assert not read(write(csv_of(["2", "3", "4", "5more"] * 5))).warnings
    found = read(write(csv_of(["1", "2", "3", "4", "5"] * 5 + ["five"])))
    assert found.types == {"x": "category"}
    assert "'five' among its numbers" in found.warnings


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", random.Random(0).sample(range(1, 11), 10)),
        ("n", range(501, 601)),
        ("", [40, 3, 17, 9]),
        ("customerId", [907, 13, 555, 2048]),
        ("ref", [f"K-{i * 37}" for i in range(10)]),
        ("card", [10**17 + 3 * i for i in range(10)]),
    ],
)
def test_an_id_is_set_aside_and_carried(name, cells, write, any_size):
    found = read(write(beside(cells, name)))
    assert list(found.types) == ["kind"]
    assert list(found.carried.values()) == [[str(cell) for cell in cells]]
    assert "looks like an ID" in found.notices


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("income", [1000 + i * i for i in range(50)]),
        ("mass", [i + 0.5 for i in range(50)]),
        ("year", range(1980, 2020)),
        ("n", [1, 2, 2, 4, 5, 6, 7, 8, 9, 10]),
        ("when", [f"2025-01-{d:02}" for d in range(1, 29)]),
    ],
)
def test_a_measurement_whose_values_all_differ_is_a_feature(name, cells, write):
    assert name in read(write(beside(cells, name))).types


def test_a_repeating_id_is_a_feature_with_a_notice(write):
    found = read(write(beside([7, 12, 40] * 3, "shop_id")))
    assert found.types["shop_id"] == "number"
    assert "named like an ID" in found.notices


def test_each_file_may_count_its_rows_from_one(write):
    files = [write(beside(range(1, n)), f"{n}.csv") for n in (11, 15)]
    assert read(*files).schema.set_aside == {"x": "ID"}


def test_roles_by_name_and_pattern(write):
    rows = "".join(f"{i}.50,{i % 3},{i % 4},u,{'ab'[i % 2]},{i % 2},2\n" for i in range(6))
    file = write("note,word_a,word_b,junk,y,fold,w\n" + rows)
    found = read(
        file, keep="NOTE", categorical="word_*", continuous="word_b", ignore="junk",
        fold_column="fold", weight="w",
    )  # fmt: skip
    assert found.schema.target.name == "y"
    assert found.types == {"word_a": "category", "word_b": "number"}
    assert found.carried == {"note": [f"{i}.50" for i in range(6)]}
    assert found.weights == [2] * 6
    with pytest.raises(SpecError, match=r"set aside \(ignored\)"):
        found.schema.find("junk", "root")
    with pytest.raises(SpecError, match="the target"):
        found.schema.find("Y", "root")
    with pytest.raises(SpecError, match="Did you mean 'word_b'"):
        found.schema.find("wordbb", "root")


def test_declared_values_and_latent_classes(write):
    file = write(csv_of(["u", "v"]))
    schema = read(file, values={"X": ["U", "t"], "label": ["c"]}).schema
    assert (schema.features[0].values, schema.classes) == (("t", "u", "v"), ("a", "b", "c"))
    found = read(write("x,class\nu,p\nv,q\n"), classes=3, em=True)
    assert (found.schema.classes, found.labels) == (("1", "2", "3"), [None, None])
    assert list(found.types) == ["class", "x"]


def test_types_come_from_the_model_and_unseen_values_are_counted(write):
    schema = read(write("zip,n,two,void,y\n02134,1.5,0,,a\n90210,2,1,,b\n90210,3,1,,a\n")).schema
    found = read(write("two,n,zip\n1,2,90210\n5,NA,10001\n5,,10001\n"), schema=schema)
    assert found.columns == {
        "n": [2, None, None], "two": ["1", None, None], "void": [None] * 3,
        "zip": ["90210", None, None],
    }  # fmt: skip
    assert "'10001' (2)" in found.warnings
    assert "'5' (2)" in found.warnings


def test_row_and_column_order_change_no_schema(write):
    rows = [("Red", "b", "x"), ("red", "A", "y"), ("blue", "a", "x"), ("Blue", "c", "Y")]
    first = read(write("p,q,y\n" + "".join(f"{p},{q},{y}\n" for p, q, y in rows))).schema
    second = read(write("q,p,y\n" + "".join(f"{q},{p},{y}\n" for p, q, y in rows[::-1]))).schema
    assert (first.features, first.target) == (second.features, second.target)


def test_picking_rows_and_changing_cells(write, any_size):
    file = write(beside([f"{i}.5" if i != 70 else "NA" for i in range(90)]))
    schema = read(file).schema
    with opened(file, schema=schema, keep="label") as table:
        picked = pick(schema, table, [70, 1, 2], {"KIND": "W"}, table.settings)
        with pytest.raises(DataError, match="no row 91"):
            pick(schema, table, [90], {}, table.settings)
    assert picked.cells == [["W", None], ["W", "1.5"], ["W", "2.5"]]
    assert list(map(plain, schema.features, picked.rows.columns)) == [["w"] * 3, [None, 1.5, 2.5]]
    assert picked.carried == [{"label": "a"}, {"label": "b"}, {"label": "a"}]
    alone = pick(schema, None, [], {"x": "1,5"}, table.settings)
    assert list(map(plain, schema.features, alone.rows.columns)) == [[None], [1.5]]
    with pytest.raises(DataError, match="--set: column 'x' is numeric but contains 'big'"):
        pick(schema, None, [], {"x": "big"}, table.settings)


def test_groups_and_times(write):
    text = "g,t,y\n10,2025-01-02,a\n9,2025-01-01,b\n10,2025-01-03,a\n"
    with opened(write(text)) as table:
        assert group_codes(table, "G").tolist() == [1, 0, 1]
        assert time_values(table, "t").tolist() == [day(2025, 1, d) for d in (2, 1, 3)]
    with opened(write(text + ",,b\n")) as table:
        for function, name in ((group_codes, "g"), (time_values, "t")):
            with pytest.raises(DataError, match=f"line 5: column '{name}' is empty"):
                function(table, name)


def test_a_short_table_whose_last_column_is_an_id_gets_a_warning(cli, write):
    rows = "".join(f"{'ab'[i % 2]},{'xy'[i < 4]},A{i}\n" for i in range(10))
    assert "10 classes in 10 rows" in cli("train", write("kind,label,id\n" + rows)).err
