"""Results, to standard output or to a file."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nbcli.cli.session import GateError, closed_pipes
from nbcli.render.blocks import Block, failed_gates, visible
from nbcli.support.files import is_stream, replacing

if TYPE_CHECKING:
    from nbcli.evaluation.measured import Evaluation
    from nbcli.learning.model import TrainedModel

SYNCED_BYTES = 4 << 20  # a larger piece goes to disk at once, while the next is being worked out
_FORMAT_BY_ENDING = {".csv": "csv", ".json": "json", ".md": "markdown"}
# Bars, charts and trees, for a standard output whose encoding is not Unicode.
_PLAIN_DRAWING = str.maketrans("█▉▊▋▌▐▍▎▏▕▇▆▅▄▃▂▁░▒▓├└│─−", "######||||#*+=-._.:#+`|--")


def write(pieces: Iterable[bytes], path: Path | None = None) -> None:
    """Write UTF-8. A file is replaced only after the last piece; a terminal is sent no escapes."""
    if path is not None:
        with replacing(path) as stream:
            for piece in pieces:
                stream.write(piece)
                if len(piece) > SYNCED_BYTES and not is_stream(path):
                    os.fsync(stream.fileno())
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
        **forms: Callable[[], Any],
    ) -> None:
        """Write a result. Then fail if any gates did, even if nobody read it to the end.

        Of the other `forms`, `json` gives plain values, and the rest give bytes.
        """
        from nbcli.render.machine import json_document

        with suppress(BrokenPipeError) if failures else nullcontext():
            if self.style in forms:
                result = forms[self.style]()
                write([json_document(result) if self.style == "json" else result], self.path)
            else:
                # A job summary is read without standard error, so Markdown names the failed gates.
                failed = failed_gates(failures if self.style == "markdown" else ())
                show([*blocks(), *failed], self.style, self.path)
        if failures:
            raise GateError(*failures)


def emit_overview(
    model: "TrainedModel", verb: str, path: Path, style: str, held: "Evaluation | None" = None
) -> None:
    """Say what a model that was just saved is, how it decides, and how it did on held-out rows."""
    from nbcli.explaining.description import Overview
    from nbcli.render.overview import overview_blocks, overview_csv, overview_fields

    overview = Overview(model)
    Output(style=style).emit(
        lambda: overview_blocks(overview, held, verb, str(path)),
        json=lambda: overview_fields(overview, held, str(path)),
        csv=lambda: overview_csv(overview, held),
    )
