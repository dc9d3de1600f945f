"""Expectation maximisation, for rows with no label and for missing parents (Dempster et al., 1977).

The structure, the bins and the variance floors stay fixed during a run, so the objective, the
log likelihood plus the log of the smoothing prior, never falls.
"""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from nbcli.core.arrays import Array, logsumexp, softmax, xlogy
from nbcli.core.decision import first_best
from nbcli.core.joint import Joint
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.learning.coding import CodedDataset, Coder
from nbcli.learning.dataset import Dataset
from nbcli.learning.model import TrainedModel
from nbcli.models.base import FamilyState
from nbcli.scorer.lookup import Lookup, Table
from nbcli.scorer.missing_parents import MissingParents
from nbcli.scorer.network import Network
from nbcli.scorer.words import Counts, Words
from nbcli.settings import replaced
from nbcli.support.errors import DataError
from nbcli.support.frozen import frozen
from nbcli.support.messages import progress

START_ROWS = 2_000  # the sample that starting points are made from
SEED_ROWS = 5  # for each class: rows that get random shares in a restart


@frozen
class Expectation:
    """The result of an E step: the expected statistics, and the log likelihood of the rows."""

    stats: Statistics
    likelihood: float

    def __add__(self, other: "Expectation") -> "Expectation":
        return Expectation(self.stats + other.stats, self.likelihood + other.likelihood)


def maximise(coded: CodedDataset, blank: TrainedModel) -> TrainedModel:
    """Find the best of several runs. `blank` has the settings, and the first pass's statistics.

    A model with parents takes its structure from the classes that naive Bayes finds first.
    """
    settings, data = blank.settings, coded.dataset.held()
    simple_name = blank.family.em_start or settings.model
    simple = replace(blank, settings=replaced(settings, model=simple_name))
    runs = (_run(data, start) for start in _starts(data, simple))
    best = replace(max(runs, key=lambda run: round(run.likelihoods[-1], 6)), settings=settings)
    if simple_name != settings.model and blank.family.is_joint:
        labelled = data.changed(partial(_label, replace(best, settings=simple.settings).network))
        filled = CodedDataset(labelled, Recoding(None, {}), Coder(), coded.domain)
        learned = best.family.learn(
            filled, filled.count(CountingPlan.naive(coded.domain)), best.task
        )
        parents = best.family.parents(learned, best.task)
        best = _run(data, replace(best, learned=replace(learned, parents=parents)))
    if len(best.likelihoods) > settings.em_iterations:
        best = best.noted(
            "EM reached its last step before it settled. --em-iterations allows more."
        )
    return best


def _label(network: Network, rows: Rows) -> Rows:
    likeliest = first_best(network.scores(rows))
    return replace(rows, labels=np.where(rows.labels < 0, likeliest, rows.labels))


def _starts(data: Dataset, blank: TrainedModel) -> Iterator[TrainedModel]:
    """Start from the labelled rows alone, if any, and then with a few others in random classes.

    A faint even share of a sample is added to each, so that every class has a sensible spread.
    """
    settings, domain, counted = blank.settings, blank.task.domain, blank.learned.stats
    k, rng = domain.n_classes, np.random.default_rng(settings.seed)
    labelled = data.count(domain, _plan(domain))
    sample = data.sample(START_ROWS, settings.seed)
    has_unlabelled = counted.classes[-1] > 0 and settings.unlabelled_weight > 0
    if not (labelled.n_rows or has_unlabelled):
        raise DataError("No row has a label, and --unlabelled-weight gives the others no weight.")
    for restart in range(settings.em_restarts if has_unlabelled else 1):
        shares = np.full((len(sample), k), 2 / len(sample))
        if restart or not labelled.n_rows:
            seeds = rng.permutation(len(sample))[: SEED_ROWS * k]
            shares[seeds] += rng.dirichlet(np.full(k, 0.2), len(seeds))
        stats = labelled + _shared_out(sample, shares, domain)
        stats = replace(stats, n_rows=counted.n_rows, histograms=counted.histograms)
        yield replace(blank, learned=FamilyState(stats))


def _run(data: Dataset, model: TrainedModel) -> TrainedModel:
    settings, fixed, history = model.settings, model.learned.stats, list[float]()
    with progress("EM", None, "steps") as advance:
        while True:
            network, smoothing = model.network, model.task.smoothing
            step = data.total(
                partial(_expect, network, model.task.domain, settings.unlabelled_weight)
            )
            prior = sum(xlogy(a, np.exp(logs)).sum() for a, logs in _parameters(network, smoothing))
            history.append(float(step.likelihood + prior))
            advance(1, f"log likelihood {step.likelihood:,.2f}")
            least = settings.em_tolerance * step.stats.classes.sum()
            settled = len(history) > 2 and abs(history[-1] - history[-2]) <= least
            if settled or len(history) > settings.em_iterations:
                return replace(model, likelihoods=tuple(history))
            stats = replace(step.stats, n_rows=fixed.n_rows, histograms=fixed.histograms)
            model = replace(model, learned=replace(model.learned, stats=stats))


def _parameters(network: Network, smoothing: Smoothing) -> Iterator[tuple[Array, Array]]:
    """Yield the pseudo-counts α and the log θ of the smoothing prior, Σ α log θ."""
    alphas = smoothing.alphas
    yield smoothing.classes, network.log_prior
    for factor in network.factors:
        if isinstance(factor, Lookup):
            tables = (table for table in factor.tables if isinstance(table, Table))
            yield from ((np.append(0, alphas[t.features[0]]), t.logs.T) for t in tables)
        elif isinstance(factor, Words | Counts):
            features = factor.features if isinstance(factor, Counts) else [factor.feature]
            logs = factor.present if factor.absent is None else factor.present + factor.absent
            yield np.concatenate([alphas[j] for j in features]), logs.T


def _expect(network: Network, domain: Domain, unlabelled_weight: float, rows: Rows) -> Expectation:
    scores, known = network.scores(rows), rows.labels >= 0
    is_label = rows.labels[:, None] == np.arange(domain.n_classes)
    likelihood = logsumexp(np.where(is_label | ~known[:, None], scores, -np.inf))
    # With alpha 0, a row can be impossible until its own counts come in.
    impossible = np.isinf(likelihood)
    scores[impossible] = network.log_prior
    weights = rows.mass * np.where(known, 1.0, unlabelled_weight)
    shares = np.where(known[:, None], is_label, softmax(scores)) * weights[:, None]
    stats = _shared_out(rows, shares, domain)
    for tree in network.factors:
        if isinstance(tree, MissingParents):
            tables = tree.expected_counts(rows, shares)
            joints = {
                j: Joint.of_dense((j, *up), tables[j]) for j, up in tree.parents.items() if up
            }
            singles = {j: table.sum(axis=1) for j, table in tables.items()}
            stats = replace(stats, singles=singles, joints=joints)
    return Expectation(stats, float(weights[~impossible] @ likelihood[~impossible]))


def _plan(domain: Domain) -> CountingPlan:
    return replace(CountingPlan.naive(domain), distinct=())


def _shared_out(rows: Rows, shares: Array, domain: Domain) -> Statistics:
    """Count rows that are in every class, each with its share."""
    copies = (
        Rows(rows.columns, np.full(len(rows), c, np.int16), share)
        for c, share in enumerate(shares.T)
    )
    return reduce(operator.add, (Statistics.count(copy, domain, _plan(domain)) for copy in copies))
