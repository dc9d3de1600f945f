"""What Parquet and Feather files say of their own columns, and folders of them."""

import datetime
import subprocess
import sys
import tracemalloc
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from nbcli.support.errors import DataError
from nbcli.tables import columnar, spool
from nbcli.tables.frames import from_frame
from nbcli.tables.sources import BatchSource

from .reading import opened, read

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
    (Decimal("12.50"), pa.decimal32(5, 2), "12.50"),
    (Decimal("-0.125"), pa.decimal64(12, 3), "-0.125"),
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


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    moments = [datetime.datetime(9999, 12, 31, 23, 59, 59), datetime.datetime(1, 1, 2, 3)] * 2
    table, path = pa.table({"until": moments} | COLUMNS), tmp_path / "spark.parquet"
    parquet.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(path, keep="until").carried == {"until": list(map(str, moments))}


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_memory_does_not_grow_with_the_file(kind, tmp_path, monkeypatch):
    rng, n_rows = np.random.default_rng(0), 200_000
    moments = pa.array(np.arange(n_rows), pa.timestamp("us"))
    table = pa.table({f"x{i}": rng.random(n_rows) for i in range(19)} | {"at": moments})
    if kind == "parquet":
        parquet.write_table(table, tmp_path / kind, n_rows // 40, use_dictionary=False)
    else:
        feather.write_feather(table, tmp_path / kind, chunksize=n_rows)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    monkeypatch.setattr(columnar, "MAX_CHUNK_ROWS", 5_000)
    held, put = [], spool.Spool.put

    def watched(self, item):
        held.append(tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - before)
        return put(self, item)

    monkeypatch.setattr(spool.Spool, "put", watched)
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        with opened(tmp_path / kind) as found:
            spooled = found.origins[0].spool._file.seek(0, 2)
            assert found.cell("x7", n_rows - 1) == repr(table["x7"][-1].as_py())
    finally:
        tracemalloc.stop()
    assert max(held) < table.nbytes / 2
    assert spooled < 1.2 * table.nbytes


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
