"""drift, the baseline that it rests on, and the warnings that share its measure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy import stats
from tables import MODELS, categories, mixed, saved, stories

from nbcli import BayesClassifier
from nbcli.drift.baseline import Quantiles
from nbcli.drift.shift import FALSE_ALARM_RATE, Shift

FORMAT_1 = ROOT / "tests/fixtures/format1"


def plain_psi(before, after):
    p, q = ((np.array(rows) + 0.5) / (np.array(rows) + 0.5).sum() for rows in (before, after))
    return ((q - p) * np.log(q / p)).sum()


def by_name(cli, frame, model="model.joblib"):
    found = cli(f"drift {model} {saved(frame, 'new.csv')} --format json").json
    return {feature["name"]: feature for feature in found["features"]}


def drifted(cli, frame):
    return {name for name, feature in by_name(cli, frame).items() if feature["drifted"]}


def test_psi_is_over_the_deciles_or_the_values_with_missing_and_unseen(cli):
    old = pd.DataFrame({"x": np.arange(200) / 2, "tag": ["a", "b", "b", None] * 50})
    cli(f"train {saved(old.assign(y=['p', 'q'] * 100))} --model nb")
    new = pd.DataFrame({"x": [1.0] * 30 + [99.0] * 6 + [None] * 4, "tag": [None, *"aaaaacc"] * 5})
    found = by_name(cli, new)
    assert found["x"]["psi"] == pytest.approx(plain_psi([20] * 10 + [0], [30, *[0] * 8, 6, 4]))
    assert found["tag"]["psi"] == pytest.approx(plain_psi([50, 100, 50, 0], [25, 0, 5, 10]))
    assert found["tag"]["change"] == "a rose from 25% to 62% of rows"
    assert [feature["psi"] for feature in found.values()] == sorted(
        (feature["psi"] for feature in found.values()), reverse=True
    )


def test_chance_is_judged_as_a_g_test_would():
    before, verdicts = np.full(6, 50.0), []
    for moved in range(20):
        after = np.array([20 + moved, 20 - moved, 20, 20, 20 + moved, 20 - moved], float)
        p = stats.chi2_contingency([before, after], lambda_="log-likelihood").pvalue
        verdicts.append(p < FALSE_ALARM_RATE)
        assert Shift("x", list("abcdef"), before, after).beyond_chance == verdicts[-1]
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize(
    "model",
    [
        m if m in ("nb", "tan", "multinomial", "auto") else pytest.param(m, marks=pytest.mark.slow)
        for m in MODELS
    ],
)
def test_each_model_finds_four_kinds_of_change_and_no_other(cli, model):
    cli(f"train {saved(mixed(300))} --model {model}")
    new = mixed(300, seed=1).drop(columns="y")
    assert drifted(cli, new) == set()
    new = new.assign(size=new["size"] + 1.5, mass=0, f1=None, f2=new.f2 + "x")
    found = by_name(cli, new)
    assert {name for name in found if found[name]["drifted"]} == {"size", "mass", "f1", "f2"}
    assert found["f1"]["change"].startswith("(missing)")
    assert found["f2"]["change"].startswith("(unseen)")
    assert sum(feature["importance"] for feature in found.values()) == pytest.approx(1)


def test_a_skewed_amount_that_becomes_zero_is_warned_of(cli):
    amounts = np.random.default_rng(0).lognormal(7, 2, 600).round()
    frame = mixed(600).assign(paid=amounts)
    cli(f"train {saved(frame)} --target y --model nb")
    psi = by_name(cli, frame.assign(paid=0))["paid"]["psi"]
    assert f"'paid' (PSI {psi:.2f}" in cli("predict model.joblib new.csv").err


@pytest.mark.parametrize("model", ["nb", "auto"])
def test_new_codes_in_a_column_of_many_are_expected(cli, model):
    codes = np.random.default_rng(0).zipf(1.2, 4000) % 5000
    frame = mixed(4000).assign(shop=[f"s{code}" for code in codes])
    cli(f"train {saved(frame[:2000])} --target y --model {model}")
    assert by_name(cli, frame[:2000])["shop"]["psi"] == pytest.approx(0, abs=1e-9)
    assert by_name(cli, frame[2000:])["shop"]["psi"] < 0.05
    if model == "auto":
        cli("evaluate model.joblib new.csv --strict")
    assert drifted(cli, frame[2000:].assign(shop=frame.shop + "x")) == {"shop"}
    cli("evaluate model.joblib new.csv --strict", code=1)


def test_a_text_drifts_when_its_words_do(cli):
    cli(f"train {saved(stories(400))} --model multinomial")
    new = stories(400, seed=1)
    assert drifted(cli, new) == set()
    assert drifted(cli, new.assign(story=new.story.str.replace("a", "o"))) == {"story"}


def test_the_predictions_are_compared_with_those_of_training(cli):
    frame = mixed(400)
    cli(f"train {saved(frame)} --model tan --costs", "{c0: {c1: 9, c2: 9}}")
    counts = []
    for rows in (frame, frame[frame.y == "c2"]):
        decided = [row["prediction"] for row in cli(f"predict model.joblib {saved(rows)}").rows]
        counts.append([decided.count(name) for name in ("c0", "c1", "c2")])
    found = cli("drift model.joblib train.csv --format json").json["prediction"]
    assert (found["psi"], found["drifted"]) == (pytest.approx(plain_psi(*counts)), True)


def test_an_overfitted_model_s_predictions_do_not_drift_by_themselves(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("abcdefgh"), (1200, 40))).add_prefix("x")
    cli(f"train {saved(frame[:600].assign(y=rng.random(600) < 0.2))} --model tan --alpha 0.01")
    found = cli(f"drift model.joblib {saved(frame[600:])} --fail-over psi=0.25 --format json").json
    assert found["prediction"]["psi"] > 0.25
    assert not found["prediction"]["drifted"]


def test_update_and_merge_keep_the_baseline_current(cli):
    north, south = mixed(300), mixed(300, seed=1)
    south = south.assign(size=south["size"] + 5)
    both = pd.concat([north, south])
    for name, frame in {"north": north, "south": south, "both": both}.items():
        cli(f"train {saved(frame, f'{name}.csv')} --model nb -o {name}.joblib")
    cli("update north.joblib south.csv -o updated.joblib")
    cli("merge north.joblib south.joblib -o merged.joblib")
    assert by_name(cli, both, "north.joblib")["size"]["drifted"]
    expected = by_name(cli, north, "both.joblib")["size"]["psi"]
    for model in ("updated.joblib", "merged.joblib"):
        assert by_name(cli, both, model)["size"]["psi"] < 0.001
        assert by_name(cli, north, model)["size"]["psi"] == pytest.approx(expected, rel=0.05)


def test_quantiles_stay_true_through_many_additions():
    parts = np.random.default_rng(0).lognormal(size=(100, 300))
    first, *rest = (Quantiles.of(part, np.ones(300)) for part in parts)
    total = sum(rest, first)
    total.check()
    shares = [(parts <= value).mean() for value in total.values[total.places(10)]]
    assert shares == pytest.approx(np.arange(1, 10) / 10, abs=0.01)


def test_the_gate(cli):
    cli(f"train {saved(mixed(300))} --model nb")
    command = "drift model.joblib new.csv --fail-over psi=0.25"
    saved(mixed(300, seed=1), "new.csv")
    assert cli(f"{command} --format json").json["gates"][0]["passed"]
    psi = by_name(cli, mixed(300, seed=1).assign(mass=0))["mass"]["psi"]
    run = cli(f"{command} --format json", code=3)
    (gate,) = run.json["gates"]
    assert gate == {"metric": "psi", "limit": 0.25, "value": psi, "passed": False, "side": "over"}
    assert "'mass'" in run.err
    cli(f"{command} --format markdown -o out.md --report out.html", code=3)
    assert all("Failed: " in Path(name).read_text() for name in ("out.md", "out.html"))
    assert "psi" in cli("drift model.joblib absent.csv --fail-over brier=0.1", code=2).err
    Path("nbcli.yaml").write_text("fail_over: [log_loss=9, psi=0.25]\n")
    cli("drift model.joblib new.csv", code=3)


def test_an_ignored_column_is_left_out_of_the_result_and_the_gate(cli):
    cli(f"train {saved(mixed(300).assign(note='x'))} --target y --model nb --ignore note")
    command = f"drift model.joblib {saved(mixed(300, seed=1).assign(f1='a'))} --fail-over psi=2"
    cli(command, code=3)
    found = cli(f"{command} --ignore f1 --ignore note --format json").json["features"]
    assert {feature["name"] for feature in found} == {"f0", "f2", "size", "mass"}
    assert "'mass'" in cli(f"{command} --ignore mas", code=1).err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_the_warning_names_what_drifted_and_nothing_else(cli, command):
    cli(f"train {saved(mixed(400, gaps=0.05).assign(empty=None))} --target y --model tan")
    new = mixed(200, seed=1, gaps=0.05)
    assert "drifted" not in cli(f"{command} model.joblib {saved(new)}").err
    err = cli(f"{command} model.joblib {saved(new.assign(size=new['size'] + 3, f2='a'))}").err
    (line,) = [line for line in err.splitlines() if "drifted" in line]
    assert ("'size'" in line, "'f2'" in line, "'mass'" in line) == (True, True, False)


def test_weights_and_alternating_rows_are_no_drift_in_a_sample(cli, monkeypatch):
    monkeypatch.setattr("nbcli.drift.monitor.MAX_ROWS_TO_WARN", 1000)
    labels = np.arange(4000) % 10 == 0
    frame = pd.DataFrame({"eye": ["L", "R"] * 2000, "x": np.where(labels, "a", "b")})
    saved(frame.assign(z=labels * 9 + np.arange(4000) % 7 / 7, w=labels * 8 + 1, y=labels))
    cli("train train.csv --model nb --weight w")
    assert "drifted" not in cli("evaluate model.joblib train.csv").err
    assert "rows were weighted" in cli("predict model.joblib train.csv --strict -o out.csv").err


def test_the_gaps_that_em_filled_in_are_no_drift(cli):
    frame = categories(600, gaps=0.5)
    cli(f"train {saved(frame)} --model tan --em")
    assert drifted(cli, frame) == set()
    assert drifted(cli, frame.assign(f0=frame.f0.ffill(), f1=frame.f1.ffill())) == {"f0", "f1"}


def test_the_training_rows_have_not_drifted_though_many_values_are_single(cli):
    codes = np.random.default_rng(0).integers(900, size=(2, 600)).astype(str).astype(object)
    frame = mixed(600).assign(shop="s" + codes[0], note="sent by van w" + codes[1])
    cli(f"train {saved(frame)} --target y --model nb --categorical shop --text note")
    assert [feature["psi"] for feature in by_name(cli, frame).values()] == pytest.approx([0] * 7)


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.joblib")), ids=lambda path: path.stem)
def test_a_released_file_finds_a_blanked_column(cli, path):
    rows = pd.read_csv(FORMAT_1 / "rows.csv", dtype=str, keep_default_na=False)
    rows = pd.concat([rows] * (200 // len(rows) + 1))
    name = min(by_name(cli, rows, path))
    found = by_name(cli, rows.assign(**{name: ""}), path)[name]
    assert (found["drifted"], found["change"].split()[0]) == (True, "(missing)")


def test_a_number_with_no_quantiles_is_judged_by_its_moments():
    rng = np.random.default_rng(0)
    frame = mixed(4000).assign(paid=rng.lognormal(7, 1.2, 4000))
    model = BayesClassifier("nb", target="y").fit(frame[:2000])
    model._fit.model.baseline.numbers.clear()
    new = frame[2000:]
    assert not model.drift(new).drifted.any()
    found = model.drift(new.assign(paid=0, size=new["size"] + 1.5, mass=np.nan))
    assert set(found[found.drifted & (found.kind == "feature")].name) == {"paid", "size", "mass"}


def test_python_and_csv_give_the_figures_of_the_json(cli):
    new = mixed(100, seed=1).assign(mass=0)
    model = BayesClassifier("nb", target="y").fit(mixed(200))
    model.save("model.joblib")
    expected = [feature["psi"] for feature in by_name(cli, new).values()]
    rows = cli("drift model.joblib new.csv --format csv").rows
    assert [float(row["psi"]) for row in rows[:-1]] == expected == list(model.drift(new).psi[:-1])
    assert (rows[0]["drifted"], rows[-1]["kind"]) == ("true", "prediction")


def payments(n, share, seed):
    """Fraud is plain from three measurements, so about as many rows are predicted to be it."""
    rng = np.random.default_rng(seed)
    is_fraud = np.arange(n) < share * n
    frame = pd.DataFrame((rng.normal(size=(n, 3)) + 3 * is_fraud[:, None]).round(2))
    return frame.add_prefix("x").assign(y=np.where(is_fraud, "fraud", "fine"))


def test_a_rare_class_that_grows_fivefold_is_drift_though_its_psi_is_small(cli):
    cli(f"train {saved(payments(4000, 0.01, 0))} --model nb")
    command = "drift model.joblib new.csv --format json --fail-over psi="
    saved(payments(800, 0.01, 1), "new.csv")
    assert not cli(f"{command}0.25").json["prediction"]["drifted"]
    saved(payments(800, 0.05, 1), "new.csv")
    run = cli(f"{command}0.25", code=3)
    assert (run.json["prediction"]["drifted"], run.json["prediction"]["psi"] < 0.1) == (True, True)
    assert "fraud rose from 1.0% to" in run.err
    assert run.json["gates"][0]["value"] == pytest.approx(0.25 * np.log2(5), abs=0.05)
    cli(f"{command}1")


def orders(start, days, seed, hours=(8, 20), lag=3, n=1500):
    """An order is late if it was placed after 17:00, or took over five days to ship."""
    rng = np.random.default_rng(seed)
    hour, lags = rng.uniform(*hours, n), rng.exponential(lag, n)
    placed = pd.Timestamp(start) + pd.to_timedelta(rng.integers(days, size=n) + hour / 24, "D")
    shipped = placed + pd.to_timedelta(lags, "D")
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(18_000, size=n), "D")
    is_late = ((hour > 17) | (lags > 5)) ^ (rng.random(n) < 0.05)
    times = {"placed": placed.floor("min"), "shipped": shipped.floor("min")}
    return pd.DataFrame(times | {"born": born, "y": is_late})


@pytest.mark.parametrize("model", ["nb", pytest.param("tan", marks=pytest.mark.slow), "auto"])
def test_next_month_passes_and_wrong_dates_do_not(cli, model):
    cli(f"train {saved(orders('2024-01-01', 366, 0))} --model {model}")
    january = orders("2025-01-01", 31, 1)
    assert drifted(cli, january) == drifted(cli, orders("2025-06-03", 1, 1)) == set()
    assert "drift" not in cli("predict model.joblib new.csv").err
    assert drifted(cli, january.assign(born=january.born - pd.Timedelta(days=9000))) == {"born"}
    for wrong in ("1970-01-01", "2099-01-01"):
        assert "placed" in drifted(cli, orders(wrong, 31, 1))
    assert "shipped" in drifted(cli, january.assign(shipped=january.shipped[::2]))
    # Only auto reads the hour, and the days between two dates.
    found = by_name(cli, orders("2025-01-01", 31, 1, hours=(0, 12)))["placed"]
    assert found["drifted"] == found["change"].startswith("hour of placed") == (model == "auto")
    found = by_name(cli, orders("2025-01-01", 31, 1, lag=9))["shipped"]
    assert found["drifted"] == (" − " in found["change"]) == (model == "auto")


def test_a_column_that_is_not_used_may_be_absent_and_is_never_warned_of(cli):
    noise, new = np.random.default_rng(5).random(400), mixed(400, seed=1)
    cli(f"train {saved(mixed(400).assign(noise=noise))} --target y --model scorecard")
    assert drifted(cli, new) == set()
    assert drifted(cli, new.assign(noise=noise + 1)) == {"noise"}
    cli("predict model.joblib new.csv --strict")
