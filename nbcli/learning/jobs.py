"""Making a model from tables: training it, adding rows to it, and joining several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbcli.core.recoding import Recoding
from nbcli.data.detect.roles import detect
from nbcli.data.encode.growth import extend, unite
from nbcli.data.profile.categories import remark_on_values
from nbcli.data.read.table import ParsedTable
from nbcli.learning.coding import CodedDataset, Coder
from nbcli.learning.dataset import Dataset
from nbcli.learning.model import TrainedModel, task_of
from nbcli.learning.options import applied, warn_of_unused
from nbcli.learning.policy import Policy
from nbcli.learning.train import learn
from nbcli.settings import (
    COMPARE,
    DECISION,
    EM,
    GATES,
    MODEL,
    RUN,
    TEXT,
    Settings,
    declared,
    flag,
    in_groups,
    replaced,
)
from nbcli.support.errors import NbcliError, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.support.parallel import Workers

HELD_BYTES = 64 << 20  # encoded rows up to this size are kept for the later passes


class Trained(NamedTuple):
    """A model, the rows that it has just learned from, and the way from their codes to its own."""

    model: TrainedModel
    data: Dataset
    recoding: Recoding


def train(
    table: ParsedTable, settings: Settings, workers: Workers, partial: bool = False
) -> TrainedModel:
    """Learn the model of a table, without the records that `api.train` adds."""
    return train_keeping_rows(table, settings, workers, partial).model


def train_keeping_rows(
    table: ParsedTable, settings: Settings, workers: Workers, partial: bool = False
) -> Trained:
    """The model of a table. With `partial`, more rows will come, so one class is enough."""
    own = applied(settings)
    schema = detect(table, own, partial=partial)
    warn_of_unused([(settings, schema)])
    Policy.of(schema, own)  # a wrong class name should fail before the work, not after
    data = Dataset.of_table(table, schema, workers)
    data = data.held(HELD_BYTES) if workers.client is None else data
    model, recoding = learn(data, own)
    model.family.parents(model.learned, model.task)  # likewise a wrong column name
    for note in model.learned.notes:
        notice(note)
    _remark(model)
    passing = {name: declared()[name].default for name in in_groups(RUN, COMPARE, GATES)}
    folding = {name: getattr(own, name) for name in ("fold_column", "group_column", "time_column")}
    return Trained(replace(model, settings=replaced(own, **passing | folding)), data, recoding)


def _remark(model: TrainedModel) -> None:
    """Say where the settings leave a text with no words, or make the rows count oddly."""
    stats, schema = model.learned.stats, model.schema
    for j in schema.domain.of_kind("text"):
        if schema.features[j].values and not model.words(j).any():
            warn(f"No word of {shown(schema.names[j])} is in enough rows for --min-frequency.")
    mean = stats.classes.sum() / stats.n_rows
    if schema.weight is not None and not (model.settings.em or 0.2 <= mean <= 5):
        notice(
            f"A weight counts as that many rows, and these average {mean:.3g}. Unless they are "
            "counts, scale them to average 1, or the prior, the smoothing and the bins will be off."
        )


def update(
    model: TrainedModel, table: ParsedTable, settings: Settings, workers: Workers
) -> Trained:
    """With a table's labelled rows added. `settings` say how to read it."""
    if model.schema.latent:
        raise NbcliError(
            "Latent classes (--classes) cannot be updated: they are found in all the rows at once.",
            hint="Train again, on the earlier rows and the new ones.",
        )
    schema, recoding = extend(model.schema, table, settings)
    coder = _recoded(model.coder, recoding)
    task = task_of(model.settings, schema, coder)
    data, unchanged = Dataset.of_table(table, schema, workers), Recoding(None, {})
    data = data.held(HELD_BYTES) if workers.client is None else data
    coded = CodedDataset(data, unchanged, coder, task.domain)
    learned = model.family.updated(model.learned, recoding, coded, task)
    _notice_what_stayed(model)
    updated = replace(model, schema=schema, coder=coder, learned=learned)
    return Trained(_with_new_classes(updated, model), data, unchanged)


def merge(models: Sequence[TrainedModel], names: Sequence[str]) -> TrainedModel:
    """The model of all their rows. It keeps the first one's costs, priors and temperature."""
    merged = models[0]
    for other, name in zip(models[1:], names[1:]):
        try:
            merged = _merge_two(merged, other)
        except NbcliError as error:
            message = f"Cannot merge {names[0]} and {name}. {error.message}"
            raise NbcliError(message, error.hint) from None
        for setting in in_groups(DECISION):
            if getattr(other.settings, setting) != getattr(merged.settings, setting):
                warn(f"{name} has other {setting} than {names[0]}, whose {setting} are kept.")
    _notice_what_stayed(merged)
    return _with_new_classes(merged, models[0])


def _merge_two(first: TrainedModel, second: TrainedModel) -> TrainedModel:
    update_instead = "Add the rows to one of them with nbcli update."
    for name in in_groups(MODEL, TEXT, EM):
        own, theirs = (_effective(model, name) for model in (first, second))
        if own != theirs and name != "seed":
            raise NbcliError(
                f"They differ in {name} ({flag(name)}): {own} against {theirs}.",
                hint="Train them with the same settings.",
            )
    if first.learned.ensemble or second.learned.ensemble or first.settings.classes:
        raise NbcliError(
            "Latent classes (--classes) are each model's own."
            if first.settings.classes
            else "The members and weights of model auto are chosen from each one's own rows.",
            hint=f"{update_instead} Or train with --model nb, tan or aode, which add up exactly.",
        )
    schema, *recodings = unite(first.schema, second.schema)
    coders = [_recoded(model.coder, own) for model, own in zip((first, second), recodings)]
    for j, feature in enumerate(schema.features):
        if not np.array_equal(coders[0].cuts.get(j, ()), coders[1].cuts.get(j, ())):
            raise NbcliError(
                f"They cut the column {shown(feature.name)} into different bins.",
                hint=f"Give both the same --cuts, or --numeric gaussian. {update_instead}",
            )
        if not np.array_equal(coders[0].idf.get(j, ()), coders[1].idf.get(j, ())):
            raise NbcliError(
                f"Under --tfidf they weigh the words of {shown(feature.name)} differently.",
                hint=update_instead,
            )
    own, theirs = (m.learned.stats.recoded(r) for m, r in zip((first, second), recodings))
    if own.plan != theirs.plan:
        differing = set(own.plan.families) ^ set(theirs.plan.families)
        j = min(differing)[0] if differing else min(set(own.plan.pairs) ^ set(theirs.plan.pairs))
        raise NbcliError(
            f"They give the column {shown(schema.features[j].name)} different parents.",
            hint=f"Give both the same --edges or --groups. {update_instead}",
        )
    learned = replace(first.learned, stats=own + theirs)
    return replace(first, schema=schema, coder=coders[0], learned=learned)


def _with_new_classes(model: TrainedModel, earlier: TrainedModel) -> TrainedModel:
    """Say which classes are new. Under given priors, each takes its share of the rows."""
    known, classes = earlier.schema, model.schema.classes
    new = [c for c, name in enumerate(classes) if known.code(known.target, name) is None]
    if not new:
        return model
    names = listed([shown(classes[c]) for c in new])
    notice(f"New among the classes: {names}.")
    counts = model.learned.stats.classes
    remark_on_values(known.target.name, dict(zip(classes, map(round, counts))), is_target=True)
    if isinstance(priors := model.settings.priors, dict):
        shares = counts / counts.sum()
        rest = (1 - shares[new].sum()) / sum(priors.values())
        priors = {name: float(share * rest) for name, share in priors.items()}
        priors |= {classes[c]: float(shares[c]) for c in new}
        warn(f"The model's priors do not name {names}, so each gets its share of the rows.")
        model = replace(model, settings=replaced(model.settings, priors=priors))
    Policy.of(model.schema, model.settings)
    return model


def _effective(model: TrainedModel, name: str) -> object:
    """A setting's value, with the defaults that depend on other things filled in."""
    defaults = {"prior_alpha": model.settings.alpha, "numeric": model.family.numeric}
    value = getattr(model.settings, name)
    return defaults.get(name, "the default") if value is None else value


def _recoded(coder: Coder, recoding: Recoding) -> Coder:
    """New words have no IDF, so they are not used."""
    changes = recoding.features
    idf = {j: changes[j].of_counts(own, 0) if j in changes else own for j, own in coder.idf.items()}
    return replace(coder, idf=idf)


def _notice_what_stayed(model: TrainedModel) -> None:
    given = model.schema.match(list(model.settings.cuts or ()), "cuts")
    stayed = {
        "the bins": set(model.coder.cuts) - set(given),
        "the vocabulary and its IDF": model.coder.idf,
        model.family.chosen(model.learned, model.task): True,
        "what EM had filled in": model.settings.em,
        "the temperature": model.settings.calibrate,
    }
    if fixed := [what for what, applies in stayed.items() if what and applies]:
        notice(f"Kept as first trained: {listed(fixed)}. Train on all the rows to choose afresh.")
