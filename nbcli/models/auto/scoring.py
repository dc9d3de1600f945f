"""The weighted members as one factor, with one term for each feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.core.network import Factor, Term
from nbcli.core.rows import Rows
from nbcli.models.auto.chains import ChainScorer
from nbcli.models.auto.grid import Axis, codes_of
from nbcli.models.auto.networks import NetworkScorer
from nbcli.models.auto.state import Ensemble
from nbcli.models.auto.student import DensityScorer

SLICE_ROWS = 16_384  # few enough that their bins stay in the processor's cache


class Scorer(Protocol):
    """A weighted member, or a part of one. It reads the bytes of all axes, (axes, rows)."""

    def terms(self, codes: Array) -> Iterator[tuple[int, Array]]:
        """Axes with terms, (rows, classes). An axis may come more than once."""

    def add(self, codes: Array, scores: Array) -> None:
        """Add the sum of the terms to `scores`."""


@dataclass(frozen=True)
class Joined(Factor):
    """The sum of the members."""

    axes: tuple[Axis, ...]
    scorers: list[Scorer]
    n_classes: int

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Joined":
        """Each member is the mean of its parts."""
        own, weights = ensemble.members, ensemble.weights
        n, has_gaps = len(own.networks), np.array([axis.has_gaps for axis in own.axes], bool)
        offsets = np.outer(ensemble.shares, ensemble.offsets)
        scorers: list[Scorer] = [
            *(
                NetworkScorer(one, ensemble.axis_weights / n, offsets / n, has_gaps)
                for one in own.networks
            ),
            *(ChainScorer(one, weights["chains"] / len(one.tables)) for one in own.chains),
            *(
                DensityScorer(one, weights[name] / own.names.count(name), has_gaps)
                for name, one in zip(own.names, own.densities)
            ),
        ]
        return cls(own.axes, scorers, len(ensemble.offsets))

    def terms(self, rows: Rows) -> Iterator[Term]:
        codes = codes_of(self.axes, rows)
        found = np.zeros((len(self.axes), len(rows), self.n_classes))
        for scorer in self.scorers:
            for axis, logs in scorer.terms(codes):
                found[axis] += logs
        return (Term(axis.feature, logs) for axis, logs in zip(self.axes, found))

    def total(self, rows: Rows) -> Array:
        scores = np.zeros((len(rows), self.n_classes))
        for part in slices(len(rows), SLICE_ROWS):
            codes = codes_of(self.axes, rows[part])
            for scorer in self.scorers:
                scorer.add(codes, scores[part])
        return scores
