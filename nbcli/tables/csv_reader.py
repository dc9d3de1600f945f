"""Reading CSV text: its first lines give the layout, and then it is parsed a block at a time."""

import io
import itertools
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from nbcli.support import limits
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.blocks import blocks, too_long
from nbcli.tables.decoding import decoded
from nbcli.tables.dialect import Dialect, has_single_quotes
from nbcli.tables.first_rows import description_rows, header_is_data, is_unlike
from nbcli.tables.layout import Layout, find_layout, is_numeral
from nbcli.tables.origin import Chunk, Origin
from nbcli.tables.parsing import ParseForm, ParsePlan, form_of, is_filled, parse, too_many_cells
from nbcli.tables.request import ReadRequest
from nbcli.tables.row_checks import check_rows
from nbcli.tables.trimming import Ending, without_footer, without_lines

BLOCK_BYTES = 2 << 20
HEAD_BYTES = 1 << 18


class CsvReader:
    """Finds a text's layout at once. Its rows are then parsed here, or by a cluster's workers.

    Its `pieces` are UTF-8 that the `dialect` has rewritten as ordinary CSV.
    """

    def __init__(
        self, pieces: Iterable[bytes], origin: Origin, request: ReadRequest, dialect: Dialect
    ) -> None:
        self.origin, self.request, self.ending = origin, request, Ending()
        settings, name = request.settings, origin.name
        pieces = without_lines(pieces, request.skipped)
        pieces = without_footer(pieces, settings.skip_footer, self.ending)
        self.head, read, is_large = _head(pieces, name)
        self._pieces = itertools.chain(read, pieces)
        self._dialect = dialect
        self._layout = layout = self._find_layout()
        if layout.titles:
            title = shown(" ".join(filter(None, dialect.restored(layout.titles[0].cells))), 40)
            notice(
                f"{name}: the table starts on {origin.unit} {layout.first_line}. "
                f"Skipped {counted(len(layout.titles), 'row')} above it: {title}."
            )
        header = self._header_names() if layout.header else self._numbered_names()
        self._header = header + [""] * (layout.width - len(header))
        origin.names = request.names(self._header, origin.where(layout.first_line))
        origin.delimiter = layout.delimiter
        origin.ids = frozenset(origin.names[: layout.row_names])
        if layout.header and not settings.skip_rows:
            described = description_rows(origin, layout, request.model is not None)
            self._layout = layout.without(described)
        self.plan = self._plan(is_large)
        origin.parsed = frozenset(self.plan.forms)

    @classmethod
    def of_stream(
        cls,
        stream: io.BufferedReader,
        origin: Origin,
        request: ReadRequest,
        piece_bytes: int | None = None,
    ) -> "CsvReader":
        """Start on a CSV file."""
        dialect, origin.unit = Dialect.of(request.settings), "line"
        start = stream.peek().replace(b"\0", b"").decode("ascii", "ignore")
        if dialect.quote == '"' and has_single_quotes(start):
            notice(f"{origin.name}: the cells are in single quotes. --quote none keeps the quotes.")
            escape = dialect.escape or ("\\" if "\\'" in start else None)
            dialect = replace(dialect, quote="'", escape=escape)
        raw = iter(partial(stream.read, piece_bytes or BLOCK_BYTES), b"")
        text = decoded(raw, origin.name, request.settings.encoding)
        return cls(dialect.ordinary(text), origin, request, dialect)

    def _find_layout(self) -> Layout:
        """Find the layout. The first row is the header, unless it is plainly data."""
        request, name, model = self.request, self.origin.name, self.request.model
        find = partial(find_layout, self.head, name, self._dialect.delimiter)
        layout = find(not request.settings.no_header, request.is_known)
        if not layout.header or request.keeps_all_rows or request.asked_for(layout.header.cells):
            return layout
        if model is None:
            is_data = header_is_data(layout.header, layout.body)
        else:
            numbered = [f"column_{i + 1}" for i in range(len(model.columns) or 1)]
            is_data = list(model.columns) == numbered and not is_unlike(layout.header, layout.body)
        if not is_data:
            return layout
        notice(
            f"{name}: the first row is data, so the columns are numbered, as with --no-header. "
            "If it is the header, pass --skip-rows none."
        )
        return find(False)

    def _header_names(self) -> list[str]:
        """List the name that the header gives each column, or ""."""
        name, layout, header = self.origin.name, self._layout, self._layout.header
        assert header is not None
        if layout.below_header:
            notice(f"{name}: skipped the row of dashes below the header.")
        text = "".join(self.head[header.line - 1 : header.last_line]).encode()
        list(blocks([text], name, layout.delimiter, header.line))  # refuses an unclosed quote
        names = self._dialect.restored(header.cells)
        if self.request.model is None and 2 * sum(map(is_numeral, names)) >= header.filled:
            place = f"{self.origin.unit} {header.line}"
            notice(f"{name}: the header on {place} looks like data. If it is, pass --no-header.")
        if layout.row_names:
            is_certain = layout.delimiter == "\t" or (header.quoted and layout.body[0].quoted)
            (notice if is_certain else warn)(
                f"{name}: each row has one cell more than the header, so its first is read as the "
                "row's name, as R writes it. If it is not, give every column a name."
            )
            names = ["", *names]
        return [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in names]

    def _numbered_names(self) -> list[str]:
        """Name the columns of a file with no header: as the model does, or else by position."""
        model, width = self.request.model, self._layout.width
        reach = min(max(row.reach for row in self._layout.body), width)
        if model is None:
            return [f"column_{i + 1}" for i in range(reach)]
        names = list(model.columns)
        if width == len(names) - 1 and model.label_column:
            names.remove(model.label_column)
        if not reach <= len(names) <= width:
            raise DataError(
                f"{self.origin.name} has {counted(width, 'column')} and no header, but the model "
                f"was trained on {len(names):,}.",
                hint="Give the same columns in the same order, with or without the target.",
            )
        return names

    def _plan(self, is_large: bool) -> ParsePlan:
        """Choose the columns to parse, and the form of each. A small file is parsed as words."""
        names, layout, request = self.origin.names, self._layout, self.request
        named = max((i + 1 for i, name in enumerate(self._header) if name), default=0)
        wanted = request.wanted(names[: max(named, 1)])
        forms: dict[str, ParseForm] = {}
        decimal: str | None = request.settings.decimal
        for i, name in enumerate(names):
            if is_large and wanted.get(name) is False:
                sample = [row.cells[i] for row in layout.body if i < len(row.cells)]
                forms[name], decimal = form_of(sample, decimal)
            elif name in wanted or not self._header[i]:
                forms[name] = "words"
        return ParsePlan(
            self.origin.name,
            layout.delimiter,
            tuple(names),
            named,
            forms or {names[0]: "words"},
            decimal or ".",
            self._dialect,
            (range(1, layout.lines_above + 1), *request.skipped),
        )

    def chunks(self) -> Iterator[Chunk]:
        """Read the text here, have the workers parse its blocks, and then check the whole."""
        plan = self.plan
        yield from self.origin.spool.workers.map(partial(parse, plan), plan.blocks(self._pieces))
        self.finish()

    def finish(self) -> None:
        """Check the rows as a whole, once the origin has them all."""
        self._drop_empty_unnamed_columns()
        check_rows(self.origin, self.request, self.ending)

    def _drop_empty_unnamed_columns(self) -> None:
        """Also refuse a few cells past the last name, which are rows with too many cells."""
        origin, header, named = self.origin, self._layout.header, self.plan.named
        for i, name in enumerate(self.plan.names):
            if self._header[i]:
                continue
            if not (filled := origin.find(name, is_filled)).count:
                origin.names.remove(name)
                continue
            is_rare = 2 * filled.count <= origin.n_rows
            if header and i >= named and (is_rare or i >= len(header.cells)):
                raise too_many_cells(origin.where(filled.first[0]), i + 1, named)


def _head(pieces: Iterator[bytes], name: str) -> tuple[list[str], list[bytes], bool]:
    """Read the first whole lines. Also return the pieces read, and whether more lines follow."""
    data, read, end = bytearray(), [], 0
    for piece in pieces:
        data += piece
        read.append(piece)
        if end := data.find(b"\n", HEAD_BYTES) + 1:
            for _ in range(8):  # a wide table shows its layout only in several lines
                end = data.find(b"\n", end) + 1 or end
            break
        if len(data) > limits.ROW_BYTES + HEAD_BYTES:
            raise too_long(name, data.count(b"\n") + 1)
    return io.StringIO(data[: end or None].decode()).readlines(), read, bool(end)
