"""Files behind a URL: in S3 and the other stores that Arrow or fsspec knows, or on a web server."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from nbcli.support.errors import DataError
from nbcli.support.files import Stamp, without_secrets

WEB_SECONDS = 60
_ARROW_SCHEMES = ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss", "file")


def is_web(url: str) -> bool:
    """Say whether a URL is a web server's, whose files are read from start to end."""
    return url.lower().startswith(("http://", "https://"))


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except ImportError as error:
        raise DataError(
            f"Cannot read {without_secrets(url)}: {error}.", "Install what it needs."
        ) from error
    except (OSError, ValueError, pa.ArrowException) as error:
        reason = (
            str(error).replace(url, without_secrets(url)).strip().partition("\n")[0].rstrip(".")
        )
        message = f"Cannot read {without_secrets(url)}: {reason}."
        raise DataError(message, "Check the address, and your right to read it.") from error


def _located(url: str) -> tuple[Any, str]:
    """Find the Arrow file system that holds a URL, and the path in it."""
    address, mark, query = url.partition("?")
    scheme, _, path = address.partition("://")
    if scheme not in _ARROW_SCHEMES:
        import fsspec

        system, path = fsspec.core.url_to_fs(url)
        return fs.PyFileSystem(fs.FSSpecHandler(system)), path
    host, _, inside = path.partition("/")
    aws = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    system, root = _file_system(f"{scheme}://{host}/{mark}{query}", aws)
    return system, f"{root.rstrip('/')}/{inside}".rstrip("/")


@cache
def _file_system(root: str, aws: tuple[tuple[str, str], ...]) -> tuple[Any, str]:
    """Connect once to each bucket. Arrow would ask Amazon for a region that is already set."""
    variables = dict(aws)
    region = variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION")
    endpoint = variables.get("AWS_ENDPOINT_URL_S3") or variables.get("AWS_ENDPOINT_URL")
    if root.startswith("s3://") and endpoint and not re.search("[?@]", root):
        system = fs.S3FileSystem(endpoint_override=endpoint, region=region or "us-east-1")
        return system, urlsplit(root).netloc
    return fs.FileSystem.from_uri(root)


def status(url: str) -> Stamp | None:
    """Find a file's size and the time of its last change, or None if a store has no such file."""
    if is_web(url):
        return None
    with _reaching(url):
        system, path = _located(url)
        info = system.get_file_info(path)
    return Stamp(info.size, info.mtime_ns) if info.is_file else None


def files_under(url: str) -> list[str]:
    """List the URLs of the files in a folder, or of those that match a pattern."""
    address, mark, query = url.partition("?")
    is_pattern = re.search(r"[*[]", address) is not None
    folder = re.split(r"[*[]", address)[0].rpartition("/")[0] if is_pattern else address.rstrip("/")
    pattern = address[len(folder) :] if is_pattern else "/**"
    with _reaching(url):
        system, path = _located(folder + mark + query)
        is_deep = "**" in pattern or pattern.count("/") > 1
        listing = system.get_file_info(fs.FileSelector(path, True, is_deep))
    inside = (info.path.removeprefix(path) for info in listing if info.is_file)
    return [
        folder + name + mark + query
        for name in sorted(inside)
        if fnmatchcase(name, pattern.replace("**/", "*"))
        and ("**" in pattern or name.count("/") == pattern.count("/"))
    ]


@contextmanager
def opened(url: str) -> Iterator[BinaryIO]:
    """Open a URL for reading."""
    if not is_web(url):
        with _reaching(url):
            system, path = _located(url)
            stream = system.open_input_file(path)
        with stream:
            yield io.BufferedReader(stream)
        return
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with _reaching(url):
            response = urlopen(url, timeout=WEB_SECONDS)
        with response:
            yield response
            if response.isclosed() and response.length:  # http.client lets that pass
                raise EOFError(f"the server left off its last {response.length:,} bytes")
    except HTTPException as error:
        raise EOFError(f"the server's answer is broken ({type(error).__name__})") from error
