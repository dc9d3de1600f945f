"""Files that a cluster's workers read for themselves, each a share: a byte range or row groups.

The parsed cells stay with the workers, and only their shape comes back. If a worker is lost, Dask
has another read its shares again.
"""

import codecs
import io
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np

from nbcli.cells.storage import Cells
from nbcli.core.arrays import Array
from nbcli.support.errors import DataError
from nbcli.support.messages import Advance
from nbcli.support.parallel import Kept, Workers
from nbcli.tables import columnar, loading
from nbcli.tables.blocks import OpenEndError
from nbcli.tables.columnar import BatchReader
from nbcli.tables.decoding import count_lines, decoded
from nbcli.tables.layout import starts_rows
from nbcli.tables.loading import BodyReader, TextLoader
from nbcli.tables.origin import Origin, StoredChunk, working_bytes
from nbcli.tables.parsing import ParsedChunk, parse
from nbcli.tables.selection import Needs
from nbcli.tables.sources import label, opened
from nbcli.tables.spool import Deferred, Spool
from nbcli.tables.stamps import StampedFile, seen_by_all
from nbcli.tables.trimming import Ending, without_footer, without_lines

MIN_SHARE_BYTES = 2 << 20
MAX_SHARE_BYTES = 256 << 20
SHARES_PER_THREAD = 2
HEAD_PIECE_BYTES = 1 << 16
CUT_WINDOW_BYTES = 1 << 16
CUT_LINES_TRIED = 200
_NO_LINES = np.empty(0, np.intp)
# In these encodings a line feed's byte is always a line feed.
_CUTTABLE_ENCODINGS = ("utf-8", "ascii", "cp125", "iso8859")


@dataclass
class Share:
    """What a worker read: the `columns` of each chunk, or else the `error` that stopped it."""

    columns: list[dict[str, Cells]] = field(default_factory=list)
    # Each chunk without its cells, and the memory that those take.
    outlines: list[tuple[ParsedChunk, int]] = field(default_factory=list)
    n_lines: int = 0
    ending: Ending = field(default_factory=Ending)
    error: DataError | None = None

    def add(self, chunk: ParsedChunk, columns: dict[str, Cells]) -> None:
        """Keep a chunk's columns."""
        self.columns.append(columns)
        self.outlines.append((chunk._replace(columns={}), working_bytes(columns)))

    def __sizeof__(self) -> int:  # Dask spills to disk and places its tasks by this
        return sum(cells.nbytes for chunk in self.columns for cells in chunk.values())


def _outline(share: Share) -> Share:
    return replace(share, columns=[])


def _cells(share: Share, chunk: int, name: str) -> Cells:
    return share.columns[chunk][name]


@dataclass(frozen=True, slots=True, eq=False)
class _Tickets(Mapping[str, Deferred]):
    """The tickets for the columns of one chunk of a share, made as they are asked for."""

    share: Kept
    chunk: int
    names: dict[str, None]

    def __getitem__(self, name: str) -> Deferred:
        if name not in self.names:
            raise KeyError(name)
        return Deferred(_cells, (self.share, self.chunk, name), self.share)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class _TextRange:
    """The bytes of a CSV file from `start` to `stop`, or to its end. They begin on `line`."""

    file: StampedFile
    reader: BodyReader
    names: list[str]
    needs: Needs
    header_lines: int
    start: int
    stop: int | None
    line: int = 1

    def __call__(self) -> Share:
        share = Share()
        try:
            with self.file.opened() as file:
                for block in self.reader.blocks(self._pieces(file.stream, share), self.line):
                    chunk = parse(self.reader.plan, block)
                    if not self.start:
                        chunk = chunk._replace(blank=chunk.blank[chunk.blank > self.header_lines])
                    share.add(chunk, {self.names[i]: cells for i, cells in chunk.columns.items()})
                    share.n_lines += count_lines(block.data)
        except DataError as error:
            return Share(error=error)
        return share

    def _pieces(self, stream: BinaryIO, share: Share) -> Iterator[bytes]:
        plan, settings = self.reader.plan, self.needs.settings
        if self.start:
            stream.seek(self.start)
        if self.stop is not None:
            stream = cast(BinaryIO, _Bounded(stream, self.stop - self.start))
        text = decoded(stream, plan.name, settings.encoding, loading.BLOCK_BYTES, self.line)
        pieces = iter(plan.dialect.ordinary(text))
        if not self.start:
            pieces = without_lines(pieces, [range(1, self.header_lines + 1), *self.needs.skipped])
        if self.stop is None:
            pieces = without_footer(pieces, settings.skip_footer, share.ending)
        return pieces


class _Bounded(io.RawIOBase):
    """The next so many bytes of a stream."""

    def __init__(self, stream: BinaryIO, length: int) -> None:
        self._stream, self._left = stream, length

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(min(size, self._left)) if self._left else b""
        self._left -= len(data)
        return data


def _row_start(file: StampedFile, delimiter: str, width: int, near: int) -> int | None:
    """Find a line end after `near` that seems to end a row. The share before it will tell."""
    with file.opened() as opened_file:
        opened_file.stream.seek(near)
        window = opened_file.stream.read(CUT_WINDOW_BYTES).decode("latin-1")
    ends = (i + 1 for i, character in enumerate(window) if character == "\n")
    tried = list(itertools.islice(ends, CUT_LINES_TRIED))
    likely = (end for end in tried if starts_rows(window, end, delimiter, width))
    return near + next(likely, tried[0]) if tried else None


@dataclass(frozen=True)
class _RowGroups:
    """Some row groups of a Parquet file."""

    file: StampedFile
    reader: BatchReader
    groups: list[int]

    def __call__(self) -> Share:
        share = Share()
        with self.file.opened() as file, columnar.checked(self.reader.name, "Parquet"):
            for batch in self.reader.parquet_batches(columnar.open_parquet(file), self.groups):
                rows = range(share.n_lines + 1, share.n_lines + batch.num_rows + 1)
                outline = ParsedChunk({}, rows, _NO_LINES, _NO_LINES, _NO_LINES)
                share.add(outline, self.reader.columns(batch))
                share.n_lines += batch.num_rows
        return share


class SharedFile:
    """A file whose shares the workers have begun to read."""

    def __init__(
        self,
        origin: Origin,
        names: Sequence[str],
        tasks: Sequence[_TextRange | _RowGroups],
        workers: Workers,
        text: TextLoader | None = None,
    ) -> None:
        self._origin, self._names, self._text = origin, dict.fromkeys(names), text
        self._workers, self._size = workers, tasks[0].file.stamp.size
        self._started = [self._start(task) for task in tasks]

    def _start(self, task: Callable[[], Share]) -> tuple[Any, Kept, Kept]:
        kept = self._workers.keep(operator.call, task)
        return task, kept, self._workers.keep(_outline, kept)

    def gather(self, spool: Spool, advance: Advance) -> Origin:
        """Wait for the shares in order, and number their lines."""
        started, lines_before, step = self._started[::-1], 0, self._size / len(self._started)
        while started:
            task, kept, outline = started.pop()
            share: Share = self._workers.fetch(outline)
            if isinstance(share.error, OpenEndError) and started:  # it was cut in a quoted cell
                started.append(self._start(replace(task, stop=started.pop()[0].stop)))
            elif share.error is not None:
                # Only now is it known on which line the share starts, and so what the error says.
                renumbered = self._start(replace(task, line=lines_before + 1))[2]
                raise self._workers.fetch(renumbered).error or share.error
            else:
                self._add(share, kept, lines_before)
                lines_before += share.n_lines
            advance(step)
        return self._origin if self._text is None else self._text.finish(spool)

    def _add(self, share: Share, kept: Kept, lines_before: int) -> None:
        for index, (chunk, nbytes) in enumerate(share.outlines):
            odd = (lines + lines_before for lines in (chunk.blank, chunk.short, chunk.run_on))
            chunk = ParsedChunk({}, _shifted(chunk.lines, lines_before), *odd)
            if len(chunk.lines):
                tickets = _Tickets(kept, index, self._names)
                self._origin.chunks.append(StoredChunk(chunk.lines, tickets, nbytes, kept))
            if self._text is not None:
                self._text.note(chunk)
                self._text.ending = share.ending


def _shifted(lines: Array | range, by: int) -> Array | range:
    return range(lines.start + by, lines.stop + by) if isinstance(lines, range) else lines + by


def share_out(
    files: Mapping[int, tuple[str, int]], needs: Needs, workers: Workers
) -> dict[int, SharedFile]:
    """Start the workers on those of these files, each with its size, that they can read."""
    large = {i: file for i, (file, size) in files.items() if size >= MIN_SHARE_BYTES}
    stamped = seen_by_all(large, workers)
    even = sum(file.stamp.size for file in stamped.values()) // (SHARES_PER_THREAD * workers.jobs)
    share_bytes = min(max(even, MIN_SHARE_BYTES), MAX_SHARE_BYTES)
    found = {i: _share(large[i], file, needs, workers, share_bytes) for i, file in stamped.items()}
    return {i: shared for i, shared in found.items() if shared is not None}


def _share(
    source: str, stamped: StampedFile, needs: Needs, workers: Workers, share_bytes: int
) -> SharedFile | None:
    """Read a file's head or its Parquet footer here, and hand out the rest."""
    name, settings, size = label(source), needs.settings, stamped.stamp.size
    with opened(source) as file:
        is_packed = file.stream is not file.raw
        if file.format == "Parquet" and not is_packed:
            with columnar.checked(name, file.format):
                parquet = columnar.open_parquet(file)
                origin, reader = columnar.describe(columnar.parquet_schema(parquet), name, needs)
            n_groups = parquet.num_row_groups
            runs = np.array_split(range(n_groups), max(min(size // share_bytes, n_groups), 1))
            groups = [_RowGroups(stamped, reader, run.tolist()) for run in runs]
            return SharedFile(origin, list(reader.chosen.values()), groups, workers)
        can_cut = not (is_packed or settings.escape or settings.skip_footer > CUT_LINES_TRIED)
        can_cut &= _is_cuttable(settings.encoding)
        if file.format != "CSV" or (not can_cut and size > MAX_SHARE_BYTES):
            return None
        text = TextLoader.of_stream(file.stream, name, needs, HEAD_PIECE_BYTES)
    plan, cuts = text.reader.plan, set()
    if can_cut and all(span.stop <= text.head_lines for span in needs.skipped):
        count = max(size // share_bytes, 1)
        near = [size * i // count for i in range(1, count)]
        find = partial(_row_start, stamped, plan.delimiter, plan.width)
        cuts = {cut for cut in workers.map(find, near) if cut and text.head_bytes < cut < size}
    names = list(text.origin.names)
    ranges = [
        _TextRange(stamped, text.reader, names, Needs(settings, None), text.first_line - 1, *span)
        for span in zip([0, *sorted(cuts)], [*sorted(cuts), None])
    ]
    return SharedFile(text.origin, [names[i] for i in plan.forms], ranges, workers, text)


def _is_cuttable(encoding: str) -> bool:
    try:
        return codecs.lookup(encoding).name.startswith(_CUTTABLE_ENCODINGS)
    except (LookupError, ValueError):
        return False
