"""The threshold that training chose, in order to keep a promise of precision, recall or error."""

from typing import Literal

from nbcli.columns.schema import Schema
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

Promise = Literal["min_precision", "min_recall", "max_error"]


@frozen
class OperatingPoint:
    """The `threshold` that met the setting `promise` at `figure`, on `tested_rows` out of fold.

    It applies to the posterior of the class `positive`, or under `max_error` to the highest.
    `expected` gives each measure on those rows, with the ends of its 95% interval. The model had
    `model_rows` then, so one with more has been updated or merged since.
    """

    promise: Promise
    figure: float
    positive: str | None
    threshold: float
    expected: dict[str, tuple[float, float, float]]
    tested_rows: int
    model_rows: int

    @property
    def measure(self) -> str:
        """The name of what was promised: precision, recall or error."""
        return self.promise[4:]

    def is_broken(self, low: float, high: float) -> bool:
        """Tell whether a whole interval of the measure is on the wrong side of the figure."""
        return low > self.figure if self.promise == "max_error" else high < self.figure

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless the operating point fits a model's classes."""
        shares = [
            self.figure,
            self.threshold,
            *(x for ends in self.expected.values() for x in ends),
        ]
        require(all(0 <= share <= 1 for share in shares), "shares of the threshold")
        require(self.measure in self.expected, "measures of the threshold")
        require(min(self.tested_rows, self.model_rows) > 0, "rows of the threshold")
        if self.promise == "max_error":
            require(self.positive is None, "class of the threshold")
        else:
            is_known = schema.code(schema.target, self.positive or "") is not None
            require(is_known, "class of the threshold")
