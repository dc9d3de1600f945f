"""Where rows come from: files, folders, patterns, URLs, record batches and tables in memory."""

import glob
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from nbcli.cells.storage import Cells
from nbcli.support.errors import DataError, nearest
from nbcli.support.files import is_url
from nbcli.tables.folders import data_set_parts
from nbcli.tables.opening import label


@dataclass(frozen=True)
class MemoryTable:
    """Columns that are in memory already. `categorical` names those whose numbers are labels."""

    name: str
    names: tuple[str, ...]
    columns: tuple[Cells, ...]
    n_rows: int
    detect_ids: bool = True
    categorical: frozenset[str] = frozenset()


@dataclass(frozen=True)
class BatchSource:
    """A source of Arrow record batches, such as a query. Only one batch is in memory at a time.

    `batches()` is called once, and its generator is closed when reading ends or fails. The first
    batch, which may be empty, names the columns. A column's type may differ between batches.
    """

    name: str
    batches: Callable[[], Generator[Any, None, None]]


Source: TypeAlias = str | Path | MemoryTable | BatchSource


def expand(names: Sequence[str]) -> list[str]:
    """List the files that names, folders and patterns stand for, each one's in sorted order."""
    return [file for name in names for file in (_at_url(name) if is_url(name) else _on_disk(name))]


def _on_disk(name: str) -> list[str]:
    path = Path(name)
    try:
        if name != "-" and path.is_dir():
            files = sorted(file for file in path.rglob("*") if file.is_file())
            return data_set_parts(name, {f.relative_to(path).as_posix(): str(f) for f in files})
        return [name] if name == "-" or path.exists() else _matches(name)
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}.") from error


def _at_url(url: str) -> list[str]:
    from nbcli.tables import urls

    if urls.is_web(url) or urls.status(url):
        return [url]
    if not (files := urls.files_under(url)):
        raise DataError(f"There is no file at {label(url)}.", "Check the address.")
    folder = label(url).rstrip("/") + "/"
    if not label(files[0]).startswith(folder):  # it is a pattern
        return files
    return data_set_parts(label(url), {label(file).removeprefix(folder): file for file in files})


def _matches(pattern: str) -> list[str]:
    found = glob.glob(pattern, recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    if files := sorted(name for name in found if Path(name).is_file()):
        return files
    if any(sign in pattern for sign in "*?["):
        raise DataError(f"No file matches {pattern}.", "Check the pattern and the folder.")
    path = Path(pattern)
    close = nearest(path.name, (other.name for other in path.parent.glob("*")), 0.75)
    hint = f"Did you mean {path.parent / close}?" if close else "Check the name and the folder."
    raise DataError(f"There is no file {pattern}.", hint)
