"""The progress bar, which appears on a terminal once a piece of work turns out to be long."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from nbcli.render.blocks import visible
from nbcli.support.messages import Advance

DELAY_SECONDS = 0.3


@contextmanager
def show_progress(label: str, total: float | None, unit: str) -> Iterator[Advance]:
    """A bar with the rate and the time left."""
    start, done = time.monotonic(), 0.0
    bar: Any = None

    def advance(steps: float, status: str = "") -> None:
        nonlocal done, bar
        done += steps
        elapsed = time.monotonic() - start
        if elapsed < DELAY_SECONDS:
            return
        rate = (
            f"{done / elapsed / 1e6:,.0f} MB/s"
            if unit == "bytes"
            else f"{done / elapsed:,.1f} {unit}/s"
        )
        left = (
            f", {(total - done) * elapsed / done:,.0f} s left"
            if total and 0 < done <= total
            else ""
        )
        if bar is None:
            bar = stack.enter_context(_bar())
            bar.add_task(visible(label), total=total, figures="")
        bar.update(bar.task_ids[0], completed=done, figures=f"{rate}{left}  {visible(status)}")

    with ExitStack() as stack:
        yield advance


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TextColumn("{task.fields[figures]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
