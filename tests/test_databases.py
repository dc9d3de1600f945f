"""Databases as DATA and as the output of predict, on SQLite and on a real PostgreSQL."""

import csv
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

import pytest
from postgres_server import PASSWORD, free_port

from nbcli import store
from nbcli.support.errors import DataError

sa = pytest.importorskip("sqlalchemy")

from nbcli.tables import database_output, databases  # noqa: E402

ODD = 'a "b"; drop table play -- 5% :x\\'


def sql(url, *statements):
    """Run statements with the plain driver, and give the last one's rows."""
    if url.startswith("sqlite"):
        connection = sqlite3.connect(url.removeprefix("sqlite:///"))
    else:
        connection = pytest.importorskip("psycopg").connect(url)
    with closing(connection):
        for statement in statements:
            cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def tables(url):
    if url.startswith("sqlite"):
        return {name for (name,) in sql(url, "select name from sqlite_master")}
    return {
        name for (name,) in sql(url, "select tablename from pg_tables where schemaname = 'public'")
    }


def with_play(url):
    header, *rows = csv.reader(Path("play.csv").read_text().splitlines())
    columns = ", ".join(f"{quoted(name)} text" for name in header)
    values = ", ".join(str((i, *row)) for i, row in enumerate(rows, 101))
    sql(url, f"create table play (id integer, {columns})", f"insert into play values {values}")
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, cli):
    """A database that holds play.csv, with an ID, as the table play."""
    is_sqlite = request.param == "sqlite"
    return with_play("sqlite:///bank.db" if is_sqlite else request.getfixturevalue("postgres"))


@pytest.fixture
def model(cli, url):
    cli("train --table play --model nb --keep id --alpha 0", url)


def test_a_table_gives_mitchells_posterior(cli, model):
    no, yes = 5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5, 9 / 14 * 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9
    assert cli("predict model.joblib new.csv").posteriors[0][0] == pytest.approx(no / (no + yes))


@pytest.mark.parametrize(
    "command",
    [
        "predict model.joblib",
        "explain model.joblib --row 2 --format json",
        "evaluate model.joblib --lift --format csv",
        "drift model.joblib --format csv",
        "check --model nb --format csv",
        "update model.joblib -o next.joblib --format csv",
    ],
)
def test_every_command_reads_a_database_as_it_reads_the_file(cli, command):
    url = with_play("sqlite:///bank.db")
    cli("train play.csv --model nb")
    if command.startswith("update"):
        Path("other.csv").write_text("\n".join(Path("play.csv").read_text().splitlines()[:9]))
        cli("train other.csv --model nb")
    query = 'select "Outlook", "Temperature", "Humidity", "Wind", "Play" from play'
    assert cli(command, url, "--query", query).out == cli(command, "play.csv").out


def test_compare_and_init_read_a_database_and_a_spec_names_one(cli):
    with_play("sqlite:///bank.db")
    comparing = "compare --models nb --cv 2 --format json --ignore id"
    found = cli(f"{comparing} bank.db --table play").json["models"][0]["accuracy"]
    Path("specs").mkdir()
    cli("init sqlite:///bank.db --table play --model nb -o specs/play.yaml")
    assert "sqlite:///../bank.db" in Path("specs/play.yaml").read_text()
    assert cli(f"{comparing} --config specs/play.yaml").json["models"][0]["accuracy"] == found
    # The spec's table is that of its own data.
    assert cli("train --config specs/play.yaml --format json").json["rows"] == 14
    assert len(cli("predict model.joblib new.csv --config specs/play.yaml").rows) == 3


def test_nulls_decimals_dates_and_zones_equal_those_of_a_file(cli, postgres):
    rows = [
        (
            f"{i % 7 * 1.125:.3f}" if i % 5 else "",
            f"2025-03-{i % 28 + 1:02}",
            i % 24,
            "ab"[i % 7 > 3],
        )
        for i in range(60)
    ]
    lines = [f"{x},{day},{day} {hour:02}:30:00+00:00,{y}" for x, day, hour, y in rows]
    Path("rows.csv").write_text("\n".join(["x,day,at,y", *lines]))
    values = [f"({x or 'null'}, '{day}', '{day} {h:02}:30+00', '{y}')" for x, day, h, y in rows]
    sql(
        postgres,
        "create table t (x numeric(9, 3), day date, at timestamptz, y text)",
        f"insert into t values {', '.join(values)}",
    )
    cli("train rows.csv --model nb -o file.joblib")
    expected = cli("predict file.joblib rows.csv").posteriors
    for zone in ("UTC", "Asia/Kolkata"):
        zoned = f"{postgres}?options={quote(f'-c timezone={zone}')}"
        cli("train --table t --model nb", zoned)
        for name in ("model", "file"):
            found = cli(f"predict {name}.joblib --table t", zoned).posteriors
            assert found == [pytest.approx(row, abs=1e-9) for row in expected]


def test_a_column_may_change_its_type_between_batches(cli, monkeypatch):
    monkeypatch.setattr(databases, "FIRST_BATCH_ROWS", 2)
    monkeypatch.setattr(databases, "BATCH_CELLS", 2)
    cells = ["null", "null", "1", "2", "2.5", "'3.5'", "7", "8.25", "''", "9"]
    values = ", ".join(f"({cell}, '{'ab'[i > 5]}')" for i, cell in enumerate(cells))
    sql("sqlite:///a.db", "create table t (x, y)", f"insert into t values {values}")
    lines = [
        f"{cell.strip(chr(39)).replace('null', '')},{'ab'[i > 5]}" for i, cell in enumerate(cells)
    ]
    Path("a.csv").write_text("\n".join(["x,y", *lines]))
    cli("train a.csv --model nb -o file.joblib")
    cli("train sqlite:///a.db --table t --model nb")
    assert cli("predict model.joblib a.db --table t").out == cli("predict file.joblib a.csv").out


def test_names_are_quoted(cli, url):
    sql(url, f"create table {quoted(ODD)} as select *, id as {quoted(ODD)} from play")
    cli("train --model nb --target Play --ignore id --table", ODD, "--keep", ODD, url)
    cli("predict model.joblib --table", ODD, url, "-o", url, "--output-table", f"{ODD}2")
    assert tables(url) == {"play", ODD, f"{ODD}2"}
    assert sql(url, f"select min({quoted(ODD)}) from {quoted(ODD + '2')}") == [(101,)]


def test_a_query_keeps_its_percent_signs_and_colons(cli, url, model):
    query = """select *, ':x' as c from play where "Outlook" like 'Sun%' and id % 1 = 0;"""
    assert len(cli("predict model.joblib --query", query, url).rows) == 5


def test_a_schema_qualifies_a_table(cli, postgres):
    sql(with_play(postgres), "create schema sales", "create view sales.past as select * from play")
    cli("train --model nb --keep id --table sales.past", postgres)
    cli("predict model.joblib new.csv --output-table sales.scores -o", postgres)
    assert sql(postgres, "select count(*) from sales.scores") == [(3,)]


def test_a_query_cannot_write(cli, url):
    queries = ["delete from play returning *", "select 1; commit; drop table play"]
    if url.startswith("sqlite"):
        queries += ["vacuum into 'copy.db'", "attach 'copy.db' as other", "pragma user_version = 1"]
    else:
        sql(url, "create function f() returns int as 'delete from play returning 1' language sql")
        queries += ["select f()", "with d as (delete from play returning *) select * from d"]
    for query in queries:
        assert "Cannot read" in cli("train --query", query, url, code=1).err
    assert sql(url, "select count(*) from play") == [(14,)]
    assert not Path("copy.db").exists()


def test_mistakes_name_their_cause(cli, url):
    assert "Did you mean 'play'" in cli("train --table plya", url, code=1).err
    assert "--table or --query" in cli("train", url, code=2).err
    assert "no rows" in cli("train --query 'select * from play where id < 0'", url, code=1).err
    assert "repeats the name" in cli("train --query 'select id, * from play'", url, code=1).err
    assert "nope" in cli("train --query 'select nope from play'", url, code=1).err


def test_a_missing_sqlite_file_is_not_created_and_a_present_one_is_not_replaced(cli):
    assert "no SQLite file" in cli("train sqlite:///absent.db --table t", code=1).err
    assert not Path("absent.db").exists()
    url = with_play("sqlite:///bank.db")
    assert "would replace" in cli(f"train {url} --table play -o bank.db", code=1).err
    assert "database's URL" in cli("train play.csv --table play", code=2).err


def test_the_output_table_has_the_rows_of_the_csv(cli, url, model):
    arguments = f"predict model.joblib {url} --table play --reasons 1"
    cli(f"{arguments} -o {url} --output-table scores")
    expected = [
        (int(i), label, float(no), float(yes), reason or None, float(weight) if weight else None)
        for i, label, no, yes, reason, weight in map(dict.values, cli(arguments).rows)
    ]
    assert sql(url, "select * from scores order by id") == expected


def test_kept_columns_keep_their_types(cli, postgres):
    cli("train play.csv --model nb")
    query = """select *, 12.50 as d, date '2025-03-04' as day, false as b, null::int as n,
        timestamptz '2025-03-04 10:00+02' as at, '007' as code, 9007199254740993 as big,
        '00000000-0000-0000-0000-000000000007'::uuid as u from play limit 1"""
    arguments = ["--query", query, "-o", postgres, "--output-table", "scores"]
    cli("predict model.joblib --keep d,day,b,n,at,code,big,u", with_play(postgres), *arguments)
    at = datetime(2025, 3, 4, 8, tzinfo=UTC)
    assert sql(postgres, "select d, day, b, n, at, code, big, u from scores") == [
        (Decimal("12.50"), date(2025, 3, 4), False, None, at, "007", 2**53 + 1, UUID(int=7))
    ]


def test_a_kept_column_may_have_the_name_of_an_output(cli):
    url = with_play("sqlite:///my bank #1.db")
    cli("train play.csv --model nb --alpha 0")
    query = "select *, id as prediction from play"
    flags = "--keep prediction --top 1 --class No --output-table t"
    cli(f"predict model.joblib {flags} -o", url, url, "--query", query)
    assert sql(url, "select row, prediction_kept, prediction from t") == [(2, 102, "No")]


def test_a_table_that_exists_changes_only_when_told(cli, url, model):
    command = f"predict model.joblib new.csv -o {url} --output-table scores"
    cli(command)
    assert "--if-exists" in cli(command.replace("new.csv", "play.csv"), code=1).err
    cli(f"{command} --if-exists append")
    assert sql(url, "select count(*) from scores") == [(6,)]
    sql(url, "create view latest as select * from scores")
    cli(f"{command} --if-exists replace")
    assert sql(url, "select count(*) from latest") == [(3,)]
    assert "no column 'log_No'" in cli(f"{command} --scores --if-exists append", code=1).err
    sql(url, "drop view latest")
    cli(f"{command} --reasons 1 --if-exists replace")
    assert sql(url, "select count(reason_1) from scores") == [(3,)]
    same = (
        f"predict model.joblib {url} --table play -o {url} --output-table play --if-exists replace"
    )
    assert "also reads" in cli(same, code=2).err


@pytest.mark.parametrize("how", ["new", "scores --if-exists append", "old --if-exists replace"])
def test_a_failure_after_some_rows_writes_none(cli, url, model, monkeypatch, how):
    command = f"predict model.joblib play.csv -o {url} --output-table"
    cli(f"{command} scores")
    sql(url, "create table old as select 7 as a")
    insert, calls = database_output._insert, []

    def failing(*arguments):
        calls.append(insert(*arguments))
        if len(calls) == 2:
            raise DataError("The disk is full.")

    monkeypatch.setattr(database_output, "INSERT_ROWS", 5)
    monkeypatch.setattr(database_output, "_insert", failing)
    assert "full" in cli(f"{command} {how}", code=1).err
    assert tables(url) == {"play", "scores", "old"}
    assert sql(url, "select count(*), (select a from old) from scores") == [(14, 7)]


def test_a_connection_that_is_lost_midway_leaves_no_model_and_no_rows(cli, postgres):
    query = """select i % 3 as x, case when i = 150 then pg_terminate_backend(pg_backend_pid())
        else i % 2 = 0 end as y from generate_series(1, 500000) i"""
    assert "Cannot read" in cli("train --model nb --query", query, postgres, code=1).err
    assert not Path("model.joblib").exists()

    cli("train play.csv --model nb")
    command = f"predict model.joblib play.csv -o {postgres} --output-table scores"
    cli(command)
    sql(
        postgres,
        """create function hang_up() returns trigger language plpgsql as $$ begin
        if (select count(*) from scores) = 9 then perform pg_terminate_backend(pg_backend_pid());
        end if; return new; end $$""",
        "create trigger t before insert on scores for each row execute function hang_up()",
    )
    assert "No row was written" in cli(f"{command} --if-exists replace", code=1).err
    assert sql(postgres, "select count(*) from scores") == [(14,)]


def test_no_password_or_query_is_shown_or_stored(cli, postgres, monkeypatch):
    query = "select * from play where 'private' <> ''"
    Path("spec.yaml").write_text(f"data: {with_play(postgres)}\nquery: {query}\nmodel: nb\n")
    runs = [
        cli("train --config spec.yaml --format json"),
        cli("compare --config spec.yaml --models nb --cv 2 --format json -o best.joblib"),
        cli("evaluate model.joblib --report page.html --query", query, postgres),
        cli("init --table play -o -", postgres),
        cli("train --table nope", postgres, code=1),
        cli("train --table play", postgres.replace("s3cr", "s3cr3"), code=1),
        cli("predict", postgres, "new.csv", code=2),
        cli("train play.csv -o", postgres, code=2),
        cli("explain model.joblib new.csv", postgres, code=2),
    ]
    texts = [run.out + run.err for run in runs] + [Path("page.html").read_text()]
    for name in ("model.joblib", "best.joblib"):
        with zipfile.ZipFile(name) as archive:
            texts.append(archive.read("header.npy").decode(errors="replace"))
    assert not [text for text in texts if "s3cr" in text or "private" in text]

    monkeypatch.setattr(databases.Database, "transaction", None)
    assert store.read(Path("model.joblib")).model.settings.data[0].startswith("postgresql://127")
    assert "Name one" in cli("compare", code=1).err


@pytest.mark.parametrize("password", [PASSWORD, "s3cr/t", "s3cr?t#", "x@s3cr", "a b%s3cr"])
def test_a_password_that_is_not_escaped_stays_out_of_errors(cli, password):
    address = f"127.0.0.1:{free_port()}/bank"
    for url in (
        f"postgresql://me:{password}@{address}",
        f"postgresql://{address}?password={password}",
    ):
        run = cli("train --table t", url, code=None)
        assert run.code and "s3cr" not in run.err
