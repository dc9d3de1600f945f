"""`export --to sql`, against `predict` in DuckDB, SQLite and PostgreSQL."""

import datetime
import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from engines import DIALECTS, cells_of, scored
from tables import categories, mixed, saved, stories

from nbcli import store
from nbcli.cells.keys import key
from nbcli.columns.categorical import CategoryReader
from nbcli.serving import sql
from nbcli.serving.sql import inputs, operations, query

TRAIN = mixed(120, gaps=0.1).join(categories(120, seed=5, gaps=0.1).f3)
NEW = mixed(40, seed=1, gaps=0.3).join(categories(40, seed=6, gaps=0.3).f3).drop(columns="y")
NEW.loc[:2, "f1"], NEW.loc[3] = "never seen", None


@pytest.fixture(params=DIALECTS)
def run(request, cli):
    """Export model.joblib, and give the query's result for some columns, and the notices."""

    def exported(columns, flags="", types=()):
        done = cli(f"export model.joblib --to sql --dialect {request.param} {flags}")
        return scored(request.param, request, done.out, columns, types=types), done.err

    exported.dialect = request.param
    return exported


def predicted(cli, columns, flags=""):
    saved(pd.DataFrame(columns, dtype=object).assign(so_no_row_is_blank=1), "new.csv")
    out = cli(f"predict model.joblib new.csv {flags}")
    return pd.read_csv(io.StringIO(out.out), dtype={"prediction": str}, keep_default_na=False)


def assert_agree(found, expected):
    assert list(found.columns) == list(expected.columns)
    assert found.prediction.tolist() == expected.prediction.tolist()
    figures = expected.select_dtypes("number").columns
    np.testing.assert_allclose(found[figures].astype(float), expected[figures], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "flags",
    [
        "nb",
        "nb --alpha 0 --numeric width --bins 30 --priors '{c0: 0, c1: 1, c2: 2}'",
        "spode --calibrate",
        "tan",
        "tan --alpha 0 --numeric gaussian --threshold '{c1: 0.2}'",
        "aode --priors uniform",
        "aode --alpha 0 --min-count 45",
        "kdb --costs '{c0: {c1: 5, ask: 0.2}, c1: {ask: 0.2}, c2: {ask: 0.3}}'",
        "grouped --groups f0,f1,size",
        "scorecard --pairs 2 --cuts '{mass: [20, 21, 22]}'",
        "bn --smoothing backoff --max-error 0.3",
    ],
)
def test_each_model_and_rule_gives_what_predict_gives(cli, run, flags):
    cli(f"train {saved(TRAIN)} --target y --model {flags}")
    assert_agree(run(cells_of(NEW))[0], predicted(cli, cells_of(NEW)))


@pytest.mark.parametrize(
    "flags",
    [
        "kdb",
        "kdb --alpha 0",
        "kdb --smoothing backoff",
        "grouped --groups f0,f1,size",
        "tan",
        "aode",
    ],
)
def test_a_table_that_is_too_large_to_write_out_is_looked_up_sparsely(cli, run, monkeypatch, flags):
    monkeypatch.setattr(operations, "MAX_DENSE_LINES", 0)
    monkeypatch.setattr(operations, "MAX_SPARSE_SHARE", 1)
    cli(f"train {saved(TRAIN)} --target y --model {flags}")
    assert_agree(run(cells_of(NEW))[0], predicted(cli, cells_of(NEW)))


@pytest.mark.parametrize(
    "model", ["spode --parent f1", "bn --edges '[[f1, f0], [f1, f2], [f0, f2]]'"]
)
def test_a_parent_that_costs_too_much_to_sum_out_gives_null(cli, run, monkeypatch, model):
    monkeypatch.setattr(sql, "EFFORTS", [0])
    monkeypatch.setattr(operations, "MAX_DENSE_LINES", 0)
    cli(f"train {saved(TRAIN)} --target y --model {model}")
    new = NEW.dropna(subset=["f0"])
    (found, notices), lacks = run(cells_of(new)), ~new.f1.isin(TRAIN.f1.dropna()).to_numpy()
    assert found.isna().all(axis=1).tolist() == lacks.tolist()
    assert_agree(found[~lacks], predicted(cli, cells_of(new))[~lacks])
    assert "'f1' is missing or unseen" in " ".join(notices.split())


@pytest.mark.parametrize(
    ("trained", "given"),
    [("--pairs 2", ""), ("--priors uniform --class c1", "--priors '{c0: 1, c1: 9}'")],
)
def test_a_scorecard_gives_its_score(cli, run, trained, given):
    two = mixed(600, gaps=0.1).join(categories(600, seed=5).f3).replace({"y": {"c2": "c1"}})
    cli(f"train {saved(two)} --target y --model scorecard {trained}")
    found, expected = run(cells_of(NEW), given)[0], predicted(cli, cells_of(NEW), given)
    assert_agree(found, expected)
    assert found.score.dtype.kind == "i" and found.score.nunique() > 10


def test_the_exported_points_add_up_to_a_row_s_score(cli):
    frame = categories(600, classes=2)
    cli(f"train {saved(frame)} --model scorecard")
    scores = [int(row["score"]) for row in cli("predict model.joblib train.csv").rows]
    base, *lines = cli("export model.joblib --to points").rows
    points = {(x["feature"], v): int(x["points"]) for x in lines for v in x["bin"].split(", ")}
    sums = [sum(points.get(cell, 0) for cell in row.items()) for row in frame.to_dict("records")]
    assert [int(base["points"]) + each for each in sums] == scores

    card = cli("export model.joblib --to points --format json").json
    in_json = [line["points"] for table in card["tables"] for line in table["lines"]]
    assert [card["base_points"], *in_json] == [int(x["points"]) for x in (base, *lines)]
    cli("export model.joblib --to points -o card.md")
    assert f"Start from {base['points']} points" in Path("card.md").read_text()


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--to points", 1, "--model scorecard"),
        ("--to points --priors uniform", 2, "--priors does not apply"),
        ("--to sql --format json", 2, "--format does not apply"),
        ("--to sql --table ''", 2, "--table cannot be"),
        ("--to sql -o model.joblib", 1, "would replace"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(cli, flags, code, words):
    cli("train play.csv --model nb")
    assert words in cli(f"export model.joblib {flags}", code=code).err


def test_the_rule_and_the_kept_columns_can_be_given_at_export(cli, run):
    cli(f"train {saved(TRAIN.assign(id=range(1000, 1120)))} --target y --model nb --keep id")
    new = cells_of(NEW.assign(id=range(40), prediction=7))
    flags = "--keep prediction --priors uniform --threshold '{c2: 0.1}' --missing b"
    assert_agree(run(new, flags)[0], predicted(cli, new, flags))


SPELLINGS = {
    "city": ["New York", "Zürich", "it's", "007"],
    "grade": ["1", "2", "3", "0.5"],
    "member": ["yes", "no", "no", "yes"],
}
SURE = {
    "city": ["NEW YORK", " new york ", "zürich", "Bern", "köln", "東京", "NA", "", "7", "8", "a1"],
    "grade": ["1.0", "2.00", "4", "-7", "2.5", "0.50", "n/a", "-999", "high"],
    "member": ["Yes", "TRUE", "0", "1.0", "maybe", "?", "2"],
}
DOUBTFUL = {
    "city": ["new  york", "ZÜRICH", "it’s", "Zu\u0308rich", "new\tyork", "07"],
    "grade": ["+1", "01", "1e0", "1,0", "0.5000000001", "2.000000"],
    "member": ["yes.", "'no'", "1,0", "1.000000"],
}


def test_a_spelling_is_read_as_predict_reads_it_or_else_gives_null(cli, run):
    train = pd.DataFrame({name: cells * 5 for name, cells in SPELLINGS.items()})
    cli(f"train {saved(train.assign(y=list('abbc') * 5))} --model nb --categorical grade,city")
    usual = {name: cells[0] for name, cells in SPELLINGS.items()}
    rows = [usual | {n: x} for kind in (SURE, DOUBTFUL) for n, cells in kind.items() for x in cells]
    new = cells_of(pd.DataFrame(rows))
    (found, notices), expected = run(new), predicted(cli, new)
    is_scored = found.prediction.notna()
    assert is_scored[: sum(map(len, SURE.values()))].all() and not is_scored.all()
    assert_agree(found[is_scored], expected[is_scored])
    assert "NULL where a value of 'city', 'grade'" in " ".join(notices.split())


VALUES = {
    "a": ["yes", "no"],
    "b": ["1", "2", "10", "0.5", "1000"],
    "c": ["007", "1.1", "1.10", "x."],
    "d": ["0", "1"],
    "e": ["Straße", "É", "NA", "a b", "'x'"],
    "f": ["$5", "$1,000"],
    "g": ["12%", "50%"],
    "h": ["-1", "16777217"],
}
PIECES = [*"0012579.,-+e %$'\"bTéÉax?k(\t", "12", "10", "999", "16777217"]
PIECES += ["yes", "No", "true", "na", "N/A", "stra", "ss"]


@pytest.mark.parametrize("flags", ["", "--case-sensitive", "--categorical b,c,d"])
def test_no_text_is_read_otherwise_than_by_its_column_s_reader(cli, flags):
    train = pd.DataFrame({name: (values * 20)[:40] for name, values in VALUES.items()})
    train = train.assign(b=train.b.replace("0.5", "few"), y=list("pq") * 20)
    cli(f"train {saved(train)} --model nb {flags}")
    model, rng = store.read(Path("model.joblib")).model, random.Random(0)
    cells = ["".join(rng.choices(PIECES, k=rng.randint(1, 4))) for _ in range(600)]
    wrappings = ["{}.", "'{}'", 'b"{}"', "{}.0", "0{}", " {} ", "'{}.0'", "{},00."]
    cells += [way.format(x) for way in wrappings for values in VALUES.values() for x in values]
    for j in model.schema.domain.of_kind("discrete"):
        column, built = model.schema.features[j], query.Query(sql.DIALECTS["sqlite"])
        reader = CategoryReader(column, (), model.schema.case_sensitive)
        code = inputs.Inputs(built, model, ()).category(j, (*range(1, column.size + 1), 0), -1)
        found = scored("sqlite", None, built.select("data", [("n", code)]), {column.name: cells}).n
        pairs = zip(cells, found)
        assert [x for x, n in pairs if not pd.isna(n) and n != reader.code(x) + 1] == []
        assert found.notna().any()


def test_a_fraction_is_the_percentage_that_training_had(cli, run):
    train = pd.DataFrame(
        {"rate": ["12%", "50%"] * 5, "share": range(5, 55, 5), "y": list("ab") * 5}
    )
    cli(f"train {saved(train.assign(share=train.share.astype(str) + '%'))} --model nb")
    new = {"rate": [0.12, 0.5, 0.3], "share": [0.07, 0.45, 0.3]}
    assert_agree(run(new)[0], predicted(cli, new))


def test_the_plain_characters_are_those_that_keys_only_lower():
    ranges = zip(inputs.PLAIN[3::3], inputs.PLAIN[5::3])
    text = "".join(chr(i) for low, high in ranges for i in range(ord(low), ord(high) + 1))
    assert key(text) == text == text.lower() and len(text) > 30_000


@pytest.mark.parametrize("model", ["nb", "nb --numeric quantile --cuts '{ratio: [0.1, 2.2]}'"])
def test_typed_columns_are_read_as_predict_reads_their_text(cli, run, model):
    rng, start = np.random.default_rng(0), datetime.datetime(2025, 3, 1)
    steps = [datetime.timedelta(seconds=int(n)) for n in rng.integers(1, 9_000_000, 60)]
    columns = {
        "day": [(start + step).date() for step in steps],
        "moment": [start + step / 8 for step in reversed(steps)],
        "hour": [(start + step).time() for step in steps],
        "flag": [bool(n) for n in rng.integers(2, size=60)],
        "level": rng.integers(3, size=60).tolist(),
        "count": rng.integers(50, size=60).tolist(),
        "single": rng.normal(size=60).round(3).tolist(),
        "ratio": rng.choice([0.1, 0.7, 2.2, 3.3], 60).tolist(),
    }
    train = pd.DataFrame(columns).assign(y=rng.choice(["a", "b"], 60), same="x")
    cli(f"train {saved(train)} --target y --categorical level --continuous moment --model {model}")
    new = {name: [None, *cells[:12]] for name, cells in columns.items()}
    new["count"][1], new["day"][2] = -999, datetime.date(9999, 12, 31)
    new["ratio"][1:] = np.float32(new["ratio"][1:]).tolist()
    found, _ = run(new, types={"single": "REAL", "level": "DECIMAL(5, 2)"})
    assert_agree(found, predicted(cli, new))


def test_a_number_that_predict_refuses_gives_null(cli, run):
    cli(f"train {saved(TRAIN[['size', 'y']])} --model nb")
    found, _ = run({"size": [8.5, float("inf"), 1e200, float("nan"), 1e9]})
    assert found.prediction.notna().tolist() == [True, False, False, True, True]
    found, _ = run({"size": ["8.5", "8,5", "heavy", "", None]})
    assert found.prediction.notna().tolist() == [True, False, False, True, True]


def test_a_column_that_the_table_lacks_is_an_error_in_the_engine(cli, run):
    cli(f"train {saved(TRAIN)} --target y --model nb")
    with pytest.raises(Exception, match="f1"):
        run(cells_of(NEW.drop(columns="f1")))


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("Sales.Leads", '"sales"."leads"'),
        ('"Sales"."new leads"', '"Sales"."new leads"'),
        ("new leads", '"new leads"'),
        ("select", '"select"'),
        ('x"; DROP TABLE y; --', '"x""; DROP TABLE y; --"'),
        ("f(1)", '"f(1)"'),
    ],
)
def test_a_table_s_name_is_only_ever_a_name(cli, given, written):
    cli("train play.csv --model nb")
    out = cli("export model.joblib --to sql --dialect postgresql --table", given).out
    assert f"FROM {written} AS source" in out


@pytest.mark.parametrize(
    ("frame", "model", "reason"),
    [
        (TRAIN, "auto", "auto is a weighted sum"),
        (TRAIN, "qda", "qda is not made of"),
        (stories(), "nb", "the words of 'story'"),
    ],
)
def test_a_model_that_sql_cannot_score_is_refused_with_the_reason(cli, frame, model, reason):
    cli(f"train {saved(frame)} --target y --model {model}")
    error = " ".join(cli("export model.joblib --to sql -o model.sql", code=1).err.split())
    assert all(part in error for part in (reason, "scorecard", "nbcli serve"))
    assert not Path("model.sql").exists()


def test_a_model_past_the_limit_is_refused(cli, monkeypatch):
    monkeypatch.setattr(query, "MAX_NUMBERS", 100)
    cli(f"train {saved(TRAIN)} --target y --model aode")
    assert "more than 100 numbers" in " ".join(
        cli("export model.joblib --to sql", code=1).err.split()
    )
