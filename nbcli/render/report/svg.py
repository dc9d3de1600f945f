"""A chart as an SVG element of a page."""

import io
import re

import matplotlib
from markupsafe import Markup

from nbcli.render.blocks import visible
from nbcli.render.report.canvas import Chart

# What a tag can do without: the ids of groups, which would repeat from chart to chart, the prefix
# of links, digits that no screen shows, and the fonts, which the page chooses.
_UNNEEDED = re.compile(r'(?<=<g) id="[^"]*"|xlink:|(?<=\.\d\d)\d+|font-family:[^;"]*;? ?')
_ELEMENT = Markup(
    '<svg viewBox="0 0 {:.2f} {:.2f}" style="--width: {:.0f}px" role="img" aria-label="{}" '
    'aria-describedby="{}-caption">{}'
)


def inline(chart: Chart, name: str) -> Markup:
    """Write a chart as SVG. `name` keeps its ids apart from those of the page's other charts."""
    figure, buffer = chart.axes.figure, io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.canvas.print_figure(buffer, format="svg")
    body = buffer.getvalue().partition("</defs>")[2]  # after the date and the global style
    # Matplotlib has escaped every text, so angle brackets hold only its own tags.
    body = re.sub(r"\s*<[^>]*>", lambda tag: " ".join(_UNNEEDED.sub("", tag[0]).split()), body)
    width, height = figure.bbox.size
    return _ELEMENT.format(width, height, width, visible(chart.title), name, Markup(body))
