"""A real local cluster, whose workers read their own shares of a file."""

import gzip
import json
import os
import pickle
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from nbcli.cli import parts
from nbcli.settings import Settings
from nbcli.support import parallel
from nbcli.support.cluster import Cluster
from nbcli.support.errors import DataError, NbcliError
from nbcli.tables import file_parts
from nbcli.tables.table import open_table

from .reading import heard

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
QUIET = {"dashboard_address": None, "silence_logs": 50, "host": "127.0.0.1"}
N_ROWS = 200_000


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **QUIET) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def flag(client):
    client.wait_for_workers(2)
    return f"--scheduler {client.scheduler.address}"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A file of 60 MB. Most of it is the long spelling of a category, which is quick to read."""
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=N_ROWS)
    sizes, kinds = (
        rng.normal(label).round(5).tolist(),
        (rng.integers(4, size=N_ROWS) + label).tolist(),
    )
    rows = (f"{size},{'k' * 290}{kind},{'ab'[y]}\n" for size, kind, y in zip(sizes, kinds, label))
    path = tmp_path_factory.mktemp("cluster") / "large.csv"
    path.write_text("size,kind,label\n" + "".join(rows))
    return path


@contextmanager
def traffic(monkeypatch):
    """Count the bytes that this process reads from files, or fetches from the workers."""
    counted, fetch = [-psutil.Process().io_counters().read_chars], Cluster.fetch

    def counting(self, kept):
        result = fetch(self, kept)
        counted.append(len(pickle.dumps(result)))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Cluster, "fetch", counting)
        yield counted
    counted.append(psutil.Process().io_counters().read_chars)


def posteriors(path="out.csv"):
    return pd.read_csv(path)["p_a"].to_numpy()


@pytest.mark.skipif(not psutil.LINUX, reason="the count of bytes read is Linux's")
def test_workers_read_the_file_and_write_the_prediction(cli, flag, large, monkeypatch):
    cli(f"train {large} --model aode -o threads.joblib")
    cli(f"predict threads.joblib {large} -o threads.csv")
    cli(f"train play.csv --model aode {flag}")  # what is imported is read too
    with traffic(monkeypatch) as training:
        cli(f"train {large} --model aode {flag}")
    monkeypatch.setattr("nbcli.tables.table.BATCH_ROWS", 15_000)
    with traffic(monkeypatch) as predicting:
        cli(f"predict model.joblib {large} -o out.csv {flag}")
    assert max(sum(training), sum(predicting)) < 0.05 * large.stat().st_size
    np.testing.assert_allclose(posteriors(), posteriors("threads.csv"), atol=1e-12)
    assert not list(Path().glob(".*"))


def cells(files, address=None, **settings):
    """Read each row's cells and place, and what is said of them."""
    with (
        heard() as (notices, warned),
        parallel.workers(1, address) as workers,
        open_table(files, Settings(**settings), workers) as table,
    ):
        batches = list(table.batches())
        if address:
            assert all(batch.share for batch in batches)
        columns = {
            name: [cell for batch in batches for cell in batch.text(name).to_pylist()]
            for name in table.names
        }
        places = [table.where(row) for row in range(table.n_rows)]
    return columns, places, notices, warned


@pytest.fixture
def small_shares(monkeypatch, tiny_pieces):
    monkeypatch.setattr(file_parts, "MIN_SHARE_BYTES", 100)
    monkeypatch.setattr(file_parts, "HEAD_PIECE_BYTES", 100)
    monkeypatch.setattr("nbcli.tables.table.BATCH_ROWS", 1000)


ROWS = [f"{i}.5,é{i % 7},{'ab'[i % 2]}\n" for i in range(200)]
BODY = "".join(ROWS)
LOOKALIKE = '1.5,"' + BODY + '",a\n'
AWKWARD = {
    "windows": ("\ufeffTitle\n\nx,w,y\n" + BODY + "\n7\n" + BODY + "(401 rows)").replace(
        "\n", "\r\n"
    ),
    "cut in a cell": "x,w,y\n" + BODY + LOOKALIKE * 2 + ROWS[0],
    "packed": gzip.compress(("x,w,y\n" + BODY).encode()),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_shares_hold_the_same_rows_on_the_same_lines(case, client, write, small_shares):
    files = [write(AWKWARD[case])]
    assert cells(files, client.scheduler.address) == cells(files)


def test_lines_are_skipped_by_the_first_share_and_the_last(client, write, small_shares):
    files, settings = [write(f"x,w,y\nq,q,q\n{BODY}end\n")], {"skip_rows": ("2",), "skip_footer": 2}
    assert cells(files, client.scheduler.address, **settings) == cells(files, **settings)


def test_row_groups_of_a_partitioned_folder(client, tmp_path, small_shares):
    frame = pd.DataFrame(
        {"branch": list("pq") * 100, "x": np.arange(200) / 4, "y": list("aabb") * 50}
    )
    frame.to_parquet(tmp_path / "sales", partition_cols=["branch"], row_group_size=30)
    assert cells([tmp_path / "sales"], client.scheduler.address) == cells([tmp_path / "sales"])


def test_an_error_in_a_late_share_names_its_line(client, write, small_shares):
    with pytest.raises(DataError, match="line 202: the row has 4 cells"):
        cells([write(f"x,w,y\n{BODY}1,2,3,4\n")], client.scheduler.address)


def test_more_parts_and_columns_send_no_more_sums(cli, flag, write, small_shares, monkeypatch):
    rng, fetches = np.random.default_rng(0), []
    monkeypatch.setattr("nbcli.support.cluster.FETCHED_SUMS", 1)
    monkeypatch.setattr("nbcli.support.cluster.TREE_FAN_IN", 3)
    for n_columns, shares_per_thread in (4, 1), (9, 4):
        frame = pd.DataFrame(rng.choice(list("pqr"), (300, n_columns))).add_prefix("c")
        file = write(frame.to_csv(index=False))
        monkeypatch.setattr(file_parts, "SHARES_PER_THREAD", shares_per_thread)
        with traffic(monkeypatch) as counted:
            cli(f"train {file} --model aode {flag}")
        fetches.append(len(counted))
    assert fetches[1] == fetches[0]
    cli(f"train {file} --model aode -o threads.joblib")
    found, expected = (cli(f"predict {m}.joblib {file}").posteriors for m in ("model", "threads"))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_texts_and_json_come_out_as_from_threads(cli, flag, write, small_shares):
    rows = (
        f"{i},a story of {i % 9} and {i % 13} {'ab'[i % 2]},{'ab'[i % 2]}\n" for i in range(200)
    )
    file, found = write("id,story,y\n" + "".join(rows)), []
    for flags in ("", flag):
        cli(f"train {file} --model multinomial {flags}")
        cli(f"predict model.joblib {file} -o out.json {flags}")
        found.append(pd.json_normalize(json.loads(Path("out.json").read_text())["rows"]))
    pd.testing.assert_frame_equal(*found, rtol=1e-12)


@pytest.fixture
def elsewhere(monkeypatch):
    """Make the workers find another file, or none, where the command has one."""

    def redirect(other):
        on_each = Cluster.on_each
        looking = lambda: [file_parts.stamp_of(other)]  # noqa: E731
        monkeypatch.setattr(
            Cluster,
            "on_each",
            lambda self, function: on_each(
                self, bool if function.func is parts._can_write else looking
            ),
        )

    return redirect


@pytest.mark.parametrize(
    "other", [BODY + ROWS[0], BODY.replace("199.5", "199.7")], ids=["size", "content"]
)
def test_a_file_that_a_worker_sees_differently_is_an_error(
    other, cli, flag, write, small_shares, elsewhere
):
    elsewhere(write("x,w,y\n" + other, "other.csv"))
    assert (
        "sees another file as" in cli(f"train {write('x,w,y' + chr(10) + BODY)} {flag}", code=1).err
    )
    assert not Path("model.joblib").exists()


def test_a_file_that_changes_under_the_workers_is_an_error(
    cli, flag, write, small_shares, monkeypatch
):
    file, seen_by_all = write("x,w,y\n" + BODY), file_parts.seen_by_all

    def then_change(*arguments):
        found = seen_by_all(*arguments)
        write("x,w,y\n" + BODY.replace("100.5", "100.7"))
        return found

    monkeypatch.setattr(file_parts, "seen_by_all", then_change)
    assert "has changed" in cli(f"train {file} {flag}", code=1).err


def test_blocks_are_sent_to_workers_that_cannot_see_the_file(
    cli, flag, write, small_shares, elsewhere
):
    cli(f"train {(file := write('x,w,y' + chr(10) + BODY))} --model nb")
    elsewhere("absent.csv")
    assert "sends it out in blocks" in cli(f"predict model.joblib {file} -o out.csv {flag}").err
    assert Path("out.csv").read_text() == cli(f"predict model.joblib {file}").out


def test_a_scheduler_with_another_dask_is_named(cli, flag, monkeypatch):
    get_versions = distributed.Client.get_versions

    def changed(self, **options):
        found = get_versions(self, **options)
        found["scheduler"]["packages"]["distributed"] = "2020.1"
        return found

    monkeypatch.setattr(distributed.Client, "get_versions", changed)
    said = cli(f"train play.csv {flag}", code=1).err
    assert "The Dask scheduler" in said and "has distributed 2020.1" in said


def test_a_scheduler_without_nbcli_is_named(cli, flag, monkeypatch):
    monkeypatch.setattr("nbcli.support.cluster._VERSION_NAME", "no_such_nbcli:__version__")
    said = cli(f"train play.csv {flag}", code=1).err
    assert "The Dask scheduler" in said and "does not have nbcli" in said


@pytest.mark.parametrize(
    ("stand_in", "expected"),
    [(None, "does not have nbcli"), (SimpleNamespace(__version__="0.1"), "has nbcli 0.1")],
)
def test_a_worker_without_this_nbcli_is_named(stand_in, expected, cli, client, flag):
    worker = min(client.nthreads())

    def swap(module):
        import nbcli  # noqa: F401

        sys.modules["real nbcli"], sys.modules["nbcli"] = sys.modules["nbcli"], module

    client.run(swap, stand_in, workers=[worker])
    try:
        assert f"The Dask worker {worker} {expected}" in cli(f"train play.csv {flag}", code=1).err
    finally:
        client.run(lambda: sys.modules.update(nbcli=sys.modules["real nbcli"]), workers=[worker])


def test_a_lost_workers_shares_are_read_again(cli, client, flag, write, small_shares, monkeypatch):
    cli(f"train {(file := write('x,w,y' + chr(10) + BODY))} --model aode -o threads.joblib")
    pids, gather = client.run(os.getpid), file_parts.SharedFile.gather

    def then_kill(shared, advance):
        gather(shared, advance)
        (holder, *_), *_ = client.who_has([shared.origin.chunks[0].share.future]).values()
        os.kill(pids[holder], signal.SIGKILL)

    with monkeypatch.context() as patch:
        patch.setattr(file_parts.SharedFile, "gather", then_kill)
        cli(f"train {file} --model aode {flag}")
    found, expected = (
        cli(f"predict {name}.joblib {file}").posteriors for name in ("model", "threads")
    )
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_command_gives_up_when_no_worker_is_left(monkeypatch):
    monkeypatch.setattr(parallel, "WORKER_WAIT_SECONDS", 0.3)
    monkeypatch.setattr("nbcli.support.cluster.POLL_SECONDS", 0.1)
    options = {"n_workers": 1, "processes": False, "protocol": "tcp"} | QUIET
    with (
        distributed.LocalCluster(**options) as cluster,
        parallel.workers(1, cluster.scheduler_address) as workers,
    ):
        cluster.sync(cluster.workers[0].close)
        with pytest.raises(NbcliError, match="has had no worker"):
            list(workers.map(abs, [1]))
