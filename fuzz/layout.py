"""Fuzz the reading of CSV files: `python fuzz/layout.py CORPUS -max_total_time=600`.

The first byte chooses the settings and the rest is the file. It must be read or refused, and
cutting it into tiny blocks must not change what is read. Needs `pip install atheris`.
"""

import io
import sys
import warnings

import atheris

with atheris.instrument_imports(include=["nbcli"]):
    from nbcli.columns.encode.encoder import Encoder
    from nbcli.core.rows import concatenate
    from nbcli.learning.columns import schema_for
    from nbcli.settings import Settings
    from nbcli.support.errors import NbcliError
    from nbcli.support.parallel import Workers
    from nbcli.tables import csv_reader
    from nbcli.tables.table import open_table

SETTINGS = [
    Settings(),
    Settings(no_header=True),
    Settings(delimiter=" ", case_sensitive=True),
    Settings(encoding="utf-16"),
    Settings(model="multinomial", ngrams=2, missing=("-9", "x")),
    Settings(text=("*",), char_ngrams=3),
    Settings(text=("*",), ngrams=3),
    Settings(continuous=("*",)),
]
# Most random bytes are not UTF-8, which ends a run early. These stand in for nearly all high ones.
PIECES = [
    *',,;\t|"""\n\n\r 01.?é漢\ufeff\xa0',
    '""',
    '","',
    "sep=;\n",
    "NA",
    "1,5",
    "1/2/2020",
    "5%",
]
SPELT = [bytes([b]) if b < 128 or b > 252 else PIECES[b % len(PIECES)].encode() for b in range(256)]


def opened(content, settings, block_bytes, schema=None):
    csv_reader.BLOCK_BYTES = block_bytes
    sys.stdin = io.TextIOWrapper(io.BytesIO(content))
    return open_table(["-"], settings, Workers(), schema)


def cells(content, settings, block_bytes):
    try:
        with opened(content, settings, block_bytes) as table:
            batches = list(table.batches())
            columns = {
                name: [cell for batch in batches for cell in batch.text(name).to_pylist()]
                for name in table.names
            }
            return columns, [table.where(row) for row in range(table.n_rows)]
    except NbcliError:
        return None


def train_and_predict(content, settings):
    schema = None
    for purpose in ("train", "predict"):
        with opened(content, settings, 1 << 20, schema) as table:
            schema = schema or schema_for(table, settings, partial=True)
            rows = concatenate(list(map(Encoder(schema, table, purpose), table.batches())))
            assert len(rows) == table.n_rows


def check(data):
    if not data:
        return
    settings, content = SETTINGS[data[0] % len(SETTINGS)], data[1:]
    if settings.encoding == "utf-8":
        content = b"".join(SPELT[byte] for byte in content)
    whole = cells(content, settings, 1 << 20)
    assert cells(content, settings, 9 + data[0] // len(SETTINGS)) == whole
    if whole is not None:
        try:
            train_and_predict(content, settings)
        except NbcliError:
            return


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
