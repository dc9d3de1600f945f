"""What a model has learned: its structure, its features and its tables."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nbcli.core.arrays import LOWEST, Array, ranking, softmax
from nbcli.core.conditional import Conditional
from nbcli.core.events import Counts
from nbcli.core.gaussian import Gaussians
from nbcli.core.tree import Tree
from nbcli.data.schema import Column
from nbcli.learning.information import edge_strength, informations
from nbcli.learning.model import TrainedModel
from nbcli.settings import DECISION, in_groups
from nbcli.support.errors import counted

TABLE_ROWS = 5_000  # of one table; the most frequent are kept
TELLING_WORDS = 15


@dataclass(frozen=True)
class LearnedTable:
    """One feature's parameters. Each of `keys` has a value and then one of each `given` parent,
    or a parameter's name, and `figures` are (keys, classes). `size` includes rows left out."""

    what: str
    given: tuple[str, ...]
    keys: list[tuple[str, ...]]
    figures: Array
    size: int


@dataclass(frozen=True)
class FeatureView:
    """`words` has the most telling words of a text for each class, with their leads in nats."""

    name: str
    type: str
    role: str
    information: float
    weight: float | None
    cuts: list[float] | None
    table: LearnedTable | None = None
    words: list[list[tuple[str, float]]] = field(default_factory=list)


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
    decisions: dict[str, Any]  # the priors and costs that it keeps

    def parents(self, name: str) -> tuple[str, ...]:
        """A feature's parents, besides the class."""
        return self.parents_of.get(name, ())

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The edges between features."""
        return [(parent, child) for child, own in self.parents_of.items() for parent in own]


@dataclass(frozen=True)
class Description:
    """Features are by falling information. `strengths` are those of the overview's edges, in nats.
    A model with no single graph has `dependences`, its strongest pairs, in their place."""

    overview: Overview
    prior: Array
    features: list[FeatureView]
    strengths: list[float]
    dependences: list[tuple[str, str, float]]
    members: list[tuple[str, float]]
    notes: tuple[str, ...]
    details: dict[str, Any]


def overview(model: TrainedModel) -> Overview:
    """What training did."""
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


def describe(model: TrainedModel) -> Description:
    """Everything that `explain MODEL` shows."""
    learned, task, names = model.learned, model.task, model.task.names
    summary, brief = model.family.summary(learned, task), overview(model)
    nats, tables, words = informations(learned.stats), _tables(model), _telling_words(model)
    features = [
        FeatureView(
            name=names[j],
            type=TYPES[model.schema.features[j].type],
            role=role_of(model, j),
            information=nats[j],
            weight=summary.weights.get(j),
            cuts=model.coder.cuts[j].tolist() if j in model.coder.cuts else None,
            table=tables.get(j),
            words=words.get(j, []),
        )
        for j in ranking(np.array([nats[j] for j in range(len(names))])).tolist()
    ]
    index = {name: j for j, name in enumerate(names)}
    return Description(
        overview=brief,
        prior=softmax(model.network.log_prior),
        features=features,
        strengths=[edge_strength(learned.stats, index[p], index[c]) for p, c in brief.edges],
        dependences=[(names[a], names[b], own) for a, b, own in summary.dependences()],
        members=summary.members,
        notes=learned.notes,
        details=model.family.details(learned, task),
    )


TYPES = {
    "category": "categorical",
    "number": "numeric",
    "date": "date",
    "count": "count",
    "text": "text",
}


def role_of(model: TrainedModel, j: int) -> str:
    """How a feature is modelled, in a few words."""
    column = model.schema.features[j]
    if j in model.coder.cuts:
        return f"{TYPES[column.type]}, {counted(len(model.coder.cuts[j]) + 1, 'bin')}"
    if column.type == "category":
        return f"categorical, {counted(len(column.values), 'value')}"
    if column.type == "text":
        return f"text, {counted(int(model.words(j).sum()), 'word')}"
    is_gaussian = column.type != "count" and model.learned.ensemble is None
    return f"{TYPES[column.type]}, Gaussian" if is_gaussian else TYPES[column.type]


def bin_names(column: Column, cuts: Array) -> list[str]:
    """Each bin as a range. A value on a cut belongs to the lower bin."""
    edges = [column.show(cut) for cut in cuts.tolist()]
    if not edges:
        return ["any"]
    inner = [f"{low} to {high}" for low, high in itertools.pairwise(edges)]
    return [f"≤ {edges[0]}", *inner, f"> {edges[-1]}"]


def _tables(model: TrainedModel) -> dict[int, LearnedTable]:
    """The tables of the model's network. A mixture has too many, so it shows naive ones."""
    stats, factors = model.learned.stats, model.network.factors
    trees = [factor for factor in factors if isinstance(factor, Tree)]
    deep = {own.joint.family[0]: own for own in factors if isinstance(own, Conditional)}
    rest = set(stats.singles).difference(deep, *(tree.tables for tree in trees))
    trees.append(Tree.estimate(stats, dict.fromkeys(rest, ()), model.task.smoothing))
    found = {}
    for tree in trees:
        for j, table in tree.tables.items():
            common = [ranking(stats.singles[f].sum(axis=1)) for f in (j, *tree.parents[j])]
            room = TABLE_ROWS // min(math.prod(map(len, common[1:])), math.isqrt(TABLE_ROWS))
            values = np.sort(common[0][:room])
            contexts = np.sort(common[1][: TABLE_ROWS // len(values)]) if common[1:] else [0]
            cells = np.array([(x, parent) for parent in contexts for x in values])
            figures, size = table[tuple(cells.T)], table[..., 0].size
            found[j] = _named(model, (j, *tree.parents[j]), cells, figures, size)
    for j, factor in deep.items():
        whole = (factor.joint.cells >= 0).all(axis=1)
        cells = factor.joint.cells[whole][ranking(factor.joint.counts[whole].sum(axis=1))]
        kept = cells[:TABLE_ROWS][np.lexsort(cells[:TABLE_ROWS].T)]
        found[j] = _named(model, factor.joint.family, kept, np.exp(factor.logs(kept)), len(cells))
    gaussians = Gaussians.estimate(stats, model.settings.variance == "unbiased")
    for j, mean, variance in zip(gaussians.features, gaussians.means, gaussians.variances):
        figures = np.stack([mean, np.sqrt(variance)])
        found[j] = LearnedTable("gaussian", (), [("mean",), ("sd",)], figures, 2)
    for counts in factors:
        if isinstance(counts, Counts):
            for j, logs in zip(counts.features, counts.events.present):
                found[j] = LearnedTable("log weight", (), [("each use",)], logs[None], 1)
    return found


def _named(
    model: TrainedModel, family: tuple[int, ...], cells: Array, figures: Array, size: int
) -> LearnedTable:
    columns, cuts = model.schema.features, model.coder.cuts
    values = [
        bin_names(columns[j], cuts[j]) if j in cuts else columns[j].values or [""] for j in family
    ]
    keys = [tuple(own[code] for own, code in zip(values, row)) for row in cells.tolist()]
    return LearnedTable(
        "probability", tuple(columns[j].name for j in family[1:]), keys, figures, size
    )


def _telling_words(model: TrainedModel) -> dict[int, list[list[tuple[str, float]]]]:
    """For each class, the words whose lead over the next class, times the root of the
    number of its rows that have them, is greatest. The lead alone would pick rare words."""
    found = {}
    for j, weights in model.network.word_weights().items():
        if weights.shape[1] < 2:
            continue
        logs, having = np.maximum(weights, LOWEST / 1e290), model.learned.stats.tallies[j].having
        second, first = np.sort(logs, axis=1)[:, -2:].T
        leads = logs - np.where(logs == first[:, None], second[:, None], first[:, None])
        found[j] = [
            [
                (model.schema.features[j].values[w], float(lead[w]))
                for w in ranking(lead * np.sqrt(rows))[:TELLING_WORDS]
                if lead[w] > 0
            ]
            for lead, rows in zip(leads.T, having.T)
        ]
    return found
