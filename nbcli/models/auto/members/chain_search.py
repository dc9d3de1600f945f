"""Choosing the links of the chains, each the best of a few candidates by leave-one-out."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.core.binning import quantile_places
from nbcli.core.compiled import Kernel
from nbcli.models.auto import params
from nbcli.models.auto.batch import Batch
from nbcli.models.auto.binning import bins_at
from nbcli.models.auto.sample import Sample
from nbcli.scorer.contexts import Views
from nbcli.scorer.formulas import GAP

WIDTH = params.MAX_VALUES + 2  # the bins of a category: its values, missing, and unknown
LOG_SHIFT = 13  # the low bits of a posterior that its log does not depend on
LOG_CELLS = 1 << (30 - LOG_SHIFT)  # of the table of logs, which reaches to 2


class _Groups(NamedTuple):
    """The rows of several chains, one chain after another, that still share their context.

    Each has its context so far, the same with its class, and the leave-one-out posterior of that
    class.
    """

    chains: Array
    rows: Array
    contexts: Array
    with_class: Array
    posteriors: Array


@cache
def _log_table() -> Array:
    """Give 4096 · log p, rounded, by the high bits of a 32-bit float p. Sums of these whole numbers
    are exact in any order, so both kinds of kernel choose alike."""
    middles = (np.arange(LOG_CELLS, dtype=np.uint32) * 2 + 1) << (LOG_SHIFT - 1)
    return np.round(4096 * np.log(middles.view(np.float32).astype(float))).astype(np.int32)


def _best_loop(
    codes: Array, axes: Array, thresholds: Array, chains: Array, rows: Array, contexts: Array,
    with_class: Array, posteriors: Array, masses: Array, attention: Array, logs: Array,
) -> tuple[Array, Array, Array]:  # fmt: skip
    best, bins, found = np.full(len(axes), -1), np.zeros(len(rows), np.uint8), posteriors.copy()
    ends = np.searchsorted(chains, np.arange(len(axes) + 1))
    for chain in range(len(axes)):
        first, own = ends[chain], slice(ends[chain], ends[chain + 1])
        index, before = rows[own], posteriors[own]
        n = len(index)
        if not n:
            continue
        mass, heeded, highest = masses[index], attention[index], -(2**62)
        wide = (contexts[own] - contexts[own].min()).astype(np.uint32)
        narrow = (with_class[own] - with_class[own].min()).astype(np.uint32)
        n_wide, n_narrow = np.intp(wide.max()) + 1, np.intp(narrow.max()) + 1
        totals = np.zeros(n_wide * WIDTH, np.float32)
        counts = np.zeros(n_narrow * WIDTH, np.float32)
        sides, tried, bottoms = np.empty(n, np.uint8), before.copy(), before.copy()
        bits, sizes = tried.view(np.uint32), np.zeros(n_wide, np.float32)
        for i in range(n):
            sizes[wide[i]] += mass[i]
        for candidate in range(axes.shape[1]):
            column, threshold = codes[axes[chain, candidate]], thresholds[chain, candidate]
            for i in range(n):
                sides[i] = column[index[i]]
            highest_side, splits = np.uint8(0), False
            for i in range(n):
                side = np.uint8((sides[i] >= threshold) + (sides[i] == GAP))
                sides[i] = side if threshold else min(sides[i], np.uint8(WIDTH - 1))
                highest_side = max(highest_side, sides[i])
            width = np.uint32(highest_side + 1)
            for i in range(n):
                totals[wide[i] * width + sides[i]] += mass[i]
                counts[narrow[i] * width + sides[i]] += mass[i]
            for i in range(n):
                bottoms[i] = totals[wide[i] * width + sides[i]]
                tried[i] = counts[narrow[i] * width + sides[i]]
                splits |= bottoms[i] < sizes[wide[i]]
            for i in range(n):
                tried[i] = (tried[i] - mass[i] + before[i]) / (bottoms[i] - mass[i] + np.float32(1))
            merit = 0
            for i in range(n):
                merit += np.int64(logs[bits[i] >> np.uint32(LOG_SHIFT)]) * heeded[i]
            if splits and merit > highest:
                best[chain], highest = candidate, merit
                for i in range(n):
                    bins[first + i], found[first + i] = sides[i], tried[i]
            for cell in range(n_wide * np.intp(width)):
                totals[cell] = 0
            for cell in range(n_narrow * np.intp(width)):
                counts[cell] = 0
    return best, bins, found


def _best_plain(
    codes: Array, axes: Array, thresholds: Array, chains: Array, rows: Array, contexts: Array,
    with_class: Array, posteriors: Array, masses: Array, attention: Array, logs: Array,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """Pick each chain's best candidate among those that split a context, or -1 if none does. Also
    give each row's bin and its posterior under that link."""
    code, threshold, mass = codes[axes.T[:, chains], rows], thresholds.T[:, chains], masses[rows]
    sides = (code >= threshold).astype(np.uint8) + (code == GAP)
    bins = np.where(threshold > 0, sides, np.minimum(code, WIDTH - 1))
    width, tiled = int(bins.max()) + 1, np.tile(mass, len(bins))

    def summed(groups: Array) -> Array:
        keys = (np.arange(len(bins))[:, None] * (int(groups.max()) + 1) + groups) * width + bins
        return np.bincount(keys.ravel(), tiled).astype(np.float32).take(keys)

    bottoms = summed(contexts)
    tried = (summed(with_class) - mass + posteriors) / (bottoms - mass + np.float32(1))
    living, firsts = np.unique(chains, return_index=True)
    splits = np.logical_or.reduceat(bottoms < np.bincount(contexts, mass)[contexts], firsts, 1)
    merits = np.add.reduceat(
        logs.take(tried.view(np.uint32) >> LOG_SHIFT) * attention[rows], firsts, 1
    )
    best = np.full(len(axes), -1)
    best[living] = np.where(
        splits.any(axis=0), np.where(splits, merits, -(2**62)).argmax(axis=0), -1
    )
    picked, moves = (best[chains], np.arange(len(rows))), best[chains] >= 0
    return best, bins[picked] * moves, np.where(moves, tried[picked], posteriors)


best_links = Kernel(_best_loop, _best_plain, lambda *args: len(args[3]) * 6e-7)


def search(sample: Sample, chains_per_half: int, rng: "np.random.Generator") -> tuple[Views, Array]:
    """Choose some chains on each half of the rows. Return their links' views, and their paths.

    Later chains attend more to the rows that earlier ones miss.
    """
    batch = sample.batch.spread(params.SEARCH_ROWS)
    hits, tries = np.zeros((2, len(batch)))
    cuts, n_cuts = _thresholds(sample)
    links: dict[tuple[int, int], int] = {}
    paths = np.full((params.N_HALVES, chains_per_half, params.N_LINKS), -1)
    shape = params.N_LINKS, chains_per_half, params.LINK_CANDIDATES
    for half, information in enumerate(sample.half_information):
        rows, chances = np.flatnonzero(batch.half(half)), np.sqrt(information)
        axes = rng.choice(len(chances), shape, p=chances / chances.sum())
        thresholds = cuts[axes, rng.integers(n_cuts[axes])]
        attention = (np.sqrt((1 - ratio(hits, tries)).clip(0)) + 0.02) * batch.rows.mass
        chosen, posteriors = _chains_of(batch, rows, attention, axes, thresholds)
        hits[rows] += posteriors[:, rows].mean(axis=0)
        tries[rows] += 1
        for path, chain in zip(paths[half], chosen):
            path[: len(chain)] = [links.setdefault(link, len(links)) for link in chain]
    links = links or {(0, 0): 0}
    bins = [bins_at(np.array([cut]) if cut else sample.places(axis, 2)) for axis, cut in links]
    return Views(np.array([axis for axis, _ in links]), np.array(bins)), np.concatenate(paths)


def _thresholds(sample: Sample) -> tuple[Array, Array]:
    """List the codes that each number may be cut at, and how many there are. A category has 0."""
    cuts, n_cuts = np.zeros((sample.n_axes, 1024), np.uint8), np.ones(sample.n_axes, np.intp)
    for axis in filter(sample.is_ordered, range(sample.n_axes)):
        even = quantile_places(sample.weights[axis], params.N_THRESHOLDS)
        places = np.append(
            even.repeat(params.N_THRESHOLDS // len(even)), sample.sharp[axis].repeat(4)
        )
        cuts[axis, : len(places)], n_cuts[axis] = places, len(places)
    return cuts, n_cuts


def _chains_of(
    batch: Batch, rows: Array, attention: Array, axes: Array, thresholds: Array
) -> tuple[list[list[tuple[int, int]]], Array]:
    """Pick each link of each chain from its candidates, which are (links, chains, candidates).

    Return each chain's axes and thresholds, and the rows' last posteriors, (chains, rows).
    """
    n_chains, labels = axes.shape[1], batch.rows.labels
    # Sums of these masses are exact in any order, so both kinds of kernel choose alike.
    mass = (np.round(batch.rows.mass * 1024) / 1024).astype(np.float32)
    attention = np.round(attention * 1024).astype(np.int64)
    prior = (np.bincount(labels, batch.rows.mass) / batch.rows.mass.sum()).astype(np.float32)
    posteriors = np.tile(prior[labels], (n_chains, 1))
    chains, rows = np.arange(n_chains).repeat(len(rows)), np.tile(rows, n_chains).astype(np.uint32)
    with_class = chains * batch.n_classes + labels[rows]
    groups = _Groups(
        chains, rows, chains.astype(np.uint32), with_class.astype(np.uint32), prior[labels[rows]]
    )
    links: list[list[tuple[int, int]]] = [[] for _ in range(n_chains)]
    for link_axes, link_thresholds in zip(axes, thresholds):
        if not len(groups.rows):
            break
        best, bins, after = best_links(
            batch.codes, link_axes, link_thresholds, *groups, mass, attention, _log_table()
        )
        for chain in np.flatnonzero(best >= 0).tolist():
            link = chain, best[chain]
            links[chain].append((int(link_axes[link]), int(link_thresholds[link])))
        posteriors[groups.chains, groups.rows] = after
        groups = _narrowed(groups._replace(posteriors=after), bins)
    return links, posteriors


def _narrowed(groups: _Groups, bins: Array) -> _Groups:
    """Split the contexts by the rows' bins. A row that is left alone can change no further."""
    width = int(bins.max()) + 1
    contexts, with_class = (
        keys * np.intp(width) + bins for keys in (groups.contexts, groups.with_class)
    )
    shared = np.flatnonzero(np.bincount(contexts).take(contexts) > 1)

    def numbered(keys: Array) -> Array:
        return ((np.bincount(keys) > 0).cumsum(dtype=np.uint32) - np.uint32(1)).take(keys)

    kept = groups.chains[shared], groups.rows[shared]
    return _Groups(
        *kept, numbered(contexts[shared]), numbered(with_class[shared]), groups.posteriors[shared]
    )
