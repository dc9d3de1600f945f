"""Directed graphs over features, held as a mapping from each child to its parents."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np

from nbcli.core.arrays import Array, ranking

Parents = dict[int, tuple[int, ...]]


def find_cycle(parents: Parents) -> list[int] | None:
    """A cycle, from a feature through its children back to itself, if there is one."""
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None


def is_ancestor(parents: Parents, upper: int, lower: int) -> bool:
    """Whether edges lead from one feature down to another."""
    seen: set[int] = set()
    pending = [lower]
    while pending:
        above = set(parents.get(pending.pop(), ())) - seen
        seen |= above
        pending += above
    return upper in seen


def children_of(parents: Parents) -> dict[int | None, list[int]]:
    """Each feature's children by their first parent, and under None the features without one."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for child in sorted(parents):
        children[parents[child][0] if parents[child] else None].append(child)
    return children


def walk(parents: Parents) -> Iterator[tuple[int, bool]]:
    """Depth first through a forest: (feature, True) on entering it, (feature, False) on leaving."""
    children = children_of(parents)
    pending = [(root, True) for root in reversed(children[None])]
    while pending:
        feature, entering = pending.pop()
        yield feature, entering
        if entering:
            pending.append((feature, False))
            pending += [(child, True) for child in reversed(children[feature])]


def spanning_tree(weights: Array, root: int) -> dict[int, int]:
    """The parent of each other node in the maximum spanning tree (Prim). Ties go to low indices."""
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
