"""Making a model from a table, and adding another table's rows to it."""

from dataclasses import replace
from typing import NamedTuple

from nbcli.columns.encode.growth import extend
from nbcli.columns.schema import Schema
from nbcli.core.recoding import Recoding
from nbcli.learning.coding import CodedDataset, Coder
from nbcli.learning.columns import schema_for
from nbcli.learning.dataset import Dataset
from nbcli.learning.entities import find_entity, grouped, holds_rows_out
from nbcli.learning.model import TrainedModel, task_of
from nbcli.learning.options import applied, warn_of_unused
from nbcli.learning.policy import Policy
from nbcli.learning.train import learn, with_focus
from nbcli.settings import KEPT_IN_MODEL, Settings, changed, replaced
from nbcli.support.errors import NbcliError, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.support.parallel import Workers
from nbcli.tables.table import ParsedTable

HELD_BYTES = 64 << 20  # encoded rows up to this size are kept for the later passes


class TrainingRun(NamedTuple):
    """A model, the rows that it has just learned from, and the way from their codes to its own."""

    model: TrainedModel
    data: Dataset
    recoding: Recoding


def train(
    table: ParsedTable, settings: Settings, workers: Workers, partial: bool = False
) -> TrainingRun:
    """Learn the model of a table. With `partial`, more rows will come, so one class is enough."""
    used = applied(settings)
    schema = schema_for(table, used, partial)
    warn_of_unused([(settings, schema)])
    Policy.of(schema, used)  # a wrong class name should fail before the work, not after
    data = _dataset(table, schema, workers)
    used = with_focus(used, data)
    entity = find_entity(table, data, used) if holds_rows_out(used) else None
    data = grouped(data, table, entity, used)
    model, recoding = learn(data, used)
    model.family.parents(model.learned, model.task)  # likewise a wrong column name
    for note in model.learned.notes:
        notice(note)
    _remark_on_settings(model)
    if partial:
        _warn_of_fallback(model)
    kept = Settings(**changed(used, KEPT_IN_MODEL))
    return TrainingRun(model.annotated(settings=kept), data, recoding)


def update(
    model: TrainedModel, table: ParsedTable, settings: Settings, workers: Workers
) -> TrainingRun:
    """Add a table's labelled rows to a model. `settings` say how to read the table."""
    if model.schema.latent:
        raise NbcliError(
            "Latent classes (--classes) cannot be updated: they are found in all the rows at once.",
            hint="Train again, on the earlier rows and the new ones.",
        )
    least = model.family.least_value_rows(model.learned.stats.n_rows + table.n_rows)
    schema, recoding = extend(model.schema, table, settings, least)
    coder = recoded_coder(model.coder, recoding)
    task = task_of(model.settings, schema, coder)
    data, unchanged = _dataset(table, schema, workers), Recoding(None, {})
    coded = CodedDataset(data, unchanged, coder, task.domain)
    learned = model.family.updated(model.learned, recoding, coded, task)
    remark_on_what_stayed(model)
    updated = replace(model, schema=schema, coder=coder, learned=learned)
    return TrainingRun(with_new_classes(updated, model), data, unchanged)


def _dataset(table: ParsedTable, schema: Schema, workers: Workers) -> Dataset:
    data = Dataset.of_table(table, schema, workers)
    return data.held(HELD_BYTES) if workers.client is None else data


def _remark_on_settings(model: TrainedModel) -> None:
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


def with_new_classes(model: TrainedModel, earlier: TrainedModel) -> TrainedModel:
    """Say which classes are new. Under given priors, each takes its share of the rows."""
    known, classes = earlier.schema, model.schema.classes
    known_keys = set(known.target.keys(known.case_sensitive))
    new = [
        c
        for c, name in enumerate(classes)
        if known.target.key(name, known.case_sensitive) not in known_keys
    ]
    if not new:
        return model
    names = listed([shown(classes[c]) for c in new])
    notice(f"New among the classes: {names}.")
    counts = model.learned.stats.classes
    if isinstance(priors := model.settings.priors, dict):
        shares = counts / counts.sum()
        rest = (1 - shares[new].sum()) / sum(priors.values())
        priors = {name: float(share * rest) for name, share in priors.items()}
        priors |= {classes[c]: float(shares[c]) for c in new}
        warn(f"The model's priors do not name {names}, so each gets its share of the rows.")
        model = replace(model, settings=replaced(model.settings, priors=priors))
    Policy.of(model.schema, model.settings)
    return model


def recoded_coder(coder: Coder, recoding: Recoding) -> Coder:
    """Renumber the words of a coder's IDF. New words have no IDF, so they are not used."""
    changes = recoding.features
    idf = {j: changes[j].of_counts(old, 0) if j in changes else old for j, old in coder.idf.items()}
    return replace(coder, idf=idf)


def remark_on_what_stayed(model: TrainedModel) -> None:
    """Say what more rows do not change, though training on all of them afresh might."""
    _warn_of_fallback(model)
    given = model.schema.match(list(model.settings.cuts or ()), "cuts")
    stayed = {
        "the bins": set(model.coder.cuts) - set(given),
        "the vocabulary and its IDF": model.coder.idf,
        model.family.chosen(model.learned, model.task): not model.family.fell_back(model.learned),
        "what EM had filled in": model.settings.em,
        "the temperature": model.settings.calibrate,
    }
    if fixed := [what for what, applies in stayed.items() if what and applies]:
        notice(f"Kept as first trained: {listed(fixed)}. Train on all the rows to choose afresh.")


def _warn_of_fallback(model: TrainedModel) -> None:
    if model.family.fell_back(model.learned):
        name = model.settings.model
        warn(
            f"The first rows were too little for {name}, so this model is naive Bayes, and stays "
            f"so however many rows are added. To get {name} itself, train on all the rows at "
            "once, or start with a larger batch. To add rows exactly, use --model nb, tan or aode."
        )
