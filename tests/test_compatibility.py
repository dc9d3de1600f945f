"""The two promises: released model files open for ever, and released names stay.

These fixtures record what a release did. Add to them, and never change what is there.
"""

import inspect
import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import typer
from tables import MODELS

import nbcli
from nbcli.cli.app import make_app
from nbcli.settings import declared

FIXTURES = Path(__file__).parent / "fixtures"
FILES = sorted(FIXTURES.glob("format*/*.joblib"))
OUTPUTS = [
    "train play.csv --model tan --keep Wind",
    "predict model.joblib new.csv --scores --costs '{No: {Yes: 2}}'",
    "explain model.joblib new.csv --costs '{No: {Yes: 2}}'",
    "explain model.joblib",
    "evaluate model.joblib play.csv --costs '{No: {Yes: 2}}'",
    "compare play.csv --models nb,tan --cv 2 --costs '{No: {Yes: 2}}'",
    "update model.joblib play.csv --allow-repeats",
    "merge model.joblib model.joblib -o merged.joblib --allow-repeats",
    "drift model.joblib play.csv --fail-over psi=9",
    "predict model.joblib new.csv --class No --top 50% --reasons 1 --costs '{No: {refer: 0.3}}'",
    "check faulty.csv --model nb --target y --keep id",
]


def test_every_kind_of_model_has_a_fixture():
    latest = max(FIXTURES.glob("format*"))
    lacking = set(MODELS) - {path.stem for path in latest.glob("*.joblib")}
    assert not lacking, f"Add a model file and its predictions of rows.csv to {latest}"


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_file_opens_whole(cli, path):
    rows, expected = path.parent / "rows.csv", pd.read_csv(path.with_suffix(".csv"))
    cli("predict --scores -o found.csv", path, rows)
    found = pd.read_csv("found.csv")[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-9)

    in_python = joblib.load(path).predict_proba(pd.read_csv(rows))
    assert np.allclose(in_python, expected.filter(regex="^p_"), rtol=1e-6, atol=1e-9)
    before = cli("explain --format json", path).json["rows"]
    assert cli("update -o new.joblib --format json", path, rows).json["rows"] == before + len(found)


def fields(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")


def faulty_table():
    """A table in which check finds a fault of every kind."""
    labels = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(size=200).round(3)
    table = pd.DataFrame({"id": range(200), "x": noise + 9 * labels, "z": noise + 50, "site": "a"})
    table["y"] = np.array(["no", "yes"])[labels]
    table.loc[:11, "z"], table.loc[20, "y"], table.loc[21, "y"] = 99, "yes", "maybe"
    return pd.concat([table, table[50:51]])


def interface(cli):
    """Every name that a program can rely on, one to a line."""
    for name, command in typer.main.get_command(make_app()).commands.items():
        for parameter in command.params:
            flags = [flag for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-"]
            yield from (f"flag: {name} {flag}" for flag in flags)
    for name, setting in declared().items():
        yield f"setting: {name} = {json.dumps(setting.default)}"
        yield from (f"setting: {name} takes {choice}" for choice in setting.choices)
    faulty_table().to_csv("faulty.csv", index=False)
    for number, command in enumerate(OUTPUTS):
        label = command.split()[0] + ("-model" if number == 3 else "")
        yield from (
            f"json: {field}" for field in fields(cli(f"{command} --format json").json, label)
        )
        yield f"csv: {label} {cli(f'{command} --format csv').out.splitlines()[0]}"
    yield from (f"python: {name}" for name in nbcli.__all__)
    yield from (f"python: keyword {name}" for name in nbcli.BayesClassifier().get_params())
    for name, member in inspect.getmembers(nbcli.BayesClassifier, inspect.isfunction):
        if not name.startswith("_"):
            parameters = inspect.signature(member).parameters
            yield from (f"python: {name} argument {i} {key}" for i, key in enumerate(parameters))


def test_the_interface_is_the_recorded_one(cli):
    found = set(interface(cli))
    recorded = set((FIXTURES / "interface.txt").read_text().splitlines())
    gone = [
        line
        for line in sorted(recorded - found)
        # A CSV output may gain columns at its end.
        if not (line.startswith("csv: ") and any(new.startswith(f"{line},") for new in found))
    ]
    assert gone == [], "a released name is gone"
    new = sorted(found - recorded)
    assert not new, "\n".join(["Add these lines to tests/fixtures/interface.txt:", *new])
