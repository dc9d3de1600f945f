"""Archives, JSON, ARFF and the files of statistics programs give the same cells as a CSV file."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nbcli.support import limits
from nbcli.support.errors import DataError, NbcliError
from nbcli.tables import csv_reader, origin, records

from .reading import day, read

SIZES = [None if i == 3 else round(i * 1.1, 1) for i in range(30)]
KINDS = [["dark blue", "it's", "rosé"][i % 3] for i in range(30)]
LABELS = [["no", "yes"][i % 2] for i in range(30)]
FRAME = pd.DataFrame({"size": SIZES, "kind": KINDS, "label": LABELS})
CSV = FRAME.to_csv(index=False).encode()
RECORDS = json.loads(FRAME.to_json(orient="records"))


def assert_is_the_table(found):
    assert (found.columns, found.labels) == ({"size": SIZES, "kind": KINDS}, LABELS)
    assert not found.warnings


def zipped(content, **others):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in ({"export/table": content} | others).items():
            archive.writestr(name, data)
    return packed.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.fixture(params=PACKERS)
def pack(request):
    return PACKERS[request.param]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "xlsx"])
def test_a_packed_table(kind, pack, write, monkeypatch):
    content = io.BytesIO()
    if kind == "json":
        FRAME.to_json(content, orient="records")
    else:
        getattr(FRAME, "to_excel" if kind == "xlsx" else f"to_{kind}")(content, index=False)
    assert_is_the_table(read(write(packed := pack(content.getvalue()))))
    reading, writing = os.pipe()
    os.write(writing, packed)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert_is_the_table(read("-"))


def test_a_cut_or_damaged_archive_is_an_error(pack, write):
    packed = pack(CSV)
    for content in (packed[:-25], packed[:60] + bytes(20) + packed[80:]):
        with pytest.raises(DataError, match=r"table\.csv"):
            read(write(content))


def test_the_limits_hold_for_unpacked_sizes(pack, write, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "ROW_BYTES", 1 << 20)
    for start in (b"x,y\n1,", b'[{"x": "', b"@relation ", b"PAR1\x15"):
        with pytest.raises(DataError, match=r"limit.* 1 MB"):
            read(write(pack(start + b"z" * (3 << 20))))


def test_a_zip_archive_must_hold_one_table(write):
    extras = {"__MACOSX/._table": "x", "export/": "", "README.txt": "About"}
    assert_is_the_table(read(write(zipped(CSV, **extras))))
    with pytest.raises(DataError, match=r"zip archive of 2 files \('export/table', 'more'\)"):
        read(write(zipped(CSV, more=CSV)))


SPARSE = [{key: value for key, value in row.items() if value is not None} for row in RECORDS]
JSONS = {
    "lines": "".join(json.dumps(row) + "\r\n" for row in RECORDS),
    "array": json.dumps(RECORDS),
    "indented": "\ufeff\n" + json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "wrapped": FRAME.to_json(orient="table", index=False),
    "NaN": json.dumps(FRAME.to_dict("records")),
    "no nulls": json.dumps(SPARSE),
    "a number as text": json.dumps(RECORDS).replace(": 5.5", ': "5.5"'),
}  # fmt: skip


@pytest.fixture(params=["whole", "in pieces"])
def any_batches(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(records, "PIECE_BYTES", 37)
        monkeypatch.setattr(records, "BATCH_CELLS", 12)
        monkeypatch.setattr(records, "STATISTICAL_BATCH_CELLS", 40)


@pytest.mark.parametrize("way", JSONS)
def test_json_records(way, write, any_batches):
    assert_is_the_table(read(write(JSONS[way])))


def test_json_keys_may_be_nested_or_come_late(write, any_batches):
    rows = [{"id": 10**20 + i, "y": "ab"[i % 2]} for i in range(10)]
    rows += [{"id": 7, "home": {"city": "Oslo", "floor": 2.5}, "y": "a"}]
    found = read(write(json.dumps(rows)), keep="id")
    assert found.columns == {"home.city": [None] * 10 + ["Oslo"], "home.floor": [None] * 10 + [2.5]}
    assert found.carried["id"][1] == "100000000000000000001"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (JSONS["array"][:-1], "line 1: the JSON is damaged or cut short"),
        (JSONS["lines"][:-9], "line 30: the JSON is damaged or cut short"),
        (JSONS["lines"].replace('"size": 4.4', '"size" 4.4'), "line 5: the JSON is damaged"),
        ("```json\n" + JSONS["array"], "line 1: the JSON is damaged"),
        ('[{"x": 1}, 2]', "row 2: this JSON value is no object"),
        (FRAME.to_json(), "orient='records'"),
        ('{"x": [1], "y": "a"}\n' * 2, "'x' holds neither.*--ignore"),
        ('{"x":' + "[" * 5000, "damaged"),
    ],
    ids=range(8),
)
def test_json_that_is_no_table(text, expected, write, any_batches):
    with pytest.raises(DataError, match=expected):
        read(write(text))


ARFF = """% Made up.
@RELATION 'my table'
@attribute\tsize integer [0, 40]
@attribute 'the kind' { 'dark blue', "it's", 3}
@attribute seen date "yyyy-MM-dd"
@attribute note string
@attribute label{1,2}
@data
1.5, 'dark blue', 2025-03-04, 'é, \\'a\\'', 1
% A gap:
?,"it's",?,b,2
{1 3, 2 2025-03-05, 3 b}
"""


def test_arff(write, any_batches):
    found = read(write(ARFF), categorical="note", continuous="size")
    assert found.labels == ["1", "2", "1"]
    assert found.columns == {
        "size": [1.5, None, 0],
        "the kind": ["dark blue", "it's", "3"],
        "seen": [day(2025, 3, 4), None, day(2025, 3, 5)],
        "note": ["é, 'a'", "b", "b"],
    }
    with pytest.raises(DataError, match=r"line 11: .*ARFF.*nominal value"):
        read(write(ARFF.replace("b,2", "b,100%")))


@pytest.mark.parametrize("writer", ["dta", "sav", "zsav", "pandas 114", "pandas 118"])
def test_stata_and_spss_give_their_value_labels(writer, tmp_path, write, any_batches):
    pyreadstat, path = pytest.importorskip("pyreadstat"), tmp_path / "table"
    coded = FRAME.assign(label=np.arange(30) % 2 + 1)
    labels = {"label": {1: "no", 2: "yes"}}
    if writer.startswith("pandas"):
        coded = coded.astype({"size": "float32"})
        coded.to_stata(path, write_index=False, version=int(writer[-3:]), value_labels=labels)
    else:
        save = pyreadstat.write_dta if writer == "dta" else pyreadstat.write_sav
        save(
            coded,
            path,
            variable_value_labels=labels,
            **({"compress": True} if writer == "zsav" else {}),
        )
    assert_is_the_table(read(path))
    assert_is_the_table(read(write(gzip.compress(path.read_bytes()))))
    with pytest.raises(DataError, match=r"table\.csv"):
        read(write(path.read_bytes()[: path.stat().st_size * 4 // 5]))


def test_sas_transport_files_and_dates(tmp_path, write, any_batches):
    days = [datetime.date(2025, 3, i + 1) for i in range(30)]
    frame = FRAME.assign(seen=days)[["seen", *FRAME.columns]]
    pytest.importorskip("pyreadstat").write_xport(frame, tmp_path / "table")
    found = read(tmp_path / "table")
    assert found.columns.pop("seen") == [day(2025, 3, i + 1) for i in range(30)]
    assert_is_the_table(found)
    with pytest.raises(DataError, match="cut short"):
        read(write((tmp_path / "table").read_bytes()[:-100]))


def test_sas_takes_its_value_labels_from_the_catalog_beside_it(write, any_batches):
    pytest.importorskip("pyreadstat")
    # ReadStat's C library wrote these two from the table above, with its labels coded 1 and 2.
    fixtures = Path(__file__).parents[1] / "fixtures" / "sas"
    file = write((fixtures / "loans.sas7bdat.gz").read_bytes())
    assert read(file).labels == ["1", "2"] * 15
    write(gzip.decompress((fixtures / "formats.sas7bcat.gz").read_bytes()), "formats.sas7bcat")
    assert_is_the_table(read(file))


def test_a_missing_extra_is_named_with_its_install_line(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(NbcliError, match=r"SPSS.*pip install .*\[formats\]"):
        read(write(b"$FL2@(#) SPSS DATA FILE"))


@pytest.mark.parametrize("source", ["table.csv", "-"])
def test_a_file_that_is_cut_short_while_it_is_read_is_an_error(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_bytes(CSV + CSV.partition(b"\n")[2] * 500)
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(csv_reader, "HEAD_BYTES", 400)
    add, length = origin.Origin.add, len(CSV) + len(CSV.partition(b"\n")[2]) * 400

    def cut(*arguments):
        os.truncate("table.csv", length)
        add(*arguments)

    monkeypatch.setattr(origin.Origin, "add", cut)
    with Path("table.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(DataError, match="cut short or changed while"):
            read(source)
