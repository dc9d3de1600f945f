"""A trained model: all that its file holds, and the scorer that is estimated from it."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nbcli.columns.encode.records import RecordReader
from nbcli.columns.schema import Column, Schema
from nbcli.core.arrays import Array
from nbcli.core.rows import Domain, Rows
from nbcli.core.smoothing import Smoothing
from nbcli.drift.baseline import Baseline
from nbcli.learning.coding import Coder
from nbcli.learning.fingerprints import Fingerprints
from nbcli.learning.monotone import directions_of, order_of, rarest_class
from nbcli.learning.records.operating_point import OperatingPoint
from nbcli.learning.records.reliance import Reliance
from nbcli.models import family
from nbcli.models.base import Family, FamilyState, Task
from nbcli.scorer.network import Network
from nbcli.scorer.ngrams import Ngrams
from nbcli.settings import Settings
from nbcli.support.errors import SpecError, listed, shown, suggestion
from nbcli.support.frozen import frozen

if TYPE_CHECKING:
    from nbcli.models.scorecard.card import Points


@frozen
class TrainedModel:
    """A model as its file holds it. No score uses the records, which follow `likelihoods`.

    `scale` is one over the temperature. `likelihoods` are EM's objective after each step.
    """

    settings: Settings
    schema: Schema
    coder: Coder
    learned: FamilyState
    scale: float = 1.0
    likelihoods: tuple[float, ...] = ()
    baseline: Baseline | None = None
    reliance: Reliance | None = None
    operating_point: OperatingPoint | None = None
    fingerprints: Fingerprints | None = None

    @property
    def family(self) -> Family:
        """The kind of classifier."""
        return family(self.settings.model)

    @cached_property
    def task(self) -> Task:
        """The settings and the columns, as the model's family reads them."""
        return task_of(self.settings, self.schema, self.coder)

    @cached_property
    def network(self) -> Network:
        """The scorer of coded rows."""
        log_prior = self.task.smoothing.log_prior(self.learned.stats.classes)
        if not self.family.has_prior:
            log_prior = np.zeros_like(log_prior)
        return Network(log_prior, self.family.factors(self.learned, self.task), self.scale)

    @cached_property
    def reader(self) -> RecordReader:
        """The reader of records, whose rows `scores` takes."""
        return RecordReader(self.schema)

    @cached_property
    def points(self) -> "Points | None":
        """The whole points of a scorecard of two classes."""
        return self.family.points(self.learned, self.task)

    @property
    def focus(self) -> int:
        """The class of interest: the one that training named, or its threshold's, or the rarest."""
        given = self.settings
        promised = given.threshold or given.min_precision or given.min_recall or ()
        names = [given.class_] if given.class_ is not None else list(promised)
        code = self.schema.code(self.schema.target, names[0]) if names else None
        return rarest_class(self.learned.stats.classes) if code is None else code

    @property
    def is_ensemble(self) -> bool:
        """Whether the score is a weighted sum of members, and no product of probabilities."""
        return self.family.mixes_features(self.learned) and not self.family.is_joint

    @property
    def is_joint(self) -> bool:
        """Whether a score is log P(class, row)."""
        return self.family.is_joint and not self.settings.calibrate

    def words(self, feature: int) -> Array:
        """Mark the words of a text that the model uses."""
        tally = self.learned.stats.tallies[feature]
        used = tally.vocabulary(self.settings.min_frequency, self.settings.max_words)
        return used | (feature in self.task.matrices)

    def noted(self, note: str) -> "TrainedModel":
        """Copy the model with one more remark on how it was learned."""
        return replace(self, learned=replace(self.learned, notes=(*self.learned.notes, note)))

    def annotated(self, **fields: Any) -> "TrainedModel":
        """Copy the model with changes that no score depends on, and so keep its scorer."""
        copy = replace(self, **fields)
        if "network" in vars(self):
            vars(copy)["network"] = self.network
        return copy

    @cached_property
    def ngrams(self) -> dict[int, Ngrams]:
        """The scorer's sum over n-grams for each feature that has one."""
        return {f.feature: f for f in self.network.factors if isinstance(f, Ngrams)}

    def scores(self, rows: Rows) -> Array:
        """Give the log scores of rows that are encoded under the model's schema."""
        return self.network.scores(self.coder(rows))


def task_of(settings: Settings, schema: Schema, coder: Coder) -> Task:
    """Look up the columns and values that the settings name, for a family to learn by."""
    domain = coder.domain(schema.domain)
    names = tuple(feature.name for feature in schema.features)
    dates = frozenset(j for j, feature in enumerate(schema.features) if feature.type == "date")
    matrices = frozenset(j for j, feature in enumerate(schema.features) if feature.matrix)
    smoothing = _smoothing(settings, schema, domain)
    task = Task(settings, domain, smoothing, names, schema, dates, matrices)
    if "monotone" not in family(settings.model).options:
        return task
    orders = {j: order for j, f in enumerate(schema.features) if (order := order_of(f)) is not None}
    return replace(
        task,
        durations=frozenset(j for j, f in enumerate(schema.features) if f.scale == "duration"),
        focus=schema.code(schema.target, settings.class_ or "") or 0,
        directions=directions_of(schema, settings),
        orders=orders | {j: np.arange(len(cuts) + 1) for j, cuts in coder.cuts.items()},
        given_cuts=frozenset(coder.cuts),
        priors=_stored_priors(schema, settings),
    )


def _stored_priors(schema: Schema, settings: Settings) -> Array | None:
    try:
        return priors_of(schema, settings.priors) if settings.priors else None
    except SpecError:  # a fold lacks one of the classes; the whole table's were checked before
        return None


def _smoothing(settings: Settings, schema: Schema, domain: Domain) -> Smoothing:
    prior_alpha = settings.alpha if settings.prior_alpha is None else settings.prior_alpha
    classes = np.full(domain.n_classes, prior_alpha)
    alphas = {j: np.full(size, settings.alpha) for j, size in enumerate(domain.sizes)}
    for name, given in (settings.pseudo_counts or {}).items():
        if schema.is_target(name):
            targets = [(schema.target, classes)]
        else:
            targets = [
                (schema.features[j], alphas[j]) for j in schema.match([name], "pseudo_counts")
            ]
        for column, counts in targets:
            if not len(counts):
                raise SpecError(
                    f"--pseudo-counts names {shown(column.name)}, which has no counts.",
                    hint="Bin it with --numeric, or leave it out of the pseudo-counts.",
                )
            if isinstance(given, dict):
                codes = [code_of(schema, column, value, "pseudo_counts") for value in given]
                counts[codes] = list(given.values())
            else:
                counts[:] = given
    return Smoothing(classes, alphas, settings.smoothing == "backoff")


def priors_of(schema: Schema, given: dict[str, float] | str) -> Array:
    """Give each class's share under the setting `priors`."""
    if isinstance(given, str):
        return np.full(len(schema.classes), 1 / len(schema.classes))
    priors = np.full(len(schema.classes), np.nan)
    for name, share in given.items():
        priors[code_of(schema, schema.target, name, "priors")] = share
    if absent := [shown(name) for name, share in zip(schema.classes, priors) if np.isnan(share)]:
        raise SpecError(
            f"priors gives no share to {listed(absent)}.",
            hint="Name every class, or pass --priors uniform.",
        )
    if not priors.any():
        raise SpecError("priors gives every class a share of 0.")
    return priors / priors.sum()


def code_of(schema: Schema, column: Column, value: str, setting: str) -> int:
    """Find the code of a value or a class that a setting names."""
    if (code := schema.code(column, value)) is None:
        what = "class" if column is schema.target else "value"
        raise SpecError(
            f"{setting} names {shown(value)}, which is not a {what} of {shown(column.name)}.",
            hint=suggestion(value, column.values) if column.values else "",
        )
    return code
