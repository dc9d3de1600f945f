"""What `auto` promises beyond the contract of every model."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import multivariate_t
from tables import categories, mixed, posteriors, saved, stories

from nbcli import store
from nbcli.core.rows import Domain, Rows
from nbcli.data.read.table import open_table
from nbcli.learning.dataset import Dataset
from nbcli.models.auto import chains, densities, naive, networks, sample, student, tables
from nbcli.models.auto.weights import fit_weights
from nbcli.settings import Settings
from nbcli.support.parallel import Workers


@pytest.fixture(params=["plain", "weighted"])
def drawn(request):
    """120 rows of three numbers, one with gaps, and two categories. Class 3 has one row."""
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(3, size=119), 3)
    x = rng.normal(size=(3, 120)) + labels
    x[0, rng.random(120) < 0.1] = np.nan
    columns = (*x, (labels + rng.integers(2, size=120)) % 3, rng.integers(2, size=120))
    rows = Rows(columns, labels, rng.uniform(0.5, 3, 120) if request.param == "weighted" else None)
    domain = Domain(4, ("number",) * 3 + ("discrete",) * 2, (0, 0, 0, 3, 2))
    return sample.Sample.of(rows, domain, 120, rng)


def contexts_without(row, path, columns):
    """Which other rows share each of the row's ever narrower contexts, while two of them do."""
    shared = np.arange(len(columns[0])) != row
    yield shared
    for view in path:
        shared = shared & (columns[view] == columns[view][row])
        if shared.sum() < 2:
            return
        yield shared


def grown(drawn, child, path):
    views = drawn.views([drawn.places(axis, 3) for axis in range(5)])
    columns, budget = views.columns(drawn.codes), tables.Budget(1e9, 1e9)
    return columns, *tables.grow(child, path, columns, views.sizes, drawn, budget)


def test_a_networks_leave_one_out_terms_equal_a_recount(drawn, monkeypatch):
    monkeypatch.setattr(networks, "STRENGTHS", np.array([3.0]))
    labels, mass, path = drawn.rows.labels, drawn.rows.mass, [3, 0, 4, 2]
    columns, table, contexts = grown(drawn, 1, path)
    _, found = networks.left_out(table, columns, contexts, labels, mass)

    for row in range(120):
        same = columns[1] == columns[1][row]
        expected = np.full(4, (mass @ same + 1) / (mass.sum() + 3))  # P(x), which is label-blind
        for shared in contexts_without(row, path, columns):
            top, bottom = (np.bincount(labels, mass * own, 4) for own in (shared & same, shared))
            expected = (top + 3 * expected) / (bottom + 3)
        assert found[row] == pytest.approx(np.log(expected), abs=1e-4)


def test_a_chains_leave_one_out_terms_equal_a_recount(drawn):
    labels, mass, path = drawn.rows.labels, drawn.rows.mass, [3, 0, 4, 2, 1]
    columns, table, contexts = grown(drawn, None, path)
    found = chains.left_out(table, contexts, labels, mass)

    prior = np.bincount(labels, mass) / mass.sum()
    for row in range(120):
        expected = prior
        for shared in list(contexts_without(row, path, columns))[1:]:
            expected = (np.bincount(labels, mass * shared, 4) + expected) / (mass @ shared + 1)
        assert found[row] == pytest.approx(np.log((expected + 0.0025) / (prior + 0.0025)), abs=1e-4)


def student_scores(density, points, labels, mass, counted, point):
    """Each class's log density by SciPy, less that of class 0. The ridge is that of all rows."""
    homes, scatters, means = density.components(points, labels), [], []
    everyone, counts = (np.bincount(homes, mass * own) for own in (1, counted))
    for home, count in enumerate(counts):
        own = mass * counted * (homes == home)
        means.append(own @ points / max(count, 1e-300))
        scatters.append((points - means[-1]).T * own @ (points - means[-1]))
    alone, share = (0, 1) if density.pooling is None else (1, density.pooling)
    found = np.zeros(4)
    for home in np.flatnonzero(counts):
        ridge = 1 + density.ridge * (alone * everyone[home] + share * everyone.sum() + 1)
        shape = alone * scatters[home] + share * sum(scatters) + ridge * np.eye(len(point))
        shape /= alone * counts[home] + share * counts.sum() + 1
        owner = density.owners[home]
        part = counts[home] / counts[density.owners == owner].sum()
        found[owner] += part * multivariate_t(means[home], shape, df=8).pdf(point)
    found[found == 0] = found[found > 0].min()
    return np.log(found / found[0])


def test_the_densities_equal_scipys_with_the_row_and_without(drawn):
    labels, mass = drawn.rows.labels, drawn.rows.mass
    members = {name: own for name, own, _ in densities.draw(drawn, np.random.default_rng(0))}
    assert len(members["mixture"].owners) > 4

    for density in members.values():
        scorer = student.DensityScorer(density, 1.0, np.ones(5, bool))
        points, whole = density.points(drawn.codes), np.zeros((120, 4))
        scorer.add(drawn.codes, whole)
        left_out = scorer.left_out(drawn.codes, labels, mass)
        for row in [*range(0, 120, 17), labels.argmax()]:
            for found, counted in ((whole, np.ones(120)), (left_out, np.arange(120) != row)):
                expected = student_scores(density, points, labels, mass, counted, points[row])
                assert found[row] - found[row, 0] == pytest.approx(expected, abs=1e-8)


def test_a_wide_categorys_leave_one_out_terms():
    rows = Rows((np.array([0, 0, 0, 1, -1]),), np.array([0, 0, 1, 1, 0]))
    found = naive.Category(0, np.array([[2.0, 1], [0, 1]]), strength=2).left_out(rows)
    # The prior is 1/2. Without row 2, P(c | value 0) = (2 + 1, 0 + 1) / (2 + 2).
    assert np.exp(found[2]) == pytest.approx([3 / 2, 1 / 2])
    assert found[[0, 3, 4]] == pytest.approx(0)


def test_a_texts_leave_one_out_terms_equal_a_recount(cli, tmp_path):
    frame = stories(40)
    cli(f"train {saved(frame)} --target y --text story")
    model, workers = store.read(tmp_path / "model.joblib").model, Workers()
    with open_table(["train.csv"], Settings(), workers, model.schema) as table:
        rows = Dataset.of_table(table, model.schema, workers).rows()
    found = naive.text_left_out(model.learned.stats, 0, model.task, rows, 1.0, 1.0)

    vocabulary = set(" ".join(frame.story).split())
    for row in range(0, 40, 9):
        for c, (_, own) in enumerate(frame.drop(row).groupby("y")):
            words = " ".join(own.story).split()
            counts = np.array([words.count(word) for word in frame.story[row].split()])
            expected = np.log((counts + 1) / (len(words) + len(vocabulary))).sum()
            assert found[row, c] == pytest.approx(expected)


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


@pytest.mark.parametrize("columns", [6, 40])
def test_shuffled_labels_give_no_skill_and_no_confidence(cli, columns):
    rng = np.random.default_rng(0)
    frame = categories(400, columns=columns // 2).drop(columns="y")
    frame = frame.join(pd.DataFrame(rng.normal(size=(400, columns // 2))).add_prefix("n"))
    frame["y"] = rng.permutation(["common"] * 280 + ["rare"] * 120)
    run = cli(f"compare {saved(frame)} --models auto --cv 3 --format json --predictions out.csv")
    (result,) = run.json["models"]

    assert result["accuracy"] < 0.7 + 2 * math.sqrt(0.7 * 0.3 / 400)
    assert result["log_loss"] == pytest.approx(-0.7 * math.log(0.7) - 0.3 * math.log(0.3), abs=0.03)
    assert pd.read_csv("out.csv").filter(like="p_").max(axis=1).mean() < 0.73


def test_three_way_xor_is_learned_beside_five_noise_columns(cli):
    bits = np.random.default_rng(0).integers(2, size=(500, 8))
    frame = pd.DataFrame(np.array(["off", "on"])[bits]).add_prefix("f")
    frame["y"] = bits[:, [1, 4, 6]].sum(axis=1) % 2
    found = posteriors(cli, frame[:250], frame[250:], "")
    assert found[np.arange(250), frame.y[250:]].min() > 0.8


def test_the_play_table_falls_back_to_naive_bayes_and_says_so(cli):
    cli("train play.csv --model nb -o nb.joblib")
    assert "14 rows" in cli("train play.csv").err
    assert "falls back to naive Bayes" in " ".join(cli("explain model.joblib").out.split())
    assert cli("predict model.joblib new.csv").out == cli("predict nb.joblib new.csv").out


def test_explain_shows_members_weights_and_dependences(cli):
    frame = mixed(300).assign(noise=np.random.default_rng(5).normal(size=300))
    cli(f"train {saved(frame.assign(twin=frame.noise * 2))} --target y")
    shown = cli("explain model.joblib --format json").json
    assert len(shown["members"]) == 5
    assert all(own["weight"] >= 0 for own in shown["members"] + shown["features"])
    assert set(shown["dependences"][0]["between"]) == {"noise", "twin"}


def test_a_row_with_nothing_known_gets_the_prior(cli):
    frame = mixed()
    test = frame[:2].assign(f0="new", f1=None, f2=None, size=None, mass=None)
    expected = (frame.y.value_counts().sort_index().to_numpy() + 1) / 153
    assert posteriors(cli, frame, test, "")[0] == pytest.approx(expected, abs=1e-12)


def test_being_missing_is_evidence_where_training_had_gaps(cli):
    frame = mixed(200).assign(y=np.arange(200) % 2)
    frame.loc[frame.y == 1, "size"] = None
    assert posteriors(cli, frame[:150], frame[150:], "").argmax(axis=1).tolist() == [0, 1] * 25


def test_a_row_of_gaps_is_not_said_to_get_the_prior_alone_where_gaps_are_evidence(cli):
    frame = categories(gaps=0.2)
    cli(f"train {saved(frame)}")
    err = cli("predict model.joblib", saved(frame[:1].assign(f0="?", f1="?", f2="?", f3="?"))).err
    assert "only the prior and what gaps meant" in " ".join(err.split())


@pytest.mark.parametrize("first", [["shop"], ["shop", "web"], ["shop", "web", None]])
def test_a_value_that_an_update_adds_has_a_naive_term_and_leaves_gaps_alone(cli, first):
    frame = categories(300, classes=2).assign(y=np.arange(300) % 2)
    frame.insert(0, "channel", np.random.default_rng(1).choice(first, 300))
    cli(f"train {saved(frame)} --categorical channel")
    cli("update model.joblib", saved(frame[:100].assign(channel="phone", y=1), "more.csv"))
    new, gaps = (
        np.array(cli("predict model.joblib", saved(frame.assign(channel=own))).posteriors)
        for own in ("phone", "?")
    )

    odds = np.log(new[:, 1] / new[:, 0]) - np.log(gaps[:, 1] / gaps[:, 0])
    # Its 100 rows are of class 1, which has 250 of 400, and the strength is 4.
    expected = math.log((100 / (251 / 402) + 4) / 4)
    assert odds == pytest.approx(expected, abs=0.5 if None in first else 1e-5)
    assert gaps[:, 1].mean() == pytest.approx(250 / 400, abs=0.1)


def test_a_text_alone_is_weighted(cli):
    test = stories(100, seed=1)
    found = posteriors(cli, stories(), test, "--text story")
    assert (found.argmax(axis=1) == (test.y == "sport")).mean() > 0.9


def test_posteriors_of_a_text_alone_add_up_to_the_class_sizes(cli):
    """That holds for any fitted offsets. Long texts that lean one way would hide a rare class."""
    rng = np.random.default_rng(0)
    y = rng.random(1600) < 0.15
    words = [rng.integers(10 * own, 400, size=rng.integers(5, 120)) for own in y]
    frame = pd.DataFrame({"story": [" ".join(f"w{i}" for i in own) for own in words], "y": y})
    found = posteriors(cli, frame[:600], frame[600:], "--text story")
    assert found[:, 1].mean() == pytest.approx(y[600:].mean(), abs=0.03)


def test_alpha_is_said_to_reach_only_the_prior_and_text(cli):
    assert "--alpha smooths only" in cli(f"train {saved(categories())} --alpha 0.5").err


def test_a_category_of_many_values_is_used(cli):
    town = np.random.default_rng(0).integers(200, size=2200)
    frame = pd.DataFrame({"town": [f"t{own}" for own in town], "y": town % 2})
    found = posteriors(cli, frame[:2000], frame[2000:], "--categorical town")
    assert (found.argmax(axis=1) == frame.y[2000:]).mean() > 0.98


def test_an_oversampled_class_is_a_weighted_class(cli):
    frame = mixed()
    weights = np.where(frame.y == "c0", 3, 1)
    expected = posteriors(cli, frame.assign(w=weights), frame, "--weight w")
    found = posteriors(cli, frame.loc[frame.index.repeat(weights)], frame, "")
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_rare_class_that_is_oversampled_is_weighted_too(cli):
    frame = mixed(400)
    frame = frame[(frame.y != "c0") | (frame.groupby("y").cumcount() < 12)]
    weights = np.where(frame.y == "c0", 3, 1)
    expected = posteriors(cli, frame.assign(w=weights), frame, "--weight w")
    assert "copies" not in cli("compare train.csv --target y --weight w --models nb --cv 2").err
    found = posteriors(cli, frame.loc[frame.index.repeat(weights)], frame, "")
    assert found == pytest.approx(expected, abs=1e-6)
    assert "copies" in cli("compare train.csv --models nb --cv 2").err


def test_a_small_class_is_not_smoothed_out_of_a_large_vocabulary(cli):
    """Three words tell each story's class. Up to 100 more say nothing, and follow Zipf's law."""
    rng, rare = np.random.default_rng(0), np.arange(1500) % 25 == 0
    words = [
        [f"key{own:d}"] * 3 + [f"w{i}" for i in rng.zipf(1.3, rng.integers(100))] for own in rare
    ]
    frame = pd.DataFrame({"story": map(" ".join, words), "y": rare})
    chosen, given = (
        (posteriors(cli, frame[:1000], frame[1000:], flags)[rare[1000:], 1] > 0.5).mean()
        for flags in ("--text story", "--text story --alpha 2")
    )
    assert given < 0.5 and chosen > 0.9


def test_a_table_of_which_every_row_is_multiplied_is_that_table(cli):
    frame = mixed()
    expected = posteriors(cli, frame.assign(w=4), frame, "--weight w")
    found = posteriors(cli, pd.concat([frame] * 4), frame, "")
    assert found == pytest.approx(expected, abs=1e-6)


def test_rows_that_are_nearly_all_repeats_get_a_notice(cli):
    frame = mixed()
    assert "repeat an earlier" not in cli("train", saved(frame)).err
    many = frame.sample(900, replace=True, random_state=0)
    share = many.duplicated().mean()
    assert f"{share:.0%} of the rows repeat an earlier" in cli("train", saved(many)).err


def test_calibration_is_skipped_where_its_folds_would_fall_back(cli):
    frame = mixed(33)
    expected = posteriors(cli, frame, frame, "")
    assert "--calibrate has no effect" in cli("train train.csv --calibrate").err
    assert np.array_equal(cli("predict model.joblib test.csv").posteriors, expected)


def test_a_table_of_counts_is_its_rows(cli):
    frame = categories(2000, columns=3)
    found = posteriors(cli, frame.value_counts().reset_index(), frame[:30], "--weight count")
    assert found == pytest.approx(posteriors(cli, frame, frame[:30], ""), abs=1e-6)


def members_of(path):
    return store.read(path).model.learned.ensemble.members


def all_tables(members):
    return [table for group in members.networks + members.chains for table in group.tables]


def test_no_context_is_a_single_row(cli, tmp_path):
    cli(f"train {saved(mixed())}")
    for table in all_tables(members_of(tmp_path / "model.joblib")):
        assert table.dense().sum(axis=(0, 2)).min() >= 2


def test_rows_beyond_the_sample_are_counted_within_the_budget(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "STRUCTURE_ROWS", 500)
    monkeypatch.setattr(networks, "BUDGET", tables.Budget(filled=10_000, cells=1e9))
    cli(f"train {saved(mixed(2000))}")
    members = members_of(tmp_path / "model.joblib")
    assert {table.counts.sum() for table in all_tables(members)} == {2000}
    assert all(own.counts.sum() == 2000 for own in members.densities)
    assert sum(len(table.cells) for table in all_tables(replace(members, chains=()))) <= 10_000


def test_an_update_with_the_same_rows_doubles_every_count(cli, tmp_path):
    cli(f"train {saved(mixed(gaps=0.1))}")
    before = members_of(tmp_path / "model.joblib")
    cli("update model.joblib train.csv")
    after = members_of(tmp_path / "model.joblib")
    for old, new in zip(all_tables(before), all_tables(after), strict=True):
        assert np.array_equal(2 * old.dense(), new.dense())
    for old, new in zip(before.densities, after.densities, strict=True):
        assert new.squares == pytest.approx(2 * old.squares)


def test_the_seed_chooses_the_members(cli):
    frame = mixed()
    first, second = (posteriors(cli, frame, frame, f"--seed {seed}") for seed in (1, 2))
    assert 0 < np.abs(first - second).mean() < 0.05


@pytest.mark.parametrize("part", ["cells", "keys", "shape"])
def test_tables_that_do_not_fit_together_are_refused(cli, tmp_path, part):
    cli(f"train {saved(categories())}")
    model = store.read(tmp_path / "model.joblib").model
    ensemble = model.learned.ensemble
    network = ensemble.members.networks[0]
    table = max(network.tables, key=lambda own: own.size)
    changes = {
        "cells": {"cells": table.cells + table.size},
        "keys": {"contexts": replace(table.contexts, keys=table.contexts.keys[::-1])},
        "shape": {"shape": (10**6, 10**6, 3)},
    }
    broken = replace(network, tables=(replace(table, **changes[part]),))
    ensemble = replace(ensemble, members=replace(ensemble.members, networks=(broken,)))
    model = replace(model, learned=replace(model.learned, ensemble=ensemble))
    store.save(store.Saved(model), tmp_path / "model.joblib")
    assert "damaged" in cli("predict model.joblib train.csv", code=1).err
