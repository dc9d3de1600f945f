"""Reads a table through the whole data layer, and turns the codes back into plain values."""

import logging
import math
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from nbcli.columns.detect.matching import carried
from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.schema import Schema
from nbcli.core.rows import Bag, concatenate
from nbcli.learning.columns import schema_for
from nbcli.settings import Settings
from nbcli.settings.conversion import parse
from nbcli.support.errors import NbcliWarning
from nbcli.support.parallel import Workers
from nbcli.tables.table import open_table


@dataclass
class Read:
    schema: Schema
    columns: dict
    labels: list
    weights: list | None
    carried: dict
    notices: str
    warnings: str

    @property
    def types(self):
        return {column.name: column.type for column in self.schema.features}

    def column(self, name):
        return self.schema.features[self.schema.find(name, "test")]


@contextmanager
def heard():
    """Two lists, which hold the notices and the warnings when the block ends."""
    notices, warned = [], []
    handler, logger = logging.Handler(), logging.getLogger("nbcli")
    handler.emit = lambda record: notices.append(record.getMessage())
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NbcliWarning)
            yield notices, warned
        warned += [str(warning.message) for warning in caught]
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def opened(*sources, schema=None, jobs=1, **settings):
    return open_table(sources, Settings(**parse(settings)), Workers(jobs), schema)


def read(*sources, schema=None, purpose=None, **settings):
    """Read for training, or for prediction if there is a schema."""
    purpose = purpose or ("predict" if schema else "train")
    with heard() as (notices, warned), opened(*sources, schema=schema, **settings) as table:
        schema = schema or schema_for(table, table.settings)
        encoder = Encoder(schema, table, purpose)
        batches = list(table.batches())
        rows = concatenate([encoder(batch) for batch in batches])
        kept = {
            name: [cell for batch in batches for cell in batch.text(name).to_pylist()]
            for name in carried(table, schema, table.settings.keep)
        }
    return Read(
        schema,
        {column.name: plain(column, codes) for column, codes in zip(schema.features, rows.columns)},
        plain(schema.target, rows.labels),
        None if rows.weights is None else rows.weights.tolist(),
        kept,
        "\n".join(notices),
        "\n".join(warned),
    )


def plain(column, encoded):
    """Each row's value, number or dictionary of words, or None."""
    if isinstance(encoded, Bag):
        bags = [{} if present else None for present in encoded.present]
        for row, word, count in zip(encoded.owners, encoded.words, encoded.counts):
            bags[row][column.values[word]] = count
        return bags
    if column.type == "category":
        return [None if code < 0 else column.values[code] for code in encoded.tolist()]
    return [None if math.isnan(number) else number for number in encoded.tolist()]


def csv_of(cells, delimiter=",", name="x"):
    """A table with these cells in one column, beside alternating labels."""
    rows = [f'"{cell}"{delimiter}{"ab"[i % 2]}\n' for i, cell in enumerate(cells)]
    return f"{name}{delimiter}label\n" + "".join(rows)


def day(*fields):
    """A moment as a spreadsheet numbers it."""
    return (datetime(*fields) - datetime(1899, 12, 30)) / timedelta(days=1)
