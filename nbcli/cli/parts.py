"""A prediction whose parts a cluster's workers write, so that its bytes do not pass through here.

Each batch goes to a file in a hidden folder beside the output. Once the sizes before it are known,
a worker copies it to its place in the output's draft.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from nbcli.cli.output import write
from nbcli.learning.predict import Scored
from nbcli.support.files import is_stream, replacing
from nbcli.support.parallel import Workers

Finish = Callable[[Scored], Any]


class _Part(NamedTuple):
    path: Path
    size: int


def write_in_parts(
    pieces: Callable[[Finish], Iterable[Any]], finish: Finish, workers: Workers, path: Path | None
) -> None:
    """Write `pieces(finish)`, in which `finish` turns each batch into bytes on a worker.

    `pieces` may change what the first batch gives and add bytes, but must pass the rest on.
    """
    if workers.client is None or path is None or is_stream(path):
        write(pieces(finish), path)
        return
    with replacing(path) as stream:
        draft = Path(stream.name)
        folder = draft.with_suffix(".parts")
        folder.mkdir()  # `replacing` removes it with the draft
        if all(workers.on_each(partial(_can_write, draft, folder)).values()):
            finish = partial(_saved, finish, folder)
        for part in workers.map(partial(_copy, draft), _placed(pieces(finish), stream)):
            part.unlink()


def _can_write(*paths: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in paths)


def _saved(finish: Finish, folder: Path, scored: Scored) -> bytes | _Part:
    content: bytes = finish(scored)
    if not scored.batch.start:
        return content
    # A task may run twice when a worker seems lost, so each run has a file of its own.
    part = _Part(folder / f"{scored.batch.start}-{os.urandom(4).hex()}", len(content))
    part.path.write_bytes(content)
    return part


def _placed(pieces: Iterable[bytes | _Part], stream: BinaryIO) -> Iterator[tuple[Path, int]]:
    """Write the pieces that are bytes, and yield each part with the offset that it belongs at."""
    for piece in pieces:
        if isinstance(piece, _Part):
            yield piece.path, stream.tell()
            stream.seek(piece.size, os.SEEK_CUR)
        else:
            stream.write(piece)


def _copy(draft: Path, placed: tuple[Path, int]) -> Path:
    part, offset = placed
    with part.open("rb") as source, draft.open("r+b") as target:
        target.seek(offset)
        shutil.copyfileobj(source, target)
        target.flush()
        os.fsync(target.fileno())
    return part
