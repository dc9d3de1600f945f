"""The planner of folds: entities, groups, time and copies, in every command that holds rows out."""

import numpy as np
import pandas as pd
import pytest
from tables import saved

from nbcli import BayesClassifier
from nbcli.core.folds import contiguous_folds, plan_folds, plan_holdout

FOUND = "seems to name entities"


def members(n=200, seed=0, key="member"):
    """Six nearly equal rows for each member, whose one label is noise."""
    rng, index = np.random.default_rng(seed), np.arange(6 * n) // 6
    values = rng.normal(size=(n, 4))[index] + 0.02 * rng.normal(size=(6 * n, 4))
    frame = pd.DataFrame(values.round(4), columns=list("abcd"))
    frame.insert(0, key, [f"m{seed}-{i}" for i in index])
    return frame.assign(y=rng.choice(["no", "yes"], n)[index]).sample(frac=1, random_state=0)


def numbered(frame, key="member"):
    return frame.assign(**{key: frame[key].str.replace("m", "1").str.replace("-", "").astype(int)})


@pytest.mark.parametrize("kind", ["groups", "times", "both"])
@pytest.mark.parametrize("seed", range(3))
def test_no_fold_trains_on_a_tested_group_or_on_the_future(kind, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, 3, 400)
    groups = None if kind == "times" else rng.integers(40, size=400)
    times = None if kind == "groups" else rng.integers(30, size=400) * 1.0
    for plan in (
        plan_folds(labels, 4, rng, groups, times),
        plan_holdout(labels, 0.2, rng, groups, times),
    ):
        assert plan.n_folds in (1, 4)
        for train, test in map(plan.split, range(plan.n_folds)):
            assert min(len(train), len(test), labels[test].min() + 1) > 0
            assert groups is None or not set(groups[train]) & set(groups[test])
            assert times is None or times[train].max() < times[test].min()
    order, folds, _ = contiguous_folds(400, 4, rng, groups, times)
    keys = (times if groups is None else groups)[order]
    assert (np.diff(folds) >= 0).all()
    assert pd.Series(folds).groupby(keys).nunique().max() == 1


@pytest.mark.parametrize(
    ("key", "flags", "change"),
    [
        ("member", "", None),
        ("card", "", None),
        ("card", "", numbered),
        ("card", "--ignore card", None),
        ("card", "--keep card", numbered),
    ],
)
def test_the_holdout_is_of_new_entities_with_the_known_beside_it(cli, key, flags, change):
    frame = change(members(key=key), key) if change else members(key=key)
    command = f"train {saved(frame)} --model kdb --numeric quantile --bins 8 --holdout 0.3 {flags}"
    run = cli(f"{command} --format json")
    found = run.json["holdout"]
    assert f"'{key}' {FOUND}" in " ".join(run.err.split())
    assert (found["entity"]["column"], "Warning" in run.err) == (key, False)
    assert found["intervals"]["accuracy"][0] < 0.5 < found["intervals"]["accuracy"][1]
    assert found["entity"]["known"]["accuracy"] > 0.85
    run = cli(f"{command} --format json --group-column none")
    assert (run.json["holdout"]["accuracy"] > 0.85, "entity" in run.json["holdout"]) == (
        True,
        False,
    )
    assert FOUND not in run.err


@pytest.mark.parametrize(
    ("flags", "change"),
    [("", numbered), pytest.param("--ignore member", None, marks=pytest.mark.slow)],
)
def test_auto_is_calibrated_for_entities_that_it_does_not_know(cli, flags, change):
    train, fresh = (change(rows) if change else rows for rows in (members(100), members(seed=1)))
    cli(f"train {saved(train)} {flags}")
    found = cli(f"evaluate model.joblib {saved(fresh)} --format json --strict").json
    assert found["log_loss"] < 0.75
    # These are 200 members, and 1,200 separate rows would give an interval of 0.057.
    assert 0.1 < np.ptp(found["intervals"]["accuracy"]) < 0.14
    cli(f"evaluate model.joblib {saved(fresh.assign(member=None))}")


def test_compare_and_check_hold_out_whole_entities(cli):
    command = f"compare {saved(members())} --models nb,majority --cv 4"
    found = cli(f"{command} --predictions out.csv --format json").json
    rows = pd.read_csv("out.csv")
    assert rows.groupby(members().member.to_numpy()[rows.row - 1]).fold.nunique().max() == 1
    nb = next(model for model in found["models"] if model["model"] == "nb")
    assert (found["entity"]["column"], nb["accuracy"] < 0.6) == ("member", True)
    assert nb["entity"]["known"]["accuracy"] > 0.95
    assert "On further rows of known entities" in cli(command).out
    assert FOUND in " ".join(cli("check train.csv --model nb").err.split())


def plain_columns():
    rng = np.random.default_rng(0)
    shops, codes, sizes = (rng.integers(n, size=6000) for n in (60, 600, 900))
    odds = {
        "shop_id": (shops, 2 * rng.normal(size=60)[shops]),
        "product": ([f"p{code}" for code in codes], rng.normal(size=600)[codes]),
        "size": (sizes, (sizes - 450) / 20),
        "customer_id": (codes, np.zeros(6000)),
    }
    for name, (values, effect) in odds.items():
        labels = effect + rng.logistic(size=6000) > 0
        yield pd.DataFrame({name: values, "x": rng.normal(size=6000), "y": labels})
    rows = pd.DataFrame({"price": rng.integers(10**6, size=300), "x": rng.normal(size=300)})
    yield pd.concat([rows.assign(y=rng.random(300) < 0.5)] * 4)


@pytest.mark.parametrize("frame", list(plain_columns()), ids=lambda frame: frame.columns[0])
def test_shops_measurements_copies_and_idle_keys_are_no_entities(frame):
    assert "entity" not in BayesClassifier("nb", target="y", holdout=0.2).fit(frame).holdout_


def test_an_entity_is_found_in_a_sample_and_despite_gaps(monkeypatch):
    monkeypatch.setattr("nbcli.learning.entities.SAMPLE_ROWS", 600)
    frame = members(1000)
    frame.loc[frame.index[:500], "member"] = None
    found = BayesClassifier("nb", target="y", holdout=0.2).fit(frame).holdout_
    assert found["entity"]["column"] == "member"


def test_copies_of_a_rare_class_stay_in_one_fold(cli):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(660, 5)), columns=list("abcde"))
    frame = pd.concat([noise[:600].assign(y="no"), *[noise[600:].assign(y="yes")] * 10])
    command = f"{saved(frame)} --numeric quantile --bins 10 --format json"
    found = cli(f"compare {command} --models tan --cv 5 --predictions out.csv").json
    rows = pd.read_csv("out.csv")
    assert rows.groupby(frame.index[rows.row - 1]).fold.nunique().max() == 1
    assert found["models"][0]["auc"] < 0.62
    assert cli(f"train {command} --model tan --holdout 0.3").json["holdout"]["auc"] < 0.7


def test_calibration_holds_out_whole_groups():
    keywords = {"target": "y", "numeric": "quantile", "bins": 8, "group_column": "member"}
    plain, calibrated = (
        BayesClassifier("tan", calibrate=calibrate, **keywords)
        .fit(members())
        .evaluate(members(seed=1))
        for calibrate in (False, True)
    )
    assert calibrated["log_loss"] < min(plain["log_loss"], np.log(2) + 0.03)


def test_groups_with_time_test_later_rows_of_other_groups(cli):
    """The label is the member's, and turns over in the last year. Neither can be foreseen."""
    frame = members().assign(year=lambda rows: rows.index % 6)
    frame["y"] = np.where((frame.y == "yes") ^ (frame.year == 5), "yes", "no")
    flags = f"{saved(frame)} --target y --group-column member --time-column year --format json"
    flags += " --numeric quantile --bins 8"
    found = cli(f"train {flags} --model kdb --holdout 0.17").json["holdout"]
    assert (found["rows"], 0.35 < found["accuracy"] < 0.65) == (100, True)
    cli(f"compare {flags} --models nb --cv 5 --predictions out.csv")
    rows = pd.read_csv("out.csv")
    tested = frame.iloc[rows.row - 1].assign(fold=rows.fold.to_numpy())
    assert tested.groupby("member").fold.nunique().max() == 1
    assert tested.groupby("fold").year.min().tolist() == [1, 2, 3, 4, 5]


def test_an_empty_cell_does_not_turn_groups_or_time_off(cli):
    frame = members().assign(day=range(1200))
    frame.loc[frame.index[:3], ["member", "day"]] = None
    command = f"train {saved(frame)} --target y --model kdb --numeric quantile --holdout 0.25"
    assert "in whole groups of member" in cli(f"{command} --group-column member").out
    assert "as the latest by day" in cli(f"{command} --time-column day").out
