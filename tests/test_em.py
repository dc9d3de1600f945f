"""Expectation maximisation."""

import itertools

import numpy as np
import oracle
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture
from tables import categories, mixed, posteriors, saved, stories


def two_classes(n, seed, numbers):
    """A known naive Bayes model."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    if numbers:
        cells = rng.normal(size=(n, 5)) + labels[:, None]
    else:
        cells = np.where(rng.random((n, 8)) < 0.25 + 0.5 * labels[:, None], "on", "off")
    return pd.DataFrame(cells).add_prefix("f").assign(y=np.array(["a", "b"])[labels])


def few_labels(frame, each=2):
    return frame.assign(y=frame.y.where(frame.groupby("y").cumcount() < each))


def accuracy(cli, train, test, flags):
    return (
        np.array(["a", "b"])[posteriors(cli, train, test, flags).argmax(axis=1)] == test.y
    ).mean()


@pytest.mark.parametrize(
    ("model", "numbers"), [("nb", True), ("nb", False), ("tan", False), ("spode", False)]
)
def test_four_labels_come_within_a_point_of_all(cli, model, numbers):
    train, test = two_classes(5000, 0, numbers), two_classes(4000, 1, numbers)
    supervised = accuracy(cli, train, test, f"--model {model}")
    assert supervised > 0.8
    assert accuracy(cli, few_labels(train), test, f"--model {model} --em") > supervised - 0.01


@pytest.mark.parametrize("model", ["nb", "spode", "tan", "multinomial", "bernoulli", "complement"])
@pytest.mark.parametrize("flags", ["", "--alpha 0.1 --unlabelled-weight 0.3"])
def test_the_objective_never_falls(cli, model, flags):
    frame = few_labels(mixed(200, gaps=0.25), 4).assign(story=stories(200).story)
    steps = "--em --em-restarts 1 --em-tolerance 0 --em-iterations 15"
    cli(f"train {saved(frame)} --target y --model {model} {steps} {flags}")
    objective = cli("explain model.joblib --format json").json["em_objective"]
    assert objective[-1] > objective[0]
    assert np.diff(objective).min() > -1e-9


def test_the_result_is_a_fixed_point_of_a_plain_em_step(cli):
    frame = few_labels(categories(50, gaps=0.25, columns=3, classes=2), 10)
    cli(
        f"train {saved(frame)} --model tan --root f0 --em --em-tolerance 1e-13 --em-iterations 2000"
    )
    found, rows = cli("explain model.joblib --format json").json, oracle.records(frame)
    tables = {name: table["rows"] for name, table in found["tables"].items()}
    inner = {parent for parent, _ in found["edges"]}

    def cell(name, whole):
        return next(
            r
            for r in tables[name]
            if r["value"] == whole[name] and r["given"].items() <= whole.items()
        )

    for row in rows:
        options = [[x] if x else oracle.values(rows, name) for name, x in row.items()]
        wholes = [dict(zip(row, filled)) for filled in itertools.product(*options)]
        joints = [
            found["prior"][w["y"]] * np.prod([cell(name, w)["by_class"][w["y"]] for name in tables])
            for w in wholes
        ]
        for whole, joint in zip(wholes, joints):
            for name in [name for name in tables if row[name] or name in inner]:
                counts = cell(name, whole).setdefault("n", {})
                counts[whole["y"]] = counts.get(whole["y"], 0) + joint / sum(joints)

    for lines in tables.values():
        for line, c in itertools.product(lines, found["classes"]):
            counts = [
                other.get("n", {}).get(c, 0) + 1
                for other in lines
                if other["given"] == line["given"]
            ]
            expected = (line.get("n", {}).get(c, 0) + 1) / sum(counts)
            assert line["by_class"][c] == pytest.approx(expected, abs=1e-5)


def test_a_file_without_the_target_is_rows_with_no_label(cli):
    frame = categories()
    frame[:20].to_csv("labelled.csv", index=False)
    frame[20:].drop(columns="y").to_csv("rest.csv", index=False)
    frame.assign(y=frame.y.where(frame.index < 20)).to_csv("joined.csv", index=False)
    cli("train joined.csv --em -o joined.joblib")
    cli("train labelled.csv rest.csv --em")
    assert cli("predict model.joblib rest.csv").out == cli("predict joined.joblib rest.csv").out
    assert "rest.csv has no column 'y'" in cli("train labelled.csv rest.csv", code=1).err


def test_unlabelled_text_helps(cli):
    train, test = few_labels(stories(600), 1), stories(300, seed=1)

    def right(flags):
        found = posteriors(cli, train, test, f"--model multinomial {flags}")
        return (found.argmax(axis=1) == (test.y == "sport")).mean()

    assert right("--em") > max(right(""), 0.9)


def test_latent_classes_equal_a_gaussian_mixture(cli):
    frame = two_classes(1500, 0, numbers=True).drop(columns="y")
    cli(f"train {saved(frame)} --model nb --classes 2 --alpha 0 --em-tolerance 1e-11")
    found = np.array(cli("predict model.joblib train.csv").posteriors)

    peer = GaussianMixture(
        2, covariance_type="diag", tol=1e-11, reg_covar=0, max_iter=999, random_state=0
    )
    expected = peer.fit(frame).predict_proba(frame)
    assert min(np.abs(found - order).max() for order in (expected, expected[:, ::-1])) < 1e-3


@pytest.mark.parametrize(
    "flags", ["--model aode", "--model auto", "--model nb --smoothing backoff"]
)
def test_others_refuse(cli, flags):
    assert "--em" in cli(f"train play.csv --em {flags}", code=1).err


def test_latent_classes_are_not_said_to_be_calibrated(cli):
    run = cli("train play.csv --classes 2 --calibrate")
    assert "--calibrate has no effect" in run.err
    assert "Calibrated" not in run.out


def test_latent_classes_do_not_take_the_name_of_a_column(cli):
    run = cli("train lihang.csv --model nb --classes 2 --format json")
    assert (run.json["target"], run.json["classes"]) == ("latent class", ["1", "2"])
    assert "no column is taken for the labels" in run.err


def test_compare_with_em_does_not_call_the_unlabelled_rows_skipped(cli):
    run = cli("compare notes.csv --em --cv 2 --models nb,majority --strict --format json")
    assert run.json["rows"] == 12
