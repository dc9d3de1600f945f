"""The inner loop of a mixture: the product or the sum of some lines of a table, for each row."""

from typing import Any

import numpy as np

from nbcli.core.arrays import CACHE_CELLS, Array, slices
from nbcli.core.compiled import Kernel

MAX_LANES = 8  # classes that are worked on together, in the processor's vector registers


def join(table: Array, lines: Array, parents: Array, multiplies: bool, total: Array) -> None:
    """Add to each row's `total` the product or sum of table[parent, lines], if it has a parent."""
    _join(table, lines, parents, multiplies, total, (0,) * min(table.shape[2], MAX_LANES))


def _join_plain(
    table: Array, lines: Array, parents: Array, multiplies: bool, total: Array, lanes: Any
) -> None:
    flat, operation = table.reshape(-1, table.shape[2]), np.multiply if multiplies else np.add
    for part in slices(len(parents), 4 * CACHE_CELLS // (lines.shape[1] * table.shape[2])):
        found = flat.take(lines[part].T + parents[part] * np.intp(table.shape[1]), axis=0)
        total[part] += np.where(parents[part, None] >= 0, operation.reduce(found), 0.0)


def _join_loop(
    table: Array, lines: Array, parents: Array, multiplies: bool, total: Array, lanes: Any
) -> None:
    # A tuple's length is part of its type, so the loop is compiled for this number of lanes.
    n_lines, k, width = table.shape[1], table.shape[2], len(lanes)
    for first in range(0, k, width):
        start = min(first, k - width)  # the last lanes may overlap those before them
        for row, parent in enumerate(parents):
            if parent >= 0:
                at = parent * n_lines * k + start
                joined = _joined(table, at, k, lines[row], multiplies, lanes)
                for lane in range(width):
                    if start + lane >= first:
                        total[row, np.uint64(start + lane)] += joined[lane]


def _joined(table: Array, at: int, step: int, lines: Array, multiplies: bool, lanes: Any) -> Any:
    """Multiply or add the stretches of a flat table that begin at `at` + `step` · line."""
    stretches = table.ravel()[at + step * lines[:, None] + np.arange(len(lanes))]
    return tuple((np.multiply if multiplies else np.add).reduce(stretches))


def _joined_in_vectors(
    _: Any, table: Any, at: Any, step: Any, lines: Any, multiplies: Any, lanes: Any
) -> tuple[Any, Any]:
    """Give the signature of `_joined`, and its code in LLVM. Numba makes no vectors this short."""
    from llvmlite import ir
    from numba import float64
    from numba.core import cgutils
    from numba.core.types import UniTuple

    types, width = (table, at, step, lines, multiplies, lanes), len(lanes)
    vector = ir.VectorType(ir.DoubleType(), width)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, lines = (context.make_array(types[i])(context, builder, values[i]) for i in (0, 3))
        _, at, step, _, multiplies, _ = values
        joined = cgutils.alloca_once(builder, vector)
        with builder.if_else(multiplies) as branches:
            for branch, neutral, operation in zip(branches, (1, 0), (builder.fmul, builder.fadd)):
                with branch:
                    builder.store(vector([neutral] * width), joined)
                    with cgutils.for_range(builder, lines.nitems) as loop:
                        line = builder.load(builder.gep(lines.data, [loop.index]))
                        place = builder.add(at, builder.mul(builder.zext(line, at.type), step))
                        cells = builder.bitcast(builder.gep(table.data, [place]), joined.type)
                        found = operation(builder.load(joined), builder.load(cells, align=8))
                        builder.store(found, joined)
        lanes = (builder.extract_element(builder.load(joined), at.type(i)) for i in range(width))
        return context.make_tuple(builder, signature.return_type, list(lanes))

    return UniTuple(float64, width)(*types), code


# A mixture declares all its members' work at once.
_join = Kernel(_join_loop, _join_plain, lambda *_: 0.0, intrinsics={_joined: _joined_in_vectors})
