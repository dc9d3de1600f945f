"""Files that a cluster's workers read for themselves, each a share: a byte range or row groups.

The parsed cells stay with the workers, and only their shape comes back. If a worker is lost, Dask
has another read its shares again. Stamps make sure that all see the same file.
"""

import hashlib
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from nbcli.settings import Settings
from nbcli.support.errors import DataError, NbcliError
from nbcli.support.files import Stamp
from nbcli.support.frozen import frozen
from nbcli.support.messages import Advance, notice
from nbcli.support.parallel import Kept, Workers
from nbcli.support.urls import is_url
from nbcli.tables import columnar, csv_reader
from nbcli.tables.blocks import OpenEndError
from nbcli.tables.decoding import checked_codec, count_lines, decoded
from nbcli.tables.layout import starts_rows
from nbcli.tables.opening import OpenFile, label, open_raw, opened, status
from nbcli.tables.origin import Chunk, Origin
from nbcli.tables.parsing import ParsePlan, parse
from nbcli.tables.request import ReadRequest
from nbcli.tables.trimming import Ending, without_footer

MIN_SHARE_BYTES = 2 << 20
MAX_SHARE_BYTES = 256 << 20
SHARES_PER_THREAD = 2
HEAD_PIECE_BYTES = 1 << 16
CUT_WINDOW_BYTES = 1 << 16
CUT_LINES_TRIED = 200
PROBES = 8
PROBE_BYTES = 4096
_HINT = "Give all machines the same file, and do not change it while the command runs."
# In these encodings a line feed's byte is always a line feed.
_CUTTABLE_ENCODINGS = ("utf-8", "ascii", "cp125", "iso8859")


def stamp_of(file: str) -> Stamp | None:
    """Take a file's stamp, with a digest of bytes from all over it. Give None if unreadable."""
    with suppress(DataError, OSError):
        if stamp := status(file):
            digest = hashlib.sha256()
            with open_raw(file) as raw:
                for probe in range(PROBES):
                    raw.seek(max(stamp.size - PROBE_BYTES, 0) * probe // (PROBES - 1))
                    digest.update(raw.read(PROBE_BYTES))
            return stamp._replace(identity=digest.digest())  # an inode holds on one machine only
    return None


class StampedFile(NamedTuple):
    """A file by its whole path or URL, with the stamp that the command saw."""

    path: str
    stamp: Stamp

    @contextmanager
    def opened(self) -> Iterator[OpenFile]:
        """Open the file on a worker, which must see the same one before and after it reads."""
        self._check()
        with opened(self.path) as file:
            yield file
        self._check()

    def _check(self) -> None:
        if stamp_of(self.path) != self.stamp:
            message = f"{label(self.path)} has changed, or a worker sees another file there."
            raise NbcliError(message, _HINT)


def seen_by_all(files: Mapping[int, str], workers: Workers) -> dict[int, StampedFile]:
    """Find the files that every worker sees as this process does. Other content is an error."""
    paths = [file if is_url(file) else str(Path(file).resolve()) for file in files.values()]
    views = workers.on_each(partial(_stamps, paths)) if paths else {}
    found, doubt = {}, ""
    for place, (i, stamp) in enumerate(zip(files, _stamps(paths))):
        if stamp is None:
            continue
        name = label(files[i])
        unlike = {worker: view[place] for worker, view in views.items() if view[place] != stamp}
        for worker, seen in unlike.items():
            if seen and (seen.size, seen.identity) != (stamp.size, stamp.identity):
                how = f"{seen.size:,} bytes, against {stamp.size:,} here"
                how = "its content differs" if seen.size == stamp.size else how
                raise DataError(f"The worker {worker} sees another file as {name}: {how}.", _HINT)
            what = f"has a copy of {name} with another date" if seen else f"cannot read {name}"
            doubt = doubt or f"The worker {worker} {what}"
        if not unlike:
            found[i] = StampedFile(paths[place], stamp)
    if doubt:
        notice(f"{doubt}, so this machine reads it and sends it out in blocks.")
    return found


def _stamps(paths: Sequence[str]) -> list[Stamp | None]:
    return list(Workers(PROBES).map(stamp_of, paths))


@dataclass
class Share:
    """What a worker read: its `chunks`, or else the `error` that stopped it."""

    chunks: list[Chunk] = field(default_factory=list)
    n_lines: int = 0
    ending: Ending = field(default_factory=Ending)
    error: DataError | None = None

    def without_cells(self) -> "Share":
        """Give the shape alone, which is light enough to send."""
        return replace(self, chunks=[replace(chunk, columns={}) for chunk in self.chunks])

    def __sizeof__(self) -> int:  # Dask spills to disk and places its tasks by this
        return sum(cells.nbytes for chunk in self.chunks for cells in chunk.columns.values())


@frozen
class _ByteRange:
    """The bytes of a CSV file from `start` to `stop`, or to its end. They begin on `line`."""

    file: StampedFile
    plan: ParsePlan
    settings: Settings
    start: int
    stop: int | None
    line: int = 1

    def __call__(self) -> Share:
        share, plan = Share(), self.plan._replace(skipped=()) if self.start else self.plan
        try:
            with self.file.opened() as file:
                text = decoded(self._read(file), plan.name, self.settings.encoding, self.line)
                pieces = plan.dialect.ordinary(text)
                if self.stop is None:
                    pieces = without_footer(pieces, self.settings.skip_footer, share.ending)
                for block in plan.blocks(pieces, self.line):
                    share.chunks.append(parse(plan, block))
                    share.n_lines += count_lines(block.data)
        except DataError as error:
            return Share(error=error)
        return share

    def _read(self, file: OpenFile) -> Iterator[bytes]:
        stream, size = file.stream, csv_reader.BLOCK_BYTES
        if self.start:  # a compressed file is one share, and cannot seek
            stream.seek(self.start)
        while data := stream.read(min(size, self.stop - stream.tell()) if self.stop else size):
            yield data


def _row_start(file: StampedFile, plan: ParsePlan, near: int) -> int | None:
    """Find a line end after `near` that seems to end a row. The share before it will tell."""
    with file.opened() as open_file:
        open_file.stream.seek(near)
        window = open_file.stream.read(CUT_WINDOW_BYTES)
    *lines, _ = window.replace(b"\r", b" ").decode("latin-1").split("\n")
    lines = [line + "\n" for line in lines]
    ends = list(itertools.accumulate(map(len, lines[:CUT_LINES_TRIED])))
    width = len(plan.names)
    likely = (end for i, end in enumerate(ends, 1) if starts_rows(lines[i:], plan.delimiter, width))
    return near + next(likely, ends[0]) if ends else None


@frozen
class _RowGroups:
    """Some row groups of a Parquet file."""

    file: StampedFile
    converter: columnar.BatchConverter
    groups: list[int]

    def __call__(self) -> Share:
        with self.file.opened() as file:
            parquet, _ = columnar.open_parquet(file)
            chunks = list(self.converter.parquet_chunks(parquet, self.groups))
        return Share(chunks, sum(len(chunk.lines) for chunk in chunks))


class SharedFile:
    """A file whose shares the workers have begun to read."""

    def __init__(
        self,
        origin: Origin,
        tasks: Sequence[_ByteRange | _RowGroups],
        reader: csv_reader.CsvReader | None = None,
    ) -> None:
        self.origin, self._reader, self._workers = origin, reader, origin.spool.workers
        self._tasks, self._kept = tasks, self._workers.keep_each(operator.call, tasks)

    def _read_again(self, task: Callable[[], Share]) -> tuple[Any, Kept, Share]:
        kept = self._workers.keep(operator.call, task)
        return task, kept, self._workers.fetch(self._workers.keep(Share.without_cells, kept))

    def gather(self, advance: Advance) -> None:
        """Wait for the shares in order, and add their chunks to the origin."""
        shapes = self._workers.each(Share.without_cells, cast(list[Share], self._kept))
        read: Iterator[tuple[Any, Kept, Share]] = zip(self._tasks, self._kept, shapes)
        n_lines = 0
        for task, kept, share in read:
            # A share that was cut in a quoted cell takes in the next one.
            while isinstance(share.error, OpenEndError) and (following := next(read, None)):
                task, kept, share = self._read_again(replace(task, stop=following[0].stop))
            if share.error is not None:
                # Only now is it known on which line the share starts, and so what the error says.
                raise self._read_again(replace(task, line=n_lines + 1))[2].error or share.error
            for index, chunk in enumerate(share.chunks):
                self.origin.add(replace(chunk, share=kept, index=index), n_lines)
            n_lines += share.n_lines
            advance(task.file.stamp.size / len(self._tasks))
        if self._reader is not None:
            self._reader.ending = share.ending
            self._reader.finish()


def share_out(
    files: Mapping[int, str],
    sizes: Mapping[int, int],
    origins: Sequence[Origin],
    request: ReadRequest,
) -> dict[int, SharedFile]:
    """Start the workers on the large files that they can read. The keys are places in `origins`."""
    workers = origins[0].spool.workers
    stamped = seen_by_all({i: files[i] for i in sizes if sizes[i] >= MIN_SHARE_BYTES}, workers)
    even = sum(sizes[i] for i in stamped) // (SHARES_PER_THREAD * workers.jobs)
    share_bytes = min(max(even, MIN_SHARE_BYTES), MAX_SHARE_BYTES)
    found = {
        i: _share(file, origins[i], request, max(sizes[i] // share_bytes, 1))
        for i, file in stamped.items()
    }
    return {i: shared for i, shared in found.items() if shared is not None}


def _share(
    stamped: StampedFile, origin: Origin, request: ReadRequest, n_shares: int
) -> SharedFile | None:
    """Read a file's first lines or its Parquet footer here, and hand out the rest."""
    settings, size = request.settings, stamped.stamp.size
    with opened(stamped.path) as file:
        is_packed = file.stream is not file.raw
        if file.format == "Parquet" and not is_packed:
            parquet, schema = columnar.open_parquet(file)
            converter = columnar.BatchConverter.of(schema, origin, request)
            n_groups = parquet.num_row_groups
            runs = np.array_split(range(n_groups), min(n_shares, n_groups) or 1)
            return SharedFile(origin, [_RowGroups(stamped, converter, r.tolist()) for r in runs])
        if file.format != "CSV":
            return None
        can_cut = not (is_packed or settings.escape or settings.skip_footer > CUT_LINES_TRIED)
        can_cut &= checked_codec(settings.encoding).name.startswith(_CUTTABLE_ENCODINGS)
        if not can_cut and size > MAX_SHARE_BYTES:
            return None
        reader = csv_reader.CsvReader.of_stream(file.stream, origin, request, HEAD_PIECE_BYTES)
    cuts: list[int] = []
    if can_cut and all(span.stop <= len(reader.head) for span in request.skipped):
        near = [size * i // n_shares for i in range(1, n_shares)]
        found = origin.spool.workers.each(partial(_row_start, stamped, reader.plan), near)
        head_bytes = len("".join(reader.head).encode())
        cuts = sorted({cut for cut in found if cut and head_bytes < cut < size})
    spans = zip([0, *cuts], [*cuts, None])
    tasks = [_ByteRange(stamped, reader.plan, settings, *span) for span in spans]
    return SharedFile(origin, tasks, reader)
