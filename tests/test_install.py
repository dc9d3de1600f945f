"""nbcli as someone installs it. These tests need a package index: pytest -m install"""

import csv
import io
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tomllib
import urllib.request
import venv
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pytest
from conftest import ROOT

pytestmark = pytest.mark.install
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = {
    name: requirements
    for name, requirements in PROJECT["optional-dependencies"].items()
    if name not in ("all", "bench", "dev")
}


def lowest(requirements):
    """Pin each requirement to the lowest version that it allows."""
    others = [text for text in requirements if not text.startswith("nbcli[")]
    assert all(">=" in text for text in others)
    return [text.replace(">=", "==") for text in others]


@dataclass
class Environment:
    """A new virtual environment, and a folder of sample data outside the checkout."""

    folder: Path

    @classmethod
    def having(cls, requirement, folder, *pins):
        shutil.copytree(ROOT / "sample_data", folder, dirs_exist_ok=True)
        venv.create(folder / "env", with_pip=True, symlinks=os.name != "nt")
        cls(folder).run("pip install --no-compile", requirement, *pins)
        return cls(folder)

    @property
    def scripts(self):
        return self.folder / "env" / ("Scripts" if os.name == "nt" else "bin")

    @property
    def variables(self):
        return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(self, command, *more, code=0):
        program, *arguments = command.split()
        done = subprocess.run(
            [self.scripts / program, *arguments, *more],
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == code, done.stderr
        return done

    def packages(self):
        return {
            entry["name"].lower() for entry in json.loads(self.run("pip list --format json").stdout)
        }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, which is so checked too."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git", "lowest"])
def plain(request, tmp_path_factory):
    """nbcli with no extras. Git gives the last commit, and `lowest` the oldest libraries."""
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    source = f"git+{ROOT.as_uri()}" if request.param == "git" else request.getfixturevalue("wheel")
    pins = lowest(PROJECT["dependencies"]) if request.param == "lowest" else []
    environment = Environment.having(source, tmp_path_factory.mktemp(request.param), *pins)
    yield environment
    shutil.rmtree(environment.folder)


def test_the_main_job_runs(plain):
    plain.run("nbcli train play.csv --model nb --alpha 0")
    rows = csv.DictReader(io.StringIO(plain.run("nbcli predict model.joblib new.csv").stdout))
    no, yes = 5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5, 9 / 14 * 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9
    assert float(next(rows)["p_No"]) == pytest.approx(no / (no + yes))
    assert "Outlook" in plain.run("nbcli explain model.joblib new.csv").stdout
    compared = json.loads(plain.run("nbcli compare --cv 10 --format json").stdout)
    assert {row["model"] for row in compared["models"]} >= {"nb", "spode", "tan", "aode", "auto"}


def test_other_formats_and_compiled_loops_run(plain, monkeypatch):
    rows = list(csv.DictReader((plain.folder / "play.csv").read_text().splitlines()))
    (plain.folder / "play.json").write_text(json.dumps(rows))
    book = openpyxl.Workbook()
    for row in (rows[0].keys(), *(row.values() for row in rows)):
        book.active.append(list(row))
    book.save(plain.folder / "play.xlsx")
    frame = "import pandas; t = pandas.read_csv('play.csv')"
    plain.run("python -c", f"{frame}; t.to_parquet('play.parquet'); t.to_feather('play.feather')")
    plain.run("nbcli train play.csv")
    expected = plain.run("nbcli predict model.joblib play.csv").stdout
    for suffix in ("json", "xlsx", "parquet", "feather"):
        assert plain.run(f"nbcli predict model.joblib play.{suffix}").stdout == expected
    monkeypatch.setenv("NBCLI_NUMBA", "1")
    plain.run("nbcli train play.csv")
    compiled = plain.run("nbcli predict model.joblib play.csv").stdout
    assert posteriors(compiled) == pytest.approx(posteriors(expected), abs=1e-6)


def posteriors(text):
    return [float(row["p_No"]) for row in csv.DictReader(io.StringIO(text))]


def test_python_opens_a_model_with_no_scikit_learn(plain):
    assert "scikit-learn" not in plain.packages()
    plain.run("nbcli train play.csv -o auto.joblib")
    script = "import joblib; print(*joblib.load('auto.joblib').classes_)"
    assert plain.run("python -c", script).stdout.split() == ["No", "Yes"]


def test_it_ships_its_types(plain):
    package = Path(plain.run("python -c", "import nbcli; print(nbcli.__path__[0])").stdout.strip())
    assert package.resolve().is_relative_to(plain.folder.resolve())
    assert (package / "py.typed").is_file()


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("nbcli compare play.csv --models nb --cv 2 --report page.html", "report"),
        ("nbcli train play.csv --scheduler local", "dask"),
        ("nbcli train empty.sav", "formats"),
        ("nbcli export nb.joblib --to sql --dialect sqlite --table t", "sql"),
        ("nbcli train sqlite:///play.db --table t", "db"),
        ("nbcli train --query from'play.csv'", "duckdb"),
        ("nbcli serve nb.joblib", "serve"),
    ],
)
def test_a_missing_extra_says_what_to_install(plain, command, extra):
    (plain.folder / "empty.sav").write_bytes(b"$FL2@(#) SPSS DATA FILE")
    plain.run("nbcli train play.csv --model nb -o nb.joblib")
    message = plain.run(command, code=1).stderr
    assert f"nbcli[{extra}]" in message and "pip install" in message and "Traceback" not in message


def play_database(folder):
    names, *rows = csv.reader((folder / "play.csv").read_text().splitlines())
    with closing(sqlite3.connect(folder / "play.db")) as database, database:
        database.execute(f"create table play ({', '.join(f'{name} text' for name in names)})")
        database.executemany(f"insert into play values ({', '.join('?' * len(names))})", rows)
    return folder / "play.db"


# Each of these uses one extra, and gives the posteriors of nb.joblib for the rows of play.csv.


def with_dask(environment):
    command = "nbcli predict nb.joblib play.csv --scheduler local --jobs 1"
    return posteriors(environment.run(command).stdout)


def with_formats(environment):
    script = "import pandas, pyreadstat; pyreadstat.write_sav(pandas.read_csv('play.csv'), 'p.sav')"
    environment.run("python -c", script)
    return posteriors(environment.run("nbcli predict nb.joblib p.sav").stdout)


def with_report(environment):
    environment.run("nbcli explain nb.joblib new.csv --report page.html")
    environment.run("nbcli evaluate nb.joblib play.csv --report page.html")
    assert "<svg" in (environment.folder / "page.html").read_text(encoding="utf-8")
    return posteriors(environment.run("nbcli predict nb.joblib play.csv").stdout)


def with_sql(environment):
    query = environment.run("nbcli export nb.joblib --to sql --dialect sqlite --table play").stdout
    with closing(sqlite3.connect(play_database(environment.folder))) as database:
        database.row_factory = sqlite3.Row
        return [row["p_No"] for row in database.execute(query)]


def with_db(environment):
    play_database(environment.folder)
    command = "nbcli predict nb.joblib sqlite:///play.db --table play"
    return posteriors(environment.run(command).stdout)


def with_postgres(environment):
    """The driver loads, and our own socket refuses it. Other tests have a real server."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://me@127.0.0.1:{closed.getsockname()[1]}/play"
        assert "refused" in environment.run(f"nbcli train {url} --table play", code=1).stderr
    return with_db(environment)


def with_duckdb(environment):
    done = environment.run("nbcli predict nb.joblib --query", "select * from 'play.csv'")
    return posteriors(done.stdout)


def with_serve(environment):
    rows = list(csv.DictReader((environment.folder / "play.csv").read_text().splitlines()))
    command = [environment.scripts / "nbcli", "serve", "nb.joblib", "--port", "0"]
    options = {"cwd": environment.folder, "env": environment.variables, "text": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            url = next(filter(None, found))[0]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{url}/predict", json.dumps(rows).encode(), 60) as answer:
                return [row["posterior"]["No"] for row in json.load(answer)["rows"]]
        finally:
            server.terminate()


def check_extras(extras, environment):
    environment.run("nbcli train play.csv --model nb -o nb.joblib")
    expected = posteriors(environment.run("nbcli predict nb.joblib play.csv").stdout)
    for extra in extras:
        assert globals()[f"with_{extra}"](environment) == pytest.approx(expected), extra
        (environment.folder / "play.db").unlink(missing_ok=True)
    shutil.rmtree(environment.folder / "env")


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_runs_alone_on_its_lowest_versions(extra, wheel, tmp_path):
    check_extras([extra], Environment.having(f"{wheel}[{extra}]", tmp_path, *lowest(EXTRAS[extra])))


def test_all_brings_every_extra(wheel, tmp_path):
    assert PROJECT["optional-dependencies"]["all"] == [f"nbcli[{','.join(sorted(EXTRAS))}]"]
    check_extras(EXTRAS, Environment.having(f"{wheel}[all]", tmp_path))
