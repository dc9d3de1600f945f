"""Sections of charts and blocks, as HTML. The template escapes every text."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import jinja2
from markupsafe import Markup

from nbcli import __version__
from nbcli.render.blocks import Cell, Grid, left_out, visible
from nbcli.render.reliance import SHOW_ALL
from nbcli.render.report.canvas import WIDTH, Chart
from nbcli.render.report.svg import inline
from nbcli.render.terminal import TEXT_WIDTH, column_parts

MAX_TABLE_ROWS = 250
PAPER_WIDTH = 125  # characters of a table, in small print


@dataclass(frozen=True)
class Folded:
    """Tables that are hidden until the reader asks for them."""

    summary: str
    parts: Sequence[Grid | Cell]


Part = Chart | Grid | Cell | Folded


@dataclass(frozen=True)
class Section:
    """A heading with what is under it. An empty section is left out. `link` is a shorter title."""

    title: str
    parts: Sequence[Part]
    link: str = ""


def document(title: str, summary: Iterable[Cell], sections: Iterable[Section]) -> str:
    """Write the whole page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_with_visible_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    names = (f"chart{number}" for number in itertools.count(1))
    environment.globals |= {"inline": inline, "next_name": names.__next__, "parts_of": _parts}
    environment.filters["cell"] = lambda cell: Cell(cell) if isinstance(cell, str) else cell
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.tests["wide"] = _is_wide
    return environment.get_template("page.html").render(
        title=title,
        summary=summary,
        sections=[section for section in sections if section.parts],
        version=__version__,
    )


def _with_visible_controls(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _is_wide(part: Chart | Grid) -> bool:
    """Whether a part needs both columns of the page."""
    if isinstance(part, Chart):
        return part.axes.figure.bbox.width > 1.3 * WIDTH
    return len(part.header) > 6


def _parts(grid: Grid) -> Iterator[Grid]:
    """Split a table that is too wide for paper. Each part repeats the first columns."""
    grid = _trimmed(grid)
    widths = [TEXT_WIDTH if kind == "t" else 1 for kind in grid.kinds]
    for row in grid.rows:
        for i, cell in enumerate(row):
            if grid.kinds[i] == "n":
                widths[i] = max(widths[i], len(cell if isinstance(cell, str) else cell.text))
    for columns in column_parts(widths, grid.keys, 2, PAPER_WIDTH):
        yield replace(
            grid,
            header=[grid.header[i] for i in columns],
            kinds="".join(grid.kinds[i] for i in columns),
            rows=[[row[i] for i in columns if row] for row in grid.rows],
        )


def _trimmed(grid: Grid) -> Grid:
    """Keep as many rows of a table as people will read."""
    hidden = len(grid.rows) - MAX_TABLE_ROWS
    rest = left_out(hidden, "row", "the command prints all with --format json")
    footer = f"{grid.footer} {rest}".replace(SHOW_ALL, "the command prints all with --all")
    return replace(grid, rows=grid.rows[:MAX_TABLE_ROWS], footer=footer.strip())
