"""Data sets: folders of files whose paths may give columns, as in `branch=north/part-0.parquet`."""

import re
from collections.abc import Sequence

from nbcli.cells.keys import NameIndex
from nbcli.support.errors import listed, shown
from nbcli.support.messages import notice
from nbcli.tables.origin import Origin
from nbcli.tables.selection import Needs

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def add_partition_columns(origins: Sequence[Origin], files: Sequence[str], needs: Needs) -> None:
    """Give each file's rows the columns that its folders name, ahead of those that it holds.

    A folder above all the files tells the rows nothing, so it counts only if it is asked for.
    """
    partitions = [_partition(file) for file in files]
    names = list(dict.fromkeys(name for partition in partitions for name in partition))
    asked = needs.asked_for(names)
    names = [
        name
        for name in names
        if name in asked or len({partition.get(name) for partition in partitions} - {None}) > 1
    ]
    for origin, partition in zip(origins, partitions):
        held = NameIndex(origin.names, needs.case_sensitive)
        origin.constants = {
            name: partition[name] for name in names if name in partition and not held.find(name)
        }
        origin.names = [*origin.constants, *origin.names]
    added = [shown(name) for name in names if any(name in origin.constants for origin in origins)]
    if added and needs.schema is None:
        notice(f"The folders' names give the column{'s' * (len(added) > 1)} {listed(added)}.")


def _partition(file: str) -> dict[str, str]:
    if "=" not in file:
        return {}
    from urllib.parse import unquote

    pairs = (folder.partition("=") for folder in re.split(r"[/\\]", file.partition("?")[0])[:-1])
    return {
        unquote(name).strip(): "" if value == _NO_VALUE else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }
