"""What a model has learned: its structure, and what it relies on each feature for."""

from functools import partial
from typing import Any

from nbcli.core.arrays import softmax
from nbcli.explaining.card import cuts_of, printed_card, role_on_card
from nbcli.explaining.tables import learned_tables, telling_words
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
NO_SUMMARY = "This model file holds no summary of what the model relies on."
MEASURE_COMMAND = "nbcli explain MODEL DATA --summary"
ROW_NAMES = {"training": "training row", "update": "added row", "given": "given row"}


class Overview:
    """A model in brief. `roles` has every column in file order, and an edge is (parent, child)."""

    def __init__(self, model: TrainedModel) -> None:
        learned, task, names, schema = model.learned, model.task, model.task.names, model.schema
        roles = {name: role_of(model, j) for j, name in enumerate(names)} | schema.set_aside
        roles.setdefault(schema.target.name, "target")
        parents = model.family.parents(learned, task)
        self.model, self.kind, self.target = model, model.settings.model, schema.target.name
        self.classes, self.counts = schema.classes, learned.stats.classes
        self.n_rows = learned.stats.n_rows
        self.roles = {name: roles[name] for name in schema.columns if name in roles}
        unused = {name: roles[name].partition(", left out: ")[2] for name in names}
        unused |= {name: f"set aside: {role}" for name, role in schema.set_aside.items()}
        self.left_out = {name: unused[name] for name in self.roles if unused.get(name)}
        self.focus, self.monotone = schema.classes[model.focus], model.settings.monotone or {}
        self.structure = model.family.summary(learned, task).text
        self.edges = [(names[p], names[j]) for j in sorted(parents) for p in parents[j]]
        self.temperature = 1 / model.scale if model.settings.calibrate else None
        self.decisions = {name: getattr(model.settings, name) for name in in_groups(DECISION)}

    def parents(self, name: str) -> tuple[str, ...]:
        """List a feature's parents, besides the class."""
        return tuple(parent for parent, child in self.edges if child == name)


class Description(Overview):
    """A model in full, with the summary `reliance` or else the stored one.

    Its `features` are by falling importance, or else by falling information. Its `links` are the
    edges, each with its information in nats. A model with no single graph has
    `dependences` in their place. Each of the `interactions` is two names and an importance.
    """

    def __init__(self, model: TrainedModel, reliance: Reliance | None = None) -> None:
        super().__init__(model)
        learned, names = model.learned, model.task.names
        structure, index = model.family.summary(learned, model.task), names.index
        self.reliance = reliance = reliance or model.reliance
        self.is_summary_current = bool(reliance and reliance.model_rows == learned.stats.n_rows)
        self.prior = softmax(model.network.log_prior)
        self.informations, self.weights = informations(learned.stats), structure.weights
        self.card, self.words = printed_card(model), telling_words(model)
        self.tables = {} if self.card else learned_tables(model)
        self.features = [FeatureView(self, j) for j in range(len(names))]
        self.features.sort(key=lambda v: (-round(v.importance or 0, 11), -round(v.information, 11)))
        strength = partial(edge_strength, learned.stats)
        self.links = [(p, c, strength(index(p), index(c))) for p, c in self.edges]
        self.dependences = [(names[j], names[k], size) for j, k, size in structure.dependences()]
        pairs = [(*p.features, p.importance) for p in reliance.interactions] if reliance else []
        self.interactions = [(names[j], names[k], size) for j, k, size in pairs]
        self.members, self.notes = structure.members, learned.notes
        self.details = model.family.details(learned, model.task)


class FeatureView:
    """All that is shown of one feature. Without a summary it has no `importance` or `effect`.

    `words` has the most telling words of a text for each class, with their leads in nats.
    `parts` has the importance of each derived axis, and `calendar` a date's further effects.
    """

    def __init__(self, described: Description, j: int) -> None:
        model, reliance = described.model, described.reliance
        column = model.schema.features[j]
        self.name, self.type, self.role = column.name, TYPE_NAMES[column.type], role_of(model, j)
        self.information, self.weight = described.informations[j], described.weights.get(j)
        self.cuts = None if (cuts := cuts_of(model, j)) is None else cuts.tolist()
        self.table, self.words = described.tables.get(j), described.words.get(j, [])
        self.importance = float(reliance.importance[j]) if reliance else None
        self.effect = reliance.effects[j] if reliance else None
        self.parts = reliance.parts.get(j, {}) if reliance else {}
        self.calendar = reliance.calendars.get(j, {}) if reliance else {}


def role_of(model: TrainedModel, j: int) -> str:
    """Say in a few words how a feature is modelled."""
    column = model.schema.features[j]
    if role := role_on_card(model, j):
        return f"{TYPE_NAMES[column.type]}, {role}"
    if j in model.coder.cuts:
        return f"{TYPE_NAMES[column.type]}, {counted(len(model.coder.cuts[j]) + 1, 'bin')}"
    if column.type == "category":
        return f"categorical, {counted(len(column.values), 'value')}"
    if column.type == "text":
        return f"text, {counted(int(model.words(j).sum()), 'word')}"
    return TYPE_NAMES[column.type] + ", Gaussian" * model.family.is_gaussian(model.learned)


def provenance(described: Description, remedy: str = MEASURE_COMMAND) -> str:
    """Say which rows the summary describes, and how to measure one where it is old or absent."""
    reliance = described.reliance
    if reliance is None:
        return f"{NO_SUMMARY} To measure one on some rows, run: {remedy}"
    rows = f"the {counted(reliance.drawn_from, ROW_NAMES[reliance.origin])}"
    rows += " of an update" * (reliance.origin == "update")
    if reliance.n_rows < reliance.drawn_from:
        rows = f"a sample of {reliance.n_rows:,} of {rows}"
    if described.is_summary_current:
        return f"Measured on {rows}."
    return (
        f"Measured on {rows}, before an update or a merge took the model from "
        f"{reliance.model_rows:,} rows to {described.n_rows:,}. To measure it afresh, "
        f"run: {remedy}"
    )


def summary_table(described: Description) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Lay the summary out flat: a line for each feature, part, bin and interaction."""
    reliance, views = described.reliance, described.features
    assert reliance is not None
    blank = (None,) * (2 + len(reliance.classes))

    def bins(feature: str, part: str | None, effect: Effect | None) -> list[tuple[Any, ...]]:
        found = zip(effect.labels, effect.rows, effect.log.tolist()) if effect else ()
        return [("effect", feature, part, None, label, n, *logs) for label, n, logs in found]

    lines: list[tuple[Any, ...]] = [("feature", v.name, None, v.importance, *blank) for v in views]
    lines += [("interaction", *pair, *blank) for pair in described.interactions]
    for view in views:
        lines += bins(view.name, None, view.effect)
        for name in view.calendar | view.parts:
            lines.append(("part", view.name, name, view.parts.get(name, 0.0), *blank))
            lines += bins(view.name, name, view.calendar.get(name))
    header = ["kind", "feature", "with", "importance", "value", "rows"]
    return [*header, *(f"log_{name}" for name in reliance.classes)], lines
