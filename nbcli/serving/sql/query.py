"""One SELECT, built from named values that depend on each other."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from nbcli.core.arrays import Array
from nbcli.serving.sql.dialects import LOWEST, Dialect, number

MAX_NUMBERS = 2_000_000  # in one query, which is then about 40 MB
MAX_CASES = 24  # a longer table is written as an array
MAX_OPERANDS = 50  # in one pair of brackets, since engines limit an expression's depth
LEAST_EXPONENT = -600  # below about -700, EXP is an error in PostgreSQL

_NAME = re.compile(r"\b[a-z]+_\d+\b")


class TooLarge(Exception):
    """The query is past what an engine takes. The message says in what way."""


class Query:
    """Collects values, and writes each in the first step that has all that it reads."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.n_numbers = dialect, 0
        self._values: dict[str, tuple[str, set[str], int]] = {}  # each one's SQL, inputs and step

    def let(self, label: str, sql: str, from_table: bool = False) -> str:
        """Name a value that is worked out from earlier ones, or `from_table`, as `source`."""
        name = f"{label}_{len(self._values) + 1}"
        inputs = set() if from_table else self._inputs(sql)
        step = 1 + max((self._values[each][2] for each in inputs), default=0)
        self._values[name] = sql, inputs, step
        return name

    def _inputs(self, sql: str) -> set[str]:
        return set(_NAME.findall(sql)) & self._values.keys()

    def count(self, n_numbers: int) -> None:
        """Account for constants that are about to be written."""
        self.n_numbers += n_numbers
        if self.n_numbers > MAX_NUMBERS:
            raise TooLarge(f"its tables have more than {MAX_NUMBERS:,} numbers")

    def item(self, values: Array, index: str) -> str:
        """Look up constant values at an index that starts from 0."""
        self.count(len(values))
        if len(values) > MAX_CASES or not _NAME.fullmatch(index):
            return self.dialect.item(values, index)
        cases = "".join(f"WHEN {i} THEN {number(values[i])} " for i in np.flatnonzero(values))
        return self.dialect.double(f"CASE {index} {cases}ELSE 0 END" if cases else "0")

    def sparse(self, keys: Array, values: Array, key: str) -> tuple[str, list[str]]:
        """Look a key up among distinct `keys`. Give its place, 0 if it is not there, and then each
        column of its `values`, or 0.

        A search would cost each row the table's length, so keys are hashed by a remainder. Those
        that collide go on to the next, smaller table.
        """
        if keys.max(initial=0) >= 2**53:
            raise TooLarge("a table has too many combinations of values")
        key, cases, lines = self.let("key", key), [], [np.zeros((1, values.shape[1]))]
        while len(keys):
            size = _prime_from(3 * len(keys) // 2)
            slots, firsts = np.unique(keys % size, return_index=True)
            held, found = np.full(size, -1.0), np.zeros((size, values.shape[1]))
            held[slots], found[slots] = keys[firsts], values[firsts]
            slot, start = f"{key} % {size}", sum(map(len, lines))
            cases.append(f"WHEN {self.item(held, slot)} = {key} THEN {slot} + {start} ")
            lines.append(found)
            keys, values = np.delete(keys, firsts), np.delete(values, firsts, axis=0)
        place = self.let("place", f"CASE {''.join(cases)}ELSE 0 END" if cases else "0")
        return place, [self.item(column, place) for column in np.concatenate(lines).T]

    def shares(self, logs: Sequence[str]) -> tuple[str, list[str]]:
        """Name the highest of some logs, and give each one's exp as a share of the highest's."""
        top = self.let("top", self.dialect.greatest(logs))
        return top, [
            f"CASE WHEN {each} - {top} < {LEAST_EXPONENT} THEN 0 ELSE EXP({each} - {top}) END"
            for each in logs
        ]

    def select(self, table: str, outputs: Sequence[tuple[str, str]]) -> str:
        """Write the query for some output columns, each a name and its SQL."""
        lines = [f"{sql} AS {self.dialect.identifier(name)}" for name, sql in outputs]
        needed = set().union(*(self._inputs(sql) for _, sql in outputs))
        last = max(self._values[name][2] for name in needed)
        steps = [self._select(lines, f"nbcli_step{last}")]
        for step in range(last, 0, -1):
            values = {name: value for name, value in self._values.items() if name in needed}
            lines, needed = [], set()
            for name, (sql, inputs, made) in values.items():
                lines.append(f"{sql} AS {name}" if made == step else name)
                needed |= inputs if made == step else {name}
            source = f"nbcli_step{step - 1}" if step > 1 else f"{table} AS source"
            body = self._select(lines, f"{source} {self.dialect.barrier}".rstrip())
            steps.append(f"nbcli_step{step} AS (\n{body}\n)")
        return "WITH " + ", ".join(steps[:0:-1]) + f"\n{steps[0]}\n"

    def _select(self, lines: Sequence[str], source: str) -> str:
        if len(lines) > self.dialect.most_columns:
            raise TooLarge(f"it needs more than {self.dialect.most_columns:,} columns at once")
        return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source}"


def _prime_from(n: int) -> int:
    while any(n % divisor == 0 for divisor in range(2, math.isqrt(n) + 1)):
        n += 1
    return n


def total(terms: Iterable[str], operator: str = "+", empty: str = "0") -> str:
    """Join terms by an operator, in brackets.

    >>> total(["a", "b"]), total([], "AND", "TRUE")
    ('(a\\n    + b)', 'TRUE')
    """
    found = list(terms)
    while len(found) > 1:
        starts = range(0, len(found), MAX_OPERANDS)
        joint = f"\n    {operator} "
        found = [f"({joint.join(found[start : start + MAX_OPERANDS])})" for start in starts]
    return found[0] if found else empty


def log(value: str) -> str:
    """Take the natural log, which for 0 is `LOWEST`."""
    return f"COALESCE(LN(NULLIF({value}, 0)), {number(LOWEST)})"
