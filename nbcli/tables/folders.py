"""Data sets: folders of files whose paths may give columns, as in `branch=north/part-0.parquet`."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from nbcli.cells.keys import NameIndex
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import notice
from nbcli.tables.origin import Origin
from nbcli.tables.request import ReadRequest

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DATA_FILE = re.compile(r"\.(parquet|parq|pq|feather|arrow)$|=[^/]*/|^part[-.]", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)[._][^=/]*(/|$)")


def data_set_parts(folder: str, files: dict[str, str]) -> list[str]:
    """Choose a data set's parts among a folder's files, which are given by their paths in it."""
    if any(re.match(r"_delta_log/|\.hoodie/|metadata/.*\.metadata\.json", path) for path in files):
        raise DataError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose folder keeps deleted rows.",
            hint="Export its current rows as Parquet.",
        )
    visible = [path for path in files if not _HIDDEN.search(path)]
    if not (parts := [files[path] for path in visible if _DATA_FILE.search(path)]):
        hint = f"Name a file, or a pattern such as {shown(folder.rstrip('/') + '/*.csv', 200)}."
        raise DataError(f"{folder} is a folder, and holds no Parquet or partitioned files.", hint)
    if left_out := [path for path in visible if not _DATA_FILE.search(path)]:
        notice(f"{folder}: skipped {listed(left_out, 3)}, which is not part of the data set.")
    return parts


def add_partition_columns(
    origins: Sequence[Origin], files: Sequence[str], request: ReadRequest
) -> None:
    """Give each file's rows the columns that its folders name, ahead of those that it holds.

    A folder above all the files tells the rows nothing, so it counts only if it is asked for.
    """
    partitions = [_partition(file) for file in files]
    names = list(dict.fromkeys(name for partition in partitions for name in partition))
    asked = request.asked_for(names)
    names = [
        name
        for name in names
        if name in asked or len({partition.get(name) for partition in partitions} - {None}) > 1
    ]
    for origin, partition in zip(origins, partitions):
        held = NameIndex(origin.names, request.case_sensitive)
        origin.constants = {
            name: partition[name] for name in names if name in partition and not held.find(name)
        }
        origin.names = [*origin.constants, *origin.names]
    added = [shown(name) for name in names if any(name in origin.constants for origin in origins)]
    if added and request.model is None:
        notice(f"Read from the folders' names: {counted(len(added), 'column')}, {listed(added)}.")


def _partition(file: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in re.split(r"[/\\]", file.partition("?")[0])[:-1])
    return {
        unquote(name).strip(): "" if value == _NO_VALUE else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }
