"""What Parquet and Feather files say of their own columns, and folders of them."""

import datetime
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from nbcli.support.errors import DataError
from nbcli.tables.frames import from_frame
from nbcli.tables.sources import BatchSource

from .reading import read

COLUMNS = {"x": [1.5, 2.5, 4.0, 8.0], "y": list("abab")}


@pytest.fixture(params=[parquet.write_table, feather.write_feather], ids=["parquet", "feather"])
def saved(request, tmp_path):
    def save(table):
        request.param(pa.table(table), tmp_path / "table")
        return tmp_path / "table"

    return save


@pytest.mark.parametrize("index", [["customer"], ["customer", "visit"]])
def test_a_named_index_is_an_id_and_no_target(index, saved):
    labels = {"customer": ["c7", "c7", "c9", "c2"], "visit": [5, 1, 1, 1]}
    frame = pd.DataFrame(COLUMNS | {name: labels[name] for name in index}).set_index(index)
    found = read(file := saved(frame))
    assert (found.columns, found.labels) == ({"x": COLUMNS["x"]}, COLUMNS["y"])
    assert list(found.carried) == index
    assert read(file, target="customer").labels == labels["customer"]


def test_categorical_numbers_stay_categories(saved):
    grades = [3, 1, 2, 3]
    frame = pd.DataFrame({"grade": pd.Categorical(grades)} | COLUMNS)
    table = pa.table({"grade": pa.array(grades).dictionary_encode()} | COLUMNS)
    arrow_backed = table.to_pandas(types_mapper=pd.ArrowDtype)
    for source in (
        lambda: saved(frame),
        lambda: saved(table),
        lambda: from_frame(arrow_backed),
    ):
        assert read(source()).columns["grade"] == ["3", "1", "2", "3"]


KEY = uuid.UUID("12345678-9abc-def0-1234-56789abcdef0")
MOMENT = datetime.datetime(2025, 3, 4, 5, 6, 7, 123456, datetime.UTC)
KEPT = [
    (Decimal("123456789012345678"), pa.decimal128(18), "123456789012345678"),
    (Decimal("12345678901234567.10"), pa.decimal128(20, 2), "12345678901234567.10"),
    (2**63 + 1, pa.uint64(), "9223372036854775809"),
    (KEY.bytes, pa.binary(16), str(KEY)),
    (KEY.bytes, getattr(pa, "uuid", lambda: pa.binary(16))(), str(KEY)),
    (MOMENT, pa.timestamp("ns"), "2025-03-04 05:06:07.123456"),
    (MOMENT, pa.timestamp("us", "Asia/Kolkata"), "2025-03-04 10:36:07.123456+05:30"),
    (MOMENT.replace(microsecond=0), pa.timestamp("us", "UTC"), "2025-03-04 05:06:07+00:00"),
    (datetime.time(0, 30), pa.time64("us"), "00:30:00"),
    (datetime.timedelta(hours=25, minutes=43), pa.duration("ns"), "25:43:00"),
    (datetime.timedelta(microseconds=-1), pa.duration("us"), "-00:00:00.000001"),
]


@pytest.mark.parametrize(("value", "kind", "text"), KEPT, ids=[str(case[1]) for case in KEPT])
def test_a_kept_value_is_as_it_was(value, kind, text, saved, any_size):
    file = saved({"key": pa.array([value, None] * 2, kind)} | COLUMNS)
    assert read(file, keep="key").carried == {"key": [text, ""] * 2}


def test_long_decimal_keys_are_ids_to_the_last_digit(saved):
    keys = [10**17 + i for i in range(10)]
    columns = {"key": pa.array(keys, pa.decimal128(18)), "x": [1, 2] * 5, "y": list("ab") * 5}
    assert read(saved(columns)).carried == {"key": list(map(str, keys))}


def test_any_source_of_record_batches_is_a_table():
    def batches():
        yield pa.record_batch({"x": [None, None], "y": ["a", "b"]})
        yield pa.record_batch(COLUMNS)

    found = read(BatchSource("the query", batches))
    assert (found.columns, found.labels) == ({"x": [None, None, *COLUMNS["x"]]}, list("ababab"))


def test_what_polars_writes(tmp_path):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(
        {"kind": polars.Series(list("uvvu"), dtype=polars.Categorical)} | COLUMNS
    )
    for save in (frame.write_parquet, frame.write_ipc, frame.write_ipc_stream):
        save(tmp_path / "table")
        found = read(tmp_path / "table")
        assert (found.columns, found.labels) == (
            {"kind": list("uvvu"), "x": COLUMNS["x"]},
            COLUMNS["y"],
        )


def test_a_page_with_a_wrong_checksum_is_an_error(tmp_path, write):
    path = tmp_path / "table.parquet"
    parquet.write_table(pa.table(COLUMNS), path, compression=None, write_page_checksum=True)
    assert read(path).columns["x"] == COLUMNS["x"]
    changed = path.read_bytes().replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes())
    with pytest.raises(DataError, match=r"damaged Parquet file.*checksum"):
        read(write(changed))


def test_a_cut_file_and_a_column_of_lists_are_named(saved, write):
    file = saved({"tags": [[1], [2], [], [3]]} | COLUMNS)
    with pytest.raises(DataError, match=r"'tags' holds neither.*--ignore"):
        read(file)
    assert read(file, ignore="tags").labels == COLUMNS["y"]
    with pytest.raises(DataError, match="is a damaged"):
        read(write(file.read_bytes()[:-20]))


@pytest.fixture
def data_set(tmp_path):
    columns = {"branch": ["a", "a", "b/c d", None], "year": [2024, 2025, 2025, 2025]} | COLUMNS
    root = tmp_path / "run=1" / "sales"
    parquet.write_to_dataset(pa.table(columns), root, ["branch", "year"])
    (root / "_SUCCESS").touch()
    (root / "branch=a" / ".part-0.parquet.crc").write_text("crc")
    return root


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet", "**/*.parquet"])
def test_a_partitioned_folder_has_its_partition_columns(pattern, data_set):
    found = read(data_set / pattern)
    assert found.schema.columns == ("branch", "year", "x", "y")
    assert sorted(
        zip(found.columns["x"], found.columns["branch"], found.columns["year"], found.labels)
    ) == [
        (1.5, "a", "2024", "a"),
        (2.5, "a", "2025", "b"),
        (4, "b/c d", "2025", "a"),
        (8, None, "2025", "b"),
    ]


def test_one_partition_has_the_columns_that_are_asked_for(data_set):
    found = read(data_set / "branch=a" / "year=2024", schema=read(data_set).schema, keep="run")
    assert found.columns == {"branch": ["a"], "year": ["2024"], "x": [1.5]}
    assert found.carried == {"run": ["1"]}


def test_a_folder_that_keeps_deleted_rows_is_refused(data_set):
    (data_set / "_delta_log").mkdir()
    (data_set / "_delta_log" / "0.json").touch()
    with pytest.raises(DataError, match="Delta"):
        read(data_set)


def test_periods_are_kept_as_pandas_shows_them(saved):
    quarters = pd.PeriodIndex(["2024Q4", None, "2025Q1", "2024Q4"], freq="Q")
    file = saved(pd.DataFrame({"quarter": quarters} | COLUMNS))
    assert read(file, keep="quarter").carried == {"quarter": ["2024Q4", "", "2025Q1", "2024Q4"]}


def test_periods_are_known_before_pandas_is_imported(tmp_path):
    months = pd.period_range("2025-01", periods=4, freq="M")
    pd.DataFrame({"month": months} | COLUMNS).to_parquet(tmp_path / "months.parquet")
    command = "train months.parquet --model nb --format csv"
    run = subprocess.run(
        [sys.executable, "-m", "nbcli", *command.split()], cwd=tmp_path, capture_output=True
    )
    assert b'month,"date' in run.stdout
