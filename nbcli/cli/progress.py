"""The progress bar, which appears on a terminal once a piece of work turns out to be long."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from nbcli.render.blocks import visible
from nbcli.support.messages import Advance

DELAY_SECONDS = 0.3


@contextmanager
def show_progress(label: str, total: float | None, unit: str) -> Iterator[Advance]:
    """Show a bar with the time spent and the time left. It keeps moving during a long step."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.DownloadColumn() if unit == "bytes" else progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=3600,  # a fold may take minutes
    )
    task = bar.add_task(visible(label), total=total, status="")
    timer = threading.Timer(DELAY_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda steps, status="": bar.update(task, advance=steps, status=visible(status))
    finally:
        timer.cancel()
        timer.join()
        bar.live.stop()
