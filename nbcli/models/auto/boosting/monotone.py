"""Bounds on a tree's values, which make it monotone in some of its axes."""

import numpy as np

from nbcli.core.arrays import Array
from nbcli.scorer.forest import DEPTH, Forest
from nbcli.support.frozen import frozen


@frozen
class Monotone:
    """Along each axis, the odds of the class `focus` against every other never fall if its place
    in `directions` is 1, and never rise if that is -1. The last of its `widths` bins is free."""

    directions: Array
    widths: Array
    focus: int

    def bounded(self, tree: Forest, values: Array) -> Array:
        """Clip the values of one tree's nodes, (nodes, outputs).

        A split on a monotone axis sets a bound between its children. All nodes on its high side
        stay above that, and all on its low side below. So any sum of such trees is monotone too.
        """
        if not self.directions.any():
            return values
        is_binary, axes = values.shape[1] == 1, tree.axes[0]
        sign = 1 if is_binary and self.focus == 1 else -1
        odds = sign * (values if is_binary else values - values[:, [self.focus]])
        is_ordered = (tree.spans[0] > 0) & (tree.lows[0] < self.widths[axes] - 1)
        sides = np.outer(self.directions[axes] * is_ordered, [-1, 1])[..., None]
        lower, upper = np.full((1, 1, 1), -np.inf), np.full((1, 1, 1), np.inf)
        for width in 1 << np.arange(DEPTH):
            here, below = slice(width - 1, 2 * width - 1), slice(2 * width - 1, 4 * width - 1)
            pairs = odds[below].reshape(width, 2, -1).clip(lower, upper)
            is_contrary = (pairs * sides[here]).sum(axis=1) < 0
            bound = np.where(is_contrary, odds[here], pairs.mean(axis=1))[:, None]
            lower = np.where(sides[here] > 0, bound, lower).reshape(2 * width, 1, -1)
            upper = np.where(sides[here] < 0, bound, upper).reshape(2 * width, 1, -1)
            odds[below] = pairs.reshape(2 * width, -1).clip(lower[:, 0], upper[:, 0])
        return sign * odds
