"""The result of `check`, for people and for programs."""

from collections.abc import Iterator

from nbcli.auditing.findings import KINDS, Audit, Finding, Kind
from nbcli.render.blocks import Block, Cell, Grid, brief, left_out, probability
from nbcli.render.machine import csv_table, json_document
from nbcli.support.errors import counted, shown

SHOWN_FINDINGS = 10  # of one kind
SHOWN_KEPT_COLUMNS = 2
TITLES: dict[Kind, str] = {
    "leak": "Leaks",
    "suspect_label": "Suspect labels",
    "duplicate": "Duplicate rows",
    "sentinel": "Missing-value markers",
    "rare_class": "Rare classes",
    "constant": "Constant columns",
}


def summary(audit: Audit) -> Cell:
    """Say what was checked."""
    return Cell(
        f"Checked {audit.source}: {counted(audit.n_rows, 'row')}, "
        f"{counted(audit.n_features, 'feature')} and the target {shown(audit.target)}.",
        "bold",
    )


def count_grid(audit: Audit) -> Grid:
    """Tabulate how many faults of each kind there are."""
    rows = [[TITLES[kind], f"{audit.counts[kind]:,}"] for kind in KINDS]
    return Grid(["check", "found"], "tn", rows)


def finding_grid(audit: Audit, kind: Kind, max_rows: int | None, where_rest: str) -> Grid:
    """Tabulate the first findings of one kind. `where_rest` says how to see the others."""
    findings = audit.of_kind(kind)
    listed = findings[:max_rows]
    footer = left_out(len(findings) - len(listed), "finding", where_rest)
    if findings[0].row is None:
        rows = [[finding.message] for finding in listed]
        return Grid(["what to do"], "t", rows, title=TITLES[kind], footer=footer)
    kept = audit.kept[:SHOWN_KEPT_COLUMNS]
    header, kinds, cells = ["what to do"], "t", [[finding.message] for finding in listed]
    if kind == "suspect_label":
        header, kinds = ["labelled", "probability", "likelier", "probability"], "tntn"
        cells = [_suspect_cells(finding) for finding in listed]
        footer = f"Look these rows up, and correct the labels that are wrong. {footer}".strip()
    rows = [
        [str(finding.row), *(brief(finding.kept[name]) for name in kept), *rest]
        for finding, rest in zip(listed, cells)
    ]
    header, kinds = ["row", *map(brief, kept), *header], "n" + "t" * len(kept) + kinds
    return Grid(header, kinds, rows, title=TITLES[kind], footer=footer)


def _suspect_cells(finding: Finding) -> list[str]:
    return [
        cell
        for name in ("label", "likeliest")
        for cell in (
            brief(finding.details[name]),
            probability(finding.details[f"{name}_posterior"]),
        )
    ]


def audit_blocks(audit: Audit, show_all: bool) -> Iterator[Block]:
    """Lay out the counts, and then the findings of each kind."""
    yield summary(audit)
    yield count_grid(audit) if audit.findings else Cell("Nothing was found.")
    for kind in KINDS:
        if audit.of_kind(kind):
            max_rows = None if show_all else SHOWN_FINDINGS
            yield finding_grid(audit, kind, max_rows, "--all shows them")
    yield from (Cell(note, "dim") for note in audit.notes)


def audit_json(audit: Audit) -> bytes:
    """Write the whole result."""
    findings = [finding.record() for finding in audit.findings]
    document = {"rows": audit.n_rows, "target": audit.target, "counts": audit.counts}
    tested = {"tested_pairs": audit.tested_pairs, "notes": audit.notes}
    return json_document(document | {"findings": findings} | tested)


def audit_csv(audit: Audit) -> bytes:
    """Write a line for each finding, which ends with the row's ID and kept cells."""
    rows = [
        [f.kind, f.column, f.row, f.message, *map(f.kept.get, audit.kept)] for f in audit.findings
    ]
    return csv_table(["kind", "column", "row", "message", *audit.kept], rows)
