"""A calculation as a textbook sets it out: fractions of counts, multiplied and normalised."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, log, logsumexp, ratio
from nbcli.support.frozen import frozen

LINE_FIELDS = ["network", "factor", "class", "working", "value", "log"]


@frozen
class Fraction:
    """(count + added) / (total + added_total) in each class, where smoothing does the adding."""

    count: Array
    total: Array
    added: Array
    added_total: Array

    @classmethod
    def of(cls, count: Array, *others: Array | float) -> "Fraction":
        """Make a fraction from figures of which some are the same in every class."""
        return cls(count, *(np.broadcast_to(figure, count.shape) for figure in others))

    @property
    def value(self) -> Array:
        """The probability in each class."""
        return ratio(self.count + self.added, self.total + self.added_total, np.nan)


@frozen
class Step:
    """One factor of a product, with its `log` in each class.

    It is a `fraction` to a `power`, or the density of a `gaussian` (means, standard deviations),
    or else a plain figure, for which a `note` gives the cause.
    """

    label: str
    log: Array
    fraction: Fraction | None = None
    power: float = 1.0
    gaussian: tuple[Array, Array] | None = None
    note: str = ""

    def written(self, c: int) -> str:
        """Write how the figure comes about in one class, or nothing if it is a plain figure."""
        if self.gaussian is not None:
            return f"N({self.gaussian[0][c]:.4g}, {self.gaussian[1][c]:.4g}²)"
        if self.fraction is None:
            return ""
        count, total, added, added_total = (part[c] for part in vars(self.fraction).values())
        text = f"{_amount(count + added)}/{_amount(total + added_total)}"
        if self.power != 1:
            text = f"({text})^{self.power:.4g}"
        if not added_total:
            return text
        top, bottom = _amount(count, added), _amount(total, added_total)
        return f"({top})/({bottom}) = {text}"


@frozen
class Product:
    """The factors of one network. In a mixture, `parent` names the network."""

    steps: list[Step]
    parent: str | None = None

    @property
    def log(self) -> Array:
        """The log of the product in each class."""
        return np.sum([step.log for step in self.steps], axis=0)


@frozen
class Working:
    """The mean of the `products`, times the `adjustments`, is each class's score."""

    products: list[Product]
    adjustments: list[Step] = field(default_factory=list)

    @property
    def log_mean(self) -> Array:
        """The log of the products' mean in each class."""
        logs = np.array([product.log for product in self.products])
        return logsumexp(logs, axis=0) - math.log(len(logs))

    @property
    def log_score(self) -> Array:
        """The log of each class's score."""
        return sum((step.log for step in self.adjustments), self.log_mean)

    @property
    def log_evidence(self) -> float:
        """The log of the scores' sum, which each is divided by."""
        return float(logsumexp(self.log_score))

    def lines(self, classes: Sequence[str], posterior: Array) -> Iterator[tuple[Any, ...]]:
        """Give the `LINE_FIELDS` of each factor and each result, in each class."""
        steps = [
            (product.parent, step)
            for product in self.products
            for step in (*product.steps, Step("product", product.log))
        ]
        evidence = Step("evidence", np.full(len(classes), self.log_evidence))
        results = Step("score", self.log_score), evidence, Step("posterior", log(posterior))
        for parent, step in (*steps, *((None, step) for step in (*self.adjustments, *results))):
            for c, (name, nats) in enumerate(zip(classes, step.log.tolist())):
                # With its value after it, a spreadsheet does not take 2/9 for a date.
                text = step.written(c) and f"{step.written(c)} = {number(nats)}"
                yield parent, step.label, name, text, exp(nats), nats


def number(nats: float) -> str:
    """Write the number with this log, even if a float cannot hold it.

    >>> number(math.log(0.25)), number(-1000.0), number(-math.inf)
    ('0.25', '5.076e-435', '0')
    """
    if abs(nats) < 700 or math.isinf(nats):
        return f"{math.exp(nats):.4g}"
    digits = nats / math.log(10)
    return (
        f"{10 ** (digits % 1):.4g}e{math.floor(digits)}" if abs(nats) < 1e9 else f"exp({nats:.4g})"
    )


def exp(nats: float) -> float:
    """Undo a log, giving infinity where a float would overflow."""
    return math.exp(nats) if nats < 709 else math.inf


def _amount(*counts: float) -> str:
    return "+".join(f"{round(n, 3):.12g}" if n >= 1 else f"{n:.3g}" for n in counts)
