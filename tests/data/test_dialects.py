"""One table, saved in many ways, reads the same."""

import csv
import gzip
import io
import json
import shlex
import sys
import unicodedata
from pathlib import Path

import pytest

from nbcli.support.errors import DataError, SpecError

from .reading import read

HEADER = ["order_id", "région", "size", "price", "sold"]
REGIONS = [["NA", "Orléans", "St John's"][i % 3] for i in range(40)]
SIZES = [["big", "small, soft", None, 'a 5" one'][i % 4] for i in range(40)]
PRICES = [None if i == 7 else 900 + 37.25 * i for i in range(40)]
SOLD = ["yes" if i % 5 < 2 else "no" for i in range(40)]
IDS = [f"{i + 1:04}" for i in range(40)]


def saved(number="{:.2f}".format, gap="", change=lambda rows: rows, **dialect):
    prices = [gap if price is None else number(price) for price in PRICES]
    rows = zip(IDS, REGIONS, [size or gap for size in SIZES], prices, SOLD)
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows(change([HEADER, *map(list, rows)]))
    return text.getvalue()


def grouped(thousands, decimal):
    return lambda price: f"{price:,.2f}".translate({44: thousands, 46: decimal})


def spaced(before, after):
    cells = (line.split("|") for line in saved(delimiter="|", quoting=csv.QUOTE_ALL).splitlines())
    return "".join(f"{before},{after}".join(row) + before + "\n" for row in cells)


CLEAN = saved()
WAYS = {
    "clean": CLEAN,
    "semicolons": saved(grouped("", ","), delimiter=";"),
    "thousands points": saved(grouped(".", ","), delimiter=";"),
    "thousands spaces": saved(grouped("\u202f", ","), delimiter=";"),
    "thousands commas": saved(grouped(",", ".")),
    "decimal commas in quotes": saved(grouped("", ",")),
    "currency": saved("${:,.2f}".format),
    "tabs": saved(delimiter="\t"),
    "pipes": saved(delimiter="|"),
    "excel": "\ufeff" + saved(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "old mac": saved(lineterminator="\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "title": "Orders, second quarter\n\n" + CLEAN,
    "title with commas": "Orders, north, 2025\n" + saved(grouped("", ","), delimiter=";"),
    "padded title": "Orders,,,,\n,,,,\n" + CLEAN,
    "export details": "Made by,Ana\nMade on,2025-01-02\n\n" + CLEAN,
    "comment": "# one, two, three, four, five\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "byte-order marks within": CLEAN.replace("\n00", "\n\ufeff00"),
    "group names": "Order,,Item,,\n" + CLEAN,
    "empty rows": saved(change=lambda rows: [*rows[:4], [], [""] * 9, [" "], *rows[4:], [""] * 5]),
    "empty last column": saved(change=lambda rows: [[*row, ""] for row in rows]),
    "empty first column": saved(change=lambda rows: [["", *row] for row in rows]),
    "delimiter after data": saved(change=lambda r: r[:1] + [[*row, ""] for row in r[1:]]),
    "delimiter after header": saved(change=lambda r: [[*r[0], ""], *r[1:]]),
    "spaces": saved(change=lambda rows: [[f" {cell}\xa0" for cell in row] for row in rows]),
    "spaces outside quotes": spaced(" ", "  "),
    "bare quotes": CLEAN.replace('"a 5"" one"', 'a 5" one'),
    "letter case": CLEAN.replace("yes", "YES", 2).replace("Orléans", "ORLÉANS", 3),
    "curly apostrophe": CLEAN.replace("'", "’", 2),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "question marks": saved(gap="?"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def assert_is_the_table(found):
    assert found.columns == {"price": PRICES, "région": REGIONS, "size": SIZES}
    assert list(found.carried.values()) == [IDS]
    assert not found.warnings


@pytest.fixture(scope="module")
def clean_schema(tmp_path_factory):
    (path := tmp_path_factory.mktemp("clean") / "clean.csv").write_bytes(CLEAN.encode())
    return read(path).schema


@pytest.mark.parametrize("way", WAYS)
def test_a_saved_table_reads_the_same(way, write, any_size, clean_schema):
    trained = read(write(WAYS[way]))
    assert_is_the_table(trained)
    assert trained.labels == SOLD
    assert_is_the_table(read(write(WAYS[way]), schema=clean_schema))


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-be"])
def test_another_encoding_is_read_only_when_named(encoding, write, any_size):
    file = write(CLEAN.encode(encoding))
    with pytest.raises(DataError, match=r"line 1.*--encoding"):
        read(file)
    assert_is_the_table(read(file, encoding=encoding))


@pytest.mark.parametrize("way", ["clean", "gzip"])
def test_standard_input(way, monkeypatch):
    data = WAYS[way] if way == "gzip" else CLEAN.encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert_is_the_table(read("-"))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: [row[::-1] for row in rows],
        lambda rows: [["extra", *row[:-1]] for row in rows],
        lambda rows: [["Order ID", "RÉGION", "Size", "PRICE", "Sold"], *rows[1:]],
    ],
)
def test_prediction_matches_columns_by_name(change, write):
    schema = read(write(CLEAN)).schema
    assert_is_the_table(read(write(saved(change=change)), schema=schema))


@pytest.mark.parametrize("end", [5, 4])
def test_with_no_header_a_model_takes_columns_in_its_own_order(end, write):
    schema = read(write(CLEAN)).schema
    file = write(saved(change=lambda rows: [row[:end] for row in rows[1:]]))
    assert_is_the_table(read(file, schema=schema, no_header=True))
    with pytest.raises(DataError, match="--no-header"):
        read(file, schema=schema)


def test_with_no_header_columns_are_numbered(write):
    found = read(write("sun,1.5,a\nrain,2.5,b\nsun,4,a\n"), no_header=True)
    assert found.columns == {"column_1": ["sun", "rain", "sun"], "column_2": [1.5, 2.5, 4]}


@pytest.mark.parametrize(
    "text", ["1.5,2,a\n2.5,3,b\n1,7,a\n", "sun,hot,a\nsun,cold,b\nrain,hot,a\n"]
)
def test_a_header_that_looks_like_data_gets_a_notice(text, write):
    assert "--no-header" in read(write(text)).notices


def test_skipped_rows_are_named_by_line(write, any_size):
    assert "4 empty rows (lines 5, 6, 7, 45)" in read(write(WAYS["empty rows"])).notices
    assert "starts on line 3" in read(write(WAYS["title"])).notices


def test_short_rows_are_filled_with_a_warning(write):
    found = read(write('y,a,b\nno,"u\nv",p\nyes,w\nno\nyes,w,q\n'), target="y")
    assert found.columns == {"a": ["u\nv", "w", None, "w"], "b": ["p", None, None, "q"]}
    assert "2 rows (lines 4, 5)" in found.warnings


def test_a_file_of_one_column_keeps_its_commas(write):
    schema = read(write("x,y\n1.5,a\n2.5,b\n4,a\n")).schema
    assert read(write("x\n1,5\n2,25\n"), schema=schema).columns == {"x": [1.5, 2.25]}


def test_the_lines_of_a_long_cell_are_not_taken_for_the_header(write):
    story = "".join(f"a{i}, b{i}, c{i}, d{i}\n" for i in range(20_000))
    found = read(write(f'x,y\nshort,no\n"{story}",yes\n'), text="x")
    assert found.labels == ["no", "yes"]


def test_a_named_delimiter(write):
    text = "a:y\nu,v:no\nw,x:yes\n"
    assert read(write(text), delimiter=":").columns == {"a": ["u,v", "w,x"]}
    assert read(write(text.replace(":", "\t")), delimiter="tab").columns == {"a": ["u,v", "w,x"]}
    with pytest.raises(SpecError, match="--delimiter"):
        read(write(text), delimiter="::")


def test_several_files_match_by_name_and_keep_their_own_conventions(write, tmp_path, any_size):
    write(saved(change=lambda rows: rows[:21]), "part-1.csv")
    turned = saved(
        grouped(".", ","), "", lambda r: [x[::-1] for x in r[:1] + r[21:]], delimiter=";"
    )
    write(turned.replace("price", "Price"), "part-2.csv")
    assert_is_the_table(read(str(tmp_path / "part-*.csv"), jobs=2))


MESSY = Path(__file__).parents[3] / "shared" / "messy"
CASES = json.loads((MESSY / "cases.json").read_text()) if MESSY.is_dir() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_shared_messy_files(case):
    file, arguments = MESSY / case["file"], shlex.split(case.get("args", ""))
    settings = {flag[2:]: value for flag, value in zip(arguments[::2], arguments[1::2])}
    if "train_refuses_naming" in case:
        with pytest.raises(DataError) as error:
            read(file)
        assert case["train_refuses_naming"] in str(error.value).replace(str(file), "")
        return
    clean = read(MESSY / "clean.csv")
    assert read(file, schema=clean.schema, **settings).columns == clean.columns
    if "train" in case["same_as_clean_in"]:
        found = read(file, **settings)
        assert list(found.columns.values()) == list(clean.columns.values())
        assert found.labels == clean.labels
