"""The result of `check`, for people and for programs."""

from collections.abc import Iterator
from typing import Any

from nbcli.auditing.findings import KINDS, Audit, Finding, Kind
from nbcli.render.blocks import Block, Cell, Grid, brief, footnotes, left_out, probability
from nbcli.render.machine import csv_table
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
    rows, features = counted(audit.n_rows, "row"), counted(len(audit.schema.features), "feature")
    target = shown(audit.schema.target.name)
    return Cell(f"Checked {audit.source}: {rows}, {features} and the target {target}.", "bold")


def count_grid(audit: Audit) -> Grid:
    """Tabulate how many faults of each kind there are."""
    rows = [[TITLES[kind], f"{audit.counts[kind]:,}"] for kind in KINDS]
    return Grid(["check", "found"], "tn", rows)


def finding_grids(audit: Audit, max_rows: int | None, where_rest: str) -> list[Grid]:
    """Tabulate the first findings of each kind. `where_rest` says how to see the others."""
    by_kind = filter(None, map(audit.of_kind, KINDS))
    return [_finding_grid(findings, max_rows, where_rest) for findings in by_kind]


def _finding_grid(findings: list[Finding], max_rows: int | None, where_rest: str) -> Grid:
    kind, listed = findings[0].kind, findings[:max_rows]
    footer = left_out(len(findings) - len(listed), "finding", where_rest)
    header, kinds, rows = ["what to do"], "t", [[finding.message] for finding in listed]
    if kind == "suspect_label":
        header, kinds = ["labelled", "probability", "likelier", "probability"], "tntn"
        rows = [_suspect_cells(finding) for finding in listed]
        footer = f"Look these rows up, and correct the labels that are wrong. {footer}"
    if findings[0].row is not None:
        kept = list(findings[0].kept)[:SHOWN_KEPT_COLUMNS]
        header, kinds = ["row", *map(brief, kept), *header], "n" + "t" * len(kept) + kinds
        for finding, row in zip(listed, rows):
            row[:0] = str(finding.row), *(brief(finding.kept[name]) for name in kept)
    return Grid(header, kinds, rows, title=TITLES[kind], footer=footer)


def _suspect_cells(finding: Finding) -> list[str]:
    label, label_posterior, likeliest, posterior = finding.details.values()
    return [brief(label), probability(label_posterior), brief(likeliest), probability(posterior)]


def audit_blocks(audit: Audit, show_all: bool) -> Iterator[Block]:
    """Lay out the counts, and then the findings of each kind."""
    yield summary(audit)
    yield count_grid(audit) if audit.findings else Cell("Nothing was found.")
    yield from finding_grids(audit, None if show_all else SHOWN_FINDINGS, "--all shows them")
    yield from footnotes(audit.notes)


def audit_fields(audit: Audit) -> dict[str, Any]:
    """Give the whole result, for JSON."""
    findings = [finding.record() for finding in audit.findings]
    document = {"rows": audit.n_rows, "target": audit.schema.target.name, "counts": audit.counts}
    tested = {"tested_pairs": audit.tested_pairs, "notes": audit.notes}
    return document | {"findings": findings} | tested


def audit_csv(audit: Audit) -> bytes:
    """Write a line for each finding, which ends with the row's ID and kept cells."""
    kept = audit.schema.carried
    rows = [[f.kind, f.column, f.row, f.message, *map(f.kept.get, kept)] for f in audit.findings]
    return csv_table(["kind", "column", "row", "message", *kept], rows)
