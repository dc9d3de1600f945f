"""95% intervals: Wilson's for a share, DeLong's for AUC, the standard error for a mean over rows,
and a seeded bootstrap for the rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ratio
from nbcli.evaluation.influence import RankedSample, influence, of_ratio, standard_error
from nbcli.evaluation.metrics import CALIBRATION_BINS, Predictions, auc_classes, brier_scale
from nbcli.evaluation.proportions import UNKNOWN, Z_95, Interval, effective_size, wilson
from nbcli.learning.policy import Policy

MIN_RESAMPLES, MAX_RESAMPLES = 200, 2_000
MAX_DRAWS = 4_000_000  # resamples times cells of the confusion matrix


def intervals(
    rows: Predictions,
    policy: Policy,
    metrics: dict[str, float],
    seed: int = 0,
    design_effect: float = 1.0,
) -> dict[str, Interval]:
    """Give the interval around each of these metrics of the rows. It always holds its metric.

    The `design_effect` multiplies every variance, for rows that come in groups.
    """
    estimator = _Estimator(rows, policy, metrics, seed, design_effect)
    found = dict([*estimator.shares(), *estimator.means(), *estimator.areas()])
    found |= estimator.resampled()
    found["calibration_error"] = estimator.calibration()
    return {
        name: _holding(found.get(name, UNKNOWN), value)
        for name, value in metrics.items()
        if name != "seconds"
    }


def _holding(interval: Interval, value: float) -> Interval:
    low, high = map(float, interval)
    return UNKNOWN if math.isnan(low + high + value) else (min(low, value), max(high, value))


@dataclass(frozen=True)
class _Estimator:
    rows: Predictions
    policy: Policy
    metrics: dict[str, float]
    seed: int
    design_effect: float

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        """The confusion matrix of the weights, and that of their squares."""
        rows, shape = self.rows, (self.n_labels, len(self.policy.decisions))
        squared = Predictions(rows.labels, rows.posteriors, rows.decisions, rows.weights**2)
        return rows.confusion(*shape), squared.confusion(*shape) * self.design_effect

    @cached_property
    def n_labels(self) -> int:
        return max(self.rows.n_classes, int(self.rows.labels.max()) + 1)

    def around(self, name: str, influences: Array, low: float, high: float) -> Interval:
        reach = Z_95 * standard_error(influences) * math.sqrt(self.design_effect)
        return max(self.metrics[name] - reach, low), min(self.metrics[name] + reach, high)

    def shares(self) -> Iterator[tuple[str, Interval]]:
        (mass, squares), k = self.cells, self.rows.n_classes
        among: dict[str, tuple[slice, slice]] = dict.fromkeys(["accuracy", "coverage"], np.s_[:, :])
        among["decided_accuracy"] = np.s_[:, :k]
        for code, label in enumerate(self.policy.classes):
            among[f"precision:{label}"] = np.s_[:, code : code + 1]
            among[f"recall:{label}"] = np.s_[code : code + 1, :]
        for name in among.keys() & self.metrics.keys():
            size = effective_size(mass[among[name]].sum(), squares[among[name]].sum())
            low, high = wilson(np.array(self.metrics[name]), size)
            yield name, (float(low), float(high))

    def means(self) -> Iterator[tuple[str, Interval]]:
        log_loss, squared_error = self.rows.losses()
        brier = squared_error * brier_scale(self.n_labels)
        for name, values in ("log_loss", log_loss), ("brier", brier):
            yield name, self.around(name, of_ratio(values, self.rows.weights), 0.0, math.inf)
        if self.policy.losses is not None:
            influences = influence("cost", self.rows, self.policy)
            cheapest = self.policy.charges(self.n_labels).min()
            yield "cost", self.around("cost", influences, cheapest, math.inf)

    def areas(self) -> Iterator[tuple[str, Interval]]:
        sample = RankedSample(self.rows.labels, self.seed)
        sizes = effective_size(*(cells.sum(axis=1) for cells in self.cells))
        averaged = auc_classes(sizes, self.rows.n_classes)
        total = np.zeros(len(sample.index))
        for code, label in enumerate(self.policy.classes):
            if code in averaged or f"auc:{label}" in self.metrics:
                influences = sample.of_class(self.rows, code)
                total += np.nan_to_num(influences) * (code in averaged)
                if f"auc:{label}" in self.metrics:
                    smaller = min(sizes[code], sizes.sum() - sizes[code])
                    yield f"auc:{label}", self._area(f"auc:{label}", influences, smaller)
        if averaged:
            yield "auc", self._area("auc", total / len(averaged), sizes.sum() - sizes.max())

    def _area(self, name: str, influences: Array, smaller_side: float) -> Interval:
        """DeLong's variance is 0 for a perfect order, however few the rows, so Wilson stands in."""
        if self.metrics[name] == 0.5 and smaller_side >= 2 and not standard_error(influences):
            return 0.5, 0.5
        if standard_error(influences) > 1e-12:
            return self.around(name, influences, 0.0, 1.0)
        low, high = wilson(np.array(self.metrics[name]), np.array(smaller_side))
        return float(low), float(high)

    def resampled(self) -> dict[str, Interval]:
        """Run Rubin's (1981) Bayesian bootstrap, a cell of the confusion matrix at a time.

        A cell's rows get exponential weights, whose sum is one gamma draw. One right row and one
        wrong row are shared out over the labels, so that a perfect score is not taken for certain.
        """
        (mass, squares), k = self.cells, self.rows.n_classes
        shapes, scales = effective_size(mass, squares), ratio(squares, mass)
        present = np.flatnonzero(mass[:k].sum(axis=1))
        typical = ratio(squares.sum(axis=1), mass.sum(axis=1))[present]
        rivals = np.roll(present, 1) if len(present) > 1 else (present + 1) % k
        for cell in (present, present), (present, rivals):
            shapes[cell] += 1 / max(len(present), 2)
            scales[cell] = np.where(scales[cell] > 0, scales[cell], typical)
        labels, decisions = np.nonzero(shapes)
        n_resamples = int(np.clip(MAX_DRAWS // len(labels), MIN_RESAMPLES, MAX_RESAMPLES))
        draws = np.random.default_rng(self.seed).gamma(
            shapes[labels, decisions], scales[labels, decisions], (n_resamples, len(labels))
        )

        def summed(codes: Array, counted: Array | bool) -> Array:
            places = np.arange(n_resamples)[:, None] * len(mass) + np.where(counted, codes, 0)
            sums = np.bincount(places.ravel(), (draws * counted).ravel(), n_resamples * len(mass))
            return sums.reshape(n_resamples, -1)

        right, truths = summed(labels, (labels == decisions) & (labels < k)), summed(labels, True)
        f1 = ratio(2 * right, truths + summed(decisions, decisions < k))
        occurs = mass.sum(axis=1) > 0
        is_scored = occurs | np.pad(mass[:, :k].any(axis=0), (0, len(mass) - k))
        means = [ratio(right, truths)[:, occurs].mean(axis=1), f1[:, is_scored].mean(axis=1)]
        names = ["balanced_accuracy", "macro_f1", *(f"f1:{c}" for c in self.policy.classes)]
        ends = np.quantile(np.column_stack([*means, f1[:, :k]]), [0.025, 0.975], axis=0)
        return dict(zip(names, zip(*ends.tolist())))

    def calibration(self) -> Interval:
        """Bootstrap each bin's gap. Noise alone makes a gap, so the estimate is too high, and the
        low end takes off all that noise could add in the bins whose gaps are not clear."""
        (highest, bins, hits), weights = self.rows.confidence(), self.rows.weights
        parts = weights * (highest - hits) / weights.sum()
        gaps = np.bincount(bins, parts, CALIBRATION_BINS)
        errors = np.sqrt(np.bincount(bins, parts**2, CALIBRATION_BINS) * self.design_effect)
        noise = np.random.default_rng(self.seed).normal(0, errors, (MAX_RESAMPLES, len(gaps)))
        excess = np.where(np.abs(gaps) > 3 * errors, noise, np.abs(noise)).sum(axis=1)
        value = self.metrics["calibration_error"]
        low, high = value - np.quantile(excess, 0.975), value + Z_95 * standard_error(errors)
        return max(float(low), 0.0), min(high, 1.0)
