"""Standard error and the exit status: notices, warnings, progress and the one error handler."""

import errno
import logging
import os
import shutil
import signal
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import typer

from nbcli.render.blocks import visible
from nbcli.support import messages
from nbcli.support.errors import NbcliError, NbcliWarning, UsageError

_COLOURS = {"Note": "cyan", "Warning": "yellow", "Error": "red", "Failed": "red"}


class GateError(Exception):
    """Gates failed. Each argument says by how much."""


@contextmanager
def closed_pipes() -> Iterator[None]:
    """Raise BrokenPipeError for a write to a pipe that nobody reads. Windows reports EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from None
        raise


def say(kind: str, text: str) -> None:
    """Write a message on standard error. In a log it is one line, to be searched for."""
    line = f"{kind}: {visible(text)}"
    if sys.stderr.isatty():
        width = max(shutil.get_terminal_size().columns, 40)
        line = textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
        if not os.environ.get("NO_COLOR"):
            line = typer.style(kind, _COLOURS.get(kind), bold=True) + line.removeprefix(kind)
    with suppress(BrokenPipeError), closed_pipes():
        print(line, file=sys.stderr, flush=True)


class _MessageHandler(logging.Handler):
    """Shows each notice and warning once, however many folds or models give rise to it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def once(self, kind: str, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            say(kind, text)

    def emit(self, record: logging.LogRecord) -> None:
        self.once("Note", record.getMessage())

    def warn(self, message: Warning | str, *_: Any, **__: Any) -> None:
        self.once("Warning", str(message))


@contextmanager
def session(quiet: bool, strict: bool) -> Iterator[None]:
    """Run a command: show what the library says, and turn what it raises into an exit status."""
    try:
        with ExitStack() as stack:
            _install_handlers(stack, quiet, strict)
            yield
    except GateError as failed:
        _flush_stdout()
        for failure in failed.args:
            say("Failed", f"{failure}.")
        raise typer.Exit(3) from None
    except NbcliWarning as warning:
        say("Error", f"{warning} (--strict makes this warning an error.)")
        raise typer.Exit(1) from None
    except NbcliError as error:
        say("Error", error.message)
        if error.hint:
            say("Hint", error.hint)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except (OSError, MemoryError) as error:
        _flush_stdout()
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(0) from None
        is_memory = isinstance(error, MemoryError)
        say("Error", "There is not enough memory; try --jobs 1." if is_memory else f"{error}.")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None


def _flush_stdout() -> None:
    """Flush standard output, or detach it, so that Python's flush at exit cannot fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _install_handlers(stack: ExitStack, quiet: bool, strict: bool) -> None:
    handler = _MessageHandler()
    stack.enter_context(warnings.catch_warnings())
    warnings.simplefilter("error" if strict else "always", NbcliWarning)
    warnings.showwarning = handler.warn
    if not quiet:
        stack.callback(messages.logger.setLevel, messages.logger.level)
        stack.callback(messages.logger.removeHandler, handler)
        messages.logger.setLevel(logging.INFO)
        messages.logger.addHandler(handler)
    if not quiet and sys.stderr.isatty():
        from nbcli.cli.progress import show_progress

        stack.callback(messages.display.reset, messages.display.set(show_progress))
    if threading.current_thread() is threading.main_thread():
        # Leaving by an exception removes a half-written file and stops a local cluster.
        earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, earlier)
