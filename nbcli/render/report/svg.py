"""A chart as an element of a page."""

import io
import re
from xml.etree import ElementTree

from markupsafe import Markup

from nbcli.render.blocks import visible
from nbcli.render.report.canvas import Chart

_REFERENCE = re.compile(r"(?:^|(?<=^url\())#([^)]+)")
_SPARE_DIGITS = re.compile(r"(?<=\.\d\d)\d+")


def inline(chart: Chart, name: str) -> Markup:
    """Write a chart as SVG, with no date or global style.

    Every id starts with `name`, and `name`-caption is that of the element that describes it.
    """
    figure, buffer = chart.axes.figure, io.BytesIO()
    figure.canvas.print_figure(buffer, format="svg")
    root = ElementTree.fromstring(buffer.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
    _rename(root, name)
    for element in root.iter():
        _shrink(element)
    width = round(figure.bbox.width)
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "style": f"--width: {width}px",
        "role": "img",
        "aria-label": visible(chart.title),
        "aria-describedby": f"{name}-caption",
    }
    # ElementTree has escaped every text and attribute.
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _rename(root: ElementTree.Element, name: str) -> None:
    """Number the ids that something refers to, and drop the rest."""
    ids: dict[str, str] = {}

    def renamed(found: re.Match[str]) -> str:
        return "#" + ids.setdefault(found[1], f"{name}-{len(ids)}")

    for element in root.iter():
        for key in ("href", "clip-path"):
            if key in element.attrib:
                element.set(key, _REFERENCE.sub(renamed, element.attrib[key]))
    for element in root.iter():
        if (old := element.attrib.pop("id", None)) in ids:
            element.set("id", ids[old])


def _shrink(element: ElementTree.Element) -> None:
    """Drop indentation, digits that no screen shows, and the fonts, which the page chooses."""
    element.tail = None
    if element.tag != "text":
        element.text = None
    for key, value in element.items():
        if key in ("d", "x", "y", "transform"):
            element.set(key, " ".join(_SPARE_DIGITS.sub("", value).split()))
        elif key == "style":
            element.set(key, re.sub(r"font-family:[^;]*;? ?", "", value))
