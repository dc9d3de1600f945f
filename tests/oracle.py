"""The formulas as plain loops over rows, for the fast code to be checked against.

A row is a dict of its values, with None for a gap and the label under "y".
"""

import itertools
import math
from collections import Counter

import pandas as pd


def records(frame):
    return [
        {k: None if pd.isna(v) else v for k, v in row.items()} for row in frame.to_dict("records")
    ]


def values(rows, name):
    return sorted({row[name] for row in rows} - {None})


def features(rows):
    return sorted(set(rows[0]) - {"y"})


def count(rows, **wanted):
    return sum(all(row[name] == value for name, value in wanted.items()) for row in rows)


def prior(rows, c, alpha):
    return (count(rows, y=c) + alpha) / (len(rows) + len(values(rows, "y")) * alpha)


def conditional(rows, child, x, given, alpha):
    """P(child = x | given). With no rows to go by, the last of `given` is dropped."""
    having = [row for row in rows if row[child] is not None]
    total = count(having, **given) + len(values(rows, child)) * alpha
    if total == 0:
        return conditional(rows, child, x, dict(list(given.items())[:-1]), alpha)
    return (count(having, **given, **{child: x}) + alpha) / total


def backed_off(rows, child, x, given, m):
    having = [row for row in rows if row[child] is not None]
    p = (count(having, **{child: x}) + 1) / (len(having) + len(values(rows, child)))
    for depth in range(1, len(given) + 1):
        context = dict(list(given.items())[:depth])
        p = (count(having, **context, **{child: x}) + m * p) / (count(having, **context) + m)
    return p


def best_strength(rows, child, parents):
    def likelihood(m):
        return sum(
            math.log(
                backed_off(
                    rows[:i] + rows[i + 1 :], child, row[child], {p: row[p] for p in parents}, m
                )
            )
            for i, row in enumerate(rows)
        )

    return max((4.0**power for power in range(-1, 6)), key=likelihood)


def known(rows, row):
    """The row's features, with values that training never had as gaps."""
    return {f: row[f] if row[f] in values(rows, f) else None for f in features(rows)}


def network_joint(rows, row, c, parents, alpha):
    """P(c, row) in a network, summed over every value of the row's gaps."""
    row, total = known(rows, row), 0.0
    options = [values(rows, f) if x is None else [x] for f, x in row.items()]
    for filled in itertools.product(*options):
        whole, p = dict(zip(row, filled)), prior(rows, c, alpha)
        for f, x in whole.items():
            p *= conditional(
                rows, f, x, {"y": c} | {u: whole[u] for u in parents.get(f, ())}, alpha
            )
        total += p
    return total


def aode_joint(rows, row, c, alpha, min_count=1):
    row = {f: x for f, x in known(rows, row).items() if x is not None}
    members = []
    for parent, value in row.items():
        if count(rows, **{parent: value}) >= min_count:
            cells = len(values(rows, "y")) * len(values(rows, parent))
            having = len(rows) - count(rows, **{parent: None})
            p = (count(rows, y=c, **{parent: value}) + alpha) / (having + cells * alpha)
            for child in row.keys() - {parent}:
                p *= conditional(rows, child, row[child], {"y": c, parent: value}, alpha)
            members.append(p)
    if not members:
        return network_joint(rows, dict.fromkeys(features(rows)) | row, c, {}, alpha)
    return sum(members) / len(members)


def information(rows, a, b, given=None):
    """I(a; b | given) on the rows that have both."""
    triples = [(r[a], r[b], r.get(given)) for r in rows if r[a] is not None and r[b] is not None]
    left, right = Counter((x, z) for x, _, z in triples), Counter((y, z) for _, y, z in triples)
    context = Counter(z for *_, z in triples)
    return sum(
        n / len(triples) * math.log(n * context[z] / (left[x, z] * right[y, z]))
        for (x, y, z), n in Counter(triples).items()
    )


def chow_liu(rows):
    """TAN's parents, grown from the most informative feature."""
    inside = [max(features(rows), key=lambda f: information(rows, f, "y"))]
    parents = {}
    while outside := [f for f in features(rows) if f not in inside]:
        edges = itertools.product(inside, outside)
        parent, child = max(edges, key=lambda edge: information(rows, *edge, "y"))
        parents[child] = (parent,)
        inside.append(child)
    return parents


def star(rows, parent):
    return {f: (parent,) for f in features(rows) if f != parent}


def left_out_log_loss(rows, parents):
    total = 0.0
    for i, row in enumerate(rows):
        rest = rows[:i] + rows[i + 1 :]
        joints = {c: network_joint(rest, row, c, parents, 1) for c in values(rows, "y")}
        total -= math.log(joints[row["y"]] / sum(joints.values()))
    return total
