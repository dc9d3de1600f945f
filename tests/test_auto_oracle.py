"""`auto` against a plain, slow version, which recounts the training rows for every score."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_t
from tables import saved, stories

from nbcli import store
from nbcli.core.rows import Rows
from nbcli.learning.dataset import Dataset
from nbcli.models.auto import params
from nbcli.models.auto.members import MEMBERS
from nbcli.models.auto.members.naive import Naive
from nbcli.models.auto.members.words import WordWeights
from nbcli.models.auto.sample import Sample, generator
from nbcli.models.auto.stacking import fit_weights
from nbcli.scorer.formulas import Program
from nbcli.scorer.student import points_of
from nbcli.support.parallel import Workers
from nbcli.tables.table import open_table


def encoded(model, path="train.csv"):
    workers = Workers()
    with open_table([path], model.settings, workers, model.schema) as table:
        return Dataset.of_table(table, model.schema, workers).rows()


def table(n, seed=0):
    """Three classes, three numbers of which one has gaps, and a narrow and a wide category."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=n)
    a, b, c = rng.normal(size=(3, n)) + labels / 2
    frame = pd.DataFrame({"a": a, "b": b * np.where(labels == 1, a, 1), "c": c}).round(3)
    frame.loc[rng.random(n) < 0.1, "a"] = None
    frame["kind"] = np.array(list("pqr"))[(labels * (c > 0) + (rng.random(n) < 0.2)) % 3]
    frame["shop"] = [f"s{i}" for i in 10 * labels + rng.integers(25, size=n)]
    return frame.assign(y=labels)


def contexts_of(tables, number, training, counted, codes):
    """Yield the counted training rows in each of a row's ever narrower contexts.

    A context exists if two rows have it.
    """
    views, shared = tables.contexts.views, counted
    yield shared
    for view in (view for view in tables.contexts.paths[number] if view >= 0):
        bins, axis = views.bins[view], views.axes[view]
        shared = shared & (bins[training.codes[axis]] == bins[codes[axis]])
        if shared.sum() < 2:
            return
        yield shared


def by_class(training, marked):
    return np.bincount(training.rows.labels, training.rows.mass * marked, training.n_classes)


def networks_score(member, training, counted, codes):
    tables, score = member.tables, 0
    views, n_networks = tables.contexts.views, len(tables.contexts.children) // len(codes)
    for number, child in enumerate(tables.contexts.children):
        axis = views.axes[child]
        bins = views.bins[child][training.codes[axis]]
        same = bins == views.bins[child][codes[axis]]
        estimate = (training.rows.mass @ same + 1) / (training.rows.mass.sum() + len(set(bins)))
        contexts = contexts_of(tables, number, training, counted, codes)
        for strength, shared in zip(tables.strengths[number], contexts):
            top, bottom = by_class(training, shared & same), by_class(training, shared)
            estimate = (top + strength * estimate) / (bottom + strength)
        score += member.weights[member.slots[axis]] * np.log(estimate) / n_networks
    return score


def chains_score(member, training, counted, codes):
    tables, doubt = member.tables, 0.01 / training.n_classes
    prior, scores = by_class(training, 1) / training.rows.mass.sum(), []
    for number in range(len(tables.contexts.children)):
        posterior = prior
        for shared in list(contexts_of(tables, number, training, counted, codes))[1:]:
            counts = by_class(training, shared)
            posterior = (counts + posterior) / (counts.sum() + 1)
        scores.append(np.log((posterior + doubt) / (prior + doubt)))
    return member.weights[0] * np.mean(scores, axis=0)


def student_scores(density, points, labels, mass, counted, point):
    """Each class's log density by SciPy, less that of class 0. The ridge is that of all rows."""
    homes, scatters, means = density.components(points.T, labels), [], []
    everyone, counts = (np.bincount(homes, mass * kept) for kept in (1, counted))
    for home, count in enumerate(counts):
        weights = mass * counted * (homes == home)
        means.append(weights @ points / max(count, 1e-300))
        scatters.append((points - means[-1]).T * weights @ (points - means[-1]))
    alone, share = (0, 1) if density.pooling is None else (1, density.pooling)
    found = np.zeros(labels.max() + 1)
    for home in np.flatnonzero(counts):
        ridge = 1 + density.ridge * (alone * everyone[home] + share * everyone.sum() + 1)
        shape = alone * scatters[home] + share * sum(scatters) + ridge * np.eye(len(point))
        shape /= alone * counts[home] + share * counts.sum() + 1
        owner = density.owners[home]
        part = counts[home] / counts[density.owners == owner].sum()
        found[owner] += part * multivariate_t(means[home], shape, df=8).pdf(point)
    found[found == 0] = found[found > 0].min()
    return np.log(found / found[0])


def densities_score(member, training, counted, codes):
    rows, scores = training.rows, []
    for part in member.parts:
        points, point = (
            points_of(part.scores, c[part.axes]).T for c in (training.codes, codes[:, None])
        )
        scores.append(student_scores(part, points, rows.labels, rows.mass, counted, point[0]))
    return member.weights[0] * np.mean(scores, axis=0)


def category_score(member, training, counted, value):
    counts = by_class(training, counted & (training.rows.array(member.feature) == value))
    sizes = by_class(training, training.rows.observed(member.feature)) + 1
    prior = sizes / sizes.sum()
    posterior = (counts + member.strength * prior) / (counts.sum() + member.strength)
    return member.weights[0] * np.log(posterior / prior) * (value >= 0)


def path_of(forest, tree, bins):
    """List the nodes that a row passes, from the root to its leaf."""
    path = [0]
    while (node := path[-1]) < forest.axes.shape[1]:
        low, span = int(forest.lows[tree, node]), int(forest.spans[tree, node])
        path.append(2 * node + 1 + (low <= int(bins[forest.axes[tree, node]]) < low + span))
    return path


def trees_score(member, bins):
    forest = member.forest
    leaves = [forest.values[tree, path_of(forest, tree, bins)[-1]] for tree in range(len(forest))]
    return member.weights[0] * np.sum(leaves, axis=0, dtype=float) / member.n_runs


def tree_bins(member, batch):
    return Program(member.axes.formulas(batch.basis))(batch.rows)


def keep_every_member(monkeypatch):
    """Keep members whatever they save, with a weight above 0."""
    monkeypatch.setattr(params, "MIN_NATS", -1000)
    monkeypatch.setattr(params, "MIN_NATS_LEFT", 0)
    monkeypatch.setattr(params, "MEMBER_PRICE", -1000)
    monkeypatch.setattr(params, "MEMBER_PENALTY", 1e6)


def member_score(member, training, counted, batch, row):
    kind = type(member).__name__
    if kind == "Trees":
        return trees_score(member, tree_bins(member, batch)[:, row])
    if kind == "Naive":
        return category_score(member, training, counted, batch.rows.array(member.feature)[row])
    plain = {"Networks": networks_score, "Chains": chains_score}.get(kind, densities_score)
    return plain(member, training, counted, batch.codes[:, row])


@pytest.mark.parametrize("n_new", [1, 6])  # one row and several are scored in different ways
def test_the_assembled_score_equals_the_plain_one(cli, monkeypatch, n_new):
    keep_every_member(monkeypatch)
    frame = table(700)
    cli(f"train {saved(frame)}")
    found = cli("predict model.joblib", saved(table(n_new, seed=1), "new.csv")).posteriors
    model = store.read(Path("model.joblib")).model
    ensemble, everyone = model.learned.own, np.ones(700, bool)
    basis = ensemble.basis(model.learned.stats, model.task)
    training, new = basis.batch(encoded(model)), basis.batch(encoded(model, "new.csv"))
    assert {type(member) for member in ensemble.members} >= set(MEMBERS) - {WordWeights}

    prior = np.log((np.bincount(frame.y) + 1) / 703)
    for row in range(n_new):
        scores = [member_score(m, training, everyone, new, row) for m in ensemble.members]
        assert found[row] == pytest.approx(
            softmax(prior + ensemble.offsets + sum(scores)), abs=1e-5
        )


@pytest.fixture
def drawn(cli, monkeypatch):
    """Train on a frame, and return the sample that the members were drawn on."""
    samples, of = [], Sample.of
    monkeypatch.setattr(Sample, "of", lambda *given: samples.append(of(*given)) or samples[-1])

    def train(frame, flags=""):
        cli(f"train {saved(frame)} --target y {flags}")
        return samples[-1]

    return train


@pytest.mark.parametrize("kind", [kind for kind in MEMBERS if kind.counts_rows])
@pytest.mark.parametrize("flags", ["--ignore w", "--weight w"])
def test_a_left_out_rows_score_equals_a_recount_without_it(drawn, monkeypatch, kind, flags):
    weights = np.random.default_rng(0).uniform(0.9, 1.1, 200)
    sample = drawn(table(200).assign(w=weights), flags)
    batch, members = sample.batch, [d.member for d in kind.draw(sample, generator(0, "test"))]
    # Every part of a member then judges every row, and so counts twice if there are several.
    monkeypatch.setattr(type(batch), "half", lambda self, _: np.zeros(len(self), bool))
    for member in members:
        is_halved = kind.__name__ == "Chains" or len(getattr(member, "parts", ())) > 1
        found = member.left_out(batch).sum(axis=0) / (1 + is_halved)
        for row in range(0, 200, 40):
            expected = member_score(member, batch, np.arange(200) != row, batch, row)
            assert found[row] - found[row, 0] == pytest.approx(expected - expected[0], abs=1e-4)


def test_a_left_out_texts_score_equals_a_recount_without_it(drawn):
    frame = stories(40)
    sample = drawn(frame, "--text story")
    found = Naive(weights=np.ones(1), feature=0, strength=1.0).left_out(sample.batch)[0]

    vocabulary, expected = set(" ".join(frame.story).split()), np.zeros((40, 2))
    for row, story in enumerate(frame.story):
        for c, (_, others) in enumerate(frame.drop(row).groupby("y")):
            words = " ".join(others.story).split()
            size = len(words) + len(vocabulary)
            expected[row, c] = sum(math.log((words.count(w) + 1) / size) for w in story.split())
    # The sample is shuffled.
    assert np.sort(found, axis=0) == pytest.approx(np.sort(expected, axis=0))


def test_the_weights_equal_scipys_optimum():
    rng = np.random.default_rng(0)
    rows = Rows((), rng.integers(3, size=200), rng.uniform(0.5, 2, 200))
    truth, log_prior = np.eye(3)[rows.labels].T, np.log([0.5, 0.3, 0.2])
    terms = rng.normal(size=(4, 3, 200)) + np.array([1, -1, 0.5, 0])[:, None, None] * truth

    def loss(point):
        scores = np.tensordot(point[:4], terms, 1) + (log_prior + point[4:])[:, None]
        fit = (log_softmax(scores, axis=0) * truth).sum(axis=0) @ rows.mass
        return 3 * ((point[:4] - 0.2) ** 2).sum() + (point[4:] ** 2).sum() - fit

    expected = minimize(loss, np.zeros(7), bounds=[(0, None)] * 4 + [(None, None)] * 3, tol=1e-13)
    found = fit_weights(terms, log_prior, rows, np.full(4, 0.2), np.full(4, 3.0), offsets=True)
    assert found[0][1] == 0
    assert np.concatenate(found) == pytest.approx(expected.x, abs=1e-4)
