"""Writing a file so that a failure, or another command, loses nothing."""

import errno
import glob
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from nbcli.support.errors import NbcliError, UsageError
from nbcli.support.urls import SCHEME, is_url, without_secrets

_MAX_LINKS = 40
_MISLEADING_SUFFIXES = (".gz", ".parquet", ".feather", ".ods", ".xls", ".xlsx")


class Stamp(NamedTuple):
    """What tells a file's versions apart. Its `identity` is its inode, or a digest of its bytes."""

    size: int
    modified_ns: int | None
    identity: int | bytes = 0

    @classmethod
    def of(cls, path: Path) -> "Stamp | None":
        """Take a file's stamp, or None if there is no such file."""
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(status.st_size, status.st_mtime_ns, status.st_ino)


def refuse_url(path: Path, what: str) -> None:
    """Refuse a URL where only a local file will do. As a `Path` it has lost one of its slashes."""
    scheme, *rest = path.parts or ("",)
    if rest and re.fullmatch(SCHEME, scheme) and not Path(scheme).exists():
        url = without_secrets(f"{scheme}//{'/'.join(rest)}")
        raise UsageError(
            f"{what} must be a local file, and {url} is a URL.",
            hint="Only data can be read from a URL. Use a local name, and copy the file yourself.",
        )


def check_output(output: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    if output is None:
        return
    if str(output) == "-":
        raise UsageError("This output cannot go to standard output.", "Name a file.")
    refuse_url(output, "An output")
    if output.suffix.lower() in _MISLEADING_SUFFIXES:
        raise UsageError(
            f"nbcli writes no {output.suffix} files, so {output} would mislead.",
            "Name it otherwise.",
        )
    with _writing(output):
        if output.is_dir():
            raise NbcliError(f"The output {output} is a folder.", "Name a file inside it.")
        if not output.parent.is_dir():
            raise NbcliError(f"Cannot write {output}: there is no folder {output.parent}.")
        if not is_stream(output):  # permission bits do not tell of quotas, mounts or root
            tempfile.TemporaryFile(dir=Path(os.path.realpath(output)).parent).close()
    for source in filter(None, inputs):
        if _is_same(output, source):
            raise NbcliError(
                f"The output {output} would replace {source}, which this command also uses.",
                hint="Choose another name for the output.",
            )


def _is_same(output: Path, source: str | Path) -> bool:
    if is_url(str(source)):
        return False
    if source == "-":
        return output.is_file() and os.path.samestat(os.fstat(0), output.stat())
    if output.is_file() and Path(source).exists():
        return output.samefile(source)
    return output.resolve() == Path(source).resolve()


def relative(name: str, folder: Path) -> str:
    """Give a file's name as seen from a folder, fit to be written down. Standard input stays -."""
    if name.startswith("sqlite:///"):
        return f"sqlite:///{relative(name.removeprefix('sqlite:///'), folder)}"
    if name == "-" or is_url(name):
        return without_secrets(name)
    try:
        path = Path(os.path.relpath(Path(name).absolute(), folder))
    except ValueError:  # on another drive
        path = Path(name).absolute()
    return os.fsencode(path.as_posix()).decode(errors="replace")


@contextmanager
def replacing(path: Path, read_as: Stamp | None = None) -> Iterator[BinaryIO]:
    """Open a stream whose bytes take the place of `path` only when all of them are on disk.

    With `read_as`, the file is replaced only if it is still the version with that stamp.
    """
    with _writing(path):
        if is_stream(path):
            # Opening a descriptor's file anew would erase what >> should add to.
            number = _descriptor(path)
            with path.open("wb") if number is None else os.fdopen(os.dup(number), "wb") as stream:
                yield stream
            return
        target = path.resolve()  # write through a link, not over it
        with _draft_of(target) as draft:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if read_as is not None and Stamp.of(target) != read_as:
                raise NbcliError(
                    f"Another command changed {path} after this one read it, so nothing was saved.",
                    hint="The other's work is kept. Run this command again.",
                )
            draft.replace(target)


def is_stream(path: Path) -> bool:
    """Say whether a path is a device, a pipe or an open descriptor, which cannot be replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """Find the descriptor that a path such as /dev/stdout or /dev/fd/3 leads to, if any."""
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            os.fstat(int(path.name))  # refuses one that is not open
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NbcliError(
            f"Cannot write {path}: {error.strerror or error}.",
            hint="Any earlier file of that name is unchanged.",
        ) from error


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """Name a hidden file beside the target, and make other writers of the target wait.

    The lock is on a file of its own, since SMB refuses writes to a locked file.
    """
    from filelock import FileLock

    prefix = f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):x}."
    lock = target.with_name(f"{prefix}lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock))
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):  # some mounts have no locks
                raise
        try:
            yield target.with_name(f"{prefix}{os.urandom(4).hex()}.part")
        finally:
            # With the lock held, any other draft or folder of parts was left by a killed command.
            for path in (*target.parent.glob(f"{glob.escape(prefix)}*.part*"), lock):
                with suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
