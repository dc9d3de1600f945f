"""A file that cannot be read gets an error that says where, what and what to try."""

import errno
import gzip
import tempfile

import pytest

from nbcli.support.errors import DataError, SpecError

from .reading import csv_of, read

ROWS = "".join(f"{i * 1.25},{'uvw'[i % 3]},{'ab'[i % 2]}\n" for i in range(100))
GOOD = "size,kind,label\n" + ROWS  # the next line is 102

FAULTS = {
    "too many cells": (GOOD + "1,u,v,a\n", r"line 102: the row has 4 cells.*3 columns.*quotes"),
    "texts without quotes": (
        "text,label\n" + "".join(f"w{i}{f', v{i}' * (3 + i % 4)},a\n" for i in range(40)),
        r"line 2: the row has 5 cells",
    ),
    "a cell under no name": (GOOD.replace("\n", ",\n") + "1,u,v,a\n", r"line 102: .* 4 cells"),
    "after a quoted line break": (GOOD + '1,"u\n\nv",a\n1,u,v,a\n', r"line 105: the row has 4"),
    "an unclosed quote": (GOOD + '1,"u,a\n' + ROWS, r"line 102, column 2: a quote opens"),
    "a quote closed by another": (GOOD + '1,"u,a\n2,"v",b\n', r"line 102, column 2: a quote"),
    "an unclosed quote in the header": ('size,"kind,label\n' + ROWS, r"line 1, column 2: a quote"),
    "a repeated name": ("size,size,label\n" + ROWS, r"line 1: .* 'size', in columns 1 and 2"),
    "a repeated header row": (GOOD + "\ufeff" + GOOD, r"line 102: the header is repeated"),
    "nothing": ("", "is empty"),
    "only blank lines": ("\ufeff\n \n,,\n", "is empty"),
    "no rows": ("size,kind,label\n\n", "no rows"),
    "one column": ("size kind label\n1 u a\n2 v b\n", r"only one column.*--delimiter"),
    "one class": (GOOD.replace(",b\n", ",A\n"), r"'label' has only one class.*--target"),
    "no labels": ("x,label\n1,\n2,?\n", r"'label' is empty in every row.*--classes"),
    "a measured target": (
        "x,y\n" + "".join(f"u,{i / 8}\n" for i in range(30)),
        r"'y' looks like a measurement.*--categorical y",
    ),
    "a stray word": (GOOD + "n.d.,u,a\n", r"line 102: column 'size' .*'n.d.'.*--missing n.d."),
    "infinity": (GOOD + "-inf,u,a\n", r"line 102: column 'size' contains '-inf', which is infin"),
    "overflow": (GOOD + "1e999,u,a\n", r"line 102: column 'size' .* infinite"),
    "two decimal marks": (GOOD + '"1,5",u,a\n1.125,u,a\n', r"line 102: '1,5' has a.*--decimal"),
    "two date orders": (
        csv_of(["13/01/2025", "14/01/2025", "01/15/2025", "01/02/2025"]),
        r"line 4.*--date-or",
    ),
    "no such day": (
        csv_of([f"2025-02-{d}" for d in range(10, 30)]),
        r"line 21: column 'x' holds dates but contains '2025-02-29'",
    ),
    "a late byte that is not UTF-8": (GOOD.encode() + b"1,\xe9,a\n", r"line 102.*0xe9.*--encoding"),
    "a cut character": (GOOD.encode() + b"1,u,\xc3", r"line 102.*--encoding"),
    "zero bytes": (GOOD + "\0\0\0", r"line 102: there is a zero"),
    "a workbook": (b"PK\x03\x04" + bytes(50), r"damaged or cut short"),
    "an old workbook": (b"\xd0\xcf\x11\xe0\xa1\xb1" + bytes(50), r"a damaged workbook"),
    "a cut archive": (gzip.compress(GOOD.encode())[:-30], r"damaged or cut short"),
    "a damaged Parquet file": (b"PAR1\x15" + bytes(50), r"damaged"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_file(fault, write, any_size):
    content, expected = FAULTS[fault]
    with pytest.raises(DataError, match=rf"table\.csv.*{expected}"):
        read(write(content))


def test_a_stray_word_is_found_on_line_900_000(write):
    text = "size,kind,label\n" + ROWS * 8_999 + ROWS[: ROWS.index("122.5")] + "oops,u,a\n" + ROWS
    with pytest.raises(DataError, match=r"line 900000: column 'size' .*'oops'"):
        read(write(text), jobs=2)


@pytest.mark.parametrize("setting", ["target", "ignore", "keep", "categorical", "weight"])
def test_a_misspelt_column_gets_the_nearest(setting, write):
    with pytest.raises(DataError, match=rf"'knid', which --{setting} names.*Did you mean 'kind'"):
        read(write(GOOD), **{setting: "knid"})


def test_a_feature_must_be_in_the_new_file(write):
    schema = read(write(GOOD)).schema
    with pytest.raises(DataError, match=r"no column 'kind'.*Is 'kinds' meant to be"):
        read(write("size,kinds\n1,u\n"), schema=schema)
    with pytest.raises(DataError, match=r"new\.csv, line 2: column 'size' is numeric.*'big'"):
        read(write("size,kind\nbig,u\n", "new.csv"), schema=schema)
    with pytest.raises(DataError, match="'label' with the true labels"):
        read(write("size,kind\n1,u\n"), schema=schema, purpose="evaluate")


def test_every_file_must_have_the_columns(write):
    files = write(GOOD), write("size,label\n1,a\n", "second.csv")
    with pytest.raises(DataError, match=r"second\.csv has no column 'kind'"):
        read(*files)
    assert len(read(*files, ignore="kind").labels) == 101


def test_a_file_that_is_not_there(write, tmp_path):
    write(GOOD)
    with pytest.raises(DataError, match=r"no file .*tabel\.csv.*Did you mean .*table\.csv"):
        read(tmp_path / "tabel.csv")
    with pytest.raises(DataError, match="No file matches"):
        read(tmp_path / "*.tsv")
    with pytest.raises(DataError, match="is a folder"):
        read(tmp_path)


@pytest.mark.parametrize(("cell", "problem"), [("-1", "negative"), ("", "missing")])
def test_a_bad_weight(cell, problem, write, any_size):
    with pytest.raises(DataError, match=rf"line 102: column 'size' holds weights.* {problem}"):
        read(write(GOOD + f"{cell},u,a\n"), weight="size")


def test_a_negative_count(write, any_size):
    with pytest.raises(DataError, match=r"line 102: column 'size' holds counts, but '-2'"):
        read(write(GOOD + "-2,u,a\n"), model="multinomial")


@pytest.mark.parametrize(
    "settings",
    [
        {"categorical": "size", "continuous": "size"},
        {"target": "size", "weight": "size"},
        {"target": "kind", "ignore": "kind"},
        {"encoding": "zip"},
        {"encoding": "nonsense"},
    ],
)
def test_settings_that_cannot_hold(settings, write):
    with pytest.raises(SpecError):
        read(write(GOOD), **settings)


def test_a_full_disk_while_spooling(write, tiny_pieces, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(DataError, match=r"No space left.*TMPDIR"):
        read(write(GOOD))
