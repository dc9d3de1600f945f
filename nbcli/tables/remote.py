"""Files behind a URL: in S3 and the other stores that Arrow or fsspec knows, or on a web server."""

import os
import re
import string
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from pyarrow import fs

from nbcli.support.errors import DataError
from nbcli.support.files import Stamp
from nbcli.support.urls import redacted, with_quoted_password, without_secrets

WEB_SECONDS = 60
_ARROW_SCHEMES = ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss", "file")


def is_web(url: str) -> bool:
    """Say whether a URL is a web server's, whose files are read from start to end."""
    return url.lower().startswith(("http://", "https://"))


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """Report a failure without the URL's secrets, which the library's own error may hold."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each of fsspec's file systems has errors of its own
        reason = redacted(str(error), url).strip().partition("\n")[0].rstrip(".")
        hint = "Check the address, and your right to read it."
        if isinstance(error, ImportError):
            hint = "Install what it needs."
        elif isinstance(error, ValueError):
            hint += " Write a / in a password as %2F, and an @ after the host as %40."
        raise DataError(f"Cannot read {without_secrets(url)}: {reason}.", hint) from None


def _split(url: str) -> tuple[str, str]:
    """Split a URL into its address, and its query or the URL of the archive that holds it."""
    url = with_quoted_password(url)
    suffix = re.search(r"://(?:\[[^]]*\])?.*?(\?|::)", url)
    return (url[: suffix.start(1)], url[suffix.start(1) :]) if suffix else (url, "")


def _located(url: str) -> tuple[Any, str]:
    """Find the Arrow file system that holds a URL, and the path in it."""
    address, suffix = _split(url)
    scheme, _, path = address.partition("://")
    if scheme not in _ARROW_SCHEMES:
        import fsspec

        system, path = fsspec.core.url_to_fs(address + suffix)
        return fs.PyFileSystem(fs.FSSpecHandler(system)), path
    host, _, inside = path.partition("/")
    aws = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    system, root = _file_system(f"{scheme}://{host}/{suffix}", aws)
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


def files_at(url: str) -> list[str]:
    """List the URLs of a file, of the files in a folder, or of those that match a pattern."""
    with _reaching(url):
        address, suffix = _split(url)
        _, start, place = re.split(r"^(.*?//(?:[^/]*@)?)", address, maxsplit=1)
        # A key may hold %20 itself, as Hive's do, so the literal spelling goes first.
        for spelling in dict.fromkeys([place, unquote(place)]):
            if files := _files_at(start + spelling, suffix):
                return files
    return []


def _files_at(address: str, suffix: str) -> list[str]:
    if status(address + suffix):
        return [address + suffix]
    is_pattern = re.search(r"[*[]", address) is not None
    folder = re.split(r"[*[]", address)[0].rpartition("/")[0] if is_pattern else address.rstrip("/")
    pattern = address[len(folder) :] if is_pattern else "/**"
    system, path = _located(re.sub(":/?$", "://", folder) + suffix)
    is_deep = "**" in pattern or pattern.count("/") > 1
    listing = system.get_file_info(fs.FileSelector(path, True, is_deep))
    inside = ("/" + info.path.removeprefix(path).lstrip("/") for info in listing if info.is_file)
    return [
        folder + name + suffix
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
            yield stream
        return
    from http.client import HTTPException

    try:
        with _reaching(url):
            response = _response(url)
        with response:
            yield response
            if response.isclosed() and response.length:  # http.client lets that pass
                raise EOFError(f"the server left off its last {response.length:,} bytes")
    except HTTPException as error:
        raise EOFError(f"the server's answer is broken ({type(error).__name__})") from None


def _response(url: str) -> Any:
    """Request a file from a web server. A login goes to that server alone, even if it redirects."""
    from urllib import request

    parts = urlsplit(with_quoted_password(url))
    server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    logins = request.HTTPPasswordMgrWithPriorAuth()
    if parts.username is not None:
        user, password = unquote(parts.username), unquote(parts.password or "")
        logins.add_password(None, server, user, password, is_authenticated=True)
    target = quote(parts._replace(scheme="", netloc="").geturl(), safe=string.punctuation)
    opener = request.build_opener(request.HTTPBasicAuthHandler(logins))
    return opener.open(server + target, timeout=WEB_SECONDS)
