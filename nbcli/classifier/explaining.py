"""The estimator's `explain`, `summary` and `predictions`, which give DataFrames."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from nbcli.classifier import fitting
from nbcli.classifier.base import BaseClassifier
from nbcli.classifier.labels import text_of
from nbcli.columns.detect.matching import carried
from nbcli.core.arrays import Array
from nbcli.explaining.card import printed_card
from nbcli.explaining.description import NO_SUMMARY, Description, provenance, summary_table
from nbcli.explaining.expected import expected_rows
from nbcli.explaining.fields import Labels, Layout
from nbcli.explaining.listing import Request, listings
from nbcli.explaining.picking import Explainer
from nbcli.explaining.reliance import table_reliance
from nbcli.explaining.terms import Explanation
from nbcli.settings import Settings
from nbcli.settings.conversion import parse
from nbcli.support.errors import NbcliError


class ExplanationMixin(BaseClassifier):
    """The methods that explain a fitted model and its predictions."""

    def explain(self, X: Any = None, *, working: bool = False) -> pd.DataFrame:
        """Give the terms that add up to each row's log scores, or without X the features.

        With `working`, give the steps of the calculation instead, with their counts and fractions.

        >>> from nbcli import BayesClassifier
        >>> days = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain"]})
        >>> model = BayesClassifier("nb").fit(days, ["yes", "yes", "no", "no"])
        >>> terms = model.explain(days[:1])
        >>> terms["term"].tolist(), np.exp(terms["log_yes"]).round(6).tolist()
        (['prior', 'sky'], [0.5, 0.75])
        """
        if X is None:
            return self._features()
        return self._working(X) if working else self._terms(X)

    def card(self) -> pd.DataFrame:
        """Give a scorecard's base, and then a line for each bin of each of its tables."""
        if (card := printed_card(self._fitted().model)) is None:
            raise NbcliError("Only a scorecard has a card.", "Fit with model='scorecard'.")
        return pd.DataFrame(card.records())

    def _features(self) -> pd.DataFrame:
        """Give a line to each feature, the most important first."""
        described = Description(self._fitted().model)
        lines = [
            (view.name, view.type, view.information, described.parents(view.name), view.importance)
            for view in described.features
        ]
        names = ["feature", "type", "information", "parents", "importance"]
        return pd.DataFrame(lines, columns=names).astype({"importance": float})

    def _terms(self, X: Any) -> pd.DataFrame:
        """Give a line to each term of each row."""
        lines = [(row.row, term) for row in self._explained(X, False) for term in row.terms]
        names = pd.DataFrame(
            [(row, term.name, term.value, term.given) for row, term in lines],
            columns=["row", "term", "value", "given"],
        ).astype({"value": "string"})
        return names.assign(**self._by_class("log", np.array([term.log for _, term in lines])))

    def _working(self, X: Any) -> pd.DataFrame:
        """Give a line to each step of each row's calculation, in each class."""
        model = self._fitted().model
        if model.family.has_card and not model.points:  # its terms are the card's lines
            return self._terms(X)
        if model.is_ensemble:
            raise NbcliError(
                "This model adds up weighted members, so it has no fractions to show.",
                hint="explain gives its terms. For fractions, use the model nb, tan or aode.",
            )
        headers, lines = zip(*map(Explanation.working_table, self._explained(X, True)))
        return pd.DataFrame(chain.from_iterable(lines), columns=headers[0])

    def summary(self, X: Any = None) -> pd.DataFrame:
        """Give the importances, effects and interactions: those stored, or those of X's rows."""
        model, reliance = self._fitted().model, None
        if X is not None:
            with self._open(X) as table:
                reliance = table_reliance(model, table)
        described = Description(model, reliance)
        if described.reliance is None:
            raise NbcliError(NO_SUMMARY, "To measure one, pass some rows: summary(X).")
        header, lines = summary_table(described)
        frame = pd.DataFrame(lines, columns=header).astype({"rows": "Int64"})
        frame.attrs["note"] = provenance(described, "summary(X)")
        return frame

    def predictions(
        self,
        X: Any,
        *,
        class_: Any = None,
        top: float | str | None = None,
        reasons: int | None = None,
    ) -> pd.DataFrame:
        """Give the table that `nbcli predict` writes. Each line has the index of its row in X."""
        model, policy = self._fitted().model, self._policy()
        given = {
            "class_": None if class_ is None else text_of(class_),
            "top": top,
            "reasons": reasons,
        }
        request = Request.of(model, Settings(**parse(given)))
        with self._open(X) as table:
            request = replace(request, carried=carried(table, model.schema, ()))
            listing = reduce(operator.add, listings(model, table, policy, request))
        decisions = self._fit.label_type.decisions(policy)
        columns = Layout.of(model, policy, request).table(listing, numbered=True)
        index = X.index[listing.numbers - 1] if isinstance(X, pd.DataFrame) else listing.numbers - 1
        frame = pd.DataFrame({name: _series(column, decisions) for name, column in columns}, index)
        posteriors = self._by_class("p", listing.outcome.posteriors)
        in_order = iter(posteriors)
        frame = frame[[next(in_order) if name in posteriors else name for name in frame]]
        if request.top and request.focus is not None:
            shares = listing.outcome.posteriors[:, request.focus]
            expected = expected_rows(model, policy, request.focus, shares, table.n_rows)
            frame.attrs["expected"] = expected._asdict()
        return frame

    def _by_class(self, prefix: str, figures: Any) -> dict[str, Any]:
        """Name a column for each class, in the order of `classes_`."""
        classes = self._fit.model.schema.classes
        return {f"{prefix}_{classes[c]}": figures[:, c] for c in self._order}

    def _explained(self, X: Any, shows_working: bool) -> Iterator[Explanation]:
        reading = fitting.reading(self._settings())
        explainer = Explainer(
            self._fitted().model, self._policy(), reading, shows_working=shows_working
        )
        with self._open(X) as table:
            for part in explainer.parts(table, range(1, table.n_rows + 1)):
                yield from part


def _series(column: Any, decisions: Array) -> Any:
    if isinstance(column, Labels):
        return decisions[column.codes]
    return column if isinstance(column, np.ndarray) else pd.array(column.to_pylist(), "string")
