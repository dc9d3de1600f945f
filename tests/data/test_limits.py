"""Past a limit, reading refuses soon, in little memory, and names a way out."""

import gzip
import json
import subprocess
import sys

import pytest

from nbcli.support import limits
from nbcli.support.errors import DataError

from .reading import csv_of, read

# Its data may grow by 500 MB, and it may compute for a minute. It prints each refusal.
CAPPED = """
import json, re, resource, sys
from nbcli.learning.columns import schema_for
from nbcli.tables.table import open_table
from nbcli.support.errors import DataError
from nbcli.support.parallel import Workers
from nbcli.settings import Settings

def attempt(file, **given):
    try:
        with open_table([file], Settings(**given), Workers()) as table:
            schema_for(table, table.settings)
    except DataError as error:
        return str(error)

files = json.loads(sys.argv[1])
attempt(files.pop("warm-up"))
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (500 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
print(json.dumps({case: attempt(file, categorical=("x",)) for case, file in files.items()}))
"""


def endless(start, filler):
    """A small archive that unpacks to two gigabytes."""
    return gzip.compress(start) + gzip.compress(filler * ((4 << 20) // len(filler))) * 512


PAST = {
    "cell": (lambda: endless(b"x,y\nu,a\n", b"z"), ["line 3", "limit of 16 MB", "shorten"]),
    "open quote": (lambda: endless(b'x,y\nu,a\n"', b"z,b\n"), ["line 3", "never closed"]),
    "header": (lambda: endless(b"", b"x,"), ["line 1", "limit of 16 MB"]),
    "columns": (
        lambda: ",".join(f"c{i}" for i in range(limits.COLUMNS + 1)) + "\n1\n",
        ["limit of 20,000 columns", "text"],
    ),
    "padding": (
        lambda: ",".join(f"c{i}" for i in range(10_000)) + "\n" + "1,2\n" * 400_000,
        ["line 2", "limit of 16,000,000", "--delimiter"],
    ),
    "classes": (
        lambda: "x,y\n" + "".join(f"u,c{i}\n" for i in range(limits.CLASSES + 1)),
        ["'y'", "limit of 2,000 classes", "--target"],
    ),
    "categories": (
        lambda: csv_of(range(limits.CATEGORIES + 1)),
        ["'x'", "250,000 different values", "--ignore x"],
    ),
    "bytes of categories": (
        lambda: csv_of(f"{i}{'z' * (1 << 20)}" for i in range(17)),
        ["'x'", "16 MB", "--text"],
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_each_limit_under_a_cap(write, monkeypatch):
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")  # the others reserve gigabytes
    files = {case: write(content(), case) for case, (content, _) in PAST.items()}
    files["warm-up"] = write(csv_of("uv"))
    command = [sys.executable, "-c", CAPPED, json.dumps(files)]
    refusals = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for case, (_, parts) in PAST.items():
        assert all(part in (refusals[case] or "") for part in parts), (case, refusals[case])


def test_too_many_words(write, monkeypatch):
    monkeypatch.setattr(limits, "WORDS", 5)
    with pytest.raises(DataError, match=r"'x' has more than the limit of 5 .*--ngrams"):
        read(write(csv_of(["a b c", "d e f"])))


def test_too_large_a_number(write):
    with pytest.raises(DataError, match=r"line 4: column 'x' contains '1e151'.*--missing"):
        read(write(csv_of([1, 2, "1e151"])))


def test_thirty_thousand_postal_codes_and_a_long_story_are_real_use(write):
    codes = [f"{3 * i:05}" for i in range(30_000)] * 2
    assert read(write(csv_of(codes))).columns["x"] == codes
    stories = read(write(csv_of(["a b\n" * 300_000, "c d e"]))).columns["x"]
    assert stories[0] == {"a": 300_000, "b": 300_000}
