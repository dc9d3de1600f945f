"""The model file, and writing files so that nothing is lost."""

import gzip
import io
import json
import os
import pickle
import random
import resource
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from tables import mixed, saved

from nbcli import NbcliError, api, load, store
from nbcli.models import FAMILIES
from nbcli.support import limits
from nbcli.support.files import Stamp, replacing


@pytest.fixture
def trained(cli):
    cli(f"train {saved(mixed(gaps=0.1))} --model kdb")
    return Path("model.joblib")


def entries(path):
    payload = store.payload_of(path.read_bytes(), path)
    with np.load(io.BytesIO(payload), allow_pickle=False) as arrays:
        return dict(arrays)


def test_the_file_is_what_joblib_writes(trained):
    wrap(Path("by-joblib"), store.payload_of(trained.read_bytes(), trained))
    assert Path("by-joblib").read_bytes() == trained.read_bytes()


def rewrite(path, change):
    arrays, buffer = entries(path), io.BytesIO()
    header = json.loads(arrays["header"].tobytes())
    change(header)
    np.savez(buffer, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    wrap(path, buffer.getvalue())


def wrap(path, payload):
    class Wrapped:
        def __reduce__(self):
            return store.restore, (payload,)

    joblib.dump(Wrapped(), path, protocol=4)


def nbcli(*arguments, limit=None, **options):
    """A real process, with a limit on one of its resources."""

    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit[0], (limit[1], limit[1]))

    command = [sys.executable, "-m", "nbcli", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.run(command, preexec_fn=limit and cap, timeout=60, **pipes | options)


def test_a_rewritten_file_still_opens(cli, trained):
    before = cli("predict model.joblib train.csv").out
    rewrite(trained, lambda header: None)
    assert cli("predict model.joblib train.csv").out == before


def test_a_newer_format_says_so(cli, trained):
    rewrite(trained, lambda header: header.update(format=4, model="anything"))
    assert "newer format 4" in cli("explain model.joblib", code=1).err


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        (lambda header: header, "signature", 1),
        (lambda header: header["model"], "offsets", [1, 2]),
        (lambda header: header["model"]["settings"], "shrink_more", True),
        (lambda header: header["model"]["settings"], "model", "forest"),
        (lambda header: header["model"]["schema"]["features"][2], "owner", "sales"),
        (lambda header: header["model"]["schema"]["features"][2], "type", "place"),
        (lambda header: [*header["model"]["learned"]["stats"]["joints"].values()][-1], "lag", 0),
    ],
)
def test_an_unknown_field_or_choice_says_that_a_newer_nbcli_wrote_it(
    cli, trained, part, field, value
):
    rewrite(trained, lambda header: part(header).update({field: value}))
    before = trained.read_bytes()
    error = cli("update model.joblib train.csv --allow-repeats", code=1).err
    assert ("newer nbcli" in error, field in error, "damaged" in error) == (True, True, False)
    assert trained.read_bytes() == before


@pytest.mark.parametrize("python", [{"index": "day"}, {"keywords": {"depth": 3}}])
def test_python_also_refuses_what_a_newer_nbcli_wrote(trained, python):
    rewrite(trained, lambda header: header.update(python=python))
    with pytest.raises(NbcliError, match="newer nbcli"):
        load(trained)


@pytest.mark.parametrize("compress", [3, "gzip", "bz2", "xz", "lzma"])
def test_a_file_that_joblib_compressed_opens(cli, trained, compress):
    before = cli("predict model.joblib train.csv").out
    joblib.dump(load(trained), "small.joblib", compress=compress)
    assert cli("predict small.joblib train.csv").out == before
    Path("small.joblib").write_bytes(Path("small.joblib").read_bytes()[:-200])
    assert "small.joblib" in cli("predict small.joblib train.csv", code=1).err


@pytest.mark.parametrize("protocol", [3, 5])
def test_a_pickle_of_another_protocol_opens(cli, trained, protocol):
    Path("other.pkl").write_bytes(pickle.dumps(load(trained), protocol))
    assert cli("predict other.pkl train.csv").out == cli("predict model.joblib train.csv").out


@pytest.mark.parametrize("compress", [0, 3])
def test_a_pickle_that_only_holds_a_model_is_named_as_such(cli, trained, compress):
    joblib.dump({"steps": [load(trained)]}, "both.joblib", compress=compress)
    assert "a pickle of something else" in cli("predict both.joblib train.csv", code=1).err


def test_a_compressed_file_past_the_limit_is_refused(cli, trained, monkeypatch):
    trained.write_bytes(gzip.compress(trained.read_bytes() + bytes(3 << 20)))
    monkeypatch.setattr(limits, "MODEL_BYTES", 1 << 20)
    assert "over the limit" in cli("explain model.joblib", code=1).err


def test_a_model_that_would_not_open_is_not_saved(cli, trained, monkeypatch):
    before = trained.read_bytes()
    monkeypatch.setattr(api, "update", lambda model, *_: replace(model, scale=0.0))
    assert (
        "could not be opened again"
        in cli("update model.joblib train.csv --allow-repeats", code=1).err
    )
    assert (trained.read_bytes(), list(Path().glob(".*"))) == (before, [])


def test_of_two_updates_at_once_the_later_fails_and_says_why(cli, trained, monkeypatch):
    update = api.update

    def overtaken(*arguments):
        assert nbcli("update", "model.joblib", "train.csv", "--allow-repeats").returncode == 0
        return update(*arguments)

    monkeypatch.setattr(api, "update", overtaken)
    error = cli("update model.joblib train.csv --allow-repeats", code=1).err
    assert ("Another command changed model.joblib" in error, "Added" in error) == (True, False)
    assert store.read(trained).model.learned.stats.n_rows == 2 * 150


def test_of_many_writers_that_read_one_version_exactly_one_replaces_it(tmp_path):
    path, ready = tmp_path / "model.joblib", threading.Barrier(8)

    def attempt(stamp, number):
        ready.wait(30)
        with suppress(NbcliError):
            with replacing(path, stamp) as stream:
                stream.write(bytes([number]))
            return number

    for _ in range(3):
        path.write_bytes(b"earlier")
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(attempt, [Stamp.of(path)] * 8, range(1, 9)))
        assert list(filter(None, results)) == list(path.read_bytes())


def test_a_second_writer_waits_and_leaves_the_first_ones_draft_alone(tmp_path):
    def write(content):
        with replacing(tmp_path / "out[1].csv") as stream:
            stream.write(content)

    with ThreadPoolExecutor(1) as pool, replacing(tmp_path / "out[1].csv") as first:
        second = pool.submit(write, b"second")
        with pytest.raises(TimeoutError):
            second.result(0.2)
        assert Path(first.name).exists()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"second"]


@pytest.mark.parametrize(
    "command",
    [
        "train train.csv -o s3://bucket/model.joblib",
        "predict s3://me:secret@bucket/model.joblib?key=secret train.csv",
        "predict model.joblib train.csv -o s3://bucket/out.csv",
    ],
)
def test_a_model_or_an_output_cannot_be_a_url(cli, trained, command):
    error = cli(command, code=2).err
    assert ("local file" in error, "s3://bucket/" in error) == (True, True)
    assert "secret" not in error


def test_a_pickle_that_would_run_code_is_not_run(cli):
    class Marker:
        def __reduce__(self):
            return os.mkdir, ("it ran",)

    for protocol in (2, 4):
        for value in (Marker(), [store.restore, Marker()], {"a": 1}):
            Path("model.joblib").write_bytes(pickle.dumps(value, protocol))
            assert "not an nbcli model" in cli("explain model.joblib", code=1).err
    assert not Path("it ran").exists()


def test_a_missing_or_swapped_model_says_what_to_do(cli):
    assert "nbcli train" in cli("predict model.joblib new.csv", code=1).err
    assert "The model comes first" in cli("predict new.csv play.csv", code=1).err


def test_damage_anywhere_is_caught_or_harmless(cli, trained):
    whole, before, rng = (
        trained.read_bytes(),
        cli("predict model.joblib train.csv").out,
        random.Random(0),
    )
    for length in (0, 1, 30, len(whole) // 2, len(whole) - 1):
        trained.write_bytes(whole[:length])
        assert "model.joblib" in cli("explain model.joblib", code=1).err
    for position in rng.sample(range(len(whole)), 40):
        trained.write_bytes(
            whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :]
        )
        run = cli("predict model.joblib train.csv", code=None)
        assert (run.code, run.out) in [(1, ""), (0, before)]


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["schema"]["features"].pop(),
        lambda model: model["schema"]["target"]["values"].append("extra"),
        lambda model: model["learned"].update(parents={"0": [1], "1": [0]}),
        lambda model: model["learned"]["stats"].update(joints={}),
        lambda model: model["settings"].update(model="qda", alpha=-1),
        lambda model: model.update(scale=0),
        lambda model: model["learned"]["parents"].update(dict.fromkeys("34", (0,))),
    ],
)
def test_parts_that_do_not_fit_are_refused(cli, trained, change):
    rewrite(trained, lambda header: change(header["model"]))
    assert "damaged" in cli("predict model.joblib train.csv", code=1).err


def test_a_false_shape_asks_for_no_memory(trained):
    rewrite(
        trained,
        lambda header: header["model"]["learned"]["stats"]["classes"].__setitem__(1, [2**36]),
    )
    run = nbcli("explain", "model.joblib", limit=(resource.RLIMIT_DATA, 1 << 30))
    assert (run.returncode, "limit" in run.stderr) == (1, True)


def test_a_file_that_unpacks_past_the_limit_is_refused(cli, trained, monkeypatch):
    buffer = io.BytesIO(store.payload_of(trained.read_bytes(), trained))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("u8.npy", bytes(4 << 20))
    wrap(trained, buffer.getvalue())
    monkeypatch.setattr(limits, "MODEL_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "MODEL_HEADER_BYTES", 1 << 20)
    assert "would unpack to more than the limit" in cli("explain model.joblib", code=1).err


def test_too_many_table_cells_are_refused_before_they_are_made(cli):
    rng = np.random.default_rng(0)
    cells = np.char.add("v", rng.integers(200, size=(1500, 61)).astype(str))
    lines = [",".join(f"f{j}" for j in range(61)), *map(",".join, cells)]
    Path("wide.csv").write_text("\n".join(lines))
    run = nbcli("train", "wide.csv", "--model", "aode", limit=(resource.RLIMIT_DATA, 1 << 30))
    assert run.returncode == 1
    assert all(part in run.stderr for part in ("100,000,000", "'f", "--ignore"))


@pytest.mark.parametrize(
    "command", ["train train.csv --model aode", "predict other.joblib train.csv -o model.joblib"]
)
def test_a_full_disk_leaves_the_earlier_file_whole(trained, command):
    before = trained.read_bytes()
    Path("other.joblib").write_bytes(before)
    run = nbcli(*command.split(), limit=(resource.RLIMIT_FSIZE, 500))
    assert (run.returncode, "Cannot write model.joblib" in run.stderr) == (1, True)
    assert trained.read_bytes() == before
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_in_mid_write_leaves_the_earlier_file_whole(trained, name, code):
    before = trained.read_bytes()
    script = (
        f"import os, signal; os.fsync = lambda _: os.kill(os.getpid(), signal.{name}); "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from nbcli.__main__ import main; main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "update",
        "model.joblib",
        "train.csv",
        "--allow-repeats",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, "Traceback" in run.stderr) == (code, False)
    assert trained.read_bytes() == before
    assert len(list(Path().glob(".*"))) == 2 * (name == "SIGKILL")  # the draft and its lock
    store.save(store.read(trained), trained)
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    "command",
    [
        "train train.csv -o train.csv",
        "train train.csv -o link.csv",
        "predict model.joblib train.csv -o train.csv",
        "predict model.joblib train.csv -o model.joblib",
        "update model.joblib train.csv -o train.csv",
        "merge model.joblib model.joblib -o model.joblib",
        "compare train.csv --predictions train.csv",
        "compare --predictions model.joblib",
        "compare train.csv -o model.joblib --predictions model.joblib",
        "evaluate model.joblib train.csv --report train.csv",
        "init train.csv -o train.csv --force",
    ],
)
def test_an_output_never_replaces_an_input(cli, trained, command):
    Path("link.csv").symlink_to("train.csv")
    before = trained.read_bytes(), Path("train.csv").read_bytes()
    assert "would replace" in cli(command, code=1).err
    assert (trained.read_bytes(), Path("train.csv").read_bytes()) == before


def test_a_closed_pipe_ends_quietly(trained):
    reading, writing = os.pipe()
    os.close(reading)
    for command in (["predict", "model.joblib", "train.csv"], ["explain", "model.joblib"]):
        run = nbcli(*command, stdout=writing)
        assert (run.returncode, run.stderr) == (0, "")
    os.close(writing)


def many_classes(path, first=0, n_rows=124_000):
    """62,000 categories and 1,990 classes, which are 123 million cells."""
    lines = (f"v{i // 2},{'ab'[i % 2]},c{i % 1990}" for i in range(first, first + n_rows))
    Path(path).write_text("\n".join(["x,z,y", *lines]))


def test_too_many_values_and_classes_are_refused_under_a_cap_on_memory(cli):
    many_classes("many.csv")
    for model in ("auto", "nb"):
        arguments = f"train many.csv --target y --categorical x --model {model}".split()
        run = nbcli(*arguments, limit=(resource.RLIMIT_DATA, 1 << 30))
        assert (run.returncode, "the limit is 100,000,000" in run.stderr) == (1, True)


@pytest.mark.parametrize("model", sorted(FAMILIES.keys() - {"majority"}))
def test_every_model_keeps_the_limit_on_cells(cli, monkeypatch, model):
    many_classes("many.csv", n_rows=200)
    monkeypatch.setattr(limits, "TABLE_CELLS", 100 * 200)
    error = cli(f"train many.csv --target y --categorical x --model {model}", code=1).err
    assert "102 values and words in each of 200 classes" in error


def test_adding_rows_or_models_keeps_the_limit_on_cells(cli, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_CELLS", 100 * 200)
    for name, first in (("a", 0), ("b", 100)):
        many_classes(f"{name}.csv", first, 100)
        cli(f"train {name}.csv --target y --categorical x --model nb -o {name}.joblib")
    for command in ("update a.joblib b.csv", "merge a.joblib b.joblib -o c.joblib"):
        assert "the limit is 20,000" in cli(command, code=1).err
