"""Loading one source into chunks of parsed columns."""

import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nbcli.core.arrays import Array
from nbcli.data import arrow
from nbcli.data.cells import Cells, DictionaryCells, from_arrow
from nbcli.data.read.blocks import Block, blocks, too_long
from nbcli.data.read.decoding import decoded
from nbcli.data.read.layout import Layout, find_layout, is_numeral
from nbcli.data.read.needs import Needs
from nbcli.data.read.parsing import Form, ReadPlan, form_of, parse, too_many_cells
from nbcli.data.read.sources import MemoryTable, Opened
from nbcli.data.read.spool import Spool
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.support.parallel import Workers

BLOCK_BYTES = 2 << 20
BLOCK_COLUMNS = 250  # a wider table takes larger blocks, since each column of each has a fixed cost
HEAD_BYTES = 1 << 18
PARQUET_CELLS = 1 << 21


class Stored(NamedTuple):
    """Some rows: the line or number of each, and the spool's ticket for each column.

    `nbytes` is about the memory that they take while they are worked on.
    """

    lines: Array | range
    tickets: dict[str, Any]
    nbytes: int


@dataclass
class Origin:
    """One source, loaded. It has a `delimiter` if it is a file of text."""

    name: str
    names: list[str]
    delimiter: str | None = None
    chunks: list[Stored] = field(default_factory=list)
    detect_ids: bool = True
    categorical: frozenset[str] = frozenset()
    ids: frozenset[str] = frozenset()

    def add(self, lines: Array | range, columns: dict[str, Cells], put: Callable[..., Any]) -> None:
        """Keep some rows."""
        if len(lines):
            # Codes grow when they become floats, and texts when they become bags of words.
            nbytes = sum(
                c.nbytes * (4 if isinstance(c, DictionaryCells) else 1) for c in columns.values()
            )
            tickets = {name: put(cells) for name, cells in columns.items()}
            self.chunks.append(Stored(lines, tickets, nbytes))

    def where(self, line: int) -> str:
        """A row's place, for a message."""
        if self.name.startswith("--"):  # the cells were given by a flag
            return self.name
        return f"{self.name}, {'line' if self.delimiter else 'row'} {line}"


def load_memory(table: MemoryTable, needs: Needs) -> Origin:
    """A table in memory, as one chunk."""
    names = needs.names(table.names, table.name)
    origin = Origin(table.name, names, None, [], table.detect_ids, table.categorical)
    origin.add(range(1, table.n_rows + 1), dict(zip(names, table.columns)), lambda cells: cells)
    return origin


def load_parquet(
    file: Opened, name: str, needs: Needs, spool: Spool, tick: Callable[[], None]
) -> Origin:
    """A Parquet file, a batch at a time."""
    from pyarrow import parquet

    column = ""
    try:
        stream = file.stream if file.raw.seekable() else io.BytesIO(file.stream.read())
        reader = parquet.ParquetFile(stream)
        fields = [own for own in reader.schema_arrow.names if not own.startswith("__index_level_")]
        origin = Origin(name, needs.names([own.strip() for own in fields], name))
        wanted = needs.wanted(origin.names) if fields else {}
        chosen = {own: given for own, given in zip(fields, origin.names) if given in wanted}
        start, rows = 1, min(PARQUET_CELLS // (len(chosen) + 1) + 1, 1 << 16)
        for batch in reader.iter_batches(rows, columns=list(chosen)):
            columns = {}
            for column, given in chosen.items():
                try:
                    columns[given] = from_arrow(batch.column(column))
                except pa.ArrowException:
                    if given not in needs.ignored(origin.names):
                        raise
                    columns[given] = DictionaryCells.empty(batch.num_rows)
            origin.add(range(start, start + batch.num_rows), columns, spool.put)
            start, column = start + batch.num_rows, ""
            tick()
    except pa.ArrowException as error:
        if column:
            message = f"{name}: column {shown(column)} holds neither text, numbers nor dates."
            raise DataError(message, "Leave it out with --ignore.") from error
        raise DataError(f"{name} is a damaged Parquet file.", "Copy or export it again.") from error
    return origin


def load_text(
    file: Opened, name: str, needs: Needs, spool: Spool, tick: Callable[[], None], workers: Workers
) -> Origin:
    """A CSV file, whose blocks the workers parse."""
    settings = needs.settings
    pieces = decoded(file.stream, name, settings.encoding, BLOCK_BYTES)
    head, rest = _head(pieces, name)
    layout = find_layout(head, name, needs.delimiter, not settings.no_header, needs.is_known)
    header = _header(layout, head, name, needs)
    line = head.count("\n", 0, layout.header.start if layout.header else 0) + 1
    origin = Origin(name, needs.names(header, f"{name}, line {line}"), layout.delimiter)
    plan = _plan(layout, header, origin, needs, is_large=bool(rest))
    body = head[layout.start :].encode() + rest
    first = (body[at : at + BLOCK_BYTES] for at in range(0, len(body), BLOCK_BYTES))
    line = head.count("\n", 0, layout.start) + 1
    joined = _joined(itertools.chain(first, pieces), min(layout.width // BLOCK_COLUMNS + 1, 4))
    records = blocks(joined, name, layout.delimiter, line)
    if layout.titles and layout.titles[0].cells[0].startswith("```"):  # copied from Markdown
        records = (Block(re.sub(rb"(?m)^```$", b"", data), line) for data, line in records)
    blank, short, run_on = _Lines(), _Lines(), _Lines()
    for chunk in workers.map(partial(parse, plan), records):
        columns = {origin.names[i]: cells for i, cells in chunk.columns.items()}
        origin.add(chunk.lines, columns, spool.put)
        blank.add(chunk.blank)
        short.add(chunk.short)
        run_on.add(chunk.run_on)
        tick()
    _settle_unnamed(origin, header, plan.named, layout, spool)
    if blank.count:
        notice(f"{name}: skipped {counted(blank.count, 'empty row')} ({blank}).")
    if short.count:
        warn(
            f"{name}: fewer cells than the header has in {counted(short.count, 'row')} ({short}). "
            "The last cells are read as missing; check that the file is not cut short."
        )
    if run_on.count:
        warn(
            f"{name}: a quoted cell takes in lines that look like whole rows ({run_on}). If they "
            'are rows, close the quote. A quote inside a quoted cell is written twice: "".'
        )
    return origin


def _joined(pieces: Iterator[bytes], count: int) -> Iterator[bytes]:
    while piece := b"".join(itertools.islice(pieces, count)):
        yield piece


class _Lines:
    """A count of lines, with the first few."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[int] = []

    def add(self, lines: Array) -> None:
        self.count += len(lines)
        self.first += lines[: 5 - len(self.first)].tolist()

    def __str__(self) -> str:
        more = ", …" if self.count > len(self.first) else ""
        return f"line{'s' * (self.count > 1)} {', '.join(map(str, self.first))}{more}"


def _head(pieces: Iterator[bytes], name: str) -> tuple[str, bytes]:
    """The first whole lines, and what else has been read."""
    data = bytearray()
    for piece in pieces:
        data += piece
        if end := data.find(b"\n", HEAD_BYTES) + 1:
            for _ in range(8):  # a wide table shows its layout only in several lines
                end = data.find(b"\n", end) + 1 or end
            return data[:end].decode(), bytes(data[end:])
        if len(data) > limits.ROW_BYTES + HEAD_BYTES:
            raise too_long(name, data.count(b"\n") + 1)
    return data.decode(), b""


def _header(layout: Layout, head: str, name: str, needs: Needs) -> list[str]:
    """The name that the file gives each column, or ""."""
    if layout.titles:
        title = shown(" ".join(filter(None, layout.titles[0].cells)), 40)
        line = head.count("\n", 0, layout.header.start if layout.header else layout.start) + 1
        rows = counted(len(layout.titles), "row")
        notice(f"{name}: the table starts on line {line}. Skipped {rows} above it: {title}.")
    if layout.header is None:
        return _numbered(layout, name, needs)
    names, start = layout.header.cells, layout.header.start
    line = head.count("\n", 0, start) + 1
    if layout.underlined:
        notice(f"{name}: skipped the row of dashes below the header.")
    for _ in blocks([head[start : layout.start].encode()], name, layout.delimiter, line):
        pass  # raises if a quote in the header is not closed
    if needs.schema is None and 2 * sum(map(is_numeral, names)) >= layout.header.filled:
        notice(f"{name}: the header on line {line} looks like data. If it is, pass --no-header.")
    tidy = [unicodedata.normalize("NFC", " ".join(own.split())) for own in names]
    return tidy + [""] * (layout.width - len(names))


def _numbered(layout: Layout, name: str, needs: Needs) -> list[str]:
    """Names for a file with no header: the model's, else by position."""
    schema, width = needs.schema, layout.width
    reach = max(
        i + 1 for row in layout.sample for i, cell in enumerate(row[:width]) if cell or not i
    )
    if schema is None:
        return [f"column_{i + 1}" for i in range(reach)] + [""] * (width - reach)
    names = list(schema.columns)
    if width == len(names) - 1 and not schema.latent:
        names.remove(schema.target.name)
    if not reach <= len(names) <= width:
        raise DataError(
            f"{name} has {counted(width, 'column')} and no header, but the model was trained on "
            f"{len(names):,}.",
            hint="Give the same columns in the same order, with or without the target.",
        )
    return names + [""] * (width - len(names))


def _plan(
    layout: Layout, header: list[str], origin: Origin, needs: Needs, is_large: bool
) -> ReadPlan:
    named = max((i + 1 for i, own in enumerate(header) if own), default=0)
    wanted = needs.wanted(origin.names[: max(named, 1)])
    forms: dict[int, Form] = {}
    decimal: str | None = needs.settings.decimal
    for i, own in enumerate(origin.names):
        if is_large and wanted.get(own) is False:
            forms[i], decimal = form_of([row[i] for row in layout.sample if i < len(row)], decimal)
        elif own in wanted or not header[i]:
            forms[i] = "words"
    return ReadPlan(
        origin.name, layout.delimiter, layout.width, named, forms or {0: "words"}, decimal or "."
    )


def _settle_unnamed(
    origin: Origin, header: list[str], named: int, layout: Layout, spool: Spool
) -> None:
    """Drop the unnamed columns that are empty. A few cells past the last name are a fault."""
    n_rows = sum(len(chunk.lines) for chunk in origin.chunks)
    for i, own in enumerate(list(origin.names)):
        if header[i]:
            continue
        filled = _Lines()
        for chunk in origin.chunks:
            filled.add(np.asarray(chunk.lines)[_filled(spool.get(chunk.tickets[own]))])
        beyond = layout.header is not None and i >= len(layout.header.cells)
        if not filled.count:
            origin.names.remove(own)
        elif beyond or (i >= named and layout.header and 2 * filled.count <= n_rows):
            raise too_many_cells(origin.where(filled.first[0]), i + 1, named)


def _filled(cells: Cells) -> Array:
    coded = cells.coded()
    return (np.diff(arrow.bytes_of(coded.words)[0]) > 0)[coded.codes]
