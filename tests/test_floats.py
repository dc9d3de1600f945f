"""Floats on their way in, through the temporary file, and on their way out."""

import numpy as np
import pandas as pd
import pytest
from tables import mixed, saved

from nbcli.cells.storage import Numbers, in_runs
from nbcli.learning.columns import schema_for
from nbcli.learning.dataset import Dataset
from nbcli.render import machine
from nbcli.settings import Settings
from nbcli.support.parallel import Workers
from nbcli.tables import spool
from nbcli.tables.table import open_table


def test_floats_come_back_from_the_temporary_file_with_their_form(monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    values, kept = np.array([1.5, np.nan, -2, 7]), spool.Spool(Workers())
    pieces = [
        Numbers(values[::2], ",", gaps=(("NA", 1),)),
        Numbers(values, dates=True, offsets=np.array([60, 0, 120, 0])),
        Numbers(values, durations=True),
    ]
    for piece, ticket in zip(pieces, [kept.put(piece) for piece in pieces]):
        np.testing.assert_equal(vars(kept.get(ticket)), vars(piece))
    kept.close()


def test_a_sample_that_is_encoded_alone_has_the_rows_of_the_whole_table(cli, monkeypatch):
    monkeypatch.setattr("nbcli.tables.csv_reader.BLOCK_BYTES", 4096)
    settings, workers = Settings(model="nb", target="y"), Workers()
    with open_table([saved(mixed(600, gaps=0.1))], settings, workers) as table:
        data = Dataset.of_table(table, schema_for(table, settings), workers)
        index = np.sort(np.random.default_rng(0).choice(600, 40, replace=False))
        np.testing.assert_equal(vars(data.sample(40, 0)), vars(data.rows()[index]))


def test_only_neighbouring_floats_of_one_form_are_joined():
    one, two, three = (np.array([number]) for number in (1.0, 2.0, 3.0))
    with_gap = Numbers(one, ",", gaps=(("NA", 1),))
    runs = in_runs([Numbers(one, "."), Numbers(two, "."), Numbers(three, ","), with_gap])
    assert [(run.values.tolist(), run.decimal, run.gaps) for run in runs] == [
        ([1, 2], ".", ()),
        ([3], ",", ()),
        ([1], ",", (("NA", 1),)),
    ]


@pytest.mark.parametrize("others", [[], [np.nan, np.inf, -np.inf]])
def test_written_numbers_are_read_back_exactly(others):
    rng = np.random.default_rng(0)
    values = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    values = np.array([*values, 0, 1, -20, 1e15, 5e-324, 10.05, *others]).reshape(-1, 3)
    lines = machine.numbers(values).to_pylist()
    found = [[float(cell or "nan") for cell in line.split(",")] for line in lines]
    np.testing.assert_array_equal(found, values)
    assert lines[100] == "0,1,-20"


def test_untitled_totals_are_found_beside_many_columns_of_fractions(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(11, 90, (60, 5)) / 100).add_prefix("share")
    frame = frame.assign(amount=rng.integers(100, 900, 60), y=rng.choice(["a", "b"], 60))
    frame.loc[60] = [*frame.iloc[:, :-1].sum().round(2), ""]
    assert "skipped the totals" in cli(f"train {saved(frame)} --model nb").err
