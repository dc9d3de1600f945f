"""Statistics add up: chunks, threads, files, updates, merges, folds and Dask change nothing."""

import os
import re
import signal
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import categories, mixed, posteriors, saved, stories

from nbcli import BayesClassifier, NbcliError
from nbcli.learning import dataset, jobs
from nbcli.tables import csv_reader, table

ADDITIVE = {
    "nb": "nb",
    "tan": "tan",
    "aode": "aode",
    "spode mi": "spode --parent mi",
    "spode named": "spode --parent f1",
    "bn given": "bn --edges 'f0 -> f2, f1 -> f2'",
    "grouped given": "grouped --groups f0,f1",
}
NEW = categories(30, seed=9, gaps=0.2)


def parts():
    """The second part has a new class, a new value, and variety in a column that was constant."""
    first = categories(120, gaps=0.1, classes=2).assign(f3="b")
    second = categories(90, seed=1, gaps=0.1)
    second.loc[::7, "f0"] = "Ab"
    return first, second


def predicted(cli, model, test):
    return np.array(cli(f"predict {model} {saved(test, 'test.csv')}").posteriors)


def check_adding(cli, first, second, test, flags, tolerance):
    expected = posteriors(cli, pd.concat([first, second]), test, flags)
    cli(f"train {saved(first, 'part1.csv')} {flags} -o one.joblib")
    cli(f"train {saved(second, 'part2.csv')} {flags} -o two.joblib")
    cli("merge two.joblib one.joblib -o merged.joblib")
    cli("update one.joblib part2.csv")
    cli(f"train 'part*.csv' {flags} -o files.joblib")
    for model in ("merged.joblib", "one.joblib", "files.joblib"):
        assert predicted(cli, model, test) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("flags", ADDITIVE.values(), ids=ADDITIVE)
def test_update_and_merge_equal_one_training_on_categories(cli, flags):
    check_adding(cli, *parts(), NEW, f"--model {flags}", 1e-12)


@pytest.mark.parametrize(
    "flags",
    [
        "nb",
        "qda",
        "multinomial",
        "bernoulli",
        "complement",
        "tan --cuts '{size: [8, 9], mass: [20]}'",
    ],
)
def test_update_and_merge_equal_one_training_on_numbers(cli, flags):
    first, second = mixed(gaps=0.1).query("y != 'c0'").assign(size=8.5), mixed(seed=1, gaps=0.1)
    check_adding(cli, first, second, mixed(20, seed=2, gaps=0.2), f"--model {flags}", 1e-9)


@pytest.mark.parametrize(
    "flags", ["multinomial", "bernoulli --min-frequency 3", "complement --ngrams 2"]
)
def test_update_and_merge_equal_one_training_on_text(cli, flags):
    second = stories(40, seed=1).assign(story=lambda rows: rows.story.str.replace("big", "large"))
    check_adding(cli, stories(), second, second, f"--model {flags}", 1e-12)


@pytest.mark.parametrize(
    ("flags", "stayed"),
    [("tan", "bins"), ("kdb", "structure"), ("spode", "superparent"), ("auto", "weights")],
)
def test_update_says_what_stayed_fixed(cli, flags, stayed):
    first = mixed().query("y != 'c2'")
    cli(f"train {saved(first)} --model {flags}")
    second = mixed(300, seed=1)
    second.loc[::5, "f0"] = "new"
    run = cli(f"update model.joblib {saved(second)} --format json")
    assert stayed in run.err
    assert run.json["classes"] == ["c0", "c1", "c2"]
    assert cli("evaluate model.joblib train.csv --format json").json["accuracy"] > 0.6


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ("--model nb", "--model tan", "model"),
        ("--model nb", "--model nb --alpha 2", "alpha"),
        ("--model nb", "--model nb --ignore mass", "mass"),
        ("--model nb", "--model nb --categorical mass", "mass"),
        ("--model tan", "--model tan", "mass"),
        ("--model auto", "--model auto", "auto"),
    ],
)
def test_models_that_cannot_merge_are_told_why(cli, tmp_path, first, second, named):
    cli(f"train {saved(mixed())} {first} -o a")
    cli(f"train {saved(mixed(seed=1))} {second} -o b")
    assert named in cli("merge a b -o c", code=1).err
    assert not (tmp_path / "c").exists()


@pytest.fixture
def small_chunks(monkeypatch):
    def shrink():
        monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 1000)
        monkeypatch.setattr(csv_reader, "HEAD_BYTES", 1000)
        monkeypatch.setattr(table, "BATCH_ROWS", 97)
        monkeypatch.setattr(dataset, "MIN_THREADED_ROWS", 10)
        monkeypatch.setattr(dataset, "CHUNK_ROWS", 61)
        monkeypatch.setattr(jobs, "HELD_BYTES", 0)

    return shrink


@pytest.mark.parametrize("model", ["nb", "spode", "tan", "aode", "kdb", "qda", "nb --em", "auto"])
@pytest.mark.parametrize(("make", "tolerance"), [(categories, 1e-12), (mixed, 1e-9)])
def test_chunk_size_and_jobs_change_nothing(cli, small_chunks, model, make, tolerance):
    frame = make(500, gaps=0.1)
    expected = posteriors(cli, frame, frame, f"--model {model} --jobs 1")
    small_chunks()
    found = posteriors(cli, frame, frame, f"--model {model} --jobs 3")
    assert found == pytest.approx(expected, abs=tolerance)


def test_parquet_gives_the_same_model(cli):
    frame = mixed(gaps=0.1)
    expected = posteriors(cli, frame, frame, "--model aode")
    frame.to_parquet("train.parquet")
    cli("train train.parquet --model aode")
    assert cli("predict model.joblib train.parquet").posteriors == pytest.approx(
        expected, abs=1e-12
    )


def test_a_parquet_column_of_lists_can_be_ignored(cli):
    frame = mixed()
    expected = posteriors(cli, frame, frame, "--model nb")
    frame.assign(tags=[["a", "b"]] * len(frame)).to_parquet("train.parquet")
    assert "--ignore" in cli("train train.parquet --target y", code=1).err
    cli("train train.parquet --model nb --ignore tags")
    found = cli("predict model.joblib train.parquet").posteriors
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("model", ["nb", "spode", "tan", "aode", "kdb", "multinomial", "auto"])
@pytest.mark.parametrize("make", [categories, mixed])
def test_fast_cross_validation_equals_retraining_on_each_fold(cli, model, make):
    frame = make(120, gaps=0.1).assign(fold=np.arange(120) % 3)
    frame.loc[[0, 3], "f1"] = "only in one fold"
    frame.loc[[1, 4], "y"] = "c3"
    cli(
        f"compare {saved(frame)} --target y --fold-column fold --models {model} --predictions o.csv"
    )
    found = pd.read_csv("o.csv").filter(like="p_").to_numpy()

    for fold in range(3):
        tested = frame.fold == fold
        expected = posteriors(
            cli, frame[~tested].drop(columns="fold"), frame[tested], f"--model {model}"
        )
        assert found[tested, : expected.shape[1]] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("flags", ["--repeats 2", "--time-column when", "--group-column when"])
def test_folds_that_run_side_by_side_and_share_counts_change_nothing(cli, monkeypatch, flags):
    frame = categories(240, gaps=0.1).assign(when=np.arange(240) // 8)
    frame.loc[::17, "y"] = None
    command = f"compare {saved(frame)} --target y --models nb,spode,aode --cv 4 {flags}"
    cli(f"{command} --jobs 1 --predictions alone.csv")
    monkeypatch.setattr("nbcli.learning.folds.MIN_THREADED_ROWS", 10)
    cli(f"{command} --jobs 2 --predictions shared.csv")
    pd.testing.assert_frame_equal(pd.read_csv("shared.csv"), pd.read_csv("alone.csv"), atol=1e-12)


def test_dask_survives_the_loss_of_a_worker(cli, small_chunks, monkeypatch):
    distributed = pytest.importorskip("distributed")
    frame = mixed(1200, gaps=0.1)
    expected = posteriors(cli, frame, frame, "--model aode")
    words = posteriors(cli, frame, frame, "--model aode --ignore size --ignore mass")
    small_chunks()
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        with distributed.Client(cluster) as client:
            victim = min(client.run(os.getpid).values())
        submit, submitted = distributed.Client.get, []

        def submit_and_kill(*args, **kwargs):
            submitted.append(args)
            if len(submitted) == 12:
                os.kill(victim, signal.SIGKILL)
            return submit(*args, **kwargs)

        monkeypatch.setattr(distributed.Client, "get", submit_and_kill)
        scheduler = f"--scheduler {cluster.scheduler_address}"
        cli(f"train train.csv --model aode {scheduler}")
        assert len(submitted) > 24
        halves = saved(frame[:500], "a.csv"), saved(frame[500:], "b.csv")
        found = cli(f"predict model.joblib {scheduler}", *halves).posteriors
        assert found == pytest.approx(expected, abs=1e-12)
        flags = f"--model aode --ignore size --ignore mass {scheduler}"
        assert posteriors(cli, frame, frame, flags) == pytest.approx(words, abs=1e-12)


def test_a_local_cluster_starts_and_stops(cli):
    pytest.importorskip("distributed")
    frame = mixed(gaps=0.1)
    expected = posteriors(cli, frame, frame, "")
    assert posteriors(cli, frame, frame, "--scheduler local --jobs 1") == pytest.approx(
        expected, abs=1e-9
    )


def test_an_unreachable_scheduler_is_a_clear_error(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("nbcli.support.parallel.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # bound, so that the port is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert address in cli(f"train play.csv --scheduler {address}", code=1).err


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("aode", "aode --min-count 1 --prior-alpha 1"),
        ("aode --alpha 2", "aode --alpha 2 --prior-alpha 2 --numeric mdl+quantile --bins 5"),
        ("nb", "nb --variance mle --min-frequency 2 --em-restarts 2"),
        ("grouped --groups f0,f1", "grouped --groups f0,f1 --seed 3"),
        ("bn --edges 'f0 -> f1, f2 -> f3'", "bn --edges 'f2 -> f3, f0 -> f1' --k 2"),
    ],
)
def test_settings_are_compared_by_their_effective_values(cli, first, second):
    cli(f"train {saved(categories())} --model {first} -o one.joblib")
    cli(f"train train.csv --model {second} -o two.joblib")
    assert (
        cli("merge one.joblib two.joblib -o both.joblib --format json --allow-repeats").json["rows"]
        == 300
    )


def test_adding_rows_to_an_auto_that_fell_back_says_that_it_stays_naive(cli):
    assert "Warning" not in cli(f"train {saved(categories(19))}").err
    for command in (
        "merge model.joblib model.joblib -o both.joblib --allow-repeats",
        "update model.joblib train.csv --allow-repeats",
    ):
        assert "is naive Bayes, and stays so" in cli(command).err
    cli(f"train {saved(categories(100))}")
    assert "stays so" not in cli("update model.joblib train.csv --allow-repeats").err


def test_a_new_class_under_given_priors_takes_its_share_of_the_rows(cli):
    cli("train play.csv --model nb --priors '{Yes: 3, No: 1}'")
    more = "Outlook,Temperature,Humidity,Wind,Play\n" + "Rain,Hot,High,Weak,Maybe\n" * 2
    assert "priors do not name 'Maybe'" in cli("update model.joblib -", stdin=more).err
    priors = cli("explain model.joblib --format json").json["priors"]
    assert priors == pytest.approx({"Yes": 21 / 32, "No": 7 / 32, "Maybe": 2 / 16})
    assert len(cli("predict model.joblib new.csv").rows) == 3


def test_labels_that_differ_only_as_1_and_1_0_are_one_class(cli):
    cli("train - --model nb -o whole", stdin="a,y\nx,0\nz,1\n")
    cli("train - --model nb --costs '{0.0: {1.0: 2}}' -o floats", stdin="a,y\nx,0.0\nz,1.0\n")
    updated = cli("update whole - -o out --format json", stdin="a,y\nx,0.0\n")
    merged = cli("merge whole floats -o out --format json")
    for run in (updated, merged):
        assert "reading '0.0' as '0'" in run.err
        assert run.json["classes"] == ["0", "1"]
    assert "floats has other costs" in merged.err


@pytest.mark.parametrize("model", ["nb", "auto"])
def test_rows_that_were_learned_are_refused_unless_one_insists(cli, model):
    old, new = mixed(300), mixed(300, seed=1)
    cli(f"train {saved(old)} --model {model}")
    before = Path("model.joblib").read_bytes()
    for rows in (old, old[::-1], old[100:200]):
        err = cli(f"update model.joblib {saved(rows, 'more.csv')}", code=1).err
        assert "already learned from" in err
        assert "--allow-repeats" in err
    err = cli(f"update model.joblib {saved(pd.concat([old, new]), 'more.csv')}", code=1).err
    assert 45 <= int(re.search(r"about (\d+)%", err)[1]) <= 55
    assert Path("model.joblib").read_bytes() == before
    assert cli(f"update model.joblib {saved(new, 'more.csv')} --format json").json["rows"] == 600
    cli("update model.joblib more.csv", code=1)
    assert cli("update model.joblib more.csv --allow-repeats --format json").json["rows"] == 900


def test_new_rows_that_equal_old_ones_by_chance_are_added(cli):
    cli(f"train {saved(categories(500))} --model nb")
    for seed in range(1, 6):
        cli(f"update model.joblib {saved(categories(500, seed=seed), 'more.csv')}")


def test_merge_and_partial_fit_refuse_the_same_rows_too(cli):
    cli("train play.csv --model nb")
    command = "merge model.joblib model.joblib -o both.joblib"
    assert "the same rows" in cli(command, code=1).err
    assert cli(f"{command} --allow-repeats --format json").json["rows"] == 28
    rows = mixed(100)
    model = BayesClassifier("nb", target="y").fit(rows)
    with pytest.raises(NbcliError, match="already learned from the rows"):
        model.partial_fit(rows)
    doubled = BayesClassifier("nb", target="y").fit(pd.concat([rows, rows]))
    found = model.partial_fit(rows, allow_repeats=True).predict_proba(rows)
    assert found == pytest.approx(doubled.predict_proba(rows))
