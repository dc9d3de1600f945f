"""How scores become decisions: the user's priors and costs."""

from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array, log, logsumexp
from nbcli.core.decision import Outcome, decide
from nbcli.data.schema import Schema
from nbcli.learning.model import code_of
from nbcli.settings import Settings
from nbcli.support.errors import SpecError, listed, nearest, shown
from nbcli.support.messages import notice


@dataclass(frozen=True)
class Policy:
    """`decisions` are the classes, then whatever else the costs name. `losses` are (true classes,
    decisions), and `priors` sum to 1."""

    classes: tuple[str, ...]
    decisions: tuple[str, ...]
    priors: Array | None = None
    losses: Array | None = None

    @classmethod
    def of(cls, schema: Schema, settings: Settings, trained: Settings | None = None) -> "Policy":
        """From the settings, and where they say nothing from those of a model's training."""
        trained = trained or settings
        priors = trained.priors if settings.priors is None else settings.priors
        costs = trained.costs if settings.costs is None else settings.costs
        decisions, losses = _losses(schema, costs) if costs else (schema.classes, None)
        return cls(schema.classes, decisions, _priors(schema, priors) if priors else None, losses)

    def shift(self, log_prior: Array) -> Array:
        """log(given prior / trained prior), the term that `priors` adds to each class's score."""
        if self.priors is None:
            return np.zeros_like(log_prior)
        trained = log_prior - logsumexp(log_prior)
        return log(self.priors) - np.where(np.isinf(trained), 0.0, trained)

    def decide(self, scores: Array, log_prior: Array) -> Outcome:
        """The outcome of a model's scores, given the log prior that it was trained with."""
        if self.priors is None:
            return decide(scores, log_prior, self.losses)
        return decide(scores + self.shift(log_prior), log(self.priors), self.losses)


def _priors(schema: Schema, given: dict[str, float] | str) -> Array:
    if isinstance(given, str):
        return np.full(len(schema.classes), 1 / len(schema.classes))
    priors = np.full(len(schema.classes), np.nan)
    for name, share in given.items():
        priors[code_of(schema, schema.target, name, "priors")] = share
    if absent := [shown(name) for name, own in zip(schema.classes, priors) if np.isnan(own)]:
        raise SpecError(
            f"priors gives no share to {listed(absent)}.",
            hint="Name every class, or pass --priors uniform.",
        )
    if not priors.any():
        raise SpecError("priors gives every class a share of 0.")
    return priors / priors.sum()


def _losses(schema: Schema, costs: dict[str, dict[str, float]]) -> tuple[tuple[str, ...], Array]:
    """Unnamed mistakes cost 1. A name close to a class's is taken for a slip, not a decision."""
    classes, entries = schema.classes, {}
    extra: dict[str, str] = {}
    for truth, row in costs.items():
        j = code_of(schema, schema.target, truth, "costs")
        for name, loss in row.items():
            code = schema.code(schema.target, name)
            if code is None and nearest(name, classes, cutoff=0.75) is not None:
                code_of(schema, schema.target, name, "costs")
            decision = extra.setdefault(name.casefold(), name) if code is None else classes[code]
            entries[j, decision] = loss
    others = sorted(extra.values())
    if others:
        notice(f"The costs add decisions that are no class: {listed(list(map(shown, others)))}.")
    decisions = (*classes, *others)
    losses = 1 - np.eye(len(classes), len(decisions))
    for (j, decision), loss in entries.items():
        losses[j, decisions.index(decision)] = loss
    return decisions, losses
