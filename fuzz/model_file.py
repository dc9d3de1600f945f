"""Fuzz the model file: `python fuzz/model_file.py CORPUS -max_total_time=600 -rss_limit_mb=8000`.

Checksums stop nearly every random change, so most inputs edit the header or the arrays of a real
model, which is then packed properly. It must be refused, or else work. Needs `pip install atheris`.
"""

import contextlib
import io
import json
import sys
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["nbcli.store", "nbcli.models.auto"]):
    from nbcli import store
    from nbcli.columns.encode.picking import pick
    from nbcli.explaining.description import Description
    from nbcli.explaining.terms import explain
    from nbcli.learning.policy import Policy
    from nbcli.render import explanations, model_data, models, terms
    from nbcli.render.machine import json_value
    from nbcli.settings import Settings
    from nbcli.store.payload import unpack
    from nbcli.support.errors import NbcliError

FILES = [path.read_bytes() for path in sorted(Path("tests/fixtures").glob("*/*.joblib"))]
VALUES = [None, True, 0, 1, 2, -1, 7, 2**31, 2**70, 0.5, 1e308, "", "nb", "text", "i1", [], {}, [0]]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def edited(payload, source):
    with np.load(io.BytesIO(payload)) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    every = list(places(header))
    for _ in range(source.ConsumeIntInRange(1, 3)):
        (node, key), (other, its) = source.PickValueInList(every), source.PickValueInList(every)
        array = arrays[source.PickValueInList(sorted(arrays))].view(np.uint8)
        with contextlib.suppress(LookupError):
            match source.ConsumeIntInRange(0, 3):
                case 0:
                    node[key] = source.PickValueInList(VALUES)
                case 1:
                    node[key] = json.loads(json.dumps(other[its]))
                case 2:
                    del node[key]
                case _:
                    array[source.ConsumeIntInRange(0, len(array))] = source.ConsumeUInt(1)
    buffer = io.BytesIO()
    np.savez(buffer, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def use(model):
    described = Description(model)
    json_value(model_data.model_fields(described)), model_data.model_dot(described)
    list(models.model_blocks(described, None, False, False))
    policy = Policy.of(model.schema, Settings(), model.settings)
    cells = {f.name: f.values[-1] if f.values else "8.5" for f in model.schema.features}
    for changes in ({}, cells):
        (row,) = explain(model, policy, pick(model.schema, None, [0], changes, Settings()), [1])
        terms.json_lines([row]), list(explanations.row_blocks(row))


def check(data):
    source, path = atheris.FuzzedDataProvider(data), Path("fuzzed")
    content, mode = source.PickValueInList(FILES), source.ConsumeIntInRange(0, 7)
    with contextlib.suppress(NbcliError):
        if mode == 0:  # splice bytes into the pickle, or into the archive within it
            at = source.ConsumeIntInRange(-400, 100)
            patch = source.ConsumeBytes(source.ConsumeIntInRange(1, 12))
            content = content[:at] + patch + content[at:][len(patch) :]
        payload = store.payload_of(content, path)
        use(unpack(payload if mode == 0 else edited(payload, source), str(path)).model)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
