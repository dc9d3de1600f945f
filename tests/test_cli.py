"""Flags, the spec, output formats and exit statuses."""

import errno
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import jsonschema
import pandas as pd
import pytest
import typer
import yaml
from conftest import ROOT
from rich.cells import cell_len
from tables import categories, mixed, saved

from nbcli import __main__ as program
from nbcli import __version__
from nbcli.cli import progress
from nbcli.cli.output import write
from nbcli.cli.session import session
from nbcli.settings.spec import read_spec
from nbcli.support import messages


def test_the_main_job_needs_neither_pandas_nor_scipy_nor_scikit_learn(cli):
    for command in ("train play.csv", "train play.csv --model tan", "predict model.joblib new.csv"):
        arguments = [sys.executable, "-X", "importtime", "-m", "nbcli", *command.split()]
        run = subprocess.run(arguments, capture_output=True, text=True, check=True)
        imported = set(re.findall(r"\| +(\w+)$", run.stderr, re.MULTILINE))
        assert imported & {"numpy", "pandas", "scipy", "sklearn"} == {"numpy"}


@pytest.mark.parametrize("name", ["", "train", "predict", "explain", "merge"])
def test_help_shows_no_python_types(cli, name):
    text = cli(f"{name} --help").out
    assert "--quiet" in text
    assert not re.search(r"<(bool|list|path|str|int)|\{(DATA|MODEL)\}", text)


def test_version(cli):
    assert cli("--version").out == f"nbcli {__version__}\n"


def test_shell_completion_offers_the_models(cli):
    words = {
        "_NBCLI_COMPLETE": "complete_bash",
        "COMP_WORDS": "nbcli train --model a",
        "COMP_CWORD": "3",
    }
    run = subprocess.run(
        [sys.executable, "-m", "nbcli"], env=os.environ | words, capture_output=True, text=True
    )
    assert run.stdout.split() == ["auto", "aode"]


def on_a_terminal(arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm"} | environment
    subprocess.run(
        [sys.executable, "-m", "nbcli", *arguments.split()],
        stdout=theirs,
        env=environment,
        check=True,
    )
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def test_a_terminal_gets_a_table_and_no_color_is_obeyed(cli):
    cli("train play.csv --model nb")
    assert "posterior" in on_a_terminal("predict model.joblib new.csv")
    colour = re.compile(r"\x1b\[(\d;)*3\dm")
    assert colour.search(on_a_terminal("explain model.joblib new.csv --row 1"))
    assert not colour.search(on_a_terminal("explain model.joblib new.csv --row 1", NO_COLOR="1"))


def test_progress_shows_the_step_and_the_time_during_a_long_step(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    token = messages.display.set(progress.show_progress)
    with messages.progress("Counting", 100, "rows") as advance:
        advance(25, "trees")
        time.sleep(0.05)
    messages.display.reset(token)
    assert re.search(r"Counting.*25%.*0:00:0\d.*trees", capsys.readouterr().err)


def test_quiet_drops_notices_and_strict_makes_warnings_errors(cli):
    assert "Note:" in cli("compare play.csv --models nb").err
    assert (
        cli("compare play.csv --models nb --quiet").err
        == cli("-q compare play.csv --models nb").err
        == ""
    )
    cli("train play.csv --model nb")
    unseen = "Outlook,Temperature,Humidity,Wind\nFoggy,,,\n"
    err = cli("predict model.joblib - --quiet", stdin=unseen).err
    assert "'Foggy'" in err
    assert "no usable values" in err
    cli("predict model.joblib - --strict -o out.csv", stdin=unseen.replace("Foggy", "?"), code=1)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train play.csv --model tna", "Did you mean 'tan'"),
        ("train play.csv --alpha -1", "alpha"),
        ("train play.csv --alpha nan", "alpha"),
        ("train play.csv --costs '{a: '", "not valid YAML"),
        ("train", "needs a file"),
        ("train play.csv -o -", "standard output"),
        ("train play.csv --priors yes=0.9", "such as {yes: 0.9, no: 0.1}"),
        ("predict model.joblib new.csv -o out.parquet", "no .parquet files"),
        ("compare play.csv --models majority -o best.joblib", "cannot be saved"),
        ("compare play.csv --fail-under auc=0.5,acc=0.5", "Did you mean 'accuracy'"),
        ("compare play.csv --cv 1", "cv"),
        ("compare play.csv --models nb,tna", "Did you mean 'tan'"),
        ("explain model.joblib --set Wind", "--set"),
    ],
)
def test_bad_usage_exits_with_2(cli, command, message):
    assert message in cli(command, code=2).err


def test_a_spec_gives_settings_and_a_flag_beats_it(cli):
    Path("specs").mkdir()
    Path("specs/play.yaml").write_text(
        "data: ../play.csv\nmodel: tan\nroot: Wind\ncosts:\n  no: {yes: 5}\n"
    )
    assert "root Wind" in cli("train --config specs/play.yaml").out
    assert "root Humidity" in cli("train --config specs/play.yaml --root humidity").out
    assert "risk_No" in cli("predict model.joblib new.csv").rows[0]


def test_a_flag_beats_the_type_that_a_spec_gives_a_column(cli):
    cli("init lihang.csv --model nb")
    run = cli("train --categorical x1 --format JSON")
    assert run.json["columns"][0] == {"name": "X1", "role": "categorical, 3 values"}


def test_a_command_says_what_it_takes_from_the_spec(cli):
    cli("train play.csv --model nb")
    Path("nbcli.yaml").write_text("model: tan\ncosts: {No: {Yes: 50}}\n")
    assert "Using costs from the spec nbcli.yaml" in cli("predict model.joblib new.csv").err


def test_labels_in_a_spec_stay_as_typed(cli):
    Path("nbcli.yaml").write_text("model: nb\npriors: {01: 1, 1.10: 1, no: 2}\n")
    cli("train -", stdin="a,y\nx,01\nx,1.10\nx,no\n")
    row = cli("predict model.joblib -", stdin="a\nx\n").rows[0]
    assert (row["p_01"], row["p_1.10"], row["p_no"]) == ("0.25", "0.25", "0.5")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("modle: tan", "Did you mean 'model'"),
        ("model: tna", "Did you mean 'tan'"),
        ("alpha: lots", "alpha"),
        ("alpha: 1\nalpha: 2", "twice"),
        ("- a", "mapping"),
        ("model: tan\n  x: [", "line 2"),
        ("variants: {a: {alfa: 1}}", "Did you mean 'alpha'"),
        ("? [a]\n: b", "not valid YAML"),
        ("edges: " + "[" * 5000, "nesting"),
        ("a: &a [x, x]\n" + "".join(f"k{i}: *a\n" for i in range(101)), "aliases"),
        (
            "a0: &a0 x\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(30)),
            "aliases",
        ),
        ("# " + "x" * 300_000, "larger than the limit"),
    ],
    ids=range(12),
)
def test_a_bad_spec_is_named(cli, spec, message):
    Path("nbcli.yaml").write_text(spec)
    err = cli("train play.csv", code=1).err
    assert message in err
    assert "nbcli.yaml" in err


@pytest.mark.parametrize(
    "spec", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem
)
def test_each_example_spec_runs_and_fits_the_schema(cli, spec):
    jsonschema.validate(
        json.loads(json.dumps(yaml.safe_load(spec.read_text()))), cli("schema").json
    )
    command = "compare" if "variants" in spec.read_text() else "train"
    assert "no effect" not in cli(f"{command} --config", spec).err


def test_the_schema_rejects_a_wrong_spec(cli):
    for spec in ({"modle": "tan"}, {"model": "tna"}, {"alpha": -1}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(spec, cli("schema").json)


def test_init_writes_the_roles_that_were_detected(cli):
    frame = mixed(gaps=0.1).rename(columns={"f0": "no", "f1": "a: [b*]"})
    frame.insert(0, "id", range(1, 151))
    frame.insert(1, "flag", [0, 1] * 75)
    cli(f"train {saved(frame)} --model nb -o plain.joblib")
    cli("init train.csv --model nb")
    spec = yaml.load(Path("nbcli.yaml").read_text(), yaml.BaseLoader)
    assert (spec["target"], spec["keep"], spec["continuous"]) == ("y", ["id"], ["size", "mass"])
    assert spec["categorical"] == ["no", "a: [b*]", "f2"]
    cli("train")
    assert cli("predict model.joblib train.csv").out == cli("predict plain.joblib train.csv").out
    assert "--force" in cli("init train.csv", code=1).err


def test_predict_writes_kept_columns_as_typed_and_guards_formulas(cli):
    notes = [
        "=1+1",
        "-1",
        "+a",
        "@x",
        "007",
        'say "hi", twice',
        "-2+3",
        "two\nlines",
        "-1.5e3",
        "\\",
    ]
    frame = pd.DataFrame({"=note": notes, "a": ["x", "z"] * 5, "y": ["=yes", "-1"] * 5})
    cli(f"train {saved(frame)} --model nb --keep =note")
    rows = cli("predict model.joblib train.csv").rows
    assert list(rows[0]) == ["'=note", "prediction", "p_-1", "p_=yes"]
    guarded = ["'=1+1", "-1", "'+a", "'@x", "007", notes[5], "'-2+3", *notes[7:]]
    assert [row["'=note"] for row in rows] == guarded
    assert [row["prediction"] for row in rows[:2]] == ["'=yes", "-1"]
    assert [row["=note"] for row in cli("predict model.joblib train.csv --raw").rows] == notes
    found = cli("predict model.joblib train.csv --format json --scores").json["rows"]
    assert [row["kept"]["=note"] for row in found] == notes
    assert found[0]["posterior"] == pytest.approx({"-1": 1 / 7, "=yes": 6 / 7})


COMMANDS = [
    "train train.csv --model tan",
    "predict model.joblib train.csv",
    "explain model.joblib train.csv",
    "explain model.joblib",
    "evaluate model.joblib train.csv",
    "compare train.csv --models nb,tan --cv 2",
]


def test_markup_and_escapes_are_shown_not_obeyed(cli):
    frame = (
        categories(40)
        .rename(columns={"f0": "[bold]a[/x]"})
        .replace({"a": "\x1b[2J", "c0": "[red]<b>|"})
    )
    saved(frame)
    for command in COMMANDS:
        run = cli(f"{command} --format table")
        assert "\x1b" not in run.out + run.err
        assert "[red]" in run.out or command.startswith("compare")
        assert "<b>" not in cli(f"{command} --format markdown").out
    assert "\\x1b[2J" in cli("explain model.joblib").out


@pytest.mark.parametrize("classes", [2, 3, 19])
@pytest.mark.parametrize("width", [56, 80])
def test_tables_fit_and_cut_no_number(cli, monkeypatch, classes, width):
    frame = categories(300, classes=classes).add_prefix("a rather long 名前 ")
    saved(frame.map(lambda cell: f"{cell}-and-then-some-more"))
    for command in COMMANDS:
        monkeypatch.setenv("COLUMNS", "500")
        roomy = cli(f"{command} --format table").out
        monkeypatch.setenv("COLUMNS", str(width))
        out = cli(f"{command} --format table").out
        lines = [line for line in out.splitlines() if not re.search("[├└]", line)]
        assert max(map(cell_len, lines)) <= width
        numbers = [sorted(re.findall(r"-?\d+\.\d{3,}", text)) for text in (out, roomy)]
        assert numbers[0] == numbers[1]


def test_a_long_table_says_how_many_rows_it_left_out(cli):
    cli(f"train {saved(categories(300))} --model nb")
    assert "280 more rows left out" in cli("predict model.joblib train.csv --format table").out
    assert "295 more rows left out" in cli("explain model.joblib train.csv").out


def test_set_reaches_a_column_with_an_equals_sign_in_its_name(cli):
    Path("odd.csv").write_text("x,x=1,y\na,u,p\nb,v,q\n")
    cli("train odd.csv --model nb")
    (row,) = cli("explain model.joblib --set x=1=v --format json").json["rows"]
    assert row["posterior"]["q"] == pytest.approx(2 / 3)


def test_the_spec_from_init_leaves_the_choice_of_model_open(cli):
    cli("init play.csv")
    assert cli("train --em --format json").json["model"] == "nb"


def test_explain_orders_by_influence_and_asks_what_if(cli):
    cli("train play.csv --model tan --alpha 1")
    row = cli("explain model.joblib new.csv --row 2 --set outlook=sunny --format json").json[
        "rows"
    ][0]
    changed = cli(
        "predict model.joblib -",
        stdin="Outlook,Temperature,Humidity,Wind\nSunny,Mild,Normal,Weak\n",
    )
    assert (row["row"], list(row["posterior"].values())) == (
        2,
        pytest.approx(changed.posteriors[0]),
    )
    prior, *terms = row["terms"]
    leads = [abs(term["log"]["Yes"] - term["log"]["No"]) for term in terms]
    assert (prior["name"], leads) == ("prior", sorted(leads, reverse=True))
    humidity = next(term for term in terms if term["name"] == "Humidity")
    assert (humidity["value"], humidity["given"]) == ("Normal", {"Temperature": "Mild"})
    assert "no row 9" in cli("explain model.joblib new.csv --row 9", code=1).err


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is absent")
def test_graphviz_reads_the_graph(cli):
    cli(f"train {saved(categories().rename(columns={'f0': chr(92) + chr(34) + '色'}))} --model tan")
    graph = cli("explain model.joblib --format dot").out
    drawn = json.loads(
        subprocess.run(["dot", "-Tjson"], input=graph, capture_output=True, text=True).stdout
    )
    assert (len(drawn["objects"]), len(drawn["edges"])) == (5, 4 + 3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--threshold Yes=0.3 --costs '{No: {Yes: 2}}'", "--costs and --threshold"),
        ("--min-precision Yes=0.8 --min-recall Yes=0.8", "--min-precision and --min-recall"),
        ("--threshold Yes=0.3 --max-error 0.1", "--threshold and --max-error"),
        ("--classes 2 --holdout 0.2", "--holdout needs labels"),
        ("--delimiter ';' --quote ';'", "the same character"),
        ("--threshold 0.3", "such as yes=0.3"),
        ("--threshold Yes=1.5", "<= 1"),
        ("--holdout 1", "< 1"),
        ("--skip-rows 0", "counted from 1"),
        ("--skip-rows 3-2", "such as 1 or 2-3"),
        ("--escape ab", "escapes a quote"),
    ],
)
def test_a_wrong_or_contradictory_setting_is_refused_before_any_file_is_read(cli, flags, message):
    assert message in cli(f"train absent.csv {flags}", code=2).err


def test_a_spec_spells_the_new_settings_as_people_do(cli):
    Path("spec.yaml").write_text(
        "class: no\nthreshold: no=30%\nskip_rows: [1, 4-5]\nsheet: 2\nquote: none\nholdout: 20%\n"
    )
    assert read_spec(Path("spec.yaml")) == {
        "class_": "no",
        "threshold": {"no": 0.3},
        "skip_rows": ("1", "4-5"),
        "sheet": "2",
        "quote": "none",
        "holdout": 0.2,
    }
    jsonschema.validate(yaml.safe_load(Path("spec.yaml").read_text()), cli("schema").json)


def test_md_is_markdown(cli):
    assert cli("train play.csv --format md").out == cli("train play.csv --format markdown").out


def test_windows_does_not_expand_a_pattern_of_columns_against_files(monkeypatch):
    calls = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda _, **options: calls.append(options))
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(program, "gc", Mock())
    program.main()
    assert calls[0]["windows_expand_args"] is False


def test_a_table_that_is_redirected_under_a_code_page_loses_nothing(cli):
    Path("rows.csv").write_text("sky,y\nsun,好\nsun,好\nrain,né\nrain,né\n", "utf-8")
    cli("train rows.csv --model nb")
    command = [sys.executable, "-m", "nbcli", "explain", "model.joblib", "rows.csv", "--row", "1"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    text = subprocess.run(command, capture_output=True, env=environment).stdout.decode()
    assert ("###" in text, "好" in text, "né" in text, "?" in text) == (True, True, True, False)


def test_the_error_that_windows_gives_for_a_closed_pipe_ends_quietly(monkeypatch):
    monkeypatch.setattr(sys, "stdout", Mock(isatty=bool))
    sys.stdout.buffer.write.side_effect = OSError(errno.EINVAL, "Invalid argument")
    with pytest.raises(typer.Exit) as ended, session(quiet=True, strict=False):
        write([b"row"])
    assert ended.value.exit_code == 0
