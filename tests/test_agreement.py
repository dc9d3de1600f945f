"""`predict`, `--stream`, the server and the SQL in three engines all give the same answers."""

import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import postgres_server
import pytest
from engines import DIALECTS, cells_of, scored
from serving import served

MODELS = [
    "nb",
    "spode",
    "tan --priors uniform",
    "aode --costs '{no: {ask: 0.2}}'",
    "kdb",
    "grouped",
    "bn",
    "scorecard --pairs 1",
]
PIECES = ["it's", 'a "b"', "back\\", "\\'", "-- x", "/* y", "select", "order", "%s", "$1", "é; ?"]
TABLE = 'from "x" --'


def awkward_tables(seed):
    """Training rows and new ones, with gaps, unseen values, and text that is special in SQL."""
    rng = np.random.default_rng(seed)
    texts = rng.permutation([*PIECES, *(a + b for a in PIECES for b in PIECES if a != b)]).tolist()
    names, n_rows = [texts.pop() for _ in range(3)] + ["group", "code_1"], 330
    labels = rng.integers(2 + seed % 2, size=n_rows)
    frame, codes = pd.DataFrame({"k'ey": [f"k\\'{i}" for i in range(n_rows)]}), labels
    for name in names[1:]:
        codes = (codes + labels * rng.integers(2, size=n_rows) + (rng.random(n_rows) < 0.3)) % 4
        is_new = (np.arange(n_rows) >= 300) & (rng.random(n_rows) < 0.15)
        frame[name] = np.array([texts.pop() for _ in range(5)])[np.where(is_new, 4, codes)]
    frame[names[0]] = (labels + rng.normal(size=n_rows)).round(3)
    frame[names] = frame[names].mask(rng.random((n_rows, len(names))) < 0.15)
    classes = np.array(["no", f"o'k {texts.pop()}", "null --"])
    return frame[:300].assign(y=classes[labels[:300]]), frame[300:]


def trained(cli, seed):
    """Train the seed's model, and give the new rows, which new.csv holds too."""
    train, new = awkward_tables(seed)
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    cli(f"train train.csv --target y --model {[*MODELS, 'auto'][seed % 9]} --keep", "k'ey")
    return new


def flat(rows):
    return pd.json_normalize(rows).drop(columns="row")


def test_every_way_of_scoring_agrees_with_predict(cli, request):
    pytest.importorskip("uvicorn")
    trained(cli, 0)
    with served("model.joblib") as server:
        for seed in (*range(9), 16):  # the scorecard has three classes, and then two
            new = trained(cli, seed)
            records = json.loads(new.to_json(orient="records"))
            checksum = hashlib.sha256(Path("model.joblib").read_bytes()).hexdigest()
            if seed != 8:
                assert_sql_agrees(cli, request, new)
            expected = cli("predict model.joblib new.csv --reasons 2 --format json").json["rows"]
            lines = "".join(f"{json.dumps(record)}\n" for record in records)
            streamed = cli("predict model.joblib --stream --reasons 2", stdin=lines).out
            server.health_when(lambda health, checksum=checksum: health["checksum"] == checksum)
            for found in (
                list(map(json.loads, streamed.splitlines())),
                server.ask("/predict?reasons=2", records)[1]["rows"],
                [server.ask("/predict?reasons=2", record)[1]["rows"][0] for record in records],
            ):
                pd.testing.assert_frame_equal(flat(found), flat(expected), rtol=0, atol=1e-9)


def assert_sql_agrees(cli, request, new):
    """Where PostgreSQL is absent it is left out, and the tests of `export` say so."""
    expected = cli("predict model.joblib new.csv --raw").out
    expected = pd.read_csv(io.StringIO(expected), keep_default_na=False)
    for dialect in DIALECTS if postgres_server.programs() else DIALECTS[:2]:
        sql = cli(f"export model.joblib --to sql --dialect {dialect} --table", TABLE).out
        found = scored(dialect, request, sql, cells_of(new), TABLE)
        pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9, check_dtype=False)
