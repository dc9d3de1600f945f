"""BayesClassifier: its inputs, labels, decisions, batches and files."""

import copy
import doctest
import inspect
import json
import pickle
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tables
from conftest import ROOT
from scipy import sparse
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from nbcli import BayesClassifier, NbcliError, NbcliWarning, load, store
from nbcli.settings import TRAINING, declared

pytestmark = pytest.mark.usefixtures("cli")  # for its folder

# With equal priors, P(sun | first class) = 3/4 and P(sun | second class) = 2/4.
SKY = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain"]})
SUN = SKY[:1]


def sky(first="yes", second="no", **settings):
    return BayesClassifier("nb", **settings).fit(SKY, [first, first, second, second])


def split(frame):
    return frame.drop(columns="y"), frame["y"]


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-9)


def test_the_manual_runs():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert attempted and not failed


class TestKeywords:
    def test_they_are_the_training_settings(self):
        defaults = {name: declared()[name].default for name in TRAINING}
        parameters = inspect.signature(BayesClassifier).parameters
        assert {name: given.default for name, given in parameters.items()} == defaults
        assert BayesClassifier().get_params() == defaults

    def test_they_are_stored_unchanged_and_checked_in_fit(self):
        names = ["sky"]
        model = BayesClassifier("tna", categorical=names)
        assert model.get_params()["categorical"] is names
        assert repr(model) == "BayesClassifier(model='tna', categorical=['sky'])"
        with pytest.raises(NbcliError, match="Did you mean 'tan'"):
            model.fit(SKY, [0, 0, 1, 1])

    @pytest.mark.parametrize(("wrong", "right"), [("alpah", "alpha"), ("random_state", "seed")])
    def test_an_unknown_one_suggests_the_nearest(self, wrong, right):
        for take in (BayesClassifier, BayesClassifier().set_params):
            with pytest.raises(NbcliError, match=f"Did you mean '{right}'"):
                take(**{wrong: 1})


class TestTables:
    @pytest.mark.parametrize("name", tables.MODELS)
    def test_the_command_line_learns_the_same_model(self, cli, name):
        cli(f"train {tables.saved(tables.mixed(gaps=0.1))} --model {name}")
        X, y = split(pd.read_csv("train.csv"))
        model = BayesClassifier(name).fit(X, y)
        assert model.predict_proba(X) == close(cli("predict model.joblib train.csv").posteriors)

    def test_typed_columns_are_read_as_their_file_is(self, cli):
        rng, (X, y) = np.random.default_rng(0), split(tables.stories(60))
        X["kind"] = pd.Categorical(rng.choice(["a", "b", None], 60))
        X["visits"] = pd.array(rng.choice([1, 2, 5, 9, None], 60), "Int64")
        X["member"] = pd.array(rng.choice([True, False, None], 60), "boolean")
        X["share"] = rng.random(60).astype("float32")
        X["since"] = pd.to_datetime(rng.integers(400, size=60), unit="D").where(X.share > 0.1)
        X["id"] = range(60)
        model = BayesClassifier("nb").fit(X, y)
        cli(f"train {tables.saved(X.assign(y=y))} --model nb")
        assert model.predict_proba(X) == close(cli("predict model.joblib train.csv").posteriors)
        assert dict(model.explain()[["feature", "type"]].values) == {
            "story": "text", "kind": "categorical", "visits": "numeric", "member": "categorical",
            "share": "numeric", "since": "date",
        }  # fmt: skip

    def test_columns_match_by_name_or_else_by_position(self):
        X, y = split(tables.mixed())
        model = BayesClassifier("tan").fit(X, y)
        expected = model.predict_proba(X)
        assert model.feature_names_in_.tolist() == list(X) and model.n_features_in_ == 5
        for form in (
            X[X.columns[::-1]].assign(extra=1),
            X.to_numpy(),
            X.to_numpy().tolist(),
            X.to_dict("list"),
            X.to_dict("records"),
            pa.table(X.to_dict("list")),
        ):
            assert model.predict_proba(form) == close(expected)
        with pytest.raises(NbcliError, match="no column 'size'"):
            model.predict(X.drop(columns="size"))

        model.fit(X.to_numpy(), y)
        assert not hasattr(model, "feature_names_in_")
        assert model.predict_proba(X) == close(expected)

    def test_an_arrays_columns_are_named_by_number_and_are_never_ids(self):
        X = np.column_stack([np.arange(30), np.arange(30) % 3])
        features = BayesClassifier("nb", categorical=[1]).fit(X, X[:, 0] > 9).explain()
        assert dict(features[["feature", "type"]].values) == {"0": "numeric", "1": "categorical"}

    def test_sparse_counts_agree_with_scikit_learn(self):
        X, y = sparse.csr_array(np.random.default_rng(0).poisson(0.4, (40, 12))), np.arange(40) % 3
        model = BayesClassifier("multinomial", prior_alpha=0).fit(X, y)
        assert model.predict_proba(X) == close(MultinomialNB().fit(X, y).predict_proba(X))

    def test_the_target_may_be_a_column(self):
        frame = SKY.assign(Play=[1, 1, 0, 0])[["Play", "sky"]]
        model = BayesClassifier("nb", target="play").fit(frame)
        assert model.feature_names_in_.tolist() == ["sky"]
        assert model.predict([["sun"]]).tolist() == [1]
        assert model.score(frame) == 3 / 4

    def test_the_target_may_be_a_column_of_an_array(self):
        rows = SKY.assign(y=[1, 1, 0, 0])[["y", "sky"]].to_numpy()
        model = BayesClassifier("nb", target=0).fit(rows)
        assert model.predict(rows[:, 1:]).tolist() == [1, 1, 1, 0] and model.score(rows) == 3 / 4

    def test_a_feature_may_have_the_name_of_y(self):
        model = BayesClassifier("nb").fit(SKY, pd.Series([1, 1, 0, 0], [9, 8, 7, 6], name="sky"))
        assert model.predict_proba(SUN) == close([[2 / 5, 3 / 5]])

    def test_a_weight_counts_its_row_that_often(self, cli):
        model = BayesClassifier("nb").fit(SKY[1:], ["yes", "no", "no"], sample_weight=[2, 1, 1])
        assert model.predict_proba(SUN) == close([[2 / 5, 3 / 5]])
        assert model.score(SKY, ["yes", "yes", "no", "no"], sample_weight=[1, 1, 2, 4]) == 6 / 8
        model.save("model.joblib")
        cli("update model.joblib -", stdin="sky,target\nrain,no\n")  # asks for no weights

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ((SKY,), "Pass y, or name a column"),
            ((SKY, [0, 1]), "X has 4 rows, but y has 2"),
            ((SKY, np.eye(4)), "1d array"),
            ((SKY, [1, 1, 1, 1]), "only one class"),
            ((SKY, [None] * 4), "empty in every row"),
            ((SKY, [[1], [1, 2], [2], [2]]), "Unknown label type"),
            ((SKY, [0, 0, 1, 1], [1, -1, 1, 1]), "negative"),
            ((SKY, [0, 0, 1, 1], list("abcd")), "only numbers"),
            ((np.arange(4.0), [0, 0, 1, 1]), "Reshape your data"),
            (("play.csv", [0, 1]), "pd.read_csv"),
            (({"a": [1, 2], "b": [1]}, [0, 1]), "not a table"),
            ((SKY[["sky", "sky"]], [0, 0, 1, 1]), "repeats the name"),
        ],
    )
    def test_bad_input_is_named(self, arguments, message):
        with pytest.raises(NbcliError, match=message):
            BayesClassifier("nb").fit(*arguments)

    def test_an_unseen_value_warns(self):
        with pytest.warns(NbcliWarning) as caught:
            assert sky().predict_proba([["snow"]]) == close([[1 / 2, 1 / 2]])
        assert "'snow'" in str(caught[0].message)


class TestLabels:
    @pytest.mark.parametrize(
        "pair",
        [
            np.array([10, 9]),
            np.array([-1, 1], "int8"),
            np.array([2**63 + 1, 2**63], "uint64"),
            np.array([True, False]),
            np.array([1.0, 0.0]),
            np.array([0.1, 1e-7], "float32"),
            np.array(["10", "9"]),
            np.array([" b", "cafe\u0301"], object),
            np.array(["2025-03-04", "2024-01-01"], "datetime64[s]"),
            pd.Categorical([7, 3], categories=[7, 5, 3]),
            pd.Categorical(["b", "a"], categories=["b", "a"], ordered=True),
            pd.array([2, 1], "Int64"),
            pd.array([True, False], "boolean"),
            pd.array(["b", "a"], "string"),
        ],
        ids=lambda pair: str(pair.dtype),
    )
    def test_they_come_back_as_they_came(self, pair):
        y, plain = pair[[0, 0, 1, 1]], np.asarray(pair)
        fitted = BayesClassifier("nb").fit(SKY, y)
        fitted.save("model.joblib")
        for model in (fitted, load("model.joblib")):
            assert model.classes_.tolist() == np.unique(plain).tolist()
            assert model.predict(SKY).tolist() == plain[[0, 0, 0, 1]].tolist()
            assert model.predict(SKY).dtype == model.classes_.dtype == plain.dtype
            assert model.predict_proba(SUN)[0] == close(np.array([3, 2])[plain.argsort()] / 5)
            assert model.score(SKY, y) == 3 / 4

    def test_a_missing_one_skips_its_row(self):
        X, y = pd.concat([SKY, SKY[:2]]), [1, 1, 0, 0, None, np.nan]
        with pytest.warns(NbcliWarning, match="skipped 2 rows"):
            model = BayesClassifier("nb").fit(X, y)
        assert model.classes_.dtype == int
        assert model.predict_proba(SUN) == close([[2 / 5, 3 / 5]])
        assert model.score(X, y) == 3 / 4

    def test_em_learns_from_rows_without_one(self, cli):
        frame = tables.categories()
        frame.loc[40:, "y"] = None
        cli(f"train {tables.saved(frame)} --model nb --em")
        model = BayesClassifier("nb", em=True).fit(*split(frame))
        assert model.predict_proba(frame) == close(cli("predict model.joblib train.csv").posteriors)

    def test_latent_classes_need_none(self):
        X = np.array([["a"] * 3, ["b"] * 3]).repeat(10, axis=0)
        model = BayesClassifier("nb", classes=2).fit(X)
        found = model.predict(X)
        assert set(found[:10]) | set(found[10:]) == {"1", "2"} and found[0] != found[-1]
        with pytest.raises(NbcliError, match="cannot be updated"):
            model.partial_fit(X)

    def test_letter_case_merges_them_unless_it_is_meant(self):
        y = ["a", "A", "b", "b"]
        with pytest.warns(NbcliWarning, match="'a' and 'A'"):
            assert len(BayesClassifier("nb").fit(SKY, y).classes_) == 2
        model = BayesClassifier("nb", case_sensitive=True).fit(SKY, y)
        assert model.classes_.tolist() == ["A", "a", "b"]

    @pytest.mark.parametrize(
        ("label", "classes"),
        [("1.0", [0, 1]), ("7", [0, 1, 7]), ("0.5", [0.0, 0.5, 1.0]), ("odd", ["0", "1", "odd"])],
    )
    def test_the_command_line_may_add_one(self, cli, label, classes):
        sky(1, 0).save("model.joblib")
        cli("update model.joblib -", stdin=f"sky,target\nrain,{label}\n")
        assert repr(load("model.joblib").classes_.tolist()) == repr(classes)

    def test_those_of_the_command_line_are_text_and_match_numbers(self, cli):
        frame = SKY.assign(y=[10.0, 10.0, 9.0, 9.0])
        cli(f"train {tables.saved(frame)} --model nb")
        model = load("model.joblib")
        assert model.predict_proba(SUN) == close([[3 / 5, 2 / 5]])
        assert model.score(frame) == 3 / 4
        assert model.partial_fit(frame).classes_.tolist() == ["10.0", "9.0"]


_TIMES = pd.to_datetime(["2025-01-04 00:00", "2025-07-04 09:30"]).repeat(2)


@pytest.mark.parametrize(
    "y",
    [
        pd.cut([1, 2, 30, 40], 2),
        pd.Series(pd.cut([1, 2, 11, 12], [-10, 9, 100], right=False)),
        pd.cut([1, 2, 11, 12], [-np.inf, 9, np.inf]),
        pd.cut(_TIMES, 2),
        _TIMES.tz_localize("Europe/Paris"),
        pd.Series(_TIMES.tz_localize("dateutil/Asia/Tokyo")),
        pd.Series(_TIMES.tz_localize("UTC")).astype("category"),
        _TIMES.to_period("M"),
        _TIMES.date,
        pd.to_timedelta([1, 1, 20, 20], "h"),
        pl.Series("label", ["b", "b", "a", "a"]),
        pl.Series([3, 3, 10, 10]),
        pl.Series([True, True, False, False]),
        pl.Series(["b", "b", "a", "a"], dtype=pl.Categorical),
        pl.Series(_TIMES).dt.replace_time_zone("Europe/Paris"),
        pa.chunked_array([[3, 3], [10, 10]]),
    ],
)
def test_labels_from_other_libraries_come_back_as_they_were(y, tmp_path):
    X, expected = [["a"], ["a"], ["b"], ["b"]], y.to_pylist() if hasattr(y, "chunks") else list(y)
    BayesClassifier("nb").fit(X, y).partial_fit(X, y).save(tmp_path / "model.joblib")
    model = load(tmp_path / "model.joblib")
    assert model.predict(X).tolist() == expected
    assert (model.classes_.tolist(), model.score(X, y)) == (sorted(set(expected)), 1)


def test_em_picks_the_model_that_the_flag_picks(cli):
    frame = tables.categories(60)
    frame.loc[::3, "y"] = None
    found = BayesClassifier(em=True, target="y").fit(frame).predict_proba(frame)
    assert found == pytest.approx(tables.posteriors(cli, frame, frame, "--em"))


def test_contradictory_keywords_are_refused_as_flags_are():
    with pytest.raises(NbcliError, match="--costs and --threshold"):
        BayesClassifier(costs={0: {1: 2}}, threshold={1: 0.3}).fit(SKY, [0, 0, 1, 1])


def test_a_first_batch_that_leaves_auto_naive_is_warned_of():
    with pytest.warns(NbcliWarning, match="stays so.*larger batch"):
        BayesClassifier(target="y").partial_fit(tables.categories(19))


class TestDecisions:
    @pytest.mark.parametrize(("yes", "no"), [("yes", "no"), (1, 0), (1.0, 0.0), (True, False)])
    def test_costs_and_priors_need_no_retraining(self, yes, no):
        model = sky(yes, no)
        # Deciding yes risks 2/5 · 2, and deciding no risks 3/5.
        assert model.set_params(costs={no: {yes: 2}}).predict(SUN).tolist() == [no]
        model.set_params(costs=None, priors={yes: 0.8, no: 0.2})
        assert model.predict(SUN).tolist() == [yes]
        assert model.predict_proba(SUN) == close([[0.1 / 0.7, 0.6 / 0.7]])

    def test_a_frame_of_costs_has_the_true_classes_as_rows(self):
        assert sky(1, 0, costs=pd.DataFrame([[0, 2], [1, 0]])).predict(SUN).tolist() == [0]

    def test_costs_from_training_can_be_taken_away(self):
        model = sky(costs={"no": {"yes": 2}})
        assert model.predict(SUN).tolist() == ["no"]
        assert model.set_params(costs=None).predict(SUN).tolist() == ["yes"]

    @pytest.mark.parametrize("other", ["review", -1])
    def test_a_decision_may_be_no_class(self, other):
        # The likeliest class risks 2/5 under sun, and 1/3 under rain.
        model = sky(1, 0, costs={0: {other: 0.35}, 1: {other: 0.35}})
        assert model.predict(SKY).tolist() == [other, other, other, 0]
        assert model.classes_.tolist() == [0, 1]
        assert model.score(SKY, [1, 1, 0, 0]) == 1 / 4

    def test_log_posteriors_do_not_underflow(self):
        X, y = np.array([[-1.0], [0], [1], [9], [10], [11]]), [0, 0, 0, 1, 1, 1]
        expected = GaussianNB(var_smoothing=0).fit(X, y).predict_log_proba([[500], [5]])
        found = BayesClassifier("nb").fit(X, y).predict_log_proba([[500], [5]])
        assert expected.min() < -1000 and found == pytest.approx(expected, rel=1e-5)


class TestExplanations:
    @pytest.mark.parametrize("name", ["auto", "tan", "aode", "qda", "complement"])
    def test_the_terms_add_up(self, name):
        X, y = split(tables.mixed(gaps=0.1))
        y = y.map({"c0": "10", "c1": "9", "c2": "8"})
        model = BayesClassifier(name, priors="uniform").fit(X, y)
        terms = model.explain(X[:9])
        assert list(terms) == ["row", "term", "value", "given", "log_10", "log_8", "log_9"]
        scores = terms.groupby("row")[list(terms)[4:]].sum()
        assert scores.index.tolist() == list(range(1, 10))
        assert softmax(scores.to_numpy(), axis=1) == close(model.predict_proba(X[:9]))

    def test_they_name_the_parents(self):
        X = SKY.assign(wind=["low", "high", "low", "low"])
        model = BayesClassifier("tan", root="sky").fit(X, ["yes", "yes", "no", "no"])
        wind = model.explain(X[:1]).set_index("term").loc["wind"]
        assert (wind["value"], wind["given"]) == ("low", {"sky": "sun"})
        assert [wind["log_no"], wind["log_yes"]] == close(np.log([2 / 3, 2 / 4]))
        assert dict(model.explain()[["feature", "parents"]].values) == {"sky": (), "wind": ("sky",)}


class TestBatches:
    @pytest.mark.parametrize("size", [1, 2, 25])
    def test_they_add_up_to_the_whole_table(self, size):
        X, y = split(tables.mixed(40).sort_values("y"))
        X["age"], weights = np.arange(40) % 7 + 30, np.arange(40) % 3 + 1
        X.iloc[0, 1] = np.nan
        model = BayesClassifier("nb")
        for rows in (slice(start, start + size) for start in range(0, 40, size)):
            model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
        whole = BayesClassifier("nb").fit(X, y, sample_weight=weights)
        assert model.predict_proba(X) == close(whole.predict_proba(X))

    @pytest.mark.parametrize("name", tables.MODELS)
    def test_the_first_may_have_one_class(self, name):
        X, y = split(tables.mixed(60).sort_values("y"))
        model = BayesClassifier(name).partial_fit(X[:2], y[:2])
        assert copy.copy(model).predict(X[:2]).tolist() == ["c0", "c0"]
        assert copy.copy(model.partial_fit(X[2:], y[2:])).classes_.tolist() == ["c0", "c1", "c2"]

    def test_classes_may_be_named_before_they_come(self):
        model = BayesClassifier("nb").partial_fit(SKY[2:], [1, 1], classes=[0, 1, 2])
        assert model.classes_.tolist() == [0, 1, 2]
        assert model.predict_proba(SUN) == close([[1 / 5, 3 / 5, 1 / 5]])

    def test_a_new_class_takes_its_share_of_given_priors(self):
        model = BayesClassifier("nb", priors={0: 3, 1: 1}).fit(SKY, [0, 0, 1, 1])
        with pytest.warns(NbcliWarning, match="share of the rows"):
            model.partial_fit(SKY[:1], [2])
        with pytest.warns(NbcliWarning, match="no usable values"):
            found = copy.copy(model).predict_proba(pd.DataFrame({"sky": [None]}))
        assert found == close([[0.6, 0.2, 0.2]])

    def test_a_declared_category_stays_one(self):
        X = pd.DataFrame({"grade_a": [1.5, 2.5], "flag": [0, 1], "size": [1.5, 2.5]})
        model = BayesClassifier("nb", categorical="grade_*").partial_fit(X, [0, 1])
        assert model.explain().query("type == 'numeric'")["feature"].tolist() == ["size"]

    def test_a_bad_batch_changes_nothing(self):
        model = sky()
        with pytest.raises(NbcliError):
            model.partial_fit(pd.DataFrame({"wind": ["low"]}), ["maybe"])
        assert model.predict_proba(SUN) == close([[2 / 5, 3 / 5]])


class Wary(BayesClassifier):
    pass


class TestFiles:
    def test_joblib_loads_a_model_of_the_command_line(self, cli):
        cli("train play.csv --model tan --alpha 2 --encoding latin-1")
        model = joblib.load("model.joblib")
        assert repr(model) == "BayesClassifier(model='tan', alpha=2.0)"
        expected = cli("predict model.joblib new.csv").posteriors
        assert model.predict_proba(pd.read_csv("new.csv")) == close(expected)

    @pytest.mark.parametrize("write", [BayesClassifier.save, joblib.dump])
    def test_the_command_line_opens_a_model_from_python(self, cli, write):
        write(sky(1, 0).set_params(costs={0: {1: 2}}), "model.joblib")
        run = cli("predict model.joblib -", stdin="sky\nsun\n")
        assert run.rows[0]["prediction"] == "0" and run.posteriors == close([[2 / 5, 3 / 5]])

    @pytest.mark.parametrize("copied", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
    def test_a_copy_keeps_its_keywords_and_its_class(self, copied):
        assert copied(BayesClassifier(alpha="wrong")).alpha == "wrong"
        model = copied(sky(1, 0, jobs=1).set_params(alpha=9))
        assert (model.alpha, model.jobs) == (9, 1)
        assert model.predict_proba(SUN) == close([[2 / 5, 3 / 5]])
        wary = copied(Wary("nb").fit(SKY, [1, 1, 0, 0]))
        assert type(wary) is Wary and wary.predict(SUN).tolist() == [1]

    def test_a_file_keeps_no_scheduler(self):
        sky().set_params(scheduler="local").save("model.joblib")
        assert load("model.joblib").scheduler is None

    def test_load_refuses_other_pickles_and_damage(self):
        joblib.dump({"model": sky()}, "other.joblib")
        with pytest.raises(NbcliError, match="not an nbcli model file"):
            load("other.joblib")
        sky().save(path := Path("model.joblib"))
        store.save(replace(store.read(path), python={"labels": {"dtype": "?!"}}), path)
        with pytest.raises(NbcliError, match="damaged"):
            load(path)


def test_python_needs_no_scikit_learn_and_the_command_line_no_pandas():
    sky(1, 0).save("model.joblib")
    Path("sun.csv").write_text("sky\nsun\n")
    script = """if True:
        import json, sys
        from nbcli.cli.app import make_app
        for command in ("predict model.joblib sun.csv -o out.csv", "train play.csv"):
            make_app()(command.split(), standalone_mode=False)
        imported = [name for name in ("pandas", "sklearn") if name in sys.modules]
        sys.modules["sklearn"] = None
        import nbcli
        model = nbcli.BayesClassifier("nb")
        try:
            model.predict([["a"]])
        except nbcli.NbcliError as error:
            found = model.fit([["a"], ["b"]], [[3], [4]]).predict([["b"]]).tolist()
            print(json.dumps([imported, "not fitted" in str(error), found]))
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not run.returncode, run.stderr
    assert json.loads(run.stdout.splitlines()[-1]) == [[], True, [4]]
