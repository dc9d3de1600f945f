"""The result of `check`, for people and for programs."""

from collections.abc import Iterator

from nbcli.auditing.findings import KINDS, Audit, Kind
from nbcli.render.blocks import Block, Cell, Grid, brief, left_out, probability
from nbcli.render.machine import csv_table, json_document
from nbcli.support.errors import counted, shown

SHOWN_FINDINGS = 10  # of one kind
TITLES: dict[Kind, str] = {
    "leak": "Leaks",
    "suspect_label": "Suspect labels",
    "duplicate": "Duplicate rows",
    "sentinel": "Stand-ins for missing",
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


def finding_grid(audit: Audit, kind: Kind, most: int | None, rest: str) -> Grid:
    """Tabulate the first findings of one kind. `rest` says where the others are."""
    findings = audit.of_kind(kind)
    listed = findings[:most]
    footer = left_out(len(findings) - len(listed), "finding", rest)
    if kind != "suspect_label":
        is_by_row = kind == "duplicate"
        rows = [[str(f.row) if is_by_row else brief(f.column or ""), f.message] for f in listed]
        header, kinds = ["row" if is_by_row else "column", "what to do"], "nt" if is_by_row else "tt"
        return Grid(header, kinds, rows, title=TITLES[kind], footer=footer)
    rows = [
        [
            str(finding.row),
            brief(finding.details["label"]),
            probability(finding.details["label_posterior"]),
            brief(finding.details["likeliest"]),
            probability(finding.details["likeliest_posterior"]),
        ]
        for finding in listed
    ]
    footer = f"Look these rows up, and correct the labels that are wrong. {footer}".strip()
    header = ["row", "label", "posterior", "likeliest", "posterior"]
    return Grid(header, "ntntn", rows, title=TITLES[kind], footer=footer)


def audit_blocks(audit: Audit, show_all: bool) -> Iterator[Block]:
    """Lay out the counts, and then the findings of each kind."""
    yield summary(audit)
    yield count_grid(audit) if audit.findings else Cell("Nothing was found.")
    for kind in KINDS:
        if audit.of_kind(kind):
            most = None if show_all else SHOWN_FINDINGS
            yield finding_grid(audit, kind, most, "--all shows them")
    yield from (Cell(note, "dim") for note in audit.notes)


def audit_json(audit: Audit) -> bytes:
    """Write the whole result."""
    findings = [finding.record() for finding in audit.findings]
    document = {"rows": audit.n_rows, "target": audit.target, "counts": audit.counts}
    return json_document(document | {"findings": findings, "notes": audit.notes})


def audit_csv(audit: Audit) -> bytes:
    """Write a line for each finding."""
    rows = [[f.kind, f.column, f.row, f.message] for f in audit.findings]
    return csv_table(["kind", "column", "row", "message"], rows)
