"""Loading CSV text: its head gives the layout, and its body is parsed a block at a time."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

import numpy as np

from nbcli.cells import arrow
from nbcli.cells.storage import Cells
from nbcli.core.arrays import Array
from nbcli.support import limits
from nbcli.support.errors import counted, shown
from nbcli.support.messages import notice, warn
from nbcli.support.parallel import Workers
from nbcli.tables import non_data_rows
from nbcli.tables.blocks import Block, blocks, too_long
from nbcli.tables.decoding import decoded
from nbcli.tables.dialect import Dialect
from nbcli.tables.header import header_of, plan_of
from nbcli.tables.layout import find_layout
from nbcli.tables.origin import Origin
from nbcli.tables.parsing import ParsedChunk, ReadPlan, parse, too_many_cells
from nbcli.tables.selection import Needs
from nbcli.tables.spool import Spool
from nbcli.tables.trimming import Ending, without_footer, without_lines

BLOCK_BYTES = 2 << 20
BLOCK_COLUMNS = 250  # a wider table takes larger blocks, since each column of each has a fixed cost
HEAD_BYTES = 1 << 18
SHOWN_LINES = 5


class _LineSet:
    """A count of lines, with the first few and the last."""

    def __init__(self, unit: str) -> None:
        self.unit, self.count, self.last = unit, 0, 0
        self.first: list[int] = []

    def add(self, lines: Array) -> None:
        if len(lines):
            self.count, self.last = self.count + len(lines), int(lines[-1])
            self.first += lines[: SHOWN_LINES - len(self.first)].tolist()

    def __str__(self) -> str:
        more = ", …" if self.count > len(self.first) else ""
        return f"{self.unit}{'s' * (self.count > 1)} {', '.join(map(str, self.first))}{more}"


@dataclass(frozen=True)
class BodyReader:
    """Cuts the text below a header into blocks. A `fenced` one was copied from Markdown."""

    plan: ReadPlan
    fenced: bool

    def blocks(self, pieces: Iterator[bytes], line: int) -> Iterator[Block]:
        """Regroup pieces of ordinary CSV text, which start on `line`, into blocks."""
        count = min(self.plan.width // BLOCK_COLUMNS + 1, 4)
        joined = iter(lambda: b"".join(itertools.islice(pieces, count)), b"")
        for block in blocks(joined, self.plan.name, self.plan.delimiter, line):
            yield (
                Block(re.sub(rb"(?m)^```$", b"", block.data), block.line) if self.fenced else block
            )


class TextLoader:
    """Finds a text's layout at once. Its rows are then loaded here, or added as others parse them.

    Its `pieces` are UTF-8 that the `dialect` has made ordinary. The body starts on `first_line`.
    """

    def __init__(
        self, pieces: Iterable[bytes], origin: Origin, needs: Needs, dialect: Dialect
    ) -> None:
        self.origin, self.needs, self.ending = origin, needs, Ending()
        settings, name = needs.settings, origin.name
        pieces = without_lines(pieces, needs.skipped)
        pieces = without_footer(pieces, settings.skip_footer, self.ending)
        head, rest = _head(pieces, name)
        layout = find_layout(head, name, dialect.delimiter, not settings.no_header, needs.is_known)
        self._layout, self._header = layout, header_of(layout, head, origin, needs, dialect)
        self._header_line = head.count("\n", 0, layout.header.start if layout.header else 0) + 1
        origin.names = needs.names(self._header, origin.where(self._header_line))
        origin.delimiter = layout.delimiter
        origin.ids = frozenset(origin.names[: layout.row_names])
        plan = plan_of(layout, self._header, origin, needs, dialect, is_large=bool(rest))
        fenced = bool(layout.titles) and layout.titles[0].cells[0].startswith("```")
        self.reader = BodyReader(plan, fenced)
        self.first_line, self.head_lines = head.count("\n", 0, layout.start) + 1, head.count("\n")
        self.head_bytes = len(head.encode())
        if layout.header:
            non_data_rows.warn_of_descriptions(origin, layout, head)
        body = head[layout.start :].encode() + rest
        first = (body[at : at + BLOCK_BYTES] for at in range(0, len(body), BLOCK_BYTES))
        self._body: Iterator[bytes] = itertools.chain(first, pieces)
        self._blank, self._short, self._run_on = (_LineSet(origin.unit) for _ in range(3))

    @classmethod
    def of_stream(
        cls, stream: BinaryIO, name: str, needs: Needs, piece_bytes: int | None = None
    ) -> "TextLoader":
        """Start on a CSV file."""
        dialect = Dialect.of(needs.settings)
        pieces = decoded(stream, name, needs.settings.encoding, piece_bytes or BLOCK_BYTES)
        return cls(dialect.ordinary(pieces), Origin(name, [], unit="line"), needs, dialect)

    def load(self, spool: Spool, workers: Workers, tick: Callable[[], None]) -> Origin:
        """Read the body here, and have the workers parse its blocks."""
        origin = self.origin
        records = self.reader.blocks(self._body, self.first_line)
        for chunk in workers.map(partial(parse, self.reader.plan), records):
            columns = {origin.names[i]: cells for i, cells in chunk.columns.items()}
            origin.add(chunk.lines, columns, spool.put)
            self.note(chunk)
            tick()
        return self.finish(spool)

    def note(self, chunk: ParsedChunk) -> None:
        """Count the odd rows of the next chunk."""
        blank = chunk.blank
        for span in self.needs.skipped:
            blank = blank[(blank < span.start) | (blank >= span.stop)]
        self._blank.add(blank)
        self._short.add(chunk.short)
        self._run_on.add(chunk.run_on)

    def finish(self, spool: Spool) -> Origin:
        """Check the rows as a whole, and say what was odd about them."""
        origin, name, ending = self.origin, self.origin.name, self.ending
        self._settle_unnamed(spool)
        if self._blank.count:
            notice(f"{name}: skipped {counted(self._blank.count, 'empty row')} ({self._blank}).")
        if ending.footer:
            notice(f"{name}: skipped the footer, from {shown(ending.footer, 40)} on.")
        if ending.stated_rows not in (None, origin.n_rows):
            warn(
                f"{name}: the footer counts {counted(ending.stated_rows or 0, 'row')}, but "
                f"{origin.n_rows:,} were read. Check that the file is whole."
            )
        if self._run_on.count:
            warn(
                f"{name}: a quoted cell takes in lines that look like whole rows ({self._run_on}). "
                "If they are rows, close the quote, or pass --quote none if no cell is quoted."
            )
        if not origin.chunks:
            return origin
        if self._short.count:
            self._warn_of_short_rows()
        if not self.needs.settings.no_header:
            non_data_rows.refuse_repeated_header(origin, spool)
        if self._short.last < origin.chunks[-1].lines[-1]:
            non_data_rows.warn_of_footer(origin, spool, self.needs)
            if ending.lacks_line_end:
                non_data_rows.warn_of_cut_label(origin, spool, self.needs)
        return origin

    def _warn_of_short_rows(self) -> None:
        short, advice = self._short, "check that the file is not cut short."
        last_lines = self.origin.chunks[-1].lines
        if short.count < len(last_lines) and short.first[0] >= last_lines[-short.count - 2 :][0]:
            rows = int(np.count_nonzero(np.asarray(last_lines) >= short.first[0]))
            flag = f"--skip-footer {self.needs.settings.skip_footer + rows}"
            advice = f"if they are a footer, pass {flag}, and otherwise {advice}"
        warn(
            f"{self.origin.name}: fewer cells than the header has in {counted(short.count, 'row')} "
            f"({short}). The last cells are read as missing; {advice}"
        )

    def _settle_unnamed(self, spool: Spool) -> None:
        """Drop the unnamed columns that are empty. A few cells past the last name are a fault."""
        origin, header, named = self.origin, self._layout.header, self.reader.plan.named
        for i, name in enumerate(list(origin.names)):
            if self._header[i]:
                continue
            filled = sum(spool.scan(origin.tickets(name), _count_filled))
            if not filled:
                origin.names.remove(name)
            elif header and i >= named and (i >= len(header.cells) or 2 * filled <= origin.n_rows):
                line = next(
                    line
                    for chunk in origin.chunks
                    for line in np.asarray(chunk.lines)[_is_filled(spool.get(chunk.tickets[name]))]
                )
                raise too_many_cells(origin.where(line), i + 1, named)


def _head(pieces: Iterator[bytes], name: str) -> tuple[str, bytes]:
    """Read the first whole lines. Also return what else has been read."""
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


def _count_filled(pieces: Iterable[Cells]) -> int:
    return sum(int(_is_filled(cells).sum()) for cells in pieces)


def _is_filled(cells: Cells) -> Array:
    coded = cells.coded()
    return (np.diff(arrow.bytes_of(coded.words)[0]) > 0)[coded.codes]
