"""How scores become decisions: the user's priors, and costs or a threshold."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, log, logsumexp
from nbcli.core.decision import Outcome, by_threshold, decide, where_sure
from nbcli.learning.model import TrainedModel, code_of, priors_of
from nbcli.learning.records.operating_point import OperatingPoint
from nbcli.settings import DECISION, Settings, changed, flag, in_groups, replaced
from nbcli.settings.conversion import DECISION_RULES, check_together
from nbcli.support.errors import SpecError, listed, nearest, shown
from nbcli.support.frozen import frozen
from nbcli.support.messages import notice, warn

ANY_CLASS = "*"


@frozen
class Policy:
    """The rule that turns scores into decisions.

    `decisions` are the classes, then any that are no class. `priors` sum to 1. `losses` are (true
    classes, decisions), and `unnamed_losses` are those of labels that the model does not know.
    A `threshold` applies to the class `positive`; with none, rows under it get the last decision.
    """

    classes: tuple[str, ...]
    decisions: tuple[str, ...]
    priors: Array | None = None
    losses: Array | None = None
    unnamed_losses: Array | None = None
    threshold: float | None = None
    positive: int | None = None

    @classmethod
    def of(
        cls, schema: Schema, settings: Settings, point: OperatingPoint | None = None
    ) -> "Policy":
        """Make the policy of some settings. A promise among them is kept by the threshold `point`.

        With no point, as before training, the promise is only checked.
        """
        rule, classes = rule_of(settings), schema.classes
        priors = priors_of(schema, settings.priors) if settings.priors else None
        policy = cls(classes, classes, priors)
        if rule is None:
            return policy
        if rule == "costs":
            decisions, losses = _losses(schema, settings.costs or {})
            return cls(classes, decisions, priors, losses[:-1], losses[-1:])
        if rule == "max_error":
            unsure = settings.unsure or "unsure"
            if schema.code(schema.target, unsure) is not None:
                raise SpecError(
                    f"{shown(unsure)} is a class, so it cannot mark the undecided rows.",
                    hint="Give --unsure another word.",
                )
            policy = replace(policy, decisions=(*classes, unsure))
        else:
            ((name, figure),) = getattr(settings, rule).items()
            policy = replace(policy, positive=code_of(schema, schema.target, name, flag(rule)))
            if rule == "threshold":
                return replace(policy, threshold=figure)
        if point is None:
            return policy
        chosen_for = None if point.positive is None else schema.code(schema.target, point.positive)
        if (point.promise, chosen_for) != (rule, policy.positive):
            raise SpecError(f"The model's threshold was not chosen for this {rule}.", "Fit again.")
        return replace(policy, threshold=point.threshold)

    @classmethod
    def for_model(cls, model: TrainedModel, settings: Settings | None = None) -> "Policy":
        """Make the policy that a model was trained with, changed by a later command's settings."""
        stored, point = model.settings, model.operating_point
        given = {} if settings is None else changed(settings, in_groups(DECISION))
        if new_rules := [rule for rule in DECISION_RULES if rule in given]:
            if (old_rule := rule_of(stored)) not in (None, *new_rules):
                notice(f"{flag(new_rules[0])} replaces the model's {flag(old_rule or '')}.")
            given, point = dict.fromkeys(DECISION_RULES) | given, None
        if point is not None and given.get("priors", stored.priors) != stored.priors:
            warn(f"Under other priors, the model's threshold may not keep its {point.measure}.")
        settings = replaced(stored, **given)
        if "unsure" in given and settings.max_error is None:
            warn("--unsure has no effect: it needs a model that was trained with --max-error.")
        return cls.of(model.schema, settings, point=point)

    @property
    def rule(self) -> str:
        """The rule in words, if a threshold decides."""
        if self.threshold is None:
            return ""
        level = probability_text(self.threshold)
        if self.positive is None:
            return (
                f"A row gets a class where its probability is at least {level}, "
                f"and otherwise {shown(self.decisions[-1])}."
            )
        name = shown(self.classes[self.positive])
        return f"A row gets {name} where its probability is at least {level}."

    def charges(self, n_labels: int) -> Array:
        """Give the losses for the classes and then for unknown labels, (labels, decisions)."""
        charges = np.ones((n_labels, len(self.decisions)))
        if self.unnamed_losses is not None and n_labels > len(self.classes):
            charges[len(self.classes) :] = self.unnamed_losses[: n_labels - len(self.classes)]
        charges[: len(self.classes)] = self.losses
        return charges

    def shift(self, log_prior: Array) -> Array:
        """Give log(given prior / trained prior), the term that `priors` adds to each score."""
        if self.priors is None:
            return np.zeros_like(log_prior)
        trained = log_prior - logsumexp(log_prior)
        return log(self.priors) - np.where(np.isinf(trained), 0.0, trained)

    def posteriors(self, scores: Array, log_prior: Array) -> list[float]:
        """Give one row's posteriors as `decide` does, without an array's overhead."""
        logs = (scores if self.priors is None else scores + self.shift(log_prior))[0].tolist()
        if (top := max(logs)) == -math.inf:
            return self.decide(scores, log_prior).posteriors[0].tolist()
        total = sum(odds := [math.exp(each - top) for each in logs])
        return [each / total for each in odds]

    def decide(self, scores: Array, log_prior: Array) -> Outcome:
        """Decide from a model's scores, given the log prior that it was trained with."""
        if self.priors is not None:
            scores, log_prior = scores + self.shift(log_prior), log(self.priors)
        outcome = decide(scores, log_prior, self.losses)
        if self.threshold is None:
            return outcome
        if self.positive is None:
            return replace(outcome, decisions=where_sure(outcome, self.threshold))
        return replace(outcome, decisions=by_threshold(outcome, self.positive, self.threshold))


def decision_fields(model: TrainedModel) -> dict[str, Any] | None:
    """Give the model's threshold, if it has one, and for a chosen one what to expect of it."""
    if (point := model.operating_point) is None:
        for name, threshold in (model.settings.threshold or {}).items():
            return {"rule": "threshold", "class": name, "threshold": threshold}
        return None
    return {
        "rule": point.promise,
        "figure": point.figure,
        "class": point.positive,
        "threshold": point.threshold,
        "expected": {name: value for name, (value, _, _) in point.expected.items()},
        "intervals": {name: ends for name, (_, *ends) in point.expected.items()},
        "tested_rows": point.tested_rows,
        "model_rows": point.model_rows,
    }


def rule_of(settings: Settings) -> str | None:
    """Name the one setting that says how to decide, if any does."""
    check_together(settings)
    return next((rule for rule in DECISION_RULES if getattr(settings, rule)), None)


def probability_text(probability: float) -> str:
    """Write a probability with enough digits to tell it from 0 and from 1.

    >>> probability_text(0.3), probability_text(0.123456), probability_text(0.99999871)
    ('0.3', '0.1235', '0.99999871')
    """
    nines = int(-np.log10(max(1 - probability, 1e-13)))
    return f"{probability:.{max(nines + 3, 4)}g}"


def _losses(schema: Schema, costs: dict[str, dict[str, float]]) -> tuple[tuple[str, ...], Array]:
    """Give the decisions, and their losses for each class and lastly for an unknown label.

    Unnamed mistakes cost 1. A name close to a class's is taken for a typo, not for a decision.
    """
    classes, unknown = schema.classes, len(schema.classes)
    named: dict[int, dict[str, float]] = {}
    extra: dict[str, str] = {}
    for truth, row in costs.items():
        is_any = truth == ANY_CLASS and ANY_CLASS not in classes
        code = unknown if is_any else code_of(schema, schema.target, truth, "costs")
        for name, loss in row.items():
            decided = schema.code(schema.target, name)
            if decided is None and (name == ANY_CLASS or nearest(name, classes, cutoff=0.75)):
                code_of(schema, schema.target, name, "costs")
            word = extra.setdefault(name.casefold(), name) if decided is None else classes[decided]
            named.setdefault(code, {})[word] = loss
    others = sorted(extra.values())
    if others:
        notice(f"The costs add decisions that are no class: {listed(list(map(shown, others)))}.")
    decisions, for_any = (*classes, *others), named.get(unknown, {})
    places = {decision: place for place, decision in enumerate(decisions)}
    losses = np.ones((len(classes) + 1, len(decisions)))
    for code in range(len(losses)):
        for decision, loss in named.get(code, for_any).items():
            losses[code, places[decision]] = loss
    for code, name in enumerate(classes):
        losses[code, code] = named.get(code, {}).get(name, 0.0)
        if left := [word for word in for_any if word not in {name, *named.get(code, for_any)}]:
            notice(f"The costs name {shown(name)}, so '*' leaves it out: {shown(left[0])} costs 1.")
    return decisions, losses
