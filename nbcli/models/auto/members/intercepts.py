"""A random intercept for each entity that training saw.

The other members are judged on entities that they have not seen, so they cannot use an entity's
key. This one adds what they leave over in each known entity's rows, and nothing for a new one.
"""

from typing import ClassVar, Self

import numpy as np

from nbcli.core.arrays import Array, logsumexp, softmax, sum_by
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Rows
from nbcli.core.smoothing import STRENGTHS
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.members.base import Member
from nbcli.scorer.lookup import Lookup, Table
from nbcli.scorer.network import Factor


class Intercepts(Member, frozen=True, kw_only=True, tag="intercepts"):
    """A key's term is a Newton step, G / (H + `strength`), from the `gradients` and `curvatures`
    of the log likelihood that its rows add up to, each (keys, classes)."""

    feature: int
    strength: float
    gradients: Array
    curvatures: Array

    counts_rows: ClassVar[bool] = False

    @classmethod
    def fit(cls, feature: int, batch: Batch, scores: Array) -> Self | None:
        """Choose the strength by leave-one-out, given the other members' `scores` of the rows."""
        rows, size = batch.rows, batch.basis.task.domain.sizes[feature]
        keys, own = rows.array(feature), _derivatives(rows, feature, scores)
        gradients, curvatures = (sum_by(keys.clip(0), part, size) for part in own)
        top, bottom = gradients[keys] - own[0], curvatures[keys] - own[1]

        def loss(strength: float) -> float:
            moved = scores + top / (bottom + strength) * (keys >= 0)[:, None]
            return (logsumexp(moved) - moved[np.arange(len(rows)), rows.labels]) @ rows.mass

        strength = min(STRENGTHS.tolist(), key=loss)
        if loss(np.inf) - loss(strength) < params.MIN_NATS:
            return None
        return cls(
            weights=np.ones(1),
            feature=feature,
            strength=strength,
            gradients=gradients,
            curvatures=curvatures,
        )

    @property
    def _terms(self) -> Array:
        return self.gradients / (self.curvatures + self.strength)

    def label(self, basis: Basis) -> str:
        return f"an intercept for each known {basis.task.names[self.feature]}"

    def compile(self, basis: Basis) -> list[Factor]:
        return [Lookup([Table((self.feature,), np.pad(self._terms, ((1, 0), (0, 0))))])]

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        return {self.feature: 1.0}

    def recoded(self, recoding: Recoding) -> Self:
        return self.changed(
            gradients=recoding.of_table(self.feature, self.gradients),
            curvatures=recoding.of_table(self.feature, self.curvatures),
        )

    def refitted(self, batch: Batch, scores: Array) -> Self:
        keys, size = batch.rows.array(self.feature).clip(0), len(self.gradients)
        own = _derivatives(batch.rows, self.feature, scores - self._terms[keys])
        return self.changed(
            gradients=self.gradients + sum_by(keys, own[0], size),
            curvatures=self.curvatures + sum_by(keys, own[1], size),
        )


def _derivatives(rows: Rows, feature: int, scores: Array) -> tuple[Array, Array]:
    """Give each row's gradient and curvature, which are 0 if it has no key. All classes step at
    once, so the curvature is larger by k / (k - 1) (Friedman, 2001)."""
    shares, k = softmax(scores), scores.shape[1]
    mass = (rows.mass * rows.observed(feature))[:, None]
    errors = (rows.labels[:, None] == np.arange(k)) - shares
    return errors * mass, shares * (1 - shares) * mass * k / (k - 1)
