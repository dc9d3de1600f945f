"""Choosing the links of the chains, each the best of a few candidates by leave-one-out."""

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


def _try_loop(
    codes: Array, axes: Array, thresholds: Array, chains: Array, rows: Array, contexts: Array,
    with_class: Array, posteriors: Array, mass: Array,
) -> tuple[Array, Array]:  # fmt: skip
    n_rows, n_candidates = len(rows), axes.shape[1]
    bins = np.empty((n_candidates, n_rows), np.uint8)
    found = np.empty((n_candidates, n_rows), np.float32)
    totals = np.zeros((contexts.max() + 1, WIDTH), np.float32)
    counts = np.zeros((with_class.max() + 1, WIDTH), np.float32)
    ends = np.searchsorted(chains, np.arange(len(axes) + 1))
    for chain in range(len(axes)):
        low, high = np.uint64(ends[chain]), np.uint64(ends[chain + 1])
        for candidate in range(n_candidates):
            column, threshold = codes[axes[chain, candidate]], thresholds[chain, candidate]
            sides = bins[candidate]
            for i in range(low, high):
                code = column[rows[i]]
                sides[i] = (
                    (code >= threshold) + (code == GAP) if threshold else min(code, WIDTH - 1)
                )
                totals[contexts[i], sides[i]] += mass[i]
                counts[with_class[i], sides[i]] += mass[i]
            for i in range(low, high):
                top = counts[with_class[i], sides[i]] - mass[i] + posteriors[i]
                found[candidate, i] = top / (
                    totals[contexts[i], sides[i]] - mass[i] + np.float32(1)
                )
            for i in range(low, high):
                totals[contexts[i], sides[i]] = counts[with_class[i], sides[i]] = 0
    return bins, found


def _try_plain(
    codes: Array, axes: Array, thresholds: Array, chains: Array, rows: Array, contexts: Array,
    with_class: Array, posteriors: Array, mass: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Give each row's bin and its posterior under each candidate link, both (candidates, rows)."""
    code, threshold = codes[axes.T[:, chains], rows], thresholds.T[:, chains]
    sides = (code >= threshold).astype(np.uint8) + (code == GAP)
    bins = np.where(threshold > 0, sides, np.minimum(code, WIDTH - 1))
    width, masses = int(bins.max()) + 1, np.tile(mass, len(bins))

    def others(groups: Array) -> Array:
        keys = (np.arange(len(bins))[:, None] * (int(groups.max()) + 1) + groups) * width + bins
        return np.bincount(keys.ravel(), masses).astype(np.float32).take(keys) - mass

    return bins, (others(with_class) + posteriors) / (others(contexts) + np.float32(1))


try_links = Kernel(_try_loop, _try_plain, lambda *args: len(args[3]) * 5e-7)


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
        chosen, posteriors = _best_links(batch, rows, attention, axes, thresholds)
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


def _best_links(
    batch: Batch, rows: Array, attention: Array, axes: Array, thresholds: Array
) -> tuple[list[list[tuple[int, int]]], Array]:
    """Pick each link of each chain from its candidates, which are (links, chains, candidates).

    Return each chain's axes and thresholds, and the rows' last posteriors, (chains, rows).
    """
    n_chains, labels = axes.shape[1], batch.rows.labels
    # Sums of these masses are exact in any order, so both kinds of kernel choose alike.
    mass = (np.round(batch.rows.mass * 1024) / 1024).astype(np.float32)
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
        bins, tried = try_links(batch.codes, link_axes, link_thresholds, *groups, mass[groups.rows])
        living, firsts = np.unique(groups.chains, return_index=True)
        fellows = np.empty(groups.contexts.max() + 1, np.intp)
        fellows[groups.contexts] = np.arange(len(groups.rows))
        splits = np.logical_or.reduceat(
            bins != bins.take(fellows[groups.contexts], axis=1), firsts, 1
        )
        logs = np.log(tried + np.float32(1e-30)) * attention[groups.rows].astype(np.float32)
        best, moves = np.zeros(n_chains, np.intp), np.zeros(n_chains, bool)
        best[living] = np.where(splits, np.add.reduceat(logs, firsts, 1), -np.inf).argmax(axis=0)
        moves[living] = splits.any(axis=0)
        for chain in np.flatnonzero(moves):
            links[chain].append(
                (int(link_axes[chain, best[chain]]), int(link_thresholds[chain, best[chain]]))
            )
        picked = best[groups.chains] * len(groups.rows) + np.arange(len(groups.rows))
        after = np.where(moves[groups.chains], tried.take(picked), groups.posteriors)
        posteriors[groups.chains, groups.rows] = after
        groups = _narrowed(groups._replace(posteriors=after), bins.take(picked))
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
