"""Reasons, lists of the likeliest rows, and the explanation of one row."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import MODELS, categories, mixed, saved

import nbcli
from nbcli import store
from nbcli.core.rows import Rows
from nbcli.explaining.fields import Layout, prediction_records
from nbcli.explaining.listing import Request
from nbcli.learning.policy import Policy


def reasons(line):
    names = [name for name in line if name.startswith("reason_") and "weight" not in name]
    return [(line[name], float(line[f"{name}_weight"])) for name in names if line[name]]


@pytest.fixture
def customers(cli):
    frame = mixed(200)
    frame.insert(0, "customer_id", [f"C{number:04}" for number in range(200)])
    cli(f"train {saved(frame)} --model tan")
    return frame


def test_reasons_are_the_textbooks_ratios_and_none_speaks_against(cli):
    """Of Mitchell's 5 No and 9 Yes days, 3 and 2 are sunny, 3 and 3 windy, 4 and 3 humid."""
    cli("train play.csv --model nb --alpha 0")
    for_no = cli("predict model.joblib new.csv --reasons 4").rows[0]
    assert reasons(for_no) == [
        ("Outlook = Sunny", pytest.approx(math.log(3 / 5 / (2 / 9)))),
        ("Humidity = High", pytest.approx(math.log(4 / 5 / (3 / 9)))),
        ("Wind = Strong", pytest.approx(math.log(3 / 5 / (3 / 9)))),
    ]
    assert (for_no["reason_4"], for_no["reason_4_weight"]) == ("", "")
    for_yes = cli("predict model.joblib new.csv --reasons 4 --class yes").rows[0]
    assert reasons(for_yes) == [("Temperature = Cool", pytest.approx(math.log(3 / 9 / (1 / 5))))]


@pytest.mark.parametrize("model", [name for name in MODELS if name != "scorecard"])
def test_reasons_are_the_largest_terms_of_explain(cli, model):
    cli(f"train {saved(categories(classes=2, columns=5))} --model {model}")
    test = saved(categories(20, seed=1, classes=2, columns=5), "test.csv")
    explained = cli(f"explain model.joblib {test} --format json").json["rows"]
    for row, line in zip(explained, cli(f"predict model.joblib {test} --reasons 2").rows):
        sign = 1 if line["prediction"] == "c1" else -1
        leads = {
            f"{term['name']} = {term['value']}": sign * (term["log"]["c1"] - term["log"]["c0"])
            for term in row["terms"]
            if term["value"]
        }
        strongest = sorted((lead for lead in leads.values() if lead > 1e-9), reverse=True)[:2]
        assert [weight for _, weight in reasons(line)] == pytest.approx(strongest)
        assert [leads[text] for text, _ in reasons(line)] == pytest.approx(strongest)


def test_among_three_classes_a_reason_must_also_beat_the_runner_up(cli):
    """x = u is commoner in a than in the other classes together, but commoner still in b."""
    cells = {"a": ("uuuv", "ssss"), "b": ("uuuu", "sstt"), "c": ("vvvv", "tttt")}
    rows = [(x, z, y) for y, columns in cells.items() for x, z in zip(*columns)]
    cli(f"train {saved(pd.DataFrame(rows, columns=['x', 'z', 'y']))} --model nb")
    line = cli("predict model.joblib train.csv --reasons 2").rows[0]
    lead = math.log(5 / 6) - (math.log(3 / 6) + math.log(1 / 6)) / 2
    assert (line["prediction"], reasons(line)) == ("a", [("z = s", pytest.approx(lead))])


def test_a_texts_reasons_are_words(cli):
    Path("a.csv").write_text("note,y\nwin win cash,spam\nlunch at noon,ham\n")
    Path("b.csv").write_text("note\nCash for lunch? Win!\n")
    cli("train a.csv --model multinomial --text note")
    assert reasons(cli("predict model.joblib b.csv --reasons 3").rows[0]) == [
        ("note = win", pytest.approx(math.log(3))),
        ("note = cash", pytest.approx(math.log(2))),
    ]


def test_values_stay_as_typed_and_stay_text_in_a_spreadsheet(cli):
    rows = ["1.50,Red,a", "1.60,Red,a", "1.70,Red,a", "9.10,blue,b", "9.20,blue,b", "9.30,blue,b"]
    Path("a.csv").write_text("\n".join(["=size,colour,y", *rows]))
    Path("b.csv").write_text("=size,colour\n1.50,RED\n")
    cli("train a.csv --model nb")
    line = cli("predict model.joblib b.csv --reasons 2").rows[0]
    assert [text for text, _ in reasons(line)] == ["'=size = 1.50", "colour = RED"]


def test_the_top_rows_are_the_first_of_all_rows_sorted(cli, customers):
    """The rows are spread over several files, so that the best of each batch must be joined."""
    files = [
        saved(customers[start : start + 50], f"part{start}.csv") for start in (0, 50, 100, 150)
    ]
    flags = f"{' '.join(files)} --reasons 2 --class c1"
    every = cli(f"predict model.joblib {flags}").rows
    order = sorted(range(200), key=lambda i: -float(every[i]["p_c1"]))
    expected = [{"row": str(i + 1)} | every[i] for i in order]
    assert cli(f"predict model.joblib {flags} --top 30").rows == expected[:30]
    assert cli(f"predict model.joblib {flags} --top 999").rows == expected


def test_python_json_and_markdown_give_the_list_of_the_csv(cli, customers):
    command = "predict model.joblib train.csv --class c1 --top 5 --reasons 2"
    cli(f"{command} -o list.csv")
    written = pd.read_csv("list.csv")
    found = nbcli.load("model.joblib").predictions(customers, class_="c1", top=5, reasons=2)
    assert found.index.tolist() == (written.row - 1).tolist()
    pd.testing.assert_frame_equal(found.reset_index(drop=True), written, check_dtype=False)
    first = cli(f"{command} --format json").json["rows"][0]
    assert (first["row"], first["kept"]) == (
        written.row[0],
        {"customer_id": written.customer_id[0]},
    )
    assert first["reason_1_weight"] == pytest.approx(written.reason_1_weight[0])
    assert written.reason_1[0] in cli(f"{command} --format markdown").out


def test_an_id_picks_its_row_and_the_csv_carries_it(cli, customers):
    lines = cli("explain model.joblib train.csv --id C0041 --format csv").rows
    assert lines == cli("explain model.joblib train.csv --row 42 --format csv").rows
    predicted = cli("predict model.joblib train.csv").rows[41]
    assert (lines[0]["customer_id"], lines[0]["prediction"]) == ("C0041", predicted["prediction"])
    assert float(lines[0]["p_c1"]) == pytest.approx(float(predicted["p_c1"]))
    rows = cli("explain model.joblib train.csv --row 1,3-4 --format json").json["rows"]
    assert [row["kept"]["customer_id"] for row in rows] == ["C0000", "C0002", "C0003"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("explain --id C0041x", "has 'C0041x' in 'customer_id'. The nearest: 'C0041'"),
        ("explain --id c0 --keep y", "--id 'c0' matches"),
        ("explain --row 1 --class c11", "'c11', which is not a class of 'y'. Did you mean 'c1'"),
        ("explain --row 201", "There is no row 201"),
        ("predict --reasons 1 --class c11", "Did you mean 'c1'"),
    ],
)
def test_bad_input_gets_one_line(cli, customers, command, message):
    name, _, flags = command.partition(" ")
    run = cli(f"{name} model.joblib train.csv {flags}", code=1)
    (line,) = run.err.splitlines()
    assert (message in line, run.out) == (True, "")


def test_a_change_is_shown_before_and_after(cli):
    """No has 18/875 and Yes 1/189 on a sunny day. Rain makes 3/5 into 2/5, and 2/9 into 3/9."""
    cli("train play.csv --model nb --alpha 0")
    command = "explain model.joblib new.csv --row 1 --set Outlook=Rain"
    before, after = 18 / 875 / (18 / 875 + 1 / 189), 12 / 875 / (12 / 875 + 1 / 126)
    (row,) = cli(f"{command} --format json").json["rows"]
    found = row["before"]["posterior"]["No"], row["posterior"]["No"]
    assert found == pytest.approx((before, after))
    assert f"probability of No {before:.4f} {after:.4f}" in " ".join(cli(command).out.split())


def test_one_class_keeps_its_side_of_the_bars(cli):
    cli("train play.csv --model nb")
    out = cli("explain model.joblib play.csv --row 1,3").out
    assert ("Row 1: No" in out, "Row 3: Yes" in out, out.count("No│Yes")) == (True, True, 2)


def test_the_working_has_mitchells_fractions(cli):
    cli("train play.csv --model nb --alpha 0")
    out = " ".join(cli("explain model.joblib new.csv --row 1 --working").out.split())
    for step in ("P(Play) 5/14 9/14", "Sunny | Play) 3/5 2/9", "product 0.02057 0.005291"):
        assert step in out
    cli("train play.csv --model nb")
    assert "(2+1)/(9+3) = 3/12" in cli("explain model.joblib new.csv --row 1 --working").out


@pytest.mark.parametrize("model", ["nb", "spode", "tan", "aode", "kdb", "grouped", "bn"])
def test_the_fractions_of_the_working_multiply_to_the_posterior(cli, model):
    cli(f"train play.csv --model {model}")
    fitted, day = nbcli.load("model.joblib"), pd.read_csv("new.csv")[:1]
    cli("explain model.joblib new.csv --row 1 --working -o steps.csv")
    for steps in fitted.explain(day, working=True), pd.read_csv("steps.csv"):
        factors = steps[steps.working.fillna("") != ""]
        shares = factors.working.map(lambda text: Fraction(text.split(" = ")[-2]))
        products = shares.groupby([factors["class"], factors.network], dropna=False).prod()
        joint = products.groupby("class").sum().to_numpy(float)
        assert joint / joint.sum() == pytest.approx(fitted.predict_proba(day)[0])


@pytest.mark.parametrize("flags", ["--model nb --alpha 0", "--model nb --calibrate"])
def test_records_are_the_elements_that_predict_writes(cli, flags):
    cli(f"train play.csv --keep Wind {flags} --costs", "{No: {Yes: 2}}")
    expected = cli("predict model.joblib play.csv --scores --reasons 4 --format json").json["rows"]
    model = store.read(Path("model.joblib")).model
    layout = Layout.of(model, Policy.for_model(model), Request(["Wind"], 4, scores=True))
    cells = pd.read_csv("play.csv").to_dict("records")
    codes = [[c.values.index(row[c.name]) for row in cells] for c in model.schema.features]
    rows = Rows(tuple(np.array(codes)), np.full(len(cells), -1))
    assert prediction_records(model, layout, rows, cells) == expected


def test_a_reason_that_rests_on_an_unseen_value_says_so(cli):
    """A blank shop marks the class in training, and a new shop is scored as a blank one."""
    rng = np.random.default_rng(0)
    labels = rng.random(600) < 0.3
    shops = np.where(labels ^ (rng.random(600) < 0.1), None, rng.choice(["north", "south"], 600))
    cli(f"train {saved(pd.DataFrame({'shop': shops, 'x': rng.random(600), 'y': labels}))}")
    saved(pd.DataFrame({"shop": ["east", None, "NULL", "north"], "x": 0.5}), "new.csv")
    found = [row["reason_1"] for row in cli("predict model.joblib new.csv --reasons 1").rows]
    values = ["east (not seen in training)", "(missing)", "(missing)", "north"]
    assert found == [f"shop = {value}" for value in values]


def test_flags_with_no_effect_are_named_in_the_same_order_on_every_run(cli):
    cli("train play.csv --model nb")
    flags = "--decimal . --keep Wind --missing x --priors uniform --threshold Yes=0.4"
    warnings = cli(f"explain model.joblib {flags}").err.splitlines()
    assert [line.split()[1] for line in warnings] == flags.split()[::2]
