"""The progress bar, which appears on a terminal once a piece of work turns out to be long."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from nbcli.render.blocks import visible
from nbcli.support.messages import Advance

DELAY_SECONDS = 0.3


@contextmanager
def show_progress(label: str, total: float | None, unit: str) -> Iterator[Advance]:
    """Show a bar with the rate and the time left. Several threads may advance it."""
    start, done, lock = time.monotonic(), 0.0, threading.Lock()
    done_at = start
    bar: Any = None

    def advance(steps: float, status: str = "") -> None:
        nonlocal done, done_at, bar
        with lock:
            now = time.monotonic()
            done, done_at = done + steps, now if steps else done_at
            if now - start < DELAY_SECONDS:
                return
            if bar is None:
                bar = stack.enter_context(_bar())
                bar.add_task(visible(label), total=total, figures="")
            pace = figures(done, total, unit, done_at - start, now - done_at)
            bar.update(bar.task_ids[0], completed=done, figures=f"{pace}  {visible(status)}")

    with ExitStack() as stack:
        yield advance


def figures(done: float, total: float | None, unit: str, taken: float, since: float = 0.0) -> str:
    """Write the rate and the time left, if `done` took so many seconds, that long `since`.

    >>> figures(2, 10, "folds", 50), figures(3e6, None, "bytes", 1)
    ('25 s each, 3 min 20 s left', '3 MB/s')
    """
    if not (done and taken):
        return ""
    rate = f"{done / taken:,.1f} {unit}/s" if done >= taken else f"{duration(taken / done)} each"
    rate = f"{done / taken / 1e6:,.0f} MB/s" if unit == "bytes" else rate
    if not total or done > total:
        return rate
    return f"{rate}, {duration(max((total - done) * taken / done - since, 0))} left"


def duration(seconds: float) -> str:
    """Write a time in its two largest units.

    >>> duration(59.6), duration(7500)
    ('1 min 0 s', '2 h 5 min')
    """
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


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
