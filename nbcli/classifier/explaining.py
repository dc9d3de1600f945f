"""Explanations as DataFrames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nbcli.classifier import fitting
from nbcli.classifier.inputs import frame_of
from nbcli.columns.detect.matching import carried
from nbcli.explaining import calculation
from nbcli.explaining.description import describe
from nbcli.explaining.listing import Request, kept_names, listings
from nbcli.explaining.picking import Explainer
from nbcli.explaining.reliance import table_reliance
from nbcli.explaining.summary import NO_SUMMARY, provenance, summary_table
from nbcli.explaining.terms import Explanation
from nbcli.learning.policy import Policy
from nbcli.settings import Settings
from nbcli.settings.conversion import parse
from nbcli.support.errors import NbcliError
from nbcli.support.parallel import workers
from nbcli.tables.table import ParsedTable, open_table


@dataclass(frozen=True)
class Explaining:
    """The explanations of a fitted estimator, under its present settings."""

    state: fitting.EstimatorState
    settings: Settings
    policy: Policy

    def features(self) -> pd.DataFrame:
        """Give a line to each feature, the most important first."""
        described = describe(self.state.model)
        parents = described.overview.parents
        lines = [
            (view.name, view.type, view.information, parents(view.name), view.importance)
            for view in described.features
        ]
        names = ["feature", "type", "information", "parents", "importance"]
        return pd.DataFrame(lines, columns=names).astype({"importance": float})

    def terms(self, X: Any) -> pd.DataFrame:
        """Give a line to each term of each row."""
        lines = [(row.row, term) for row in self._explained(X, False) for term in row.terms]
        names = pd.DataFrame(
            [(row, term.name, term.value, term.given) for row, term in lines],
            columns=["row", "term", "value", "given"],
        ).astype({"value": "string"})
        return names.assign(**self._by_class("log", np.array([term.log for _, term in lines])))

    def working(self, X: Any) -> pd.DataFrame:
        """Give a line to each step of each row's calculation, in each class."""
        if self.state.model.is_ensemble:
            raise NbcliError(
                f"Model {self.settings.model} adds up weighted members, and has no fractions.",
                hint="explain gives its terms. For fractions, use the model nb, tan or aode.",
            )
        lines = [
            (row.row, *line)
            for row in self._explained(X, True)
            if row.working is not None
            for line in row.working.lines(self.policy.classes, row.posterior)
        ]
        return pd.DataFrame(lines, columns=["row", *calculation.LINE_FIELDS])

    def summary(self, X: Any) -> pd.DataFrame:
        """Give a line to each feature, interaction, part and bin of the summary."""
        model, reliance = self.state.model, None
        if X is not None:
            with self._table(X) as table:
                reliance = table_reliance(model, table, table.workers)
        described = describe(model, reliance)
        if described.reliance is None:
            raise NbcliError(NO_SUMMARY, "To measure one, pass some rows: summary(X).")
        header, lines = summary_table(described)
        frame = pd.DataFrame(lines, columns=header).astype({"rows": "Int64"})
        frame.attrs["note"] = provenance(described, "summary(X)")
        return frame

    def listed(self, X: Any, class_: Any, top: int | None, reasons: int | None) -> pd.DataFrame:
        """Give what `predict` writes with these flags. Each line has the index of its row in X."""
        model, policy, frame = self.state.model, self.policy, frame_of(X)
        given = {"class_": None if class_ is None else str(class_), "top": top, "reasons": reasons}
        asked = Settings(**parse({name: v for name, v in given.items() if v is not None}))
        request = Request.of(model.schema, asked)
        with self._table(frame) as table:
            request = replace(request, carried=carried(table, model.schema, ()))
            first, *rest = listings(model, table, policy, table.workers, request)
        listing, others = sum(rest, first), policy.decisions[len(policy.classes) :]
        decisions = self.state.label_type.decisions(policy.classes, others)
        columns: dict[str, Any] = {"prediction": decisions[listing.decisions]}
        columns |= self._by_class("p", listing.posteriors)
        for rank, (texts, weights) in enumerate(zip(listing.reasons, listing.weights.T), 1):
            columns[f"reason_{rank}"] = pd.array([t or None for t in texts.to_pylist()], "string")
            columns[f"reason_{rank}_weight"] = weights
        names = kept_names(request.carried, ["row", *columns])
        kept = {name: cells.to_pylist() for name, cells in zip(names, listing.kept)}
        index = X.index[listing.numbers - 1] if isinstance(X, pd.DataFrame) else listing.numbers - 1
        return pd.DataFrame({"row": listing.numbers} | kept | columns, index)

    def _by_class(self, prefix: str, figures: Any) -> dict[str, Any]:
        """Name a column for each class, in the order of `classes_`."""
        classes = self.policy.classes
        order = np.argsort(self.state.label_type.labels(classes))
        return {f"{prefix}_{classes[c]}": figures[:, c] for c in order}

    def _explained(self, X: Any, shows_working: bool) -> Iterator[Explanation]:
        reading = fitting.reading(self.settings)
        explainer = Explainer(self.state.model, self.policy, reading, shows_working=shows_working)
        with self._table(X) as table:
            for part in explainer.parts(table, range(1, table.n_rows + 1)):
                yield from part

    @contextmanager
    def _table(self, X: Any) -> Iterator[ParsedTable]:
        source, reading = self.state.source(frame_of(X)), fitting.reading(self.settings)
        with (
            workers(self.settings.jobs, self.settings.scheduler) as pool,
            open_table([source], reading, pool, self.state.model.schema) as table,
        ):
            yield table
