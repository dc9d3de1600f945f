"""Auditing a table before a model is trained on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nbcli.auditing.columns import constant_columns, sentinel_columns, varying
from nbcli.auditing.duplicates import are_natural, duplicate_rows
from nbcli.auditing.findings import KINDS, MAX_LISTED_ROWS, Audit, Finding, Kind
from nbcli.auditing.labels import cross_validated, rare_classes, suspect_labels
from nbcli.auditing.pairs import leaking_pairs, strongest_pairs
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.duplicates import copy_groups, first_equal, row_hashes
from nbcli.core.folds import Plan, plan_folds
from nbcli.core.rows import Rows
from nbcli.learning.columns import schema_for
from nbcli.learning.dataset import Dataset
from nbcli.learning.entities import find_entity, grouped
from nbcli.learning.leaks import find_leaks
from nbcli.learning.options import applied, warn_of_unused
from nbcli.settings import Settings, replaced
from nbcli.support.errors import DataError, counted
from nbcli.tables.table import ParsedTable

MAX_SAMPLED_ROWS = 200_000  # whose labels are judged
MAX_SAMPLED_CELLS = 20_000_000  # rows times the features, or times the classes
MAX_LEAK_ROWS = 50_000
MIN_ROWS_TO_JUDGE_LABELS = 30
MAX_ROWS_FOR_THREE_FOLDS = 20_000  # more rows get two folds, which cost about one training


def audit(table: ParsedTable, settings: Settings) -> Audit:
    """Find what is wrong with a table that is read as `train` would read it."""
    given, workers = replaced(settings, em=False, classes=None), table.workers
    settings = applied(given)
    schema = schema_for(table, settings, warn_sentinels=False)
    warn_of_unused([(given, schema)])
    data = Dataset.of_table(table, schema, workers)
    data = data.held() if workers.client is None else data
    data = grouped(data, table, find_entity(table, data, settings), settings)
    schema = data.schema
    first = data.select(np.arange(1)).rows()
    chunks = data.map(partial(_summarise, first), "Checking")
    labels, hashes, varies = map(np.concatenate, zip(*chunks))
    if not len(usable := np.flatnonzero(labels >= 0)):
        raise DataError("No row has both a label and a weight above zero.")
    class_sizes = dict(zip(schema.classes, np.bincount(labels[usable]).tolist()))
    indices, sample = _shuffled_sample(data, usable, settings.seed)

    leaks = find_leaks(schema, sample[:MAX_LEAK_ROWS])
    findings = [
        *(Finding("leak", x.message, x.column, details={"accuracy": x.accuracy}) for x in leaks),
        *sentinel_columns(table, schema),
        *rare_classes(class_sizes, schema.target.name),
        *constant_columns(schema, first, varies.max(axis=0)),
    ]
    totals: dict[Kind, int] = {}  # of the kinds whose rows may not all be listed
    repeats, totals["duplicate"] = duplicate_rows(hashes, labels, schema.classes, sample)

    plan = _plan(sample, settings.seed)
    suspects: list[Finding] = []
    pairs: list[list[str]] = []
    if len(sample) < MIN_ROWS_TO_JUDGE_LABELS or not plan.n_folds:
        notes = ["Labels were not judged: too few rows are left when some are held out."]
    else:
        sampled, names = Dataset.of_rows(sample, schema, workers), schema.names
        posteriors, reliance = cross_validated(sampled, plan, settings)
        suspects, totals["suspect_label"] = suspect_labels(
            posteriors, sample.labels, indices, schema
        )
        strongest = strongest_pairs(schema, sample, reliance, [leak.column for leak in leaks])
        findings += leaking_pairs(schema, _independent(sample[:MAX_LEAK_ROWS], schema), strongest)
        pairs = [[names[j], names[k]] for j, k in strongest]
        notes = [_how_judged(settings.model, plan.folds, len(usable))]
        if any(finding.kind == "leak" for finding in findings):
            notes.append("That model used the leaking columns, so check again without them.")
    notes.insert(0, _how_tested(settings.model, schema, pairs))
    if max(len(suspects), len(repeats)) >= MAX_LISTED_ROWS:
        notes.append(
            f"At most {MAX_LISTED_ROWS:,} each of suspects, copies and conflicts are listed."
        )

    findings += _with_kept_cells([*suspects, *repeats], table, schema.carried)
    findings.sort(key=lambda finding: KINDS.index(finding.kind))
    counts = {kind: totals.get(kind, sum(f.kind == kind for f in findings)) for kind in KINDS}
    return Audit(table.name, table.n_rows, schema, findings, counts, pairs, notes)


def _with_kept_cells(
    findings: list[Finding], table: ParsedTable, names: Sequence[str]
) -> list[Finding]:
    """Give each finding on a row that row's cells in some columns, by which people know it."""
    if not (findings and names):
        return findings
    rows = sorted({finding.row for finding in findings if finding.row})
    batch = table.rows([row - 1 for row in rows])
    cells = dict(zip(rows, zip(*(batch.text(name).to_pylist() for name in names))))
    return [replace(f, kept=dict(zip(names, cells[f.row]))) for f in findings if f.row]


def _summarise(first: Rows, rows: Rows) -> tuple[Array, Array, Array]:
    """Give each row's label and hash, and whether each feature varies."""
    return np.where(rows.usable, rows.labels, -1), row_hashes(rows), varying(first, rows)[None]


def _shuffled_sample(data: Dataset, usable: Array, seed: int) -> tuple[Array, Rows]:
    """Draw as many of the usable rows as are affordable. Return their indices, and the rows."""
    width = max(len(data.schema.features), len(data.schema.classes))
    size = min(len(usable), MAX_SAMPLED_ROWS, MAX_SAMPLED_CELLS // width)
    rng = np.random.default_rng(seed)
    indices = np.sort(rng.choice(usable, size, replace=False, shuffle=False))
    order = rng.permutation(size)
    return indices[order], data.select(indices).rows()[order]


def _independent(sample: Rows, schema: Schema) -> Rows:
    """Keep one row of each entity and of each set of copies, since those give each other away."""
    groups = sample.groups if schema.entity else None
    if groups is None:
        groups = copy_groups(row_hashes(sample), sample.labels, sample)
    return sample if groups is None else sample[np.unique(first_equal(groups))]


def _plan(sample: Rows, seed: int) -> Plan:
    """Give each sampled row a fold, which it shares with its group, or else with its copies."""
    n_folds, groups = 3 if len(sample) <= MAX_ROWS_FOR_THREE_FOLDS else 2, sample.groups
    if groups is None and not are_natural(first := first_equal(row_hashes(sample)), sample):
        groups = first
    return plan_folds(sample.labels, n_folds, np.random.default_rng(seed), groups)


def _how_judged(model: str, folds: Array, n_labelled: int) -> str:
    sampled = f", in a random {len(folds):,} of {n_labelled:,} rows" * (len(folds) < n_labelled)
    return (
        f"Labels were judged by {model} on {folds.max() + 1} folds{sampled}. Where the classes "
        "overlap, many suspects are only unusual rows."
    )


def _how_tested(model: str, schema: Schema, pairs: list[list[str]]) -> str:
    n_features = len(schema.features)
    alone = f"Leaks were sought in {counted(n_features, 'column')}, each alone"
    if len(pairs) == n_features * (n_features - 1) // 2:
        return f"{alone}, and in every pair of them, but not in three together."
    if not pairs:
        return f"{alone}, and in no pair."
    return (
        f"{alone}, and in {counted(len(pairs), 'pair')}: those that {model} relies on most, and "
        "the most correlated numbers. Other pairs were not tested, nor three columns together."
    )
