"""Formulas, which turn a row's features into the bins that trees, contexts and densities read."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from nbcli.core.arrays import Array, slices, starts_of
from nbcli.core.binning import Binner
from nbcli.core.compiled import Kernel
from nbcli.core.rows import MISSING, Rows
from nbcli.scorer.network import Factor, Term
from nbcli.support.frozen import frozen

CODES = 256  # a bin is one byte
GAP = CODES - 1  # the byte of a missing value
SLICE_ROWS = 16_384  # few enough that their bins stay in the processor's cache
MIXER = np.uint64(0x9E3779B97F4A7C15)

# With inputs a and b, and constants c:
Operation = Literal[
    "column",  # the feature's number, or its code
    "words",  # the sum of c over a text's words, over the root of their number; NaN is left out
    "cut",  # a's bin among the cuts c, or -1 for NaN
    "take",  # c[a], counted round and round, so that -1 is the last; NaN stays NaN
    "find",  # the place of the inputs' hash among the rising keys c, or -1
    "floor",  # floor((a + c[0]) · c[1])
    "standard",  # (a - c[0]) / c[1], within ±c[2], and 0 for NaN
    "sum",  # a / c[0] + b / c[1]
    "product",
    "ratio",
    "maximum",
]
COLUMN, WORDS, CUT, TAKE, FIND, FLOOR, STANDARD, SUM, PRODUCT, RATIO, MAXIMUM = range(11)


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of one row: an operation on up to two other formulas, or on one `feature`."""

    operation: Operation
    inputs: tuple["Formula", ...] = ()
    constants: Array = field(default_factory=lambda: np.zeros(0))
    feature: int = 0

    def then(self, operation: Operation, constants: Array | Sequence[float]) -> "Formula":
        """Apply an operation to this formula's value."""
        return Formula(operation, (self,), np.asarray(constants))

    def values(self, rows: Rows, known: dict["Formula", Array] | None = None) -> Array:
        """Work out the value for each row. `known` keeps the bins that other formulas may share."""
        known = {} if known is None else known
        if (found := known.get(self)) is None:
            with np.errstate(all="ignore"):
                found = self._applied(rows, *(part.values(rows, known) for part in self.inputs))
            if found.dtype.kind != "f":
                known[self] = found
        return found

    def _applied(self, rows: Rows, *inputs: Array) -> Array:
        c = self.constants
        match self.operation, inputs:
            case "column", _:
                return rows.array(self.feature)
            case "words", _:
                bag = rows.bag(self.feature)
                owners, weights = bag.owners, c.take(bag.words)
                lengths = np.bincount(owners, ~np.isnan(weights), len(rows)).clip(1)
                return np.bincount(owners, np.nan_to_num(weights), len(rows)) / np.sqrt(lengths)
            case "cut", (a,):
                return Binner(c)(a)
            case "take", (a,) if a.dtype.kind == "f":
                return np.where(np.isfinite(a), c.take(a.astype(np.int64) % len(c)), np.nan)
            case "take", (a,):
                return c.take(a)
            case "find", _:
                return found_in(c, hashed(inputs))
            case "floor", (a,):
                return np.floor((a + c[0]) * c[1])
            case "standard", (a,):
                return np.nan_to_num((a - c[0]) / c[1]).clip(-c[2], c[2])
            case "sum", (a, b):
                return a / c[0] + b / c[1]
        plain = {"product": np.multiply, "ratio": np.divide, "maximum": np.maximum}
        return plain[self.operation](*inputs)


def hashed(parts: Sequence[Array]) -> Array:
    """Mix each row's values into one key. NaN is a value like any other."""
    keys = np.zeros(len(parts[0]), np.uint64)
    for values in parts:
        keys = keys * MIXER + np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        keys ^= keys >> np.uint64(32)
    return keys.view(np.int64)


def found_in(keys: Array, wanted: Array) -> Array:
    """Find the place of each wanted key among the rising `keys`, or -1."""
    places = keys.searchsorted(wanted)
    return np.where(np.append(keys, 0).take(places) == wanted, places, MISSING)


class Program:
    """Formulas whose values are bytes. A single row runs through them as a list of instructions,
    since a call to NumPy for each would take longer than all the rest of its prediction."""

    def __init__(self, outputs: Sequence[Formula]) -> None:
        self.outputs = outputs

    def __call__(self, rows: Rows) -> Array:
        """Give each formula's byte for each row, (formulas, rows)."""
        if len(rows) == 1 and self._instructions is not None:
            features, *arrays = self._instructions
            return _run(np.concatenate([rows.array(j) for j in features], dtype=float), *arrays)
        codes, known = np.empty((len(self.outputs), len(rows)), np.uint8), dict[Formula, Array]()
        for line, formula in zip(codes, self.outputs):
            line[:] = formula.values(rows, known)
        return codes

    @cached_property
    def _instructions(self) -> tuple[list[int], Array, Array, Array, Array] | None:
        """The features that are read, and the other arguments of `_run`. A text has none."""
        numbers: dict[Formula, int] = {}
        features: dict[int, int] = {}
        steps, constants = [], []

        def number(formula: Formula) -> int:
            if formula not in numbers:
                inputs = list(map(number, formula.inputs))
                inputs = inputs or [features.setdefault(formula.feature, len(features))]
                steps.append([get_args(Operation).index(formula.operation), *inputs, -1][:3])
                c = formula.constants
                c = Binner(c).edges if formula.operation == "cut" else c
                constants.append(c.view(float) if formula.operation == "find" else c)
                numbers[formula] = len(numbers)
            return numbers[formula]

        outputs = np.array(list(map(number, self.outputs)))
        if not steps or any(step[0] == WORDS for step in steps):
            return None
        joined = np.concatenate([*constants, np.zeros(3)], dtype=float)  # no step reads past these
        starts = starts_of(list(map(len, constants)))
        return list(features), np.array(steps), starts, joined, outputs


def _run_loop(cells: Array, steps: Array, starts: Array, c: Array, outputs: Array) -> Array:
    """Do for one row what `Formula.values` does. Each step's constants begin at its start."""
    values, pair = np.zeros(len(steps) + 1), np.zeros(2)
    keys, bits, key = c.view(np.int64), pair.view(np.uint64), np.zeros(1, np.uint64)
    for i in range(len(steps)):
        operation, first, size = steps[i, 0], starts[i], starts[i + 1] - starts[i]
        a, b = values[steps[i, 1]], values[steps[i, 2]]
        if operation == COLUMN:
            a = cells[steps[i, 1]]
        elif operation == CUT:
            a = MISSING if np.isnan(a) else np.searchsorted(c[first : first + size], a)
        elif operation == TAKE:
            a = c[first + int(a) % size] if np.isfinite(a) else np.nan
        elif operation == FIND:
            pair[0], pair[1], key[0] = a + 0.0, b + 0.0, 0
            for part in range(1 + (steps[i, 2] >= 0)):
                pair[part] = np.inf if np.isnan(pair[part]) else pair[part]
                key *= MIXER
                key += bits[part]
                key[0] ^= key[0] >> np.uint64(32)
            wanted = key.view(np.int64)[0]
            place = np.searchsorted(keys[first : first + size], wanted)
            a = place if place < size and keys[first + place] == wanted else MISSING
        elif operation == FLOOR:
            a = np.floor((a + c[first]) * c[first + 1])
        elif operation == STANDARD:
            a = 0.0 if np.isnan(a) else (a - c[first]) / c[first + 1]
            a = min(max(a, -c[first + 2]), c[first + 2])
        elif operation == SUM:
            a = a / c[first] + b / c[first + 1]
        else:
            a = a * b if operation == PRODUCT else a / b if operation == RATIO else max(a, b)
        values[i] = a
    return values[outputs].astype(np.uint8).reshape(-1, 1)


_run = Kernel(_run_loop, np.errstate(all="ignore")(_run_loop), lambda _, s, *__: len(s) * 3e-6)


@frozen
class BinnedFactor(Factor):
    """A factor that reads a row only through the bytes that its `inputs` give."""

    inputs: Sequence[Formula]

    @abstractmethod
    def terms_of(self, codes: Array) -> Iterator[Term]:
        """Yield the terms of rows with these bytes, (inputs, rows)."""

    @abstractmethod
    def total_of(self, codes: Array) -> Array:
        """Add up those terms, (rows, classes)."""

    @cached_property
    def _program(self) -> Program:
        return Program(self.inputs)

    def terms(self, rows: Rows) -> Iterator[Term]:
        return self.terms_of(self._program(rows))

    def total(self, rows: Rows) -> Array:
        if len(rows) <= SLICE_ROWS:
            return self.total_of(self._program(rows))
        return np.concatenate([self.total(rows[part]) for part in slices(len(rows), SLICE_ROWS)])


@frozen
class BinnedSum(BinnedFactor):
    """Several factors whose inputs are worked out together, each with its slice of them."""

    parts: Sequence[tuple[BinnedFactor, slice]]

    @classmethod
    def of(cls, factors: Sequence[BinnedFactor]) -> "BinnedSum":
        """Lay the factors' inputs end to end."""
        starts = starts_of([len(factor.inputs) for factor in factors]).tolist()
        inputs = [formula for factor in factors for formula in factor.inputs]
        return cls(inputs, list(zip(factors, map(slice, starts, starts[1:]))))

    def terms_of(self, codes: Array) -> Iterator[Term]:
        return (term for factor, own in self.parts for term in factor.terms_of(codes[own]))

    def total_of(self, codes: Array) -> Array:
        first, *others = (factor.total_of(codes[own]) for factor, own in self.parts)
        return sum(others, first)


@frozen
class Offsets(BinnedFactor):
    """Each of the `features` adds its line of `logs`, unless its input is a gap."""

    features: Sequence[int]
    logs: Array

    def terms_of(self, codes: Array) -> Iterator[Term]:
        return map(Term, self.features, map(np.outer, codes != GAP, self.logs))

    def total_of(self, codes: Array) -> Array:
        return np.dot((codes != GAP).T, self.logs)
