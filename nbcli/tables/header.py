"""From a text's layout to its columns' names, and to a plan for parsing them."""

import unicodedata

from nbcli.cells import arrow
from nbcli.support.errors import DataError, counted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.blocks import blocks
from nbcli.tables.dialect import Dialect
from nbcli.tables.layout import Layout, is_numeral
from nbcli.tables.origin import Origin
from nbcli.tables.parsing import ParseForm, ReadPlan, form_of
from nbcli.tables.selection import Needs


def header_of(
    layout: Layout, head: str, origin: Origin, needs: Needs, dialect: Dialect
) -> list[str]:
    """List the name that the file gives each column, or "", and say what was skipped."""
    name = origin.name
    start = layout.header.start if layout.header else layout.start
    place = f"{origin.unit} {(line := head.count(chr(10), 0, start) + 1)}"
    if layout.titles:
        title = shown(" ".join(filter(None, _restored(layout.titles[0].cells, dialect))), 40)
        rows = counted(len(layout.titles), "row")
        notice(f"{name}: the table starts on {place}. Skipped {rows} above it: {title}.")
    if layout.header is None:
        return _numbered(layout, name, needs)
    names = _restored(layout.header.cells, dialect)
    if layout.underlined:
        notice(f"{name}: skipped the row of dashes below the header.")
    for _ in blocks([head[start : layout.start].encode()], name, layout.delimiter, line):
        pass  # raises if a quote in the header is not closed
    if needs.schema is None and 2 * sum(map(is_numeral, names)) >= layout.header.filled:
        notice(f"{name}: the header on {place} looks like data. If it is, pass --no-header.")
    tidy = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in names]
    if layout.row_names:
        is_certain = layout.delimiter == "\t" or (layout.header.quoted and layout.body[0].quoted)
        (notice if is_certain else warn)(
            f"{name}: each row has one cell more than the header, so its first is read as the "
            "row's name, as R writes it. If it is not, give every column a name."
        )
        return ["", *tidy]
    return tidy + [""] * (layout.width - len(names))


def _restored(cells: list[str], dialect: Dialect) -> list[str]:
    return dialect.restored(arrow.strings(cells)).to_pylist() if dialect.hides else cells


def _numbered(layout: Layout, name: str, needs: Needs) -> list[str]:
    """Name the columns of a file with no header: as the model does, or else by position."""
    schema, width = needs.schema, layout.width
    reach = max(
        i + 1 for row in layout.sample for i, cell in enumerate(row[:width]) if cell or not i
    )
    if schema is None:
        return [f"column_{i + 1}" for i in range(reach)] + [""] * (width - reach)
    names = list(schema.columns)
    if width == len(names) - 1 and schema.label_column:
        names.remove(schema.label_column)
    if not reach <= len(names) <= width:
        raise DataError(
            f"{name} has {counted(width, 'column')} and no header, but the model was trained on "
            f"{len(names):,}.",
            hint="Give the same columns in the same order, with or without the target.",
        )
    return names + [""] * (width - len(names))


def plan_of(
    layout: Layout,
    header: list[str],
    origin: Origin,
    needs: Needs,
    dialect: Dialect,
    is_large: bool,
) -> ReadPlan:
    """Choose the columns to parse, and the form of each. A small file is parsed as words."""
    named = max((i + 1 for i, name in enumerate(header) if name), default=0)
    wanted = needs.wanted(origin.names[: max(named, 1)])
    forms: dict[int, ParseForm] = {}
    decimal: str | None = needs.settings.decimal
    sample = layout.sample
    for i, name in enumerate(origin.names):
        if is_large and wanted.get(name) is False:
            forms[i], decimal = form_of([row[i] for row in sample if i < len(row)], decimal)
        elif name in wanted or not header[i]:
            forms[i] = "words"
    forms = forms or {0: "words"}
    return ReadPlan(
        origin.name, layout.delimiter, layout.width, named, forms, decimal or ".", dialect
    )
