"""Frames and Parquet files read as their CSV files do."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nbcli.support.errors import DataError
from nbcli.tables.frames import from_frame

from .reading import day, read


@pytest.fixture
def frame():
    days = pd.to_datetime(["2025-01-01 06:00", None, "2025-03-04 00:00", "1960-05-06 12:30"] * 3)
    repeated = {
        "float": [0.1, np.nan, 2.5, -3.0],
        "small": np.array([0.1, 0.2, 0.7, 1.3], np.float32),
        "two": [0, 1, 1, 0],
        "nullable": pd.array([1, None, 5, 9], "Int64"),
        "flag": [True, False, True, True],
        "maybe": pd.array([True, None, False, True], "boolean"),
        "kind": pd.Categorical(["u", None, "v", "u"], ["v", "unused", "u"]),
        "word": [" NA", None, "eu", "EU"],
        "spelt": ["1,200.5", "7", "N/A", "8"],
        "money": [decimal.Decimal(text) for text in ("0.1", "1.10", "3", "4.7")],
        "date": [datetime.date(2025, 1, d) for d in (1, 2, 3, 4)],
        "nothing": [None] * 4,
    }
    table = pd.concat([pd.DataFrame(repeated)] * 3, ignore_index=True)
    return table.assign(
        moment=days,
        zoned=days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        row=range(12),
        story=[f"story number {i}" for i in range(12)],
        label=[10, 9, -1] * 4,
    )


@pytest.mark.parametrize("form", ["frame", "parquet"])
def test_the_same_table_gives_the_same_rows(form, frame, write, tmp_path, any_size):
    expected = read(write(frame.to_csv(index=False)), categorical="kind")
    frame.to_parquet(tmp_path / "table.parquet")
    source = from_frame(frame) if form == "frame" else tmp_path / "table.parquet"
    found = read(source)
    assert found.schema == expected.schema
    assert (found.columns, found.labels) == (expected.columns, expected.labels)
    assert found.carried == {"row": [str(i) for i in range(12)]}
    assert read(source, model="nb").columns["zoned"][:2] == [day(2025, 1, 1, 6), None]
    assert read(source, schema=expected.schema).columns == expected.columns


def test_mixed_objects_and_numbered_categories():
    columns = {"mixed": [1, "a", None], "grade": pd.Categorical([1, 2, 3]), "y": list("aba")}
    found = read(from_frame(pd.DataFrame(columns)))
    assert found.columns == {"grade": ["1", "2", "3"], "mixed": ["1", "a", None]}


def test_floats_match_categories_that_were_typed(write):
    schema = read(write("x,y\n1.0,a\n2.50,b\n"), categorical="x").schema
    found = read(from_frame(pd.DataFrame({"x": [2.5, 1.0]})), schema=schema)
    assert found.columns["x"] == ["2.50", "1.0"]


def test_an_array_has_no_ids():
    frame = pd.DataFrame({"x0": range(30), "y": list("ab") * 15})
    assert read(from_frame(frame, detect_ids=False)).types == {"x0": "number"}


def test_errors_name_the_row():
    frame = pd.DataFrame({"x": [1, 2, np.inf], "y": list("aba")})
    with pytest.raises(DataError, match="the data, row 3: column 'x' contains 'inf'"):
        read(from_frame(frame))


def test_reading_a_file_imports_no_pandas(frame, write):
    script = (
        "import sys; from nbcli.learning import columns; from nbcli.tables import table; "
        "from nbcli.columns.encode import encoder, picking; "
        "from nbcli.support.parallel import Workers; from nbcli.settings import Settings\n"
        "with table.open_table(sys.argv[1:], Settings(ngrams=2), Workers()) as rows:\n"
        "    schema = columns.schema_for(rows, rows.settings)\n"
        "    list(map(encoder.Encoder(schema, rows, 'train'), rows.batches()))\n"
        "    picking.pick(schema, rows, [0], {'story': 'é'}, rows.settings)\n"
        "assert not {'pandas', 'scipy', 'pyarrow.compute'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, write(frame.to_csv(index=False))], check=True)
