"""Upgrading a file of an earlier format, before it is decoded into today's classes.

Only this package knows the earlier formats. A step changes the header in place. The header is
plain dicts and lists, with NumPy arrays where the file has arrays, and its `format` is still the
old one. A step may also put today's dataclasses into it.
"""

from collections.abc import Callable
from typing import Any

from nbcli.store.migrations import auto, columns, drift

Step = Callable[[dict[str, Any]], None]

# One step for each subject, from a file of its own, in the order in which they run.
STEPS: list[Step] = [
    drift.upgrade,
    auto.upgrade,
    columns.upgrade,
]


def upgrade(header: dict[str, Any]) -> None:
    """Change the header of a file of any earlier format into that of today's format."""
    for step in STEPS:
        step(header)
