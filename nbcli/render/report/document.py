"""Sections of charts and blocks, as HTML. The template escapes every text."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import jinja2
import matplotlib
from markupsafe import Markup

from nbcli import __version__
from nbcli.render.blocks import Cell, Grid, left_out, visible
from nbcli.render.models import SHOW_ALL
from nbcli.render.report.marks import Chart
from nbcli.render.terminal import TEXT_WIDTH, column_parts
from nbcli.support.frozen import frozen

MAX_TABLE_ROWS = 250
PAPER_WIDTH = 125  # characters of a table, in small print
# What a tag can do without: the ids of groups, which would repeat from chart to chart, the prefix
# of links, digits that no screen shows, and the fonts, which the page chooses.
_UNNEEDED = re.compile(r'(?<=<g) id="[^"]*"|xlink:|(?<=\.\d\d)\d+|font-family:[^;"]*;? ?')
_ELEMENT = Markup(
    '<svg viewBox="0 0 {:.2f} {:.2f}" style="--width: {:.0f}px" role="img" aria-label="{}" '
    'aria-describedby="{}-caption">{}'
)


@frozen
class Folded:
    """Tables that are hidden until the reader asks for them."""

    summary: str
    parts: Sequence[Grid | Cell]


Part = Chart | Grid | Cell | Folded


@frozen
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
    environment.globals |= {"inline": _inline, "next_name": names.__next__, "parts_of": _parts}
    environment.filters["cell"] = lambda cell: Cell(cell) if isinstance(cell, str) else cell
    environment.filters["kind"] = lambda part: type(part).__name__
    return environment.get_template("page.html").render(
        title=title,
        summary=summary,
        sections=[section for section in sections if section.parts],
        version=__version__,
    )


def _with_visible_controls(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _parts(grid: Grid) -> Iterator[Grid]:
    """Keep as many rows as people will read, and split a table that is too wide for paper."""
    rows, hidden = grid.rows[:MAX_TABLE_ROWS], len(grid.rows) - MAX_TABLE_ROWS
    rest = left_out(hidden, "row", "the command prints all with --format json")
    footer = f"{grid.footer} {rest}".replace(SHOW_ALL, "the command prints all with --all")
    widths = [TEXT_WIDTH if kind == "t" else 1 for kind in grid.kinds]
    for row in rows:
        for i, cell in enumerate(row):
            if grid.kinds[i] == "n":
                widths[i] = max(widths[i], len(cell if isinstance(cell, str) else cell.text))
    for columns in column_parts(widths, grid.keys, 2, PAPER_WIDTH):
        header, kinds = [grid.header[i] for i in columns], "".join(grid.kinds[i] for i in columns)
        part = [[row[i] for i in columns if row] for row in rows]
        yield Grid(header, kinds, part, grid.keys, grid.title, footer)


def _inline(chart: Chart, name: str) -> Markup:
    """Write a chart as SVG. `name` keeps its ids apart from those of the page's other charts."""
    figure, buffer = chart.axes.figure, io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.canvas.print_figure(buffer, format="svg")
    body = buffer.getvalue().partition("</defs>")[2]  # after the date and the global style
    # Matplotlib has escaped every text, so angle brackets hold only its own tags.
    body = re.sub(r"\s*<[^>]*>", lambda tag: " ".join(_UNNEEDED.sub("", tag[0]).split()), body)
    width, height = figure.bbox.size
    return _ELEMENT.format(width, height, width, visible(chart.title), name, Markup(body))
