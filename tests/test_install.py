"""nbcli as someone installs it. These tests need a package index: pytest -m install"""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = pytest.mark.install


@dataclass
class Environment:
    """A new virtual environment, and a folder of sample data outside the checkout."""

    folder: Path

    @classmethod
    def having(cls, requirement, folder):
        shutil.copytree(ROOT / "sample_data", folder, dirs_exist_ok=True)
        venv.create(folder / "env", with_pip=True, symlinks=os.name != "nt")
        cls(folder).run("pip install --no-compile", requirement)
        return cls(folder)

    def run(self, command, *more, code=0):
        program, *arguments = command.split()
        scripts = self.folder / "env" / ("Scripts" if os.name == "nt" else "bin")
        done = subprocess.run(
            [scripts / program, *arguments, *more],
            cwd=self.folder,
            env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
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


@pytest.fixture(scope="module", params=["wheel", "git"])
def plain(request, tmp_path_factory):
    """nbcli with no extras. A git URL installs the last commit."""
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    source = f"git+{ROOT.as_uri()}" if request.param == "git" else request.getfixturevalue("wheel")
    environment = Environment.having(source, tmp_path_factory.mktemp(request.param))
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
    ],
)
def test_a_missing_extra_says_what_to_install(plain, command, extra):
    message = plain.run(command, code=1).stderr
    assert f"nbcli[{extra}]" in message and "pip install" in message and "Traceback" not in message


def test_all_brings_every_extra(wheel, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    assert extras["all"] == [f"nbcli[{','.join(sorted(extras.keys() - {'all', 'dev'}))}]"]
    environment = Environment.having(f"{wheel}[all]", tmp_path)
    environment.run("nbcli train play.csv --model tan --scheduler local --jobs 1")
    environment.run("nbcli explain model.joblib new.csv --report page.html")
    assert "<svg" in (tmp_path / "page.html").read_text(encoding="utf-8")
    shutil.rmtree(tmp_path / "env")
