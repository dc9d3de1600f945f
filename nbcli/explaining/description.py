"""What a model has learned: its structure, and what it relies on each feature for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nbcli.core.arrays import Array, ranking, softmax
from nbcli.explaining.tables import LearnedTable, learned_tables, telling_words
from nbcli.learning.information import edge_strength, informations
from nbcli.learning.model import TrainedModel
from nbcli.learning.records.reliance import Effect, Reliance
from nbcli.settings import DECISION, in_groups
from nbcli.support.errors import counted

TYPE_NAMES = {
    "category": "categorical",
    "number": "numeric",
    "date": "date",
    "count": "count",
    "text": "text",
}


@dataclass(frozen=True)
class FeatureView:
    """All that is shown of one feature. Without a summary it has no `importance` or `effect`.

    `words` has the most telling words of a text for each class, with their leads in nats.
    `parts` has the importance of each derived axis, and `calendar` a date's further effects.
    """

    name: str
    type: str
    role: str
    information: float
    weight: float | None
    cuts: list[float] | None
    table: LearnedTable | None = None
    words: list[list[tuple[str, float]]] = field(default_factory=list)
    importance: float | None = None
    effect: Effect | None = None
    parts: dict[str, float] = field(default_factory=dict)
    calendar: dict[str, Effect] = field(default_factory=dict)


@dataclass(frozen=True)
class Overview:
    """A model in brief. `roles` has every column in file order, and an edge is (parent, child)."""

    model: str
    target: str
    classes: tuple[str, ...]
    n_rows: int
    counts: Array
    roles: dict[str, str]
    structure: str
    parents_of: dict[str, tuple[str, ...]]
    temperature: float | None
    likelihoods: tuple[float, ...]
    decisions: dict[str, Any]  # the decision settings that the model keeps

    def parents(self, name: str) -> tuple[str, ...]:
        """Look up a feature's parents, besides the class."""
        return self.parents_of.get(name, ())

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The edges between features."""
        return [(parent, child) for child, parents in self.parents_of.items() for parent in parents]


@dataclass(frozen=True)
class Description:
    """A model in full. Its `features` are by falling importance, or else by falling information.

    `names` are the features' in the order that `reliance` numbers them. `strengths` are those of
    the overview's edges, in nats. A model with no single graph has `dependences`, its strongest
    pairs, in their place.
    """

    model: TrainedModel
    overview: Overview
    prior: Array
    names: tuple[str, ...]
    features: list[FeatureView]
    reliance: Reliance | None
    strengths: list[float]
    dependences: list[tuple[str, str, float]]
    members: list[tuple[str, float]]
    notes: tuple[str, ...]
    details: dict[str, Any]

    @property
    def interactions(self) -> list[tuple[str, str, float]]:
        """The names and the importance of each of the strongest pairs."""
        pairs = self.reliance.interactions if self.reliance else ()
        return [(self.names[p.features[0]], self.names[p.features[1]], p.importance) for p in pairs]

    @property
    def is_summary_current(self) -> bool:
        """Whether the summary was measured on the model as it is now."""
        return self.reliance is not None and self.reliance.model_rows == self.overview.n_rows


def overview(model: TrainedModel) -> Overview:
    """Say in brief what training did."""
    learned, task, names, schema = model.learned, model.task, model.task.names, model.schema
    roles = {name: role_of(model, j) for j, name in enumerate(names)} | schema.set_aside
    roles.setdefault(schema.target.name, "target")
    parents = model.family.parents(learned, task)
    return Overview(
        model=model.settings.model,
        target=schema.target.name,
        classes=schema.classes,
        n_rows=learned.stats.n_rows,
        counts=learned.stats.classes,
        roles={name: roles[name] for name in schema.columns if name in roles},
        structure=model.family.summary(learned, task).text,
        parents_of={names[j]: tuple(names[p] for p in parents[j]) for j in sorted(parents)},
        temperature=1 / model.scale if model.settings.calibrate else None,
        likelihoods=model.likelihoods,
        decisions={name: getattr(model.settings, name) for name in in_groups(DECISION)},
    )


def describe(model: TrainedModel, reliance: Reliance | None = None) -> Description:
    """Gather everything that `explain MODEL` shows, with this summary or else the stored one."""
    learned, task, names = model.learned, model.task, model.task.names
    structure, brief = model.family.summary(learned, task), overview(model)
    nats, tables, words = informations(learned.stats), learned_tables(model), telling_words(model)
    reliance = reliance or model.reliance
    order = ranking(np.array([nats[j] for j in range(len(names))]))
    if reliance is not None:
        order = order[ranking(reliance.importance[order])]
    features = [
        FeatureView(
            name=names[j],
            type=TYPE_NAMES[model.schema.features[j].type],
            role=role_of(model, j),
            information=nats[j],
            weight=structure.weights.get(j),
            cuts=model.coder.cuts[j].tolist() if j in model.coder.cuts else None,
            table=tables.get(j),
            words=words.get(j, []),
            importance=float(reliance.importance[j]) if reliance else None,
            effect=reliance.effects[j] if reliance else None,
            parts=reliance.parts.get(j, {}) if reliance else {},
            calendar=reliance.calendars.get(j, {}) if reliance else {},
        )
        for j in order.tolist()
    ]
    index = {name: j for j, name in enumerate(names)}
    return Description(
        model=model,
        overview=brief,
        prior=softmax(model.network.log_prior),
        names=names,
        features=features,
        reliance=reliance,
        strengths=[edge_strength(learned.stats, index[p], index[c]) for p, c in brief.edges],
        dependences=[(names[j], names[k], size) for j, k, size in structure.dependences()],
        members=structure.members,
        notes=learned.notes,
        details=model.family.details(learned, task),
    )


def role_of(model: TrainedModel, j: int) -> str:
    """Say in a few words how a feature is modelled."""
    column = model.schema.features[j]
    if j in model.coder.cuts:
        return f"{TYPE_NAMES[column.type]}, {counted(len(model.coder.cuts[j]) + 1, 'bin')}"
    if column.type == "category":
        return f"categorical, {counted(len(column.values), 'value')}"
    if column.type == "text":
        return f"text, {counted(int(model.words(j).sum()), 'word')}"
    return TYPE_NAMES[column.type] + ", Gaussian" * model.family.is_gaussian(model.learned)
