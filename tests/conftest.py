import csv
import io
import json
import shlex
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

import postgres_server
import pytest
from typer.testing import CliRunner

from nbcli.cli.app import make_app

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    @property
    def posteriors(self):
        return [[float(v) for k, v in row.items() if k.startswith("p_")] for row in self.rows]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in a folder that holds the sample data, and checks its exit status.

    The first argument is split as a shell would split it, and any others are passed whole.
    """
    for sample in (ROOT / "sample_data").glob("*.csv"):
        shutil.copy(sample, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(command, *more, code=0, stdin=None):
        arguments = [*shlex.split(command), *map(str, more)]
        result = CliRunner().invoke(
            make_app(arguments), arguments, input=stdin, catch_exceptions=False
        )
        assert code is None or result.exit_code == code, result.stderr
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def shared():
    """The folder of reference data, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the reference data is absent")
    return SHARED


@pytest.fixture(scope="session")
def postgres_address():
    pytest.importorskip("psycopg", reason="psycopg is absent, so PostgreSQL is not tested")
    if postgres_server.programs() is None:
        pytest.skip("PostgreSQL is absent, so its tests were skipped")
    with postgres_server.running() as address:
        yield address


@pytest.fixture
def postgres(postgres_address):
    """The URL, with a password, of a new and empty database in a real PostgreSQL."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_address}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{postgres_address}/{name}"
