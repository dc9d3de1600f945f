"""What an audit of a table finds."""

from dataclasses import field
from typing import Any, Literal, get_args

from nbcli.columns.schema import Schema
from nbcli.support.frozen import frozen

Kind = Literal["leak", "suspect_label", "duplicate", "sentinel", "rare_class", "constant"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # the most serious first
MAX_LISTED_ROWS = 10_000  # of one kind of finding


@frozen
class Finding:
    """A finding is one fault of a `column`, or of a `row` (counted from 1), and what to do.

    `details` are its figures, for programs. `kept` has the row's ID and kept cells, by column.
    """

    kind: Kind
    message: str
    column: str | None = None
    row: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        """Describe the finding in plain values."""
        place = {"column": self.column} if self.row is None else {"row": self.row}
        kept = {"kept": self.kept} if self.kept else {}
        return {"kind": self.kind, **place, **kept, "message": self.message, **self.details}


@frozen
class Audit:
    """An audit has a table's `findings`, the most serious first, and `counts` of each kind.

    The counts include the rows that are not listed. `notes` say what was not checked, or how.
    """

    source: str
    n_rows: int
    schema: Schema
    findings: list[Finding]
    counts: dict[Kind, int]
    tested_pairs: list[list[str]]  # the names of those that were tested for a leak
    notes: list[str]

    def of_kind(self, kind: Kind) -> list[Finding]:
        """The findings of one kind."""
        return [finding for finding in self.findings if finding.kind == kind]
