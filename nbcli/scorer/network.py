"""The one scorer: a log prior plus factors, each of which gives a log term for each row and class.

Prediction, explanation and cross-validation all read these terms, so they cannot disagree.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from nbcli.core.arrays import Array, slices
from nbcli.core.rows import Rows
from nbcli.support.frozen import frozen

SLICE_CELLS = 3 << 18  # rows times classes scored at once


@frozen
class Term:
    """One summand of the log score, (rows, classes): a feature's, or a named one.

    `given` are the feature's parents. `parts` are the portions of `log` that came through
    something derived from the feature, by its name in the user's words, such as "hour of created".
    """

    source: int | str
    log: Array
    given: tuple[int, ...] = ()
    parts: Mapping[str, Array] = field(default_factory=dict)

    def __add__(self, other: "Term") -> "Term":
        given = tuple(dict.fromkeys(self.given + other.given))
        parts = dict(self.parts)
        for name, log in other.parts.items():
            parts[name] = parts[name] + log if name in parts else log
        return Term(self.source, self.log + other.log, given, parts)

    def __mul__(self, scale: float) -> "Term":
        parts = {name: log * scale for name, log in self.parts.items()}
        return replace(self, log=self.log * scale, parts=parts)


class Factor(ABC):
    """One of the scorer's operations. It may be called from several threads at once."""

    @abstractmethod
    def terms(self, rows: Rows) -> Iterator[Term]:
        """Yield a term for each of its features."""

    def total(self, rows: Rows) -> Array | float:
        """Add up the terms. A factor may know a faster way, for one row as for many."""
        return sum((term.log for term in self.terms(rows)), 0.0)

    def word_weights(self) -> dict[int, Array]:
        """For each text, give what one use of each word adds to its term, (words, classes)."""
        return {}

    def prepare(self, n_rows: int) -> None:
        """Get ready to score about so many rows, while they are still being read."""
        return


@frozen
class Network:
    """Scores are log prior + `scale` · Σ factors, where the scale is 1 / temperature.

    The prior is not scaled: what a model overstates is the evidence, and not the classes' shares.
    """

    log_prior: Array
    factors: Sequence[Factor]
    scale: float = 1.0

    def scores(self, rows: Rows) -> Array:
        """Give the log score of each row in each class."""
        scores = np.empty((len(rows), len(self.log_prior)))
        scores[:] = self.log_prior
        step = SLICE_CELLS // len(self.log_prior)
        for part in slices(len(rows), step):
            block = rows if len(rows) <= step else rows[part]
            for factor in self.factors:
                total = factor.total(block)
                scores[part] += total if self.scale == 1 else total * self.scale
        return scores

    def prepare(self, n_rows: int) -> None:
        """Get ready to score about so many rows, while they are still being read."""
        for factor in self.factors:
            factor.prepare(n_rows)

    def terms(self, rows: Rows) -> list[Term]:
        """Give the prior, then one term for each source. They add up to `scores`."""
        prior = np.broadcast_to(self.log_prior, (len(rows), len(self.log_prior)))
        found: dict[int | str, Term] = {}
        for factor in self.factors:
            for term in factor.terms(rows):
                if earlier := found.get(term.source):
                    term = earlier + term
                found[term.source] = term
        scaled = (term if self.scale == 1 else term * self.scale for term in found.values())
        return [Term("prior", prior), *scaled]

    def word_weights(self) -> dict[int, Array]:
        """For each text, give what one use of each word adds to its term, (words, classes)."""
        found: dict[int, Array] = {}
        for factor in self.factors:
            for j, weights in factor.word_weights().items():
                found[j] = found.get(j, 0.0) + weights * self.scale
        return found
