"""Drawing the members on a sample, counting all rows, and weighing the members."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.core.decision import log_losses
from nbcli.core.statistics import Statistics
from nbcli.models.auto import chains, densities, networks
from nbcli.models.auto.grid import MOST_VALUES
from nbcli.models.auto.naive import TEXT_STRENGTHS, Category, text_left_out
from nbcli.models.auto.sample import Sample
from nbcli.models.auto.state import Ensemble, Members
from nbcli.models.auto.student import DensityScorer
from nbcli.models.auto.weights import fit_weights
from nbcli.models.base import Data, Task
from nbcli.models.parts import strongest
from nbcli.settings import changed

MEMBER_PENALTY = 3.0
AXIS_PENALTY = 5.0
OWN_WEIGHTS = 256  # the most axes that have a weight of their own; the others share one
TERM_CELLS = 1 << 25  # those axes times fitting rows times classes


@dataclass(frozen=True)
class Drawn:
    """The members, with what is needed to leave a row out of them: the fitting rows' contexts in
    each table, and which of those rows each chain and each density was chosen without."""

    members: Members
    network_contexts: list[list[Array]]
    chain_contexts: list[Array]
    chains_unused: Array
    densities_unused: list[Array]
    dependences: list[tuple[int, int, float]]


def train(
    data: Data, sample: Sample, stats: Statistics, task: Task, rng: np.random.Generator
) -> Ensemble:
    """Structure from the sample, counts from all rows, and weights from the fitting rows."""
    drawn = _draw(sample, rng)
    if sample.share < 1 and sample.axes:
        drawn = replace(drawn, members=data.total(drawn.members.counted))
    slots = _slots(sample)
    members, by_slot = _network_terms(drawn, sample, slots)
    terms: dict[str | int, Array] = {"networks": by_slot.sum(axis=0).T} if sample.axes else {}
    terms.update(_member_terms(drawn, sample))
    wide = [
        Category(j, counts / sample.unit, 1.0).tuned(sample.fitting)
        for j, counts in stats.singles.items()
        if np.count_nonzero(counts.any(axis=1)) > MOST_VALUES
    ]
    terms.update({own.feature: own.left_out(sample.fitting) for own in wide})
    strengths = {own.feature: own.strength for own in wide}
    log_prior = np.maximum(task.smoothing.log_prior(stats.classes), -50)
    for j in task.domain.of_kind("text"):
        strengths[j], terms[j] = _text_terms(stats, j, task, sample, log_prior)
    weights, slot_weights, offsets = _weigh(terms, by_slot, log_prior, sample)
    shares = sample.information if sample.axes else np.zeros(0)
    return Ensemble(
        members=_without_idle(members, weights),
        weights={name: own for name, own in weights.items() if isinstance(name, str)},
        axis_weights=slot_weights[slots],
        offsets=offsets,
        shares=ratio(shares, shares.sum()),
        naive={j: own for j, own in weights.items() if isinstance(j, int)},
        strengths=strengths,
        dependences=tuple(drawn.dependences),
        n_fit=sample.n_fit,
    )


def _draw(sample: Sample, rng: np.random.Generator) -> Drawn:
    if not sample.axes:
        return Drawn(Members((), sample.unit), [], [], np.zeros(0), [], [])
    hubs, nats = networks.dependence(sample)
    tables, network_contexts = zip(*networks.draw(sample, hubs, nats, rng))
    links, chain_contexts, chains_unused = chains.draw(sample, rng)
    names, found, unused = zip(*densities.draw(sample, rng))
    members = Members(sample.axes, sample.unit, tables, (links,), found, names)
    pairs = strongest(nats, tuple(sample.axes[hub].feature for hub in hubs))
    return Drawn(
        members, list(network_contexts), chain_contexts, chains_unused, list(unused), pairs
    )


def _slots(sample: Sample) -> Array:
    """Which of the networks' weights each axis has."""
    if not sample.axes:
        return np.zeros(0, np.intp)
    most = min(OWN_WEIGHTS, TERM_CELLS // (sample.n_fit * sample.n_classes))
    return np.argsort(ranking(sample.information)).clip(max=most)


def _network_terms(drawn: Drawn, sample: Sample, slots: Array) -> tuple[Members, Array]:
    """The members with the networks' strengths chosen, and the mean of the networks'
    leave-one-out terms, (slots, classes, fitting rows)."""
    rows, tuned = sample.fitting, []
    terms = np.zeros((slots.max(initial=-1) + 1, len(rows), sample.n_classes))
    for network, contexts in zip(drawn.members.networks, drawn.network_contexts):
        columns, tables = network.views.columns(sample.codes[:, : len(rows)]), []
        for slot, table, own in zip(slots, network.tables, contexts):
            table, logs = networks.left_out(table, columns, own, rows.labels, rows.mass)
            tables.append(table)
            terms[slot] += logs
        tuned.append(replace(network, tables=tuple(tables)))
    terms /= max(len(tuned), 1)
    return replace(drawn.members, networks=tuple(tuned)), terms.swapaxes(1, 2)


def _member_terms(drawn: Drawn, sample: Sample) -> dict[str | int, Array]:
    """The leave-one-out scores of the chains and the densities, (fitting rows, classes)."""
    members, rows = drawn.members, sample.fitting
    found: dict[str | int, Array] = {}
    for group in members.chains:
        scores = (
            chains.left_out(table, contexts, rows.labels, rows.mass)
            for table, contexts in zip(group.tables, drawn.chain_contexts)
        )
        found["chains"] = _mean(scores, drawn.chains_unused)
    codes, has_gaps = sample.codes[:, : len(rows)], np.ones(len(sample.axes), bool)
    for name in dict.fromkeys(members.names):
        parts = [i for i, own in enumerate(members.names) if own == name]
        scorers = (DensityScorer(members.densities[i], 1.0, has_gaps) for i in parts)
        scores = (own.left_out(codes, rows.labels, rows.mass) for own in scorers)
        found[name] = _mean(scores, np.array([drawn.densities_unused[i] for i in parts]))
    return found


def _text_terms(
    stats: Statistics, j: int, task: Task, sample: Sample, log_prior: Array
) -> tuple[float, Array]:
    """The strength of smoothing with which a text alone classifies best, and its terms with that.

    A whole pseudo-count for each word swamps a small class, and more so with n-grams or TF-IDF.
    """
    rows, is_given = sample.fitting, changed(task.settings, ["alpha", "pseudo_counts"])
    tried = [1.0] if is_given else (TEXT_STRENGTHS * sample.unit).tolist()
    terms = {own: text_left_out(stats, j, task, rows, sample.unit, own) for own in tried}

    def loss(strength: float) -> float:
        weights, _, offsets = _weigh({j: terms[strength]}, np.zeros(0), log_prior, sample)
        scores = log_prior + offsets + weights[j] * terms[strength]
        return float(log_losses(scores, rows.labels) @ rows.mass)

    best = min(tried, key=loss)
    return best, terms[best]


def _mean(scores: Iterable[Array], unused: Array) -> Array:
    """Each row's mean score over the parts that were chosen without it."""
    shares = ratio(unused, unused.sum(axis=0))
    return sum((own * share[:, None] for own, share in zip(scores, shares)), np.zeros(()))


def _weigh(
    terms: dict[str | int, Array], by_slot: Array, log_prior: Array, sample: Sample
) -> tuple[dict[str | int, float], Array, Array]:
    """First a weight for each member. Then the networks' weight may differ from slot to slot,
    at a penalty, and each class gets an offset."""
    rows, n = sample.fitting, len(terms)
    stacked, penalties = np.array([own.T for own in terms.values()]), np.full(n, MEMBER_PENALTY)
    slots, usual, slot_weights = len(by_slot), np.full(n, 0.5 / n), np.zeros(0)
    weights, offsets = fit_weights(stacked, log_prior, rows, usual, penalties, offsets=not slots)
    if slots:
        stacked = np.concatenate(
            [by_slot, stacked[1:]], out=np.empty((slots + n - 1, *stacked.shape[1:]))
        )
        usual = np.append(np.full(slots, weights[0]), weights[1:])
        penalties = np.append(np.full(slots, AXIS_PENALTY), penalties[1:])
        found, offsets = fit_weights(stacked, log_prior, rows, usual, penalties, offsets=True)
        slot_weights, weights = found[:slots], np.append(found[:slots].mean(), found[slots:])
    return dict(zip(terms, weights.tolist())), slot_weights, offsets


def _without_idle(members: Members, weights: dict[str | int, float]) -> Members:
    """Chains and densities of weight 0 need be neither stored nor scored."""
    kept = [i for i, name in enumerate(members.names) if weights[name] > 0]
    return replace(
        members,
        chains=members.chains if weights.get("chains") else (),
        densities=tuple(members.densities[i] for i in kept),
        names=tuple(members.names[i] for i in kept),
    )
