"""The cases of the shared folder `exports`: one table, as many programs write it."""

import json
import shlex
from pathlib import Path

import pytest

EXPORTS = Path(__file__).parents[3] / "shared" / "exports"
CASES = json.loads((EXPORTS / "cases.json").read_text()) if EXPORTS.is_dir() else []


def cases(kind):
    chosen = [case for case in CASES if kind in case]
    return pytest.mark.parametrize("case", chosen, ids=[case["file"] for case in chosen])


def path(name):
    return shlex.quote(str(EXPORTS / name))


def assert_same_as_clean(cli, file, flags=""):
    found = cli(f"predict model.joblib {path(file)} {flags}").posteriors
    cli(f"train {path('clean.csv')} --model nb -o clean.joblib")
    expected = cli(f"predict clean.joblib {path('clean.csv')}").posteriors
    assert len(found) == len(expected)
    assert [row[0] for row in found] == pytest.approx([row[0] for row in expected], abs=1e-6)


@cases("same_with")
def test_the_same_posteriors_with_its_flags(case, cli):
    cli(f"train {path(case['file'])} --model nb --strict {case['same_with']}")
    assert_same_as_clean(cli, case["file"], case["same_with"])


@cases("same_or_names")
def test_the_same_posteriors_or_a_way_forward(case, cli):
    run = cli(f"train {path(case['file'])} --model nb --quiet", code=None)
    if case["same_or_names"] not in run.err:
        assert run.code == 0, run.err
        assert_same_as_clean(cli, case["file"])


@cases("names")
def test_a_message_names_the_odd_value(case, cli):
    assert case["names"] in cli(f"train {path(case['file'])} --model nb").err


@cases("evaluates_as")
def test_labels_match_across_spellings(case, cli):
    cli(f"train {path(case['evaluates_as'])} --model nb")
    accuracies = {
        cli(f"evaluate model.joblib {path(file)} --format json").json["accuracy"]
        for file in (case["file"], case["evaluates_as"])
    }
    assert len(accuracies) == 1
    cli(f"update model.joblib {path(case['file'])} --allow-repeats")
    assert len(cli(f"predict model.joblib {path(case['file'])}").posteriors[0]) == 2
