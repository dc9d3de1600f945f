"""Formats 1 and 2 kept no conventions of a column but the order of its dates.

Their columns get the decimal mark that training was given, if any. With none and with no `span`,
a reader infers the mark from each file and matches no cell to training's range, as it used to.
"""

from typing import Any


def upgrade(header: dict[str, Any]) -> None:
    """Move the decimal mark from the settings into each column."""
    model = header["model"]
    for column in model["schema"]["features"]:
        column["decimal"] = model["settings"].get("decimal")
