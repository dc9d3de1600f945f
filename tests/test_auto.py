"""What `auto` promises beyond the contract of every model."""

import math
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import categories, mixed, posteriors, saved, stories
from test_auto_oracle import encoded, keep_every_member, path_of, tree_bins

from nbcli import store
from nbcli.models.auto import params, training
from nbcli.models.auto.members import MEMBERS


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
    assert shown["members"]
    assert all(item["weight"] >= 0 for item in shown["members"] + shown["features"])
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
    assert "and from which cells are missing" in " ".join(err.split())


@pytest.mark.parametrize("first", [["shop"], ["shop", "web"], ["shop", "web", None]])
def test_a_value_that_an_update_adds_has_a_naive_term_and_leaves_gaps_alone(cli, first):
    frame = categories(300, classes=2).assign(y=np.arange(300) % 2)
    frame.insert(0, "channel", np.random.default_rng(1).choice(first, 300))
    cli(f"train {saved(frame)} --categorical channel")
    cli("update model.joblib", saved(frame[:100].assign(channel="phone", y=1), "more.csv"))
    new, gaps = (
        np.array(cli("predict model.joblib", saved(frame.assign(channel=value))).posteriors)
        for value in ("phone", "?")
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
    words = [rng.integers(10 * label, 400, size=rng.integers(5, 120)) for label in y]
    frame = pd.DataFrame({"story": [" ".join(f"w{i}" for i in text) for text in words], "y": y})
    found = posteriors(cli, frame[:600], frame[600:], "--text story")
    assert found[:, 1].mean() == pytest.approx(y[:600].mean(), abs=0.02)


def test_alpha_is_said_to_reach_only_the_prior_and_text(cli):
    assert "--alpha smooths only" in cli(f"train {saved(categories())} --alpha 0.5").err


def test_a_category_of_many_values_is_used(cli):
    town = np.random.default_rng(0).integers(200, size=2200)
    frame = pd.DataFrame({"town": [f"t{code}" for code in town], "y": town % 2})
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
    found = posteriors(cli, frame.loc[frame.index.repeat(weights)], frame, "")
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_small_class_is_not_smoothed_out_of_a_large_vocabulary(cli, monkeypatch):
    """Three words tell each story's class. Up to 100 more say nothing, and follow Zipf's law."""
    monkeypatch.setattr(training, "MEMBERS", [kind for kind in MEMBERS if kind.counts_rows])
    rng, rare = np.random.default_rng(0), np.arange(1500) % 25 == 0
    words = [
        [f"key{label:d}"] * 3 + [f"w{i}" for i in rng.zipf(1.3, rng.integers(100))]
        for label in rare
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
    frame = mixed(22)
    expected = posteriors(cli, frame, frame, "")
    assert "--calibrate has no effect" in cli("train train.csv --calibrate").err
    assert np.array_equal(cli("predict model.joblib test.csv").posteriors, expected)


def test_a_table_of_counts_is_its_rows(cli):
    frame = categories(2000, columns=3)
    found = posteriors(cli, frame.value_counts().reset_index(), frame[:30], "--weight count")
    assert found == pytest.approx(posteriors(cli, frame, frame[:30], ""), abs=1e-6)


def test_the_seed_chooses_the_members(cli):
    frame = mixed()
    first, second = (posteriors(cli, frame, frame, f"--seed {seed}") for seed in (1, 2))
    assert 0 < np.abs(first - second).mean() < 0.05


def test_copies_in_every_class_get_a_notice_that_some_repeats_are_expected(cli):
    frame = mixed(300)
    err = cli("train", saved(pd.concat([frame, frame[:100]]))).err
    assert "25% of the rows repeat an earlier one, so auto expects some" in " ".join(err.split())


def members_of(path="model.joblib"):
    members = store.read(Path(path)).model.learned.own.members
    return {type(member).__name__: member for member in members}


def bent(n=700, seed=0):
    """A table that has rows enough for trees, and a boundary that needs them."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=["a", "b", "c"])
    frame["kind"] = rng.choice(list("pqr"), n)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D")
    is_weekend = frame.day.dt.day_of_week >= 5
    flipped = ((frame.a * frame.b > 0.5) | is_weekend) ^ (rng.random(n) < 0.05)
    return frame.assign(y=np.where(flipped, "up", "down"))


def test_no_context_is_a_single_row(cli):
    cli(f"train {saved(categories(400))}")
    assert members_of()["Networks"].tables.sizes.min() >= 2


def test_no_node_of_a_tree_is_a_single_row(cli, monkeypatch):
    # Shares would put a training row into other bins here than when the trees were grown.
    monkeypatch.setattr("nbcli.models.auto.features.candidates.screened", lambda *_: [])
    frame = bent()
    cli(f"train {saved(frame)}")
    model, trees = store.read(Path("model.joblib")).model, members_of()["Trees"]
    batch = model.learned.own.basis(model.learned.stats, model.task).batch(encoded(model))
    bins, forest = tree_bins(trees, batch), trees.forest
    fewest = []
    for tree in range(0, len(forest), len(forest) // 12):
        paths = [path_of(forest, tree, column) for column in bins.T]
        sizes = np.bincount(np.ravel(paths))
        moved = {
            child
            for path in paths
            for parent, child in pairwise(path)
            if (forest.values[tree, parent] != forest.values[tree, child]).any()
        }
        fewest += sizes[list(moved)].tolist()
    assert min(fewest) >= 2


def test_rows_beyond_the_sample_are_counted_within_the_budget(cli, monkeypatch):
    monkeypatch.setattr(params, "STRUCTURE_ROWS", 300)
    monkeypatch.setattr(params, "NETWORK_CELLS", 10_000)
    cli(f"train {saved(categories(2000))}")
    tables = members_of()["Networks"].tables
    assert set(tables.sizes[: len(tables.strengths)]) == {2000}
    assert tables.counts.size <= 10_000


def test_an_update_with_the_same_rows_doubles_every_count(cli, monkeypatch):
    keep_every_member(monkeypatch)
    cli(f"train {saved(mixed(gaps=0.1))}")
    before = members_of()
    cli("update model.joblib train.csv --allow-repeats")
    after = members_of()
    assert np.array_equal(after["Networks"].tables.counts, 2 * before["Networks"].tables.counts)
    for old, new in zip(before["Densities"].parts, after["Densities"].parts, strict=True):
        assert new.squares == pytest.approx(2 * old.squares)


def log_loss(found, labels):
    return -np.log(found[np.arange(len(labels)), pd.Categorical(labels).codes]).mean()


def test_an_update_helps_the_trees_and_says_what_stayed(cli):
    test = bent(2000, seed=9)
    before = posteriors(cli, bent(), test, "")
    assert "splits" in cli("update model.joblib", saved(bent(1500, seed=1), "more.csv")).err
    after = np.array(cli("predict model.joblib test.csv").posteriors)
    assert log_loss(after, test.y) < log_loss(before, test.y)


def test_an_update_brings_a_new_class_to_a_model_with_trees(cli):
    cli(f"train {saved(bent())}")
    newcomers = bent(400, seed=1).assign(kind="s", y="sideways")
    cli("update model.joblib", saved(newcomers[:300], "more.csv"))
    assert "Trees" in members_of()
    test = pd.concat([newcomers[300:], bent(100, seed=2)], ignore_index=True)
    found = pd.DataFrame(cli("predict model.joblib", saved(test)).rows).prediction
    assert (found == test.y)[:100].mean() > 0.9 and (found == test.y)[100:].mean() > 0.8


def test_neither_the_threads_nor_the_compiler_change_the_model(cli, monkeypatch):
    monkeypatch.setattr("nbcli.learning.coding.MIN_THREADED_ROWS", 4)
    found, frame = [], bent(400)
    monkeypatch.setattr(params, "MAX_TREES", 20)
    keep_every_member(monkeypatch)
    for jobs, loading_seconds in [(1, 0), (3, 0), (1, np.inf)]:
        monkeypatch.setattr("nbcli.core.compiled.LOADING_SECONDS", loading_seconds)
        found.append(posteriors(cli, frame, frame, f"--jobs {jobs}"))
    assert "Trees" in members_of()
    assert found[1] == pytest.approx(found[0], abs=1e-9)
    assert found[2] == pytest.approx(found[0], abs=1e-4)


def test_a_members_draws_do_not_depend_on_the_others(cli, monkeypatch):
    cli(f"train {saved(mixed(300))}")
    before = members_of()["Networks"].tables
    kept = [kind for kind in reversed(MEMBERS) if kind.__name__ != "Chains"]
    monkeypatch.setattr(training, "MEMBERS", kept)
    cli("train train.csv")
    assert np.array_equal(members_of()["Networks"].tables.counts, before.counts)


def test_a_group_column_keeps_a_groups_rows_from_vouching_for_each_other(cli):
    """Each person has a random class and ten similar rows, so nothing carries over to others."""
    rng = np.random.default_rng(0)
    person = np.arange(140).repeat(10)
    traits = rng.normal(size=(140, 4))[person] + rng.normal(0, 0.02, (1400, 4))
    frame = pd.DataFrame(traits.round(3)).add_prefix("x")
    frame = frame.assign(person=[f"p{i}" for i in person], y=rng.integers(2, size=140)[person])
    fooled, wary = (
        log_loss(posteriors(cli, frame[:800], frame[800:], flags), frame.y[800:])
        for flags in ("--ignore person --group-column none", "--group-column person")
    )
    assert wary < math.log(2) + 0.05 and fooled > 1


def test_an_entitys_key_helps_for_known_entities_and_misleads_for_no_new_one(cli):
    """Each person has log odds of their own, which nothing but the key tells."""
    rng = np.random.default_rng(0)
    person = np.tile(np.arange(200), 10)
    odds, traits = rng.choice([-2, 2], 200)[person], rng.normal(size=200).round(2)[person]
    frame = pd.DataFrame({"person": [f"p{i}" for i in person], "trait": traits})
    frame["y"] = rng.logistic(size=2000) < odds
    is_trained = (person < 120) & (np.arange(2000) < 1600)
    found = posteriors(cli, frame[is_trained], frame, "--categorical person")
    known, new = ~is_trained & (person < 120), person >= 120
    assert log_loss(found[known], frame.y[known]) < 0.48  # 0.365 if the odds were known
    assert log_loss(found[new], frame.y[new]) < math.log(2) + 0.03


def test_a_long_table_gets_trees_for_what_they_save_and_not_for_its_size(cli, monkeypatch):
    for name in ("STRUCTURE_ROWS", "TREE_HALF_PRICE_ROWS", "RATE_DOUBLING_ROWS"):
        monkeypatch.setattr(params, name, 300)
    frame = bent(1500)
    cli(f"train {saved(frame)}")
    assert "Trees" in members_of()
    cli(f"train {saved(frame.assign(y=(frame.kind == 'p') ^ (frame.index % 10 == 0)))}")
    assert "Trees" not in members_of()


def test_a_time_column_holds_out_the_latest_rows_first(cli, monkeypatch):
    seen, train = [], training.train
    monkeypatch.setattr(training, "train", lambda *given: seen.append(given[1]) or train(*given))
    frame = mixed(200).assign(day=np.random.default_rng(0).permutation(200))
    cli(f"train {saved(frame)} --target y --time-column day")
    assert (np.diff(seen[0].rows.times) < 0).all()
    assert seen[0].folds.tolist() == np.arange(params.N_FOLDS).repeat(20).tolist()


ODD_TABLES = {
    "constant": lambda: bent().assign(a=1, b=2, c=3, kind="p", day=4),
    "a class of one row": lambda: bent().assign(y=lambda frame: ["odd", *frame.y[1:]]),
    "300 classes": lambda: bent(600).assign(y=[f"c{i // 2}" for i in range(600)]),
}


@pytest.mark.parametrize("name", ODD_TABLES)
def test_an_odd_table_gives_posteriors(cli, name):
    frame = ODD_TABLES[name]()
    found = posteriors(cli, frame, frame[:5], "")
    assert found.sum(axis=1) == pytest.approx(np.ones(5), abs=1e-3)


def test_one_class_gets_a_message(cli):
    assert "only one class" in cli("train", saved(bent().assign(y="up")), code=1).err


DAMAGE = {
    "Networks": lambda m: m.changed(tables=replace(m.tables, counts=m.tables.counts[1:])),
    "Trees": lambda m: m.changed(forest=replace(m.forest, axes=m.forest.axes + np.uint16(999))),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_member_whose_arrays_do_not_fit_is_refused(cli, monkeypatch, kind):
    keep_every_member(monkeypatch)
    cli(f"train {saved(bent())}")
    model = store.read(Path("model.joblib")).model
    broken = replace(model.learned.own, members=(DAMAGE[kind](members_of()[kind]),))
    basis = broken.basis(model.learned.stats, model.task)
    model.learned.own.compile(basis)
    with pytest.raises(ValueError, match=r"shape|trees"):
        broken.compile(basis)


@pytest.mark.parametrize("seed", range(3))
def test_ordering_a_category_by_its_labels_earns_the_trees_nothing(cli, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(30, size=(400, 4))).add_prefix("f").map("v{}".format)
    cli(f"train {saved(frame.assign(y=rng.random(400) < 0.4))}")
    assert "Trees" not in members_of()
