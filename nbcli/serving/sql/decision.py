"""From log scores to posteriors and a decision in SQL, as `Policy.decide` does it."""

from collections.abc import Sequence

import numpy as np

from nbcli.core.arrays import Array, log
from nbcli.core.decision import TIE, lowest_reaching
from nbcli.learning.policy import Policy
from nbcli.models.scorecard.card import PointScale
from nbcli.serving.sql.dialects import LOWEST, number
from nbcli.serving.sql.query import Query, total

IMPOSSIBLE = LOWEST / 1e10  # a lower score has a log of zero in it, however it was scaled


def decided(
    query: Query, scores: Sequence[str], log_prior: Array, policy: Policy, scale: PointScale | None
) -> list[tuple[str, str]]:
    """Give the name and the SQL of each column that `predict` writes for a model's scores."""
    let, dialect = query.let, query.dialect
    if policy.priors is not None:
        scores = [f"{s} + {number(shift)}" for s, shift in zip(scores, policy.shift(log_prior))]
        log_prior = log(policy.priors)
    scores = [let("score", dialect.double(score)) for score in scores]
    best, least = let("top", dialect.greatest(scores)), number(IMPOSSIBLE)
    scores = [
        let(
            "score",
            f"CASE WHEN {score} > {least} THEN {score} "
            f"WHEN {best} > {least} THEN {number(LOWEST)} ELSE {number(prior)} END",
        )
        for score, prior in zip(scores, log_prior)
    ]
    shares = [let("share", share) for share in query.shares(scores)[1]]
    evidence = let("evidence", total(shares))
    posteriors = [let("posterior", f"{share} / {evidence}") for share in shares]
    names = list(map(dialect.string, policy.decisions))
    decision = likeliest = _first_best(query, posteriors, names)
    risks = []
    if policy.losses is not None:
        weighted = (map("{} * {}".format, posteriors, map(number, row)) for row in policy.losses.T)
        risks = [let("risk", total(terms)) for terms in weighted]
        tie = TIE * float(np.abs(policy.losses).max())
        decision = _first_best(query, [f"-{risk}" for risk in risks], names, tie)
    if policy.threshold is not None:
        reached, c = f">= {number(float(lowest_reaching(policy.threshold)))}", policy.positive
        if c is None:
            is_sure = f"{dialect.greatest(posteriors)} {reached}"
            decision = f"CASE WHEN {is_sure} THEN {decision} ELSE {names[-1]} END"
        elif len(scores) > 1:
            rival = _first_best(query, scores[:c] + scores[c + 1 :], names[:c] + names[c + 1 :])
            decision = f"CASE WHEN {posteriors[c]} {reached} THEN {names[c]} ELSE {rival} END"
    columns = [("prediction", decision)]
    columns += [(f"p_{name}", sql) for name, sql in zip(policy.classes, posteriors)]
    if scale:
        columns.append(("score", _score(query, scale, scores)))
    columns += [(f"risk_{name}", sql) for name, sql in zip(policy.decisions, risks)]
    if len(policy.decisions) > len(policy.classes):
        columns.append(("likeliest", likeliest))
    return columns


def _score(query: Query, scale: PointScale, logs: Sequence[str]) -> str:
    """Turn two log scores into whole points, as `PointScale.score` does."""
    weights = map(number, scale.points(np.eye(2)))
    points = query.let("points", total(map("{} * {}".format, logs, weights)))
    limited = f"CASE WHEN ABS({points}) < 1e15 THEN {points} ELSE SIGN({points}) * 1e15 END"
    return f"CAST(ROUND({limited} + {number(scale.even)}) AS BIGINT)"


def _first_best(query: Query, values: Sequence[str], names: Sequence[str], tie: float = TIE) -> str:
    """Give the name of the highest value. Ties go to the first."""
    top = query.let("top", query.dialect.greatest(values))
    cases = (f"WHEN {v} >= {top} - {number(tie)} THEN {name} " for v, name in zip(values, names))
    return f"CASE {''.join(cases)}END"
