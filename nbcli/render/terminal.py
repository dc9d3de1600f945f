"""Blocks as a terminal shows them. A table that is too wide is split, so no number is ever cut."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from nbcli.render.blocks import Block, Cell, Grid, visible

TEXT_WIDTH = 14  # that a column of text is never squeezed below
HEADING_WIDTH = 20  # that a word of a heading may have before it is broken


def to_terminal(blocks: Iterable[Block], console: Console) -> str:
    """Lay out the text to print, with a blank line around each table."""
    with console.capture() as captured:
        previous: Block | None = None
        for block in blocks:
            if previous is not None and Grid in (type(block), type(previous)):
                console.print()
            if isinstance(block, Grid):
                _print_grid(block, console)
            else:
                console.print(_text(block))
            previous = block
    return "".join(line.rstrip(" ") + "\n" for line in captured.get().splitlines())


def _text(cell: Cell | str) -> Text:
    cell = Cell(cell) if isinstance(cell, str) else cell
    below = [("\n" + visible(cell.below), "dim")] if cell.below else []
    return Text.assemble((visible(cell.text), cell.style), *below)


def _print_grid(grid: Grid, console: Console) -> None:
    rows = [[_text(cell) for cell in row] for row in grid.rows]
    header = [_text(name) for name in grid.header]
    least, most = [], []
    for i, kind in enumerate(grid.kinds):
        lines = [line for row in rows if row for line in row[i].plain.split("\n")]
        widest = max(map(cell_len, lines), default=1)
        word = min(max(map(cell_len, header[i].plain.split()), default=0), HEADING_WIDTH)
        least.append(max(min(widest, TEXT_WIDTH) if kind == "t" else widest, word, 1))
        most.append(max(widest, *map(cell_len, header[i].plain.split("\n")), 1))
    if grid.title:
        console.print(_text(Cell(grid.title, "bold")))
    is_tight = sum(least) + len(least) - 1 <= console.width < sum(least) + 2 * len(least) - 2
    gap = 1 if is_tight else 2
    for number, columns in enumerate(column_parts(least, grid.keys, gap, console.width)):
        widths = {i: least[i] for i in columns}
        # Spare room goes to the text first, a character at a time, and then to the headings.
        for kinds in ("t", "nb"):
            while sum(widths.values()) + gap * (len(columns) - 1) < console.width and (
                short := [i for i in columns if grid.kinds[i] in kinds and widths[i] < most[i]]
            ):
                widths[min(short, key=lambda i: most[i] - widths[i])] += 1
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.padding = (0, gap - 1, 0, 0)
        table.width = sum(widths.values()) + gap * (len(columns) - 1)
        for i in columns:
            justify: JustifyMethod = "right" if grid.kinds[i] == "n" else "left"
            table.add_column(header[i], justify=justify, overflow="fold", width=widths[i])
        for row in rows:
            table.add_row(*(row[i] for i in columns if row))
        if number:
            console.print()
        console.print(table, crop=False)
    if grid.footer:
        console.print(_text(Cell(grid.footer, "dim")))


def column_parts(widths: list[int], keys: int, gap: int, room: int) -> Iterator[list[int]]:
    """Share a table's columns among parts that each fit the room."""
    columns = list(range(keys))
    for i in range(keys, len(widths)):
        if len(columns) > keys and sum(widths[c] + gap for c in columns) + widths[i] > room:
            yield columns
            columns = list(range(keys))
        columns.append(i)
    yield columns
