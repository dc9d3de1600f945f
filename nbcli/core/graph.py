"""Directed graphs over features, held as a mapping from each child to its parents."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np

from nbcli.core.arrays import Array, ranking

Parents = dict[int, tuple[int, ...]]


def find_cycle(parents: Parents) -> list[int] | None:
    """Find a cycle, from a feature through its children back to itself, if there is one."""
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None


def walk(parents: Parents) -> Iterator[tuple[int, bool]]:
    """Go depth first through a forest. Yield (feature, True) on entering, and False on leaving."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for child in sorted(parents):
        children[parents[child][0] if parents[child] else None].append(child)
    pending = [(root, True) for root in reversed(children[None])]
    while pending:
        feature, entering = pending.pop()
        yield feature, entering
        if entering:
            pending.append((feature, False))
            pending += [(child, True) for child in reversed(children[feature])]


def spanning_tree(weights: Array, root: int) -> dict[int, int]:
    """Find each node's parent in the maximum spanning tree (Prim). Ties go to low indices."""
    upper = np.triu_indices(len(weights), 1)
    cost = np.zeros(weights.shape)
    cost[upper] = np.argsort(ranking(weights[upper]))  # distinct costs make the tree unique
    cost += cost.T
    outside = np.arange(len(weights)) != root
    cheapest, through, tree = cost[root].copy(), np.full(len(weights), root), {}
    while outside.any():
        node = int(np.argmin(np.where(outside, cheapest, np.inf)))
        tree[node], outside[node] = int(through[node]), False
        closer = cost[node] < cheapest
        cheapest[closer], through[closer] = cost[node][closer], node
    return tree
