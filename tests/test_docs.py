"""The manual's commands run as written, and show what it says they show."""

import doctest
import importlib
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from conftest import ROOT
from serving import served

from nbcli import models
from nbcli.cli.app import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, kinds):
    return re.findall(rf"^```({kinds})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run(cli, command):
    """nbcli runs in this process, which is quicker than starting it."""
    for step in command.split(" && "):
        if step.startswith("nbcli "):
            out = cli(step.removeprefix("nbcli ")).out
        else:
            step = re.sub(r"^python|(?<=\| )python", shlex.quote(sys.executable), step)
            out = subprocess.run(step, shell=True, check=True, capture_output=True).stdout
    return out


def run_all(cli, commands):
    """A server gets a free port in place of 8000, and runs until the last command has."""
    with ExitStack() as servers:
        port = 8000
        for command in commands:
            if command.startswith("nbcli serve"):
                arguments = shlex.split(command.removesuffix(" &").replace("--port 8000", ""))
                port = servers.enter_context(served(*arguments[2:])).port
            elif command.startswith("curl"):
                if shutil.which("curl"):
                    out = run(cli, f"{command.replace(':8000', f':{port}')} --noproxy '*'")
                    assert b'"posterior"' in out
            else:
                run(cli, command)


def timeless(text):
    return [re.sub(r" +\d+\.\d\d$", "", line) for line in text.splitlines()]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "sh|console")], ids=lambda p: p.stem
)
def test_the_commands_of_a_page(cli, page):
    for kind, text in blocks(page, "sh|console"):
        if kind == "sh":
            run_all(cli, re.findall(r'^python -c "[^"]*"|^[^#\n].*', text, re.MULTILINE))
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", text, re.MULTILINE):
            expected, found = timeless(shown), timeless(run(cli, command))
            if expected[0] == "…":
                found = ["…", *found[found.index(expected[1]) :]]
            if expected[-1] == "…":
                found = [*found[: len(expected) - 1], "…"]
            assert found == expected


def test_the_ci_job_passes_on_the_tables_of_the_credit_model(cli):
    pytest.importorskip("matplotlib")
    run(cli, blocks(ROOT / "docs/deciding.md", "sh")[0][1])
    cli("train past.csv --model tan --min-recall yes=0.8 -o live.joblib")
    workflow = yaml.safe_load(blocks(ROOT / "docs/pipelines.md", "yaml")[-1][1])
    for step in workflow["jobs"]["model"]["steps"]:
        if step.get("run", "").startswith("nbcli"):
            run(cli, step["run"].replace("$GITHUB_STEP_SUMMARY", "summary"))
    assert Path("summary").read_text().count("| passed") == 2
    assert {page.stem for page in Path().glob("*.html")} == {"check", "drift", "evaluation"}


def test_the_python_of_the_readme(cli):
    ((_, text),) = blocks(ROOT / "README.md", "python")
    examples = doctest.DocTestParser().get_doctest(text, {}, "README", None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, 5)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_examples_that_run(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "200")
    for model, data in {"model": "play", "north": "play", "south": "more"}.items():
        cli(f"train {data}.csv --model tan -o {model}.joblib")
    examples = importlib.import_module(f"nbcli.cli.{name}").EXAMPLES
    assert examples
    for example in examples:
        assert f"Example: {example}" in re.sub(r"\x1b\[[\d;]*m", "", cli(f"{name} --help").out)
        run_all(cli, [example])


def test_the_reference_is_up_to_date(capsys):
    runpy.run_path(str(ROOT / "docs/make_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/reference.md").read_text(), "run make docs"


def test_the_example_of_a_new_model_works(cli, monkeypatch):
    ((_, text),) = blocks(ROOT / "docs/architecture.md", "python")
    names = {}
    exec(text, names)
    monkeypatch.setattr("nbcli.models.tan.Tan", names["Chain"])
    models.family.cache_clear()
    try:
        edges = cli("train play.csv --model tan --format json").json["edges"]
    finally:
        models.family.cache_clear()
    # Mitchell's gains: Outlook 0.246, Humidity 0.151, Wind 0.048, Temperature 0.029.
    assert sorted(edges) == [["Humidity", "Wind"], ["Outlook", "Humidity"], ["Wind", "Temperature"]]


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert Path(page.parent, link).exists(), f"{page.name}: {link}"
