"""Training: a first pass finds the values and the bins, and the family counts the rest."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array
from nbcli.core.binning import DEFAULT_BINS, find_cuts
from nbcli.core.decision import fit_scale
from nbcli.core.duplicates import observations
from nbcli.core.folds import plan_folds
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.core.rows import Rows
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.learning.coding import CodedDataset, Coder
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Fold, cross_validate
from nbcli.learning.model import TrainedModel, code_of, task_of
from nbcli.learning.monotone import rarest_class
from nbcli.models import family
from nbcli.models.base import FamilyState
from nbcli.settings import Settings, replaced
from nbcli.support.errors import DataError, SpecError, shown

CALIBRATION_ROWS = 50_000
CALIBRATION_FOLDS = 5


class RecodedModel(NamedTuple):
    """A model, and the recoding from its dataset's codes to its own."""

    model: TrainedModel
    recoding: Recoding

    def scores(self, rows: Rows) -> Array:
        """Score rows that have the dataset's codes. A class that the model never saw gets -inf."""
        return self.widened(self.model.scores(self.recoding.of_rows(rows)))

    @property
    def log_prior(self) -> Array:
        """The log prior of each of the dataset's classes."""
        return self.widened(self.model.network.log_prior)

    def widened(self, logs: Array) -> Array:
        """Widen an array's last axis from the model's classes to the dataset's, with -inf."""
        if (classes := self.recoding.classes) is None:
            return logs
        return np.where(classes.codes < 0, -np.inf, logs[..., classes.codes])


def with_focus(settings: Settings, data: Dataset) -> Settings:
    """Name the class that points and directions are about, so that all folds agree on it."""
    schema = data.schema
    if settings.class_ is not None:
        focus = code_of(schema, schema.target, settings.class_, "--class")
    elif settings.monotone or family(settings.model).has_card:
        focus = rarest_class(data.count(schema.domain, CountingPlan()).classes)
    else:
        return settings
    return replaced(settings, class_=schema.classes[focus])


def learn(data: Dataset, settings: Settings) -> RecodedModel:
    """Learn the model of these rows. It knows only the classes, values and words that they have."""
    given = _given_cuts(data.schema, settings)
    binned = [j for j in _binned(data.schema, settings) if j not in given]
    stats = _first_pass(data, settings, binned, given)
    if not stats.n_rows:
        raise DataError("No row has both a label and a weight above zero.")
    rare = _rare_values(data, stats, family(settings.model).least_value_rows(stats.n_rows))
    recoding = _seen(stats, rare, data.schema, settings)
    schema = data.schema.restricted(recoding).changed(rare, pruned=True)
    # Under EM the rows with no label have a class of their own here, which must not be renumbered.
    stats = stats.recoded(replace(recoding, classes=None) if settings.em else recoding)
    method, bins = settings.numeric or "mdl+quantile", settings.bins or DEFAULT_BINS
    k = len(data.schema.classes)
    cuts = {j: find_cuts(stats.histograms[j], method, bins, k) for j in binned}
    coder = Coder(dict(sorted((cuts | given).items())), _idf(stats, schema, settings))
    if not family(settings.model).learns_from_gaps:
        domain = coder.domain(schema.domain)
        idle = (j for j in domain.of_kind("discrete") if domain.sizes[j] == 1)
        schema = schema.changed(idle, used=False)
    task = task_of(settings, schema, coder)
    coded = CodedDataset(data, recoding, coder, task.domain, stats.n_rows / data.n_rows)
    stats = replace(stats, histograms={j: stats.histograms[j] for j in stats.moments})
    if settings.em:
        from nbcli.learning.em import maximise

        model = maximise(coded, TrainedModel(settings, schema, coder, FamilyState(stats)))
    else:
        if coder.cuts or coder.idf:
            stats |= coded.count(CountingPlan(singles=tuple(coder.cuts), tallies=tuple(coder.idf)))
        model = TrainedModel(
            settings, schema, coder, family(settings.model).learn(coded, stats, task)
        )
    if (card := model.family.card(model.learned)) and card.tables:
        dropped = set(range(len(schema.features))).difference(*(t.features for t in card.tables))
        model = replace(model, schema=schema.changed(dropped, used=False))
    if read := {j for j, column in enumerate(schema.features) if column.phrases}:
        unread = read - model.ngrams.keys()
        model = model.annotated(schema=model.schema.changed(unread, phrases=False))
    if task.directions and model.family.fell_back(model.learned):
        raise DataError(
            f"These rows are too few for {settings.model}, and naive Bayes cannot keep the "
            "directions of --monotone.",
            hint="Pass --model scorecard.",
        )
    return RecodedModel(_calibrated(model, coded) if settings.calibrate else model, recoding)


def _given_cuts(schema: Schema, settings: Settings) -> dict[int, Array]:
    given = {}
    for name, cuts in (settings.cuts or {}).items():
        for j in schema.match([name], "cuts"):
            if schema.domain.kinds[j] != "number":
                raise SpecError(
                    f"--cuts names {shown(schema.features[j].name)}, which is not numeric.",
                    hint="If it should be, name it with --continuous.",
                )
            given[j] = np.array(sorted(set(cuts)), float)
    return given


def _binned(schema: Schema, settings: Settings) -> tuple[int, ...]:
    method = settings.numeric or family(settings.model).numeric
    return () if method == "gaussian" else schema.domain.of_kind("number")


def _first_pass(
    data: Dataset, settings: Settings, binned: list[int], given: dict[int, Array]
) -> Statistics:
    """Count each feature alone, with a histogram of the numbers that are to be binned."""
    domain = data.schema.domain
    plan = CountingPlan.naive(domain)
    gaussian = tuple(sorted(set(plan.moments) - {*binned, *given}))
    plan = replace(plan, moments=gaussian, distinct=gaussian, histograms=tuple(binned))
    if settings.em:
        data = data.changed(partial(_label_the_rest, domain.n_classes))
        domain = replace(domain, n_classes=domain.n_classes + 1)
    return data.count(domain, plan)


def _label_the_rest(label: int, rows: Rows) -> Rows:
    return replace(rows, labels=np.where(rows.labels < 0, np.int16(label), rows.labels))


def _rare_values(data: Dataset, stats: Statistics, least: int) -> dict[int, Array]:
    """Mark each category's values that some rows have, but fewer than `least`."""
    if least == 1 or not stats.singles:
        return {}
    if data.schema.weight is not None:
        plan = CountingPlan(singles=tuple(stats.singles))
        stats = data.changed(_weights_as_copies).count(data.schema.domain, plan)
    rows = {j: counts.sum(axis=1) for j, counts in stats.singles.items()}
    return {j: rare for j, n in rows.items() if (rare := (n > 0) & (n < least)).any()}


def _weights_as_copies(rows: Rows) -> Rows:
    """Count a row once, unless its weight is a whole number of copies."""
    return replace(rows, weights=np.where(rows.mass % 1 == 0, rows.mass, 1.0))


def _seen(
    stats: Statistics, rare: dict[int, Array], schema: Schema, settings: Settings
) -> Recoding:
    """Make the recoding that drops the classes, values and words that no row or setting has."""
    classes = (stats.classes[: len(schema.classes)] > 0) | bool(settings.classes)
    seen: dict[int, Any] = {j: counts.any(axis=1) for j, counts in stats.singles.items()}
    for j in seen:
        seen[j] = (seen[j] & ~rare.get(j, np.False_)) | schema.features[j].ordered
    texts = (j for j in schema.domain.of_kind("text") if not schema.features[j].matrix)
    seen |= {j: stats.tallies[j].having.any(axis=1) for j in texts}
    for setting in ("values", "pseudo_counts"):
        for name, values in (getattr(settings, setting) or {}).items():
            if isinstance(values, float):
                continue
            if schema.is_target(name):
                classes[[code_of(schema, schema.target, value, setting) for value in values]] = True
                continue
            for j in set(schema.match([name], setting)) & seen.keys():
                seen[j][[code_of(schema, schema.features[j], v, setting) for v in values]] = True
    if not classes.any():
        raise DataError("No row has a label.", "To find latent classes, pass --classes N.")
    changes = {
        j: Renumbering.keeping(kept, least=j in stats.singles)
        for j, kept in seen.items()
        if not kept.all()
    }
    return Recoding(None if classes.all() else Renumbering.keeping(classes), changes)


def _idf(stats: Statistics, schema: Schema, settings: Settings) -> dict[int, Array]:
    return {
        j: stats.tallies[j].inverse_frequency()
        * stats.tallies[j].vocabulary(settings.min_frequency, settings.max_words)
        for j in (schema.domain.of_kind("text") if settings.tfidf else ())
    }


def _calibrated(model: TrainedModel, coded: CodedDataset) -> TrainedModel:
    """Give a model the temperature that best suits the scores of an inner cross-validation."""
    settings, schema = replaced(model.settings, calibrate=False), model.schema
    rng = np.random.default_rng(settings.seed)
    drawn = coded.recoding.of_rows(coded.data.sample(CALIBRATION_ROWS, settings.seed))
    rows = observations(drawn, CALIBRATION_ROWS, rng).rows
    labels = np.where(rows.usable, rows.labels, -1)
    plan = plan_folds(labels, CALIBRATION_FOLDS, rng, rows.groups, rows.times)
    if not plan.n_folds:
        return model.noted("--calibrate has no effect: no labelled rows can be held out.")

    def scored(fold: Fold) -> tuple[Array, Array, Array, Array, list[bool]]:
        inner, tested = learn(fold, settings), fold.tested.rows()
        priors = np.tile(inner.log_prior, (len(tested), 1))
        fell_back = [model.family.fell_back(inner.model.learned)]
        return inner.scores(tested), priors, tested.labels, tested.mass, fell_back

    folds = cross_validate(
        Dataset.of_rows(rows, schema, coded.data.workers), plan, scored, "Calibrating"
    )
    *held_out, fell_back = map(np.concatenate, zip(*folds))
    if fell_back.any() and not model.family.fell_back(model.learned):
        return model.noted(
            f"--calibrate has no effect: a fold has too few rows for {settings.model}."
        )
    return replace(model, scale=fit_scale(*held_out))
