"""Writing a file so that a failure loses nothing."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nbcli.support.errors import NbcliError, UsageError


def is_url(name: str) -> bool:
    """Tell a URL such as s3://bucket/key from a path. A drive's one letter is no scheme."""
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name) is not None


def check_output(output: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    if output is None:
        return
    if str(output) == "-":
        raise UsageError("This output cannot go to standard output.", "Name a file.")
    if output.suffix.lower() in (".gz", ".parquet", ".xls", ".xlsx"):
        raise UsageError(
            f"nbcli writes no {output.suffix} files, so {output} would mislead.",
            "Name it otherwise.",
        )
    if output.is_dir():
        raise NbcliError(f"The output {output} is a folder.", "Name a file inside it.")
    if not output.parent.is_dir():
        raise NbcliError(f"Cannot write {output}: there is no folder {output.parent}.")
    for source in filter(None, inputs):
        if source == "-":
            same = output.is_file() and os.path.samestat(os.fstat(0), output.stat())
        elif output.is_file() and Path(source).exists():
            same = output.samefile(source)
        else:
            same = output.resolve() == Path(source).resolve()
        if same:
            raise NbcliError(
                f"The output {output} would replace {source}, which this command also uses.",
                hint="Choose another name for the output.",
            )


def relative(name: str, folder: Path) -> str:
    """A file's name as seen from a folder, fit to be written down. Standard input stays -."""
    if name == "-" or is_url(name):
        return name
    try:
        path = Path(os.path.relpath(Path(name).absolute(), folder))
    except ValueError:  # on another drive
        path = Path(name).absolute()
    return os.fsencode(path.as_posix()).decode(errors="replace")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only when all of them are on disk."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()  # write through a link, not over it
        draft = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NbcliError(
            f"Cannot write {path}: {error.strerror or error}.",
            hint="Any earlier file of that name is unchanged.",
        ) from error
