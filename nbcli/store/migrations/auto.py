"""The ensemble of `auto`, for which formats 1 and 2 each had a field in every model."""

from typing import Any


def upgrade(header: dict[str, Any]) -> None:
    """Move the ensemble into the family's own state."""
    learned = header["model"]["learned"]
    learned["own"] = learned.pop("auto", None)
    if (old := learned.pop("ensemble", None)) is not None:
        from nbcli.store.migrations.auto_format1 import converted

        learned["own"] = converted(old, len(learned["stats"]["classes"]))
