"""Whether one model is better than another on the same rows."""

import math
from dataclasses import replace

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.evaluation.gates import Gate
from nbcli.evaluation.influence import standard_error
from nbcli.evaluation.intervals import Intervals
from nbcli.evaluation.measured import Contrast, Evaluation
from nbcli.evaluation.metrics import Predictions, described, measure
from nbcli.evaluation.proportions import Z_95
from nbcli.learning.policy import Policy


def contrast(
    result: Evaluation, metric: str, other: str, rows: Predictions, policy: Policy, its_metric: str
) -> Contrast:
    """Set a result beside the `rows` that the `other` model predicted under its `policy`.

    `its_metric` is the same metric, with any class spelt as that model spells it.
    """
    ours, clusters = result.sampling.influences(metric)
    theirs, _ = Intervals(rows, policy, result.seed).influences(its_metric)
    value = measure(rows, policy, [its_metric] if ":" in its_metric else [])[its_metric]
    difference = result.metrics[metric] - value
    reach = Z_95 * standard_error(ours - theirs, clusters)
    if metric.startswith(("auc", "f1", "macro_f1", "balanced", "precision", "recall")):
        # A small class shows too little variance. The metric's own interval allows for that.
        widest = np.abs(np.subtract(result.intervals[metric], result.metrics[metric])).max()
        reach = math.hypot(reach, max(widest - Z_95 * standard_error(ours, clusters), 0.0))
    low, high = difference - reach, difference + reach
    below, above = high < -1e-12, low > 1e-12
    worse, better = (below, above) if described(metric).more_is_better else (above, below)
    return Contrast(metric, difference, low, high, worse, better, other, value)


def with_same_costs(policy: Policy, labels: Schema, like: Policy, schema: Schema) -> Policy:
    """Give another model's `policy` the losses of the policy `like`, to measure its cost by.

    `labels` is that model's schema with the table's labels, and `schema` belongs to `like`.
    """
    k, words = len(like.classes), [word.casefold() for word in like.decisions]

    def place(name: str) -> int:
        if (code := schema.code(schema.target, name)) is not None:
            return code
        return words.index(name.casefold()) if name.casefold() in words[k:] else len(words)

    truths = [min(place(label), k) for label in labels.classes]
    known = np.pad(like.charges(k + 1), [(0, 0), (0, 1)], constant_values=1.0)
    losses, n = known[np.ix_(truths, [*map(place, policy.decisions)])], len(policy.classes)
    for code in np.flatnonzero(np.array(truths[:n]) == k):
        losses[code, code] = 0.0
    return replace(policy, losses=losses[:n], unnamed_losses=losses[n:])


def worse_verdict(found: Contrast) -> Gate:
    """Judge the gate --fail-if-worse. Its limit is the other model's value, with room for noise."""
    title, more_is_better = described(found.metric)
    reach, failure = (found.high - found.low) / 2, ""
    if math.isnan(reach + found.difference):
        failure = f"the difference in {title} cannot be measured on these rows"
    elif found.worse:
        failure = (
            f"{title} is worse than that of {found.model}, by {abs(found.difference):.3g} "
            f"(± {reach:.3g} at 95%)"
        )
    side, room = ("under", -reach) if more_is_better else ("over", reach)
    return Gate(found.metric, side, found.value + room, found.value + found.difference, failure)
