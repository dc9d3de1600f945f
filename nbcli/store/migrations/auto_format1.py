"""Turning the `auto` of format 1 into that of format 2.

Format 1 kept each table of a network or of the chains apart. A table's context 0 was the empty one,
and context i + 1 narrowed context keys[i] // width by the value keys[i] % width. Those with l
values were numbered from starts[l]. It kept the counts of the narrowest contexts alone, as the flat
`cells` that were not empty in the shape (values, contexts, classes).
"""

import math
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, starts_of
from nbcli.support.errors import require

MAX_CELLS = 1 << 29  # in all tables of a member

Stored = dict[str, Any]


def as_format2(old: Stored) -> Stored:
    """Give each member its own weights, and the tables of each their shared arrays."""
    parts, members = old["members"], list[Stored]()

    def add(kind: str, weights: Array | float, **fields: Any) -> None:
        members.append({"kind": kind, "weights": np.atleast_1d(weights) * 1.0, **fields})

    if parts["networks"]:
        slots = np.arange(len(parts["axes"]))
        add("networks", old["axis_weights"], tables=_joined(parts["networks"]), slots=slots)
    for group in parts["chains"]:
        add("chains", old["weights"]["chains"], tables=_joined([group]))
    for name in dict.fromkeys(parts["names"]):
        densities = [part for part, kind in zip(parts["densities"], parts["names"]) if kind == name]
        add(name.replace("mixture", "mixtures"), old["weights"][name], parts=densities)
    for j, weight in old["naive"].items():
        add("naive", weight, feature=int(j), strength=old["strengths"].get(j, 1.0))
    shares = dict(zip((axis["feature"] for axis in parts["axes"]), old["shares"].tolist()))
    shares = shares or {j: 1 / len(old["naive"]) for j in old["naive"]}
    same = {name: old[name] for name in ("offsets", "dependences", "n_fit")}
    return same | {
        "axes": parts["axes"],
        "unit": parts["unit"],
        "members": members,
        "shares": shares,
    }


def _dense(table: Stored, wider: Array) -> Array:
    """Count each row in every context that it has, (contexts times values, classes)."""
    shape, starts = table["shape"], table["contexts"]["starts"]
    counts = np.zeros(shape, np.float32)
    counts.ravel()[table["cells"]] = table["counts"]
    counts = counts.swapaxes(0, 1).copy()
    for start, stop in zip(starts[-2:0:-1], starts[:1:-1]):
        np.add.at(counts, wider[start:stop], counts[start:stop].copy())
    return counts.reshape(-1, shape[2])


def _joined(groups: list[Stored]) -> Stored:
    """Put the first table of each group, then the second of each, and so on, into shared arrays."""
    shifts = starts_of([len(group["views"]["axes"]) for group in groups]).tolist()
    tables = [pair for row in zip(*(g["tables"] for g in groups)) for pair in zip(row, shifts)]
    depth = max(len(table["contexts"]["path"]) for table, _ in tables)
    require(sum(math.prod(table["shape"]) + depth for table, _ in tables) <= MAX_CELLS, "tables")
    paths = np.full((len(tables), depth), -1)
    strengths = np.ones((len(tables), depth + 1), np.float32)
    levels, wider, values, lines, n_contexts = [], [], [], [], 0
    for number, (table, shift) in enumerate(tables):
        path, width, keys, starts = map(table["contexts"].get, ("path", "width", "keys", "starts"))
        require(starts[-1] == len(keys) + 1 == table["shape"][1], "contexts")
        paths[number, : len(path)] = np.array(path, np.intp) + shift
        strengths[number, : len(table["strengths"])] = table["strengths"]
        levels.append(np.arange(len(path) + 1, dtype=np.int8).repeat(np.diff(starts)))
        lines.append(_dense(table, np.append(-1, keys // width)))
        wider.append(np.append(-1, keys // width) + n_contexts)
        values.append(np.append(0, keys % width))
        n_contexts += starts[-1]
    level, is_posterior = np.concatenate(levels), tables[0][0]["child"] is None
    order = np.argsort(level, kind="stable")
    parents = np.where(level > 0, np.argsort(order)[np.concatenate(wider)], -1)
    line_levels = [part.repeat(table["shape"][0]) for part, (table, _) in zip(levels, tables)]
    constant = {"axes": np.zeros(1, int), "bins": np.zeros((1, 256), np.uint8)}
    views = [group["views"] for group in groups] + [constant]
    contexts = {
        "views": {name: np.concatenate([view[name] for view in views]) for name in constant},
        "paths": paths,
        "starts": starts_of(np.bincount(level)).tolist(),
        "wider": parents[order].astype(np.int32),
        "values": np.concatenate(values)[order].astype(np.uint8),
    }
    return {
        "contexts": contexts,
        "children": np.array([shifts[-1] if is_posterior else t["child"] + i for t, i in tables]),
        "is_posterior": is_posterior,
        "counts": np.concatenate(lines)[np.argsort(np.concatenate(line_levels), kind="stable")],
        "strengths": strengths,
    }
