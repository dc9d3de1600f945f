"""Joining models that were trained apart into the model of all their rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.columns.encode.union import unite
from nbcli.columns.schema import Schema
from nbcli.core.statistics import CountingPlan
from nbcli.learning.coding import Coder
from nbcli.learning.jobs import recoded_coder, remark_on_what_stayed, with_new_classes
from nbcli.learning.model import TrainedModel
from nbcli.learning.options import effective_values
from nbcli.settings import DECISION, EM, MODEL, PROMISE, TEXT, flag, in_groups
from nbcli.support.errors import NbcliError, shown
from nbcli.support.messages import warn

_UPDATE_INSTEAD = "Add the rows to one of them with nbcli update."


def merge(models: Sequence[TrainedModel], names: Sequence[str]) -> TrainedModel:
    """Add the models' statistics. The result decides as the first model does."""
    merged = models[0]
    for other, name in zip(models[1:], names[1:]):
        try:
            merged = _merge_two(merged, other)
        except NbcliError as error:
            message = f"Cannot merge {names[0]} and {name}. {error.message}"
            raise NbcliError(message, error.hint) from None
        for setting in in_groups(DECISION, PROMISE):
            if getattr(other.settings, setting) != getattr(merged.settings, setting):
                warn(f"{name} has other {setting} than {names[0]}, whose {setting} are kept.")
    remark_on_what_stayed(merged)
    return with_new_classes(merged, models[0])


def _merge_two(first: TrainedModel, second: TrainedModel) -> TrainedModel:
    _check_settings(first, second)
    for model in (first, second):
        latent = "Latent classes (--classes) are each model's own." if model.schema.latent else None
        if obstacle := latent or model.family.merge_obstacle(model.learned):
            hint = "Or train with --model nb, tan or aode, which add up exactly."
            raise NbcliError(obstacle, f"{_UPDATE_INSTEAD} {hint}")
    schema, first_recoding, second_recoding = unite(first.schema, second.schema)
    coder = recoded_coder(first.coder, first_recoding)
    _check_coders(coder, recoded_coder(second.coder, second_recoding), schema)
    first_stats = first.learned.stats.recoded(first_recoding)
    second_stats = second.learned.stats.recoded(second_recoding)
    _check_structures(first_stats.plan, second_stats.plan, schema)
    learned = replace(first.learned, stats=first_stats + second_stats)
    return replace(first, schema=schema, coder=coder, learned=learned)


def _check_settings(*models: TrainedModel) -> None:
    first, second = (effective_values(model.settings, model.schema) for model in models)
    for name in in_groups(MODEL, TEXT, EM):
        if first[name] != second[name] and name != "seed":
            values = ("the default" if v is None else v for v in (first[name], second[name]))
            raise NbcliError(
                f"They differ in {name} ({flag(name)}): {' against '.join(map(str, values))}.",
                hint="Train them with the same settings.",
            )


def _check_coders(first: Coder, second: Coder, schema: Schema) -> None:
    for j, name in enumerate(schema.names):
        if not np.array_equal(first.cuts.get(j, ()), second.cuts.get(j, ())):
            raise NbcliError(
                f"They cut the column {shown(name)} into different bins.",
                hint=f"Give both the same --cuts, or --numeric gaussian. {_UPDATE_INSTEAD}",
            )
        if not np.array_equal(first.idf.get(j, ()), second.idf.get(j, ())):
            raise NbcliError(
                f"Under --tfidf they weigh the words of {shown(name)} differently.",
                hint=_UPDATE_INSTEAD,
            )


def _check_structures(first: CountingPlan, second: CountingPlan, schema: Schema) -> None:
    if first == second:
        return
    children = {family[0] for family in set(first.families) ^ set(second.families)}
    differing = children or set(first.pairs) ^ set(second.pairs)
    what = f"the column {shown(schema.names[min(differing)])}" if differing else "the columns"
    raise NbcliError(
        f"They give {what} different parents.",
        hint=f"Give both the same --edges or --groups. {_UPDATE_INSTEAD}",
    )
