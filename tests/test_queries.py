"""--query on files, which DuckDB runs."""

from pathlib import Path

import pandas as pd
import pytest

pytest.importorskip("duckdb")


@pytest.fixture
def kept(cli):
    """Gives the column k of a query's result, as predict copies it."""
    cli("train play.csv --model nb")

    def run(query, *flags, code=0):
        whole = f"select * from (from 'new.csv' limit 1) positional join ({query})"
        done = cli("predict model.joblib --keep k --raw --query", whole, *flags, code=code)
        return done.err if code else [row["k"] for row in done.rows]

    return run


def test_a_join_with_a_derived_target_equals_the_joined_file(cli):
    days = pd.read_csv("play.csv").assign(id=range(14))
    days[["id", "Outlook", "Play"]].to_csv("a.csv", index=False)
    days[["id", "Wind"]][::-1].to_parquet("b.parquet")
    days[["Outlook", "Wind"]].assign(y=days.Play == "Yes").to_csv("both.csv", index=False)
    query = "select Outlook, Wind, a.Play = 'Yes' as y from 'a.csv' join 'b.parquet' using (id)"
    cli("train --model tan --query", query)
    cli("train both.csv --model tan -o both.joblib")
    assert cli("predict model.joblib new.csv").out == cli("predict both.joblib new.csv").out
    assert "Name one" in cli("compare", code=1).err


@pytest.mark.parametrize(
    "cells",
    [["yes", "no"], ["007", "12"], ["2025-03-04 10:00:00+02:00"], ["89440000000000000001", "2"]],
)
def test_cells_stay_as_typed(kept, cells):
    Path("a.csv").write_text("\n".join(["k,n", *(f"{cell},1" for cell in cells)]))
    assert kept("select k from 'a.csv'") == cells


def test_a_file_as_people_save_it_is_read_as_in_any_other_command(kept):
    rows = [f'"é;""{i}";{i};{2 * i}' for i in range(1, 21)]
    text = "\n".join(["Report of March", "", "name;n;m", *rows, "Total;210;420"])
    Path("it's.csv").write_text(text, "windows-1252")
    query = "select max(name) || sum(n) as k from 'it''s.csv'"
    assert kept(query, "--encoding", "windows-1252") == ['é;"9210']


def test_marks_of_missing_and_decimal_commas_are_numbers_to_sql(kept):
    Path("a.csv").write_text("x;n\n1,5;1\n?;1\nNA;1\n")
    assert "--missing NA" in kept("select x * 2 as k from 'a.csv'", code=1)
    flags = ["--missing", "NA", "--decimal", ","]
    assert kept("select x * 2 as k from 'a.csv'", *flags) == ["3", "", ""]


def test_the_order_of_day_and_month_is_never_guessed(kept):
    query = "select day as k from 'a.csv' order by day"
    Path("a.csv").write_text("day,n\n03/04/2025,1\n05/02/2025,2\n")
    assert "--date-order" in kept(query, code=1)
    assert kept(query, "--date-order", "mdy") == ["2025-03-04", "2025-05-02"]
    assert kept(query, "--date-order", "dmy") == ["2025-02-05", "2025-04-03"]
    Path("a.csv").write_text("day,n\n03/04/2025,1\n02/13/2025,2\n")
    assert kept(query) == ["2025-02-13", "2025-03-04"]


def test_an_interval_is_a_duration(kept):
    assert kept("select timestamp '2025-01-02 02:00' - timestamp '2025-01-01' as k") == ["26:00:00"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("copy (select 1) to 'out.csv'", "one SELECT"),
        ("select 1; copy (select 1) to 'out.csv'", "one SELECT"),
        ("from read_xlsx('play.csv')", "fetches none"),
        ("select nope from 'play.csv'", "nope"),
        ("from 'absent.csv'", "absent.csv"),
        ("from 'play.csv' where false", "no rows"),
        ("selec 1", "selec"),
    ],
)
def test_a_query_that_cannot_run_says_why(cli, query, message):
    assert message in cli("train --query", query, code=1).err
    assert not Path("out.csv").exists()


def test_an_output_never_replaces_a_file_of_the_query(cli):
    cli("train play.csv --model nb")
    for query in ("from 'new.csv'", "from read_csv(['ne*.csv'])", "from new.csv"):
        assert "would replace" in cli("predict model.joblib -o new.csv --query", query, code=1).err
    assert "leave out DATA" in cli("train play.csv --query 'from data'", code=2).err


def test_the_files_of_a_specs_query_are_beside_the_spec(cli):
    Path("specs").mkdir()
    Path("play.csv").rename("specs/days.csv")
    Path("specs/a.yaml").write_text("model: nb\nquery: from 'days.csv' where Wind = 'Weak'\n")
    assert cli("train --config specs/a.yaml --format json").json["rows"] == 8
