"""The estimator's `evaluate`, `drift` and `check`."""

from typing import Any

import pandas as pd

from nbcli import api
from nbcli.auditing.check import audit
from nbcli.classifier import fitting
from nbcli.classifier.base import BaseClassifier
from nbcli.classifier.inputs import column_of, frame_of, source_of, with_column
from nbcli.classifier.labels import text_of
from nbcli.evaluation.evaluate import Candidate, Request, evaluate
from nbcli.evaluation.fields import evaluation_fields
from nbcli.settings import replaced
from nbcli.settings.conversion import parse
from nbcli.support.errors import SpecError


class EvaluationMixin(BaseClassifier):
    """The methods that measure a model or audit a table."""

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = (),
        against: BaseClassifier | None = None,
        metric: str | None = None,
        class_: Any = None,
        fail_under: Any = (),
        fail_over: Any = (),
        fail_if_worse: bool = False,
        top: int | str | None = None,
    ) -> dict[str, Any]:
        """Measure the model on labelled rows. The result has the fields of `evaluate`'s JSON.

        `by` names columns of X, or gives each row's group.
        """
        if not isinstance(against, BaseClassifier | None):
            raise SpecError("against must be a fitted BayesClassifier.", "nbcli.load opens a file.")
        if fail_if_worse and against is None:
            raise SpecError("fail_if_worse needs against, the model to compare with.")
        source, _ = self._fitted().labelled(frame_of(X), y)
        if by is not None and not isinstance(by, str | list | tuple):
            groups = column_of(by, source.n_rows, "by")
            by = fitting.unused_name(
                groups.name if isinstance(groups.name, str) else "group", source
            )
            source, by = with_column(source, by, source_of(groups.to_frame(by)).columns[0]), [by]
        asked = {"by": by, "metric": metric, "class_": None if class_ is None else text_of(class_)}
        asked |= {"fail_under": fail_under, "fail_over": fail_over, "fail_if_worse": fail_if_worse}
        given = replaced(fitting.reading(self._settings()), **parse(asked | {"top": top}))
        other = None
        if against is not None:
            other = Candidate("The other model", against._fitted().model, against._policy())
        request = Request.of(Candidate("The model", self._fit.model, self._policy()), given, other)
        with self._open(source, request.reading) as table:
            return evaluation_fields(evaluate(request, table))

    def drift(self, X: Any) -> pd.DataFrame:
        """Rank the features by PSI from the training rows. The last row is for the predictions."""
        with self._open(X) as table:
            result = api.drift(self._fit.model, table)
        frame = pd.DataFrame(result.records())
        frame.attrs["notes"] = result.notes
        return frame

    def check(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Audit a table for leaks, suspect labels, duplicates and more, the most serious first."""
        source, settings, *_ = fitting.with_target(frame_of(X), y, self._settings(training=True))
        with fitting.opened(source, settings, settings) as table:
            result = audit(table, settings)
        records = [finding.record() for finding in result.findings]
        names = ["kind", "column", "row", "message", *(name for row in records for name in row)]
        frame = pd.DataFrame(records, columns=list(dict.fromkeys(names))).astype({"row": "Int64"})
        frame.attrs.update(
            counts=result.counts, tested_pairs=result.tested_pairs, notes=result.notes
        )
        return frame
