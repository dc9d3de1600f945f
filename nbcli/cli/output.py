"""Results, to standard output or to a file."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from nbcli.cli.session import GateError, closed_pipes
from nbcli.render.blocks import Block, Cell, visible
from nbcli.support.files import replacing

if TYPE_CHECKING:
    from nbcli.evaluation.measured import Evaluation
    from nbcli.learning.model import TrainedModel

_FORMAT_BY_ENDING = {".csv": "csv", ".json": "json", ".md": "markdown"}
# Bars, charts and trees, for a standard output whose encoding is not Unicode.
_PLAIN_DRAWING = str.maketrans("█▉▊▋▌▐▍▎▏▕▇▆▅▄▃▂▁░▒▓├└│─−", "######||||#*+=-._.:#+`|--")


def write(pieces: Iterable[bytes], path: Path | None = None) -> None:
    """Write UTF-8. A file is replaced only after the last piece; a terminal is sent no escapes."""
    if path is not None:
        with replacing(path) as stream:
            stream.writelines(pieces)
        return
    for piece in pieces:
        if sys.stdout.isatty():
            piece = re.sub("[^\n]+", lambda line: visible(line[0]), piece.decode()).encode()
        _send(piece)


def _send(content: bytes) -> None:
    with closed_pipes():
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def show(blocks: Iterable[Block], style: str, path: Path | None = None) -> None:
    """Write a result for people, as a table or as Markdown."""
    if style == "markdown":
        from nbcli.render.markdown import to_markdown

        write([to_markdown(blocks).encode()], path)
        return
    from rich.console import Console

    from nbcli.render.terminal import to_terminal

    if path is not None:
        write([to_terminal(blocks, Console(width=100, color_system=None)).encode()], path)
        return
    console = Console(highlight=False)
    text = to_terminal(blocks, console)
    if console.options.ascii_only:
        text = text.translate(_PLAIN_DRAWING)
    # Redirected, a table is UTF-8 as the other formats are, so that no user's text is lost.
    _send(text.encode(console.encoding if sys.stdout.isatty() else "utf-8", "replace"))


class Output(NamedTuple):
    """Where a result goes: in a `style` to a `path` or standard output, and to an HTML `report`."""

    path: Path | None = None
    style: str = "table"
    report: Path | None = None

    @classmethod
    def of(cls, path: Path | None, style: str | None, report: Path | None = None) -> "Output":
        """Read the flags. With no --format, the format follows from the file's ending."""
        style = style or _FORMAT_BY_ENDING.get(path.suffix.lower() if path else "", "table")
        return cls(None if path == Path("-") else path, style, report)

    def emit(
        self,
        blocks: Callable[[], Iterable[Block]],
        failures: Sequence[str] = (),
        **encoders: Callable[[], bytes],
    ) -> None:
        """Write a result. Then fail if any gates did, even if nobody read it to the end."""
        with suppress(BrokenPipeError) if failures else nullcontext():
            if self.style in encoders:
                write([encoders[self.style]()], self.path)
            else:
                # A job summary is read without standard error, so Markdown names the failed gates.
                named = failures if self.style == "markdown" else ()
                failed = [Cell(f"Failed: {failure}.", "bold") for failure in named]
                show([*blocks(), *failed], self.style, self.path)
        if failures:
            raise GateError(*failures)


def emit_overview(
    model: "TrainedModel", verb: str, path: Path, style: str, held: "Evaluation | None" = None
) -> None:
    """Say what a model that was just saved is, how it decides, and how it did on held-out rows."""
    from nbcli.explaining.description import Overview
    from nbcli.render import promises
    from nbcli.render.machine import json_document
    from nbcli.render.overview import overview_blocks, overview_csv, overview_json

    summary = Overview(model)

    def blocks() -> list[Block]:
        *described, saved_to = overview_blocks(summary, verb, str(path))
        return [*described, *promises.training_blocks(model, held), saved_to]

    def as_json() -> bytes:
        fields = msgspec.json.decode(overview_json(summary, str(path)))
        return json_document(fields | promises.training_fields(model, held))

    def as_csv() -> bytes:
        return promises.training_csv(model, held) or overview_csv(summary)

    Output(style=style).emit(blocks, json=as_json, csv=as_csv)
