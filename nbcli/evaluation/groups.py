"""The metrics within each value of a column."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from nbcli.cells.keys import key, missing_keys, natural_order, plain_number, without_zeros
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.binning import quantile_places
from nbcli.core.folds import ranks
from nbcli.evaluation.fairness import MIN_GROUP_ROWS, Groups
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.measured import Evaluation, Group
from nbcli.evaluation.metrics import measure
from nbcli.support.errors import DataError, shown
from nbcli.support.messages import notice
from nbcli.tables.table import ParsedTable

MAX_GROUPS = 1_000
MAX_NUMBERS_AS_GROUPS = 100  # a numeric column with more values is cut into bands
BANDS = 5


def read_groups(table: ParsedTable, column: str, schema: Schema) -> Groups:
    """Read a column. Spellings of one value are one group, which takes the commonest."""
    pieces, counts = [cells.coded() for cells in table.pieces(column)], Counter[str]()
    for cells in pieces:
        counts.update(dict(zip(cells.words.to_pylist(), cells.counts.tolist())))
    gaps = missing_keys((*schema.missing, *table.settings.missing), table.case_sensitive)
    keys = {word: without_zeros(key(word, table.case_sensitive)) for word in counts}
    spellings = {keys[word]: word for word, _ in reversed(counts.most_common())}
    values = natural_order(word for folded, word in spellings.items() if folded not in gaps)
    places = {keys[word]: place for place, word in enumerate(values)}
    numbers = [plain_number(keys[word]) for word in values]
    if len(values) > MAX_NUMBERS_AS_GROUPS and None not in numbers:
        notice(f"Column {shown(column)} has {len(values):,} numbers, so --by takes bands.")
        bands, values = _bands(np.array(numbers), np.array([counts[w] for w in values]), values)
        places = dict(zip(places, bands.tolist()))
    if len(values) > MAX_GROUPS:
        raise DataError(
            f"Column {shown(column)} has {len(values):,} values, and the limit of --by is "
            f"{MAX_GROUPS:,}.",
            hint="Name a coarser column, such as a region or a month.",
        )
    codes = []
    for cells in pieces:
        lookup = [places.get(keys[word], len(values)) for word in cells.words.to_pylist()]
        codes.append(np.array(lookup, np.int16)[cells.codes])
    return Groups(column, [*values, None], np.concatenate(codes))


def _bands(numbers: Array, counts: Array, words: Sequence[str]) -> tuple[Array, list[str]]:
    """Put each distinct number in a band of about as many rows as the others, and name those."""
    order = np.argsort(numbers)
    places = quantile_places(counts[order], BANDS)
    ends = ((words[band[0]], words[band[-1]]) for band in np.split(order, places))
    names = [low if low == high else f"{low} to {high}" for low, high in ends]
    return places.searchsorted(np.argsort(order), "right"), names


def groups(result: Evaluation, by: Groups) -> Iterator[Group]:
    """Measure each group that has rows."""
    policy, sought = result.policy, result.focus_name
    order, sizes = np.argsort(by.codes, kind="stable"), np.bincount(by.codes)
    for value, index in zip(by.values, np.split(order, sizes.cumsum()[:-1])):
        if not len(index):
            continue
        rows = result.predictions[index]
        metrics = measure(rows, policy, [f"precision:{sought}", f"recall:{sought}"])
        shares = np.bincount(rows.decisions, rows.weights, len(policy.decisions))
        selected = dict(zip(policy.decisions, (shares / shares.sum()).tolist()))
        clusters = None if result.clusters is None else ranks(result.clusters[index])
        ends = Intervals(rows, policy, result.seed, clusters).around(metrics)
        yield Group(
            by.column, value, len(rows), len(rows) < MIN_GROUP_ROWS, metrics, ends, selected
        )
