"""Checking that the parts of a model fit together, when it is read and before it is written."""

import math

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.graph import find_cycle
from nbcli.core.joint import MOST_KEYS, key_space
from nbcli.core.moments import Moments
from nbcli.core.pairs import pair_cells
from nbcli.core.rows import Bag, Domain, Rows
from nbcli.core.statistics import Statistics
from nbcli.learning.model import TrainedModel
from nbcli.support import limits
from nbcli.support.errors import require


def check_shapes(model: TrainedModel) -> None:
    """Raise ValueError unless every array has the shape that the schema implies."""
    raw, stats = model.schema.domain, model.learned.stats
    require(1 <= raw.n_classes <= limits.CLASSES, "classes")
    require(len(raw.kinds) <= limits.COLUMNS, "columns")
    require(0 < model.scale < math.inf, "temperature")
    for column in model.schema.features:
        column.check()
    require(set(model.coder.cuts) <= set(raw.of_kind("number")), "binned columns")
    require(set(model.coder.idf) <= set(raw.of_kind("text")), "text columns")
    require(all(_are_counts(np.abs(c), c.size) for c in model.coder.cuts.values()), "cuts")
    require(all(_are_counts(idf, raw.sizes[j]) for j, idf in model.coder.idf.items()), "IDF")
    domain = model.coder.domain(raw)
    require(_are_counts(stats.classes, raw.n_classes) and stats.classes.any(), "class counts")
    require(stats.n_rows > 0, "rows")
    _check_alone(stats, domain)
    _check_together(stats, domain)
    model.family.check(model.learned, domain)
    for record in (model.baseline, model.reliance, model.operating_point):
        if record is not None:
            record.check(model.schema)
    parents = model.learned.parents or {}
    require(stats.singles.keys() >= set(parents).union(*parents.values()), "parents")
    require(find_cycle(parents) is None, "cycle")
    paired = set(stats.pairs.features if stats.pairs else ())
    for j, above in model.family.parents(model.learned, model.task).items():
        is_counted = (
            stats.joints[j].family == (j, *above) if j in stats.joints else paired >= {j, *above}
        )
        require(is_counted, "counts with parents")


def check_scores(model: TrainedModel) -> None:
    """Raise ValueError unless the model scores a row. The scorer that this builds is kept."""
    require(not np.isnan(model.scores(_probe(model.schema))).any(), "scores")


def _are_counts(array: Array, *shape: int) -> bool:
    is_shaped = array.shape == shape and array.dtype == np.float64
    return is_shaped and bool(0 <= array.min(initial=0) <= array.max(initial=0) < math.inf)


def _are_moments(moments: Moments, *shape: int) -> bool:
    figures = np.abs(moments.mean), np.abs(moments.squares)
    return all(_are_counts(array, *shape) for array in (moments.count, *figures))


def _check_alone(stats: Statistics, domain: Domain) -> None:
    k, sizes = domain.n_classes, domain.sizes
    require(set(stats.singles) == set(domain.of_kind("discrete")), "categories")
    require(set(stats.tallies) == {*domain.of_kind("count"), *domain.of_kind("text")}, "words")
    require(set(stats.moments) == set(domain.of_kind("number")), "numbers")
    require(set(stats.histograms) == set(stats.moments), "distinct values")
    require(all(_are_counts(n, sizes[j], k) for j, n in stats.singles.items()), "counts")
    require(all(_are_moments(moments, k) for moments in stats.moments.values()), "moments")
    for j, tally in stats.tallies.items():
        by_word = all(_are_counts(n, sizes[j], k) for n in (tally.totals, tally.having))
        require(by_word and _are_counts(tally.filled, k), "word counts")
    for histogram in stats.histograms.values():
        keys = histogram.keys
        require(histogram.counts is None and keys.ndim == 1 and keys.dtype == np.int64, "values")
        require(0 <= histogram.shift < 64 and np.isfinite(histogram.values).all(), "values")


def _check_together(stats: Statistics, domain: Domain) -> None:
    def sizes_of(features: tuple[int, ...]) -> tuple[int, ...]:
        require(len(stats.singles.keys() & features) == len(features), "features")
        return tuple(domain.sizes[j] for j in features)

    k, d, pairs = domain.n_classes, len(stats.moments), stats.pairs
    require(stats.scatter is None or _are_moments(stats.scatter, d, d, k), "covariances")
    if pairs is not None:
        require(pairs.sizes == sizes_of(pairs.features) and pairs.n_classes == k, "pairs")
        require(list(pairs.features) == sorted(pairs.features), "order of pairs")
        require(pairs.counts.size <= limits.TABLE_CELLS, "size of pairs")
        require(_are_counts(pairs.counts, pair_cells(pairs.sizes, k)), "counts of pairs")
    for j, joint in stats.joints.items():
        sizes, cells = sizes_of(joint.family), joint.cells
        require(joint.family[0] == j and joint.sizes == sizes, "families")
        require(key_space(sizes) <= MOST_KEYS and _are_counts(joint.counts, len(cells), k), "joint")
        is_coded = cells.dtype.kind == "i" and cells.shape[1:] == (len(sizes),)
        require(is_coded and ((cells >= -1) & (cells < sizes)).all(), "cells")


def _probe(schema: Schema) -> Rows:
    """Make two rows: one with nothing, and one with each feature's first value."""
    empty = Bag(np.zeros(3, np.intp), np.zeros(0, np.int32), np.zeros(0), np.array([False, True]))
    columns: dict[str, Array | Bag] = {"discrete": np.array([-1, 0], np.int8), "text": empty}
    numbers = np.array([np.nan, 0.0])
    texts = {j: np.array(["", "a"], object) for j, c in enumerate(schema.features) if c.phrases}
    cells = tuple(columns.get(kind, numbers) for kind in schema.domain.kinds)
    return Rows(cells, np.full(2, -1), texts=texts)
