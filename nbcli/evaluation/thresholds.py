"""The most generous threshold that is shown to keep a promise.

A confidence bound holds for one threshold, and not for the best of many. So there are two steps.
The first finds a threshold that passes a test which is strict enough for the best of them all. The
second goes on from there in a fixed order and stops at the first failure, so it needs no such
allowance (Angelopoulos et al., 2021).
"""

from functools import cached_property

import numpy as np
from scipy.special import betainc

from nbcli.core.arrays import Array, ratio
from nbcli.core.decision import first_best, lowest_reaching
from nbcli.evaluation.metrics import Predictions
from nbcli.learning.policy import Policy
from nbcli.learning.records.operating_point import Promise
from nbcli.support.frozen import frozen

# A promise may be false in 10% of runs. The rest of that allows for the difference between the
# folds' models, which are tested, and the final one.
RISK = 0.05
LIST_GROWTH = 1.005  # from one tested list to the next
TESTS_PER_E_FOLD = 2  # independent tests that the lists are worth, as their length grows e times


@frozen
class ScoredRows:
    """Rows as a promise sees them: the `scores` that a threshold cuts, and whether each row would
    be one of the `hits` if it were selected. Rows of one of the `clusters` may be alike."""

    promise: Promise
    scores: Array
    hits: Array
    weights: Array
    clusters: Array | None = None

    @classmethod
    def of(
        cls, promise: Promise, rows: Predictions, policy: Policy, clusters: Array | None = None
    ) -> "ScoredRows":
        """Take the posterior of the policy's class, or the highest one under `max_error`."""
        weights = rows.weights
        if policy.priors is not None:  # the promise is about rows in these proportions
            sizes = np.bincount(rows.labels, weights, len(policy.priors))
            weights = weights * ratio(policy.priors * sizes.sum(), sizes)[rows.labels]
        if policy.positive is None:
            scores, hits = rows.posteriors.max(axis=1), first_best(rows.posteriors) == rows.labels
        else:
            scores, hits = rows.posteriors[:, policy.positive], rows.labels == policy.positive
        return cls(promise, scores, hits, weights, clusters)

    def shares(self, threshold: float) -> dict[str, tuple[Array, Array]]:
        """Give the hits and the weights whose share each measure of a threshold is."""
        selected = self.scores >= lowest_reaching(threshold)
        if self.promise == "max_error":
            error = ~self.hits, self.weights * selected
            return {"error": error, "coverage": (selected, self.weights)}
        return {
            "precision": (self.hits, self.weights * selected),
            "recall": (selected, self.weights * self.hits),
            "selected": (selected, self.weights),
        }

    @cached_property
    def _order(self) -> Array:
        return np.argsort(-self.scores)

    def n_selected(self, thresholds: Array) -> Array:
        """Count the rows that reach each threshold."""
        return np.searchsorted(-self.scores[self._order], -lowest_reaching(thresholds), "right")

    def candidates(self) -> Array:
        """List the thresholds in the order in which they are tested."""
        if self.promise == "min_recall":
            return np.unique(self.scores[self.hits])
        n_steps = int(np.log(len(self.scores)) / np.log(LIST_GROWTH)) + 2
        sizes = np.geomspace(1, len(self.scores), n_steps).round().astype(np.intp)
        return np.unique(self.scores[self._order[sizes - 1]])[::-1]

    def p_values(self, thresholds: Array, wanted: float) -> Array:
        """Give each threshold's chance of doing so well here, if its true share were `wanted`.

        For plain rows this is the exact binomial test, which is a beta distribution with one more
        failure than was seen. With weights or clusters, that failure has a failure's usual weight,
        and both sums count for fewer rows (Fay and Feuer, 1997).
        """
        reached, is_recall = self.n_selected(thresholds), self.promise == "min_recall"
        hits, misses = (self.weights * side for side in (self.hits, ~self.hits))

        def summed(values: Array) -> Array:
            return np.append(0.0, values[self._order].cumsum())[reached]

        right, right_squares = summed(hits), summed(hits**2)
        if is_recall:
            wrong, wrong_squares = hits.sum() - right, hits @ hits - right_squares
        else:
            wrong, wrong_squares = summed(misses), summed(misses**2)
        failures = hits if is_recall or not misses.any() else misses
        usual, effect = failures @ failures / failures.sum(), self._design_effects(reached, wanted)
        wrong, wrong_squares = wrong + usual * effect, wrong_squares + usual**2 * effect
        right_unit = ratio(right_squares, right, usual) * effect
        wrong_unit = wrong_squares / wrong * effect
        cut = wanted * wrong_unit / (wanted * wrong_unit + (1 - wanted) * right_unit)
        return np.where(right > 0, betainc(right / right_unit, wrong / wrong_unit, cut), 1.0)

    def _design_effects(self, reached: Array, wanted: float) -> Array | float:
        """Give Kish's 1 + (rows in a cluster - 1) · correlation, for each list of the first rows.

        The correlation is measured on all rows, since a short list may have no mistake to show it.
        """
        if self.clusters is None:
            return 1.0
        weights, residuals = self.weights, self.hits - self.scores
        if self.promise == "min_recall":
            is_found = self.scores >= np.quantile(self.scores[self.hits], 1 - wanted)
            weights, residuals = weights * self.hits, is_found - is_found[self.hits].mean()
            reached = np.full(len(reached), len(weights))
        clusters, weights = self.clusters[self._order], weights[self._order]
        residuals = residuals[self._order] * weights
        alike, most = (_pair_products(x, clusters).sum() for x in (residuals, np.abs(residuals)))
        correlation = max(alike / most, 0.0) if most > 0 else 1.0
        pairs, squares = (
            np.append(0.0, x.cumsum())[reached]
            for x in (_pair_products(weights, clusters), weights**2)
        )
        return 1 + correlation * 2 * ratio(pairs, squares)


def _pair_products(values: Array, clusters: Array) -> Array:
    """Multiply each row's value by the sum of the values of the earlier rows of its cluster."""
    order = np.argsort(clusters, kind="stable")
    before, earlier = values[order].cumsum() - values[order], np.empty(len(values))
    earlier[order] = before - before[clusters[order].searchsorted(clusters[order])]
    return values * earlier


def safe_threshold(held_out: ScoredRows, final: ScoredRows, wanted: float) -> float | None:
    """Find the most generous threshold whose share of hits is at least `wanted`, if any is.

    The share is the precision, the recall or that of right decisions. It must also hold when the
    `final` model scores the same rows. Alike rows get a slightly different posterior in each fold,
    so a threshold can split them there, while that model takes all of them or none.
    """
    if not held_out.hits.any() or wanted >= 1:
        return None
    thresholds = held_out.candidates()
    p_values = held_out.p_values(thresholds, wanted)
    passed = p_values <= RISK
    if not len(sure := np.flatnonzero(p_values <= RISK / _n_tests(held_out, wanted))):
        return None
    passed[sure[-1] :] = np.logical_and.accumulate(passed[sure[-1] :])
    passed &= final.p_values(thresholds, wanted) <= RISK
    if not passed.any():
        return None
    is_everything = held_out.promise == "max_error" and passed[-1]
    return 0.0 if is_everything else min(float(thresholds[passed][-1]), 1.0)


def _n_tests(rows: ScoredRows, wanted: float) -> float:
    """Give how many independent tests all the thresholds are worth.

    Lists of nearly one length share most of their rows. Those that can pass run from one that is
    just long enough, to one that would hold all the hits. Recall only falls along the order.
    """
    if rows.promise == "min_recall" or not wanted:
        return 1.0
    shortest = np.log(RISK / 4) / np.log(wanted)
    longest = len(rows.hits) * min(np.average(rows.hits, weights=rows.weights) / wanted, 1.0)
    return 1 + TESTS_PER_E_FOLD * max(float(np.log(longest / shortest)), 0.0)
