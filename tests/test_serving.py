"""predict --stream and nbcli serve."""

import hashlib
import json
import shutil
import socket
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from serving import served

from nbcli import BayesClassifier
from nbcli.serving.reloading import WatchedModel
from nbcli.settings import Settings
from nbcli.support import limits

DAY = {"Outlook": "Sunny", "Temperature": "Cool", "Humidity": "High", "Wind": "Strong"}
NO, YES = 5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5, 9 / 14 * 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9  # Mitchell


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def lines(*records):
    return "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records)


def train_with_a_number(cli):
    pd.read_csv("play.csv").assign(size=np.arange(14) * 1.5).to_csv("sized.csv", index=False)
    cli("train sized.csv --model nb --target Play")


def test_the_stream_answers_a_line_before_the_next_is_sent(cli):
    cli("train play.csv --model nb --alpha 0")
    command = [sys.executable, "-m", "nbcli", "predict", "model.joblib", "-", "--stream"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:
        for number in (1, 2):
            process.stdin.write(lines(DAY))
            answer = json.loads(process.stdout.readline())
            assert answer["row"] == number
            assert answer["posterior"]["No"] == pytest.approx(NO / (NO + YES))
    assert process.returncode == 0


def test_the_stream_outlives_bad_lines_and_then_fails(cli, monkeypatch):
    train_with_a_number(cli)
    monkeypatch.setattr(limits, "ROW_BYTES", 5000)
    good = DAY | {"size": 3}
    bad = {
        "not JSON": "{oops",
        "not an object": "[1]",
        "no column 'size'": json.dumps(DAY),
        "Row 5: column 'size'": json.dumps(good | {"size": "large"}),
        "several values": json.dumps(good | {"Wind": ["Weak"]}),
        "UTF-8": json.dumps(good | {"Wind": "\ud800"}),
        "nested": "[" * 4000,
        "over the limit": json.dumps(good | {"Wind": "x" * 20_000}),
    }
    stdin = "\ufeff" + lines(good, *bad.values(), "", good | {"size": float("nan")})
    run = cli("predict model.joblib - --stream", stdin=stdin, code=1)
    first, *errors, last = map(json.loads, run.out.splitlines())
    assert [words for words, line in zip(bad, errors) if words not in line["error"]] == []
    assert (first["row"], len(errors), last["row"]) == (1, 8, 10)
    assert "8 of 10 lines" in run.err


def test_the_stream_warns_once_of_unseen_values_or_refuses_each(cli):
    cli("train play.csv --model nb")
    stdin = lines(DAY | {"Wind": "Gale"}, DAY, DAY | {"Wind": "Calm"})
    assert cli("predict model.joblib --stream", stdin=stdin).err.count("'Wind'") == 1
    out = cli("predict model.joblib --stream --strict", stdin=stdin, code=1).out
    assert ["error" in json.loads(line) for line in out.splitlines()] == [True, False, True]


@pytest.mark.parametrize("flags", ["--top 1 --class No", "-o out.jsonl", "--format csv"])
def test_the_stream_refuses_what_cannot_be_answered_at_once(cli, flags):
    assert "--stream" in cli(f"predict model.joblib - --stream {flags}", code=2).err


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server of Mitchell's model, which needs a token, and its file."""
    pytest.importorskip("uvicorn")
    path = tmp_path_factory.mktemp("served") / "model.joblib"
    BayesClassifier("nb", alpha=0, target="Play").fit(
        pd.read_csv(ROOT / "sample_data/play.csv")
    ).save(path)
    with served(path, NBCLI_TOKEN="open sesame") as server:
        yield server, path


BEARER = {"Authorization": "Bearer open sesame"}


def test_an_answer_has_the_posterior_and_the_files_checksum(guarded):
    server, path = guarded
    status, answer = server.ask("/predict", DAY, **BEARER)
    assert (status, answer["checksum"]) == (200, sha256(path))
    assert answer["rows"][0]["posterior"]["No"] == pytest.approx(NO / (NO + YES))
    assert server.ask("/predict", [], **BEARER)[1]["rows"] == []
    assert server.ask("/health") == (200, {"status": "ok", "model": "nb", "checksum": sha256(path)})


def test_each_record_of_a_list_may_spell_its_keys_in_its_own_way(guarded):
    other = {f" {name.upper()}": cell for name, cell in reversed(DAY.items())}
    first, second = guarded[0].ask("/predict?reasons=1", [DAY, other], **BEARER)[1]["rows"]
    assert second == first | {"row": 2}
    assert second["reason_1"] == "Outlook = Sunny"


@pytest.mark.parametrize("header", [None, "Bearer open", "Basic open sesame", "Bearer é"])
def test_a_request_without_the_token_gets_401(guarded, header):
    assert (
        guarded[0].ask("/predict", DAY, **({"Authorization": header} if header else {}))[0] == 401
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/predict", [DAY, {"Outlook": "Rain"}], 422, "Row 2 has no column 'Humidity'"),
        ("/predict", [DAY, 7], 422, "Row 2"),
        ("/predict?reasons=-1", DAY, 422, "reasons"),
        ("/predict", "{", 422, "not JSON"),
        ("/predict", [{}] * (limits.REQUEST_ROWS + 1), 413, "10,000 records"),
        ("/predict", " " * (limits.REQUEST_BYTES + 1), 413, "bytes"),
        ("/predict", (b" " * (1 << 20) for _ in range(9)), 413, "bytes"),  # with no length
        ("/predict", None, 405, "Method"),
    ],
    ids=range(8),
)
def test_a_bad_request_says_what_is_wrong(guarded, path, body, status, words):
    found, answer = guarded[0].ask(path, body, **BEARER)
    assert (found, words in answer["error"]) == (status, True)


def test_the_openapi_document_describes_the_records_and_the_answers(guarded):
    server, _ = guarded
    document = server.ask("/openapi.json", **BEARER)[1]
    schemas = document["components"]["schemas"]
    assert set(schemas["Record"]["required"]) == set(DAY)
    jsonschema.validate(DAY | {"Wind": None}, schemas["Record"])
    (row,) = server.ask("/predict?reasons=2", DAY, **BEARER)[1]["rows"]
    jsonschema.validate(row, schemas["Prediction"] | {"additionalProperties": False})
    # Training's values are shown only to those who may predict.
    assert "Sunny" in str(document)
    assert "Sunny" not in str(server.ask("/openapi.json"))


def test_an_address_that_is_not_loopback_needs_a_token(cli, monkeypatch):
    pytest.importorskip("uvicorn")
    monkeypatch.setenv("NBCLI_TOKEN", " ")
    monkeypatch.setattr(socket, "create_server", None)  # so that a fault opens nothing
    assert "NBCLI_TOKEN" in cli("serve model.joblib --host 0.0.0.0", code=2).err


def test_a_port_in_use_is_named(cli, guarded):
    assert "in use" in cli("serve", guarded[1], "--port", guarded[0].port, code=1).err


def test_a_replaced_model_is_loaded_under_load_and_a_damaged_one_is_not(cli):
    pytest.importorskip("uvicorn")
    cli("train play.csv --model nb --alpha 0")
    cli("train play.csv --model nb --alpha 0 --priors uniform -o next.joblib")
    no, yes = NO / 5, YES / 9
    old, new = sha256("model.joblib"), sha256("next.joblib")
    expected = {old: NO / (NO + YES), new: no / (no + yes)}

    def client(_):
        answers, deadline = [], time.monotonic() + 30
        while (not answers or answers[-1]["checksum"] != new) and time.monotonic() < deadline:
            answers.append(server.ask("/predict", DAY)[1])
        return answers

    with served("model.joblib") as server, ThreadPoolExecutor(3) as pool:
        clients = pool.map(client, range(3))
        Path("model.joblib").write_bytes(Path("next.joblib").read_bytes()[:-40])
        health = server.health_when(lambda health: health["status"] == "stale")
        assert (health["checksum"], "damaged" in health["error"]) == (old, True)
        shutil.copy("next.joblib", "model.joblib")
        answers = [answer for answers in clients for answer in answers]
        assert server.ask("/health")[1] == {"status": "ok", "model": "nb", "checksum": new}
    assert {answer["checksum"] for answer in answers} == {old, new}
    for answer in answers:
        assert answer["rows"][0]["posterior"]["No"] == pytest.approx(expected[answer["checksum"]])


def test_a_reload_frees_the_earlier_model(cli):
    cli("train play.csv --model nb")
    watched = WatchedModel(Path("model.joblib"), Settings())
    earlier = weakref.ref(watched.current.predictor.model)
    cli("train play.csv --model tan")
    watched.refresh()
    assert earlier() is None

    in_request, earlier = watched.current, weakref.ref(watched.current.predictor.model)
    cli("train play.csv --model nb")
    watched.refresh()
    del in_request
    watched.refresh()
    assert earlier() is None


def test_sigterm_lets_a_request_finish_and_the_log_has_no_cell(cli):
    pytest.importorskip("uvicorn")
    train_with_a_number(cli)
    body = json.dumps(DAY | {"size": 1, "Wind": "private"}).encode()
    with served("model.joblib") as server, closing(server.connect()) as slow:
        assert server.ask("/predict", DAY | {"size": "private"})[0] == 422
        slow.request("POST", "/predict", body[:9], {"Content-Length": len(body)})
        server.ask("/health")  # by its answer, the server has read the start of the other
        server.process.terminate()
        time.sleep(0.4)
        slow.send(body[9:])
        assert slow.getresponse().status == 200
        assert server.process.wait(30) == 0
        assert "private" not in server.process.stderr.read()


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("uvicorn", "serve model.joblib", "serve"),
        ("sqlalchemy", "train sqlite:///a.db --table t", "db"),
        ("sqlalchemy", "train postgresql:///bank --table t", "postgres"),
        ("duckdb", "train --query 'select 1'", "duckdb"),
    ],
)
def test_a_missing_extra_gets_the_line_that_installs_it(cli, monkeypatch, module, command, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install '.[{extra}]'" in cli(command, code=1).err
