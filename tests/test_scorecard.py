"""The scorecard: its printed card is the model."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from tables import saved

from nbcli import BayesClassifier
from nbcli.models.scorecard.binning import best_segments
from nbcli.support.errors import NbcliError

TRAIN = "train train.csv --model scorecard"


def loans(n=3000, seed=0):
    """Risk rises with debt, falls with income, and is higher for renters and for no income."""
    rng = np.random.default_rng(seed)
    debt, income = rng.uniform(0, 1, n).round(3), rng.lognormal(10, 0.5, n).round()
    home, is_missing = rng.choice(["own", "rent", "family"], n), rng.random(n) < 0.1
    log_odds = 3 * debt + (home == "rent") - 3 + np.where(is_missing, 1.5, 10 - np.log(income))
    frame = pd.DataFrame({"debt": debt, "income": np.where(is_missing, np.nan, income)})
    frame = frame.assign(home=home, noise=rng.normal(size=n).round(2))
    return frame.assign(y=np.where(rng.logistic(size=n) < log_odds, "bad", "good"))


def holds(label, value):
    """Whether a value lies in a bin, as a person would read its label."""
    if label == "(missing)" or pd.isna(value):
        return label == "(missing)" and pd.isna(value)
    if isinstance(value, str):
        return value in label.split(", ")
    limits = re.findall(r"([>≤]) (\S+?)(?:,|$)", label)
    return all((value > float(cut)) == (sign == ">") for sign, cut in limits)


def by_hand(card, row):
    """Give each table's points for a row, from the CSV of the card. No line gives 0."""
    points = dict.fromkeys((line["feature"] for line in card), 0)
    for line in card:
        cells = zip(line["feature"].split(" and "), line["bin"].split(" and "))
        if line["feature"] == "(base)" or all(holds(label, row[name]) for name, label in cells):
            points[line["feature"]] += int(line["points"])
    return points


@pytest.mark.parametrize(
    ("flags", "base", "odds", "double"),
    [
        ("", 600, 50, 20),
        ("--pairs 2 --points '{base: 200, odds: 4, double: 35}'", 200, 4, 35),
        ("--priors '{bad: 0.02, good: 0.98}' --calibrate", 600, 50, 20),
    ],
)
def test_the_printed_card_gives_the_score_and_the_probability(cli, flags, base, odds, double):
    saved(loans())
    cli(f"{TRAIN} {flags}")
    new = loans(60, seed=1)
    new.loc[:4, "home"], new.loc[5:9, "home"], new.loc[10:12, "debt"] = "boat", None, None
    new.loc[13, ["debt", "income"]] = 1e9, -5
    card = cli("explain model.joblib --format csv").rows
    cuts = [
        float(cut)
        for line in card
        if line["feature"] == "debt"
        for cut in re.findall(r"≤ (\S+)", line["bin"])
    ]
    new.loc[20 : 19 + len(cuts), "debt"] = cuts
    predicted = cli(f"predict model.joblib {saved(new, 'new.csv')}").rows
    worked = cli("explain model.joblib new.csv --working --format json").json["rows"]

    for (_, row), line, working in zip(new.iterrows(), predicted, worked, strict=True):
        points = by_hand(card, row)
        score = sum(points.values())
        assert int(line["score"]) == working["score"] == score
        expected = 1 / (1 + odds * 2 ** ((score - base) / double))
        assert float(line["p_bad"]) == pytest.approx(expected, abs=1e-12)
        assert {each["feature"]: each["points"] for each in working["working"]["points"]} == points


def test_rows_rates_evidence_and_information_value(cli):
    frame = pd.DataFrame({"x": ["u"] * 100 + ["v"] * 300})
    saved(frame.assign(y=["bad"] * 60 + ["good"] * 40 + ["bad"] * 40 + ["good"] * 260))
    cli(TRAIN)
    (table,) = cli("explain model.joblib --format json").json["card"]["tables"]

    # u has 60 of the 100 bad rows and 40 of the 300 good ones.
    woe = {"u": math.log(40 / 300 / 0.6), "v": math.log(260 / 300 / 0.4)}
    found = {line["bins"][0]: (line["rows"], line["rate"], line["woe"]) for line in table["lines"]}
    assert found["u"] == pytest.approx((100, 0.6, woe["u"]))
    assert found["v"] == pytest.approx((300, 40 / 300, woe["v"]))
    assert table["information_value"] == pytest.approx((260 / 300 - 0.4) * (woe["v"] - woe["u"]))
    assert re.search(r"u +100 +60\.0% +-1\.50 +-\d+", cli("explain model.joblib").out)


def test_the_tables_are_those_of_logistic_regression_on_the_bins():
    frame = loans(20_000).dropna()
    cuts = {"debt": [0.3, 0.6], "income": [15_000, 30_000]}
    X = frame[["debt", "income"]].assign(again=frame.debt > 0.6)
    model = BayesClassifier("scorecard", cuts=cuts, points={"double": 10_000}).fit(X, frame.y)

    bins = pd.DataFrame({name: np.searchsorted(cuts[name], frame[name]) for name in cuts})
    indicators = pd.get_dummies(bins.astype(str))
    peer = LogisticRegression(C=1e6, tol=1e-8).fit(indicators, frame.y)
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(indicators), abs=0.005)


def test_bins_are_few_round_and_full_and_noise_is_dropped(cli):
    saved(loans(10_000))
    assert "left out: adds nothing" in cli(f"{TRAIN} --bins 6").out
    tables = cli("explain model.joblib --format json").json["card"]["tables"]

    assert {table["features"][0] for table in tables} == {"debt", "income", "home"}
    for table in tables:
        assert all(line["rows"] >= 100 for line in table["lines"] if line["rows"])
        assert all(float(f"{cut:.3g}") == cut for cut in table["cuts"][0] or ())
        assert len(table["cuts"][0] or ()) <= 5
    (home,) = (table for table in tables if table["features"] == ["home"])
    assert "family, own" in [line["bins"][0] for line in home["lines"]]


def test_the_users_cuts_are_kept_even_where_they_add_nothing(cli):
    saved(loans())
    cli(f"{TRAIN} --cuts '{{noise: [-1, 0.123456789, 50]}}'")
    card = cli("explain model.joblib --format csv").rows

    assert [line["bin"] for line in card if line["feature"] == "noise"] == [
        *("≤ -1", "> -1, ≤ 0.123456789", "> 0.123456789, ≤ 50", "> 50", "(missing)")
    ]


def test_missing_has_its_bin_and_an_unseen_value_is_neutral():
    X = pd.DataFrame({"x": ["u"] * 200 + [None] * 200})
    model = BayesClassifier("scorecard").fit(X, [0] * 180 + [1] * 160 + [0] * 60)
    new = pd.DataFrame({"x": ["u", None, "never seen"]})
    card, risks = model.card().set_index("bin").points, model.predict_proba(new)[:, 1]

    assert risks[:2] == pytest.approx([0.1, 0.7], abs=0.03)
    assert model.predictions(new).score.tolist()[2] == card.iloc[0]
    assert model.predict_proba_one({"x": "never seen"})[1] == pytest.approx(risks[2])


def test_reasons_are_the_points_lost(cli):
    saved(loans())
    cli(TRAIN)
    card, new = cli("explain model.joblib --format csv").rows, loans(40, seed=1)
    best = pd.DataFrame(card).astype({"points": int}).groupby("feature").points.max()
    predicted = cli(f"predict model.joblib {saved(new, 'new.csv')} --reasons 1").rows

    for (_, row), line in zip(new.iterrows(), predicted):
        lost = best - pd.Series(by_hand(card, row))
        assert float(line["reason_1_weight"]) == lost.max() == lost[line["reason_1"].split()[0]]


def test_the_class_is_the_rarer_unless_it_is_named(cli):
    saved(loans())
    scores = {}
    for flag, name in (("", "bad"), ("--class good", "good")):
        cli(f"{TRAIN} {flag}")
        assert cli("explain model.joblib --format json").json["card"]["focus"] == name
        scores[name] = [int(row["score"]) for row in cli("predict model.joblib train.csv").rows]
    assert np.corrcoef(*scores.values())[0, 1] < -0.999
    assert "not a class" in cli(f"{TRAIN} --class late", code=1).err
    assert "double cannot be 0" in cli(f"{TRAIN} --points '{{double: 0}}'", code=None).err


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_pair_finds_what_no_single_table_can(n_classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(3000, 4)).round(3), columns=list("abcd"))
    X["e"] = rng.choice(list("pq"), 3000)
    y = np.where(
        rng.random(3000) < 0.9, (X.b > 0.5) ^ (X.e == "p"), rng.integers(n_classes, size=3000)
    )
    plain, paired = (BayesClassifier("scorecard", pairs=n).fit(X[:2000], y[:2000]) for n in (0, 1))

    assert plain.score(X[2000:], y[2000:]) < 0.56
    assert paired.score(X[2000:], y[2000:]) > 0.9
    assert "b and e" in set(paired.card().feature)


def test_three_classes_have_log_terms_and_no_points(cli):
    frame = loans()
    saved(frame.assign(y=np.where((frame.y == "bad") & (frame.debt > 0.7), "lost", frame.y)))
    assert "points need two classes" in cli(f"{TRAIN} --points '{{base: 1}}'").err
    card = cli("explain model.joblib --format csv").rows

    (line, *_), row = cli("predict model.joblib train.csv").rows, frame.iloc[0]
    lines = [card[0], *(each for each in card[1:] if holds(each["bin"], row[each["feature"]]))]
    odds = np.exp([sum(float(each[f"log_{c}"]) for each in lines) for c in ("bad", "good", "lost")])
    assert "score" not in line
    assert float(line["p_lost"]) == pytest.approx(odds[2] / odds.sum())
    assert "log score" in cli("explain model.joblib train.csv --row 1 --working").out


def test_weights_count():
    frame = loans(8000)
    X, weights = frame.drop(columns="y"), np.where(frame.y == "good", 3.0, 1.0)
    model = BayesClassifier("scorecard").fit(X, frame.y, sample_weight=weights)
    mean = np.average(model.predict_proba(X)[:, 0], weights=weights)
    assert mean == pytest.approx(np.average(frame.y == "bad", weights=weights), rel=0.02)


def test_an_update_keeps_the_bins_and_weighs_old_and_new_rows_alike():
    frame, new = loans(12_000), loans(5000, seed=1)
    frame.loc[6000:, "y"] = np.where(frame.home == "own", "good", frame.y)[6000:]
    X, cuts = frame.drop(columns=["y", "noise"]), {"debt": [0.3, 0.6], "income": [2e4]}
    X["home"] = X.home.replace("family", "rent")
    whole = BayesClassifier("scorecard", cuts=cuts).fit(X.drop(columns="home"), frame.y)
    model = BayesClassifier("scorecard", cuts=cuts).fit(
        X[:6000].drop(columns="home"), frame.y[:6000]
    )
    before, bins = model.predict_proba(new), model.card().bin.tolist()
    model.partial_fit(X[6000:].drop(columns="home"), frame.y[6000:])

    assert model.card().bin.tolist() == bins
    assert model.card().query("feature == 'debt'").rows.sum() == 12_000
    assert np.abs(before - whole.predict_proba(new)).mean() > 0.03
    assert np.abs(model.predict_proba(new) - whole.predict_proba(new)).mean() < 0.008


def test_update_and_merge_say_what_they_can_do(cli):
    saved(loans())
    cli(TRAIN)
    more = loans(300, seed=1).replace("rent", "boat")
    assert "features and bins" in cli(f"update model.joblib {saved(more, 'more.csv')} -o b").err
    assert "boat" not in cli("explain b").out
    assert "do not add up" in cli("merge model.joblib b -o c", code=1).err
    saved(more.replace("good", "late"), "more.csv")
    assert "new class" in cli("update model.joblib more.csv", code=1).err
    with pytest.raises(NbcliError, match="Only a scorecard"):
        BayesClassifier("nb").fit(more[["debt"]], more.y).card()


def test_copies_of_a_column_do_not_count_twice():
    frame, new = loans(), loans(seed=1)
    losses = []
    for copies in (0, 4):
        X, tested = (f.assign(**{f"d{i}": f.debt for i in range(copies)}) for f in (frame, new))
        model = BayesClassifier("scorecard").fit(X.drop(columns="y"), frame.y)
        losses.append(log_loss(new.y, model.predict_proba(tested)))
    assert losses[1] < 1.01 * losses[0]


def test_rows_that_repeat_an_entity_do_not_teach_it_by_heart(cli):
    def members(seed):
        rng = np.random.default_rng(seed)
        traits = pd.DataFrame(rng.normal(size=(300, 6)), columns=list("abcdef"))
        traits["y"] = rng.logistic(size=300) < 1.5 * traits.a
        rows = traits.assign(member=[f"m{seed}x{i}" for i in range(300)]).loc[np.arange(1800) // 6]
        rows[list("abcdef")] += rng.normal(0, 0.02, (1800, 6))
        return rows.round(3)

    saved(members(0))
    cli(f"{TRAIN} --target y --categorical member")
    new = members(1)
    found = cli(f"evaluate model.joblib {saved(new, 'new.csv')} --format json").json

    assert "member" not in {
        line["feature"] for line in cli("explain model.joblib --format csv").rows
    }
    assert found["log_loss"] < 1.08 * log_loss(new.y, 1 / (1 + np.exp(-1.5 * new.a)))


def test_new_rows_need_only_the_cards_columns_and_top_knows_the_class(cli):
    saved(loans())
    cli(TRAIN)
    new = saved(loans(50, seed=1).drop(columns=["noise", "y"]), "new.csv")
    scores = sorted(int(row["score"]) for row in cli(f"predict model.joblib {new}").rows)
    assert [int(row["score"]) for row in cli(f"predict model.joblib {new} --top 3").rows] == scores[
        :3
    ]


def test_a_long_table_is_sampled_but_counted_whole(cli, monkeypatch):
    monkeypatch.setattr("nbcli.models.scorecard.parameters.MAX_SAMPLE_CELLS", 8 * 2000)
    frame = loans(8000)
    saved(frame)
    assert "fitted on 2,000 rows" in cli(TRAIN).err
    card = pd.DataFrame(cli("explain model.joblib --format csv").rows[1:]).astype({"rows": float})
    risks = [bad for bad, _ in cli("predict model.joblib train.csv").posteriors]

    assert set(card.groupby("feature").rows.sum()) == {8000}
    # A rate of 0.3 among 2,000 rows has a standard error of 0.01.
    assert np.mean(risks) == pytest.approx(np.mean(frame.y == "bad"), abs=0.02)


def test_the_segments_are_the_best_of_all_ways_to_cut():
    rng = np.random.default_rng(0)
    for _ in range(20):
        values, weights = rng.normal(size=(7, 2)), rng.uniform(1, 5, (7, 2))
        rows = rng.integers(1, 5, 7).astype(float)

        def cost(bins, values=values, weights=weights, rows=rows):
            if bins.max() >= 3 or np.bincount(bins, rows).min() < 4:
                return np.inf
            parts = [(values[bins == b], weights[bins == b]) for b in set(bins)]
            return sum((w * (v - np.average(v, 0, w)) ** 2).sum() + 1.5 for v, w in parts)

        every = (np.cumsum([0, *cuts]) for cuts in np.ndindex((2,) * 6))
        found = best_segments(values, weights, rows, 3, 4, 1.5)
        assert cost(found) == pytest.approx(min(map(cost, every)))
