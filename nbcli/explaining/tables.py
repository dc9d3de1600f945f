"""A model's parameters in the user's names: its tables, its Gaussians and its telling words."""

import itertools
import math
from dataclasses import replace

import numpy as np

from nbcli.columns.schema import Column
from nbcli.core.arrays import LOWEST, Array, ranking
from nbcli.explaining.words import word_weights
from nbcli.learning.model import TrainedModel
from nbcli.models import estimates
from nbcli.scorer.backoff import Backoff
from nbcli.scorer.lookup import Lookup, Table
from nbcli.scorer.words import Counts
from nbcli.support.frozen import frozen

MAX_TABLE_ROWS = 5_000  # the most frequent are kept
MAX_TELLING_WORDS = 15


@frozen
class LearnedTable:
    """One feature's parameters. Each of `keys` has a value and then one of each `given` parent,
    or a parameter's name, and `figures` are (keys, classes). `size` includes rows left out.

    A table that is not `is_used` only describes the training rows: the model scores without it.
    """

    kind: str
    given: tuple[str, ...]
    keys: list[tuple[str, ...]]
    figures: Array
    size: int
    is_used: bool = True


def bin_names(column: Column, cuts: Array) -> list[str]:
    """Name each bin as a range. A value on a cut belongs to the lower bin."""
    edges = [column.show(cut) for cut in cuts.tolist()]
    if not edges:
        return ["any"]
    inner = [f"{low} to {high}" for low, high in itertools.pairwise(edges)]
    return [f"≤ {edges[0]}", *inner, f"> {edges[-1]}"]


def learned_tables(model: TrainedModel) -> dict[int, LearnedTable]:
    """Find each feature's table. One that has no single table gets its naive one, as not used."""
    stats, tables = model.learned.stats, dict[int, LearnedTable]()
    for factor in model.network.factors:
        if isinstance(factor, Lookup):
            tables |= {table.features[0]: _probabilities(model, table) for table in factor.tables}
        elif isinstance(factor, Counts):
            for j, logs in zip(factor.features, factor.present):
                tables[j] = LearnedTable("log weight", (), [("each use",)], logs[None], 1)
    for j in sorted(stats.singles.keys() - tables.keys()):
        naive = estimates.table(stats, j, (), model.task.smoothing)
        tables[j] = replace(_probabilities(model, naive), is_used=False)
    gaussians = estimates.gaussians(stats, model.settings.variance == "unbiased")
    is_gaussian = model.family.is_gaussian(model.learned)
    for j, mean, variance in zip(gaussians.features, gaussians.means, gaussians.variances):
        figures = np.stack([mean, np.sqrt(variance)])
        tables[j] = LearnedTable("gaussian", (), [("mean",), ("sd",)], figures, 2, is_gaussian)
    return tables


def _probabilities(model: TrainedModel, table: Table | Backoff) -> LearnedTable:
    """List a table's probabilities, for its commonest values if it is long."""
    family = table.features
    if isinstance(table, Backoff):
        whole = (table.joint.cells >= 0).all(axis=1)
        seen = table.joint.cells[whole][ranking(table.joint.counts[whole].sum(axis=1))]
        cells, size = seen[:MAX_TABLE_ROWS][np.lexsort(seen[:MAX_TABLE_ROWS].T)], len(seen)
    else:
        common = [ranking(model.learned.stats.singles[member].sum(axis=1)) for member in family]
        room = MAX_TABLE_ROWS // min(math.prod(map(len, common[1:])), math.isqrt(MAX_TABLE_ROWS))
        values = np.sort(common[0][:room])
        contexts = [np.sort(codes[: MAX_TABLE_ROWS // len(values)]) for codes in common[1:]]
        cells = np.array(list(itertools.product(*contexts, values)))[:, ::-1]
        size = math.prod(table.sizes)
    columns, cuts = model.schema.features, model.coder.cuts
    labels = [
        bin_names(columns[j], cuts[j]) if j in cuts else columns[j].values or [""] for j in family
    ]
    keys = [tuple(names[code] for names, code in zip(labels, row)) for row in cells.tolist()]
    given = tuple(columns[j].name for j in family[1:])
    return LearnedTable("probability", given, keys, np.exp(table.look_up(cells)), size)


def telling_words(model: TrainedModel) -> dict[int, list[list[tuple[str, float]]]]:
    """Find each text's most telling words for each class, with their leads over the next class.

    Words rank by their lead times the root of the number of the class's rows that have them.
    The lead alone would pick rare words.
    """
    found = {}
    for j, weights in word_weights(model).items():
        if weights.shape[1] < 2:
            continue
        logs, having = np.maximum(weights, LOWEST / 1e290), model.learned.stats.tallies[j].having
        second, first = np.sort(logs, axis=1)[:, -2:].T
        leads = logs - np.where(logs == first[:, None], second[:, None], first[:, None])
        found[j] = [
            [
                (model.schema.features[j].values[word], float(lead[word]))
                for word in ranking(lead * np.sqrt(rows))[:MAX_TELLING_WORDS]
                if lead[word] > 0
            ]
            for lead, rows in zip(leads.T, having.T)
        ]
    return found
