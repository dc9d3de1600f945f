"""Blocks as GitHub's Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from nbcli.render.blocks import Block, Cell, visible

_MARKS = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\w):(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def to_markdown(blocks: Iterable[Block]) -> str:
    """Write the blocks with a blank line between them."""
    return "\n\n".join(paragraph for block in blocks for paragraph in _paragraphs(block)) + "\n"


def escaped(text: str) -> str:
    r"""Escape a text, so that Markdown shows it as it is.

    >>> print(escaped("<b>*a*|log_loss"))
    &lt;b&gt;\*a\*\|log_loss
    """
    return _MARKS.sub(r"\\\g<0>", visible(text)).translate(_ENTITIES)


def _paragraphs(block: Block) -> Iterator[str]:
    if isinstance(block, Cell):
        yield _cell(block)
        return
    if block.title:
        yield f"**{escaped(block.title)}**"
    rule = "|" + "|".join("---:" if kind == "n" else "---" for kind in block.kinds) + "|"
    lines = [_line(row, block.kinds) for row in block.rows if row]
    yield "\n".join([_line(block.header, "t" * len(block.kinds)), rule, *lines])
    if block.footer:
        yield escaped(block.footer)


def _line(cells: Sequence[Cell | str], kinds: str) -> str:
    return "| " + " | ".join(map(_cell, cells, kinds)) + " |"


def _cell(cell: Cell | str, kind: str = "t") -> str:
    cell = Cell(cell) if isinstance(cell, str) else cell
    text = escaped(cell.text) if kind == "t" else cell.text.strip()
    text = f"**{text}**" if "bold" in cell.style and text.strip() else text
    return f"{text} {escaped(cell.below)}" if cell.below else text
