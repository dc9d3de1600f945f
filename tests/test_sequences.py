"""Whatever train, update and merge save can be opened, in any order and on odd tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import COUNT_MODELS, MODELS, categories, saved

from nbcli import store

FLAGS = ["", "", "--alpha 0", "--calibrate", "--priors uniform", "--weight weight", "--text note"]
SPELLINGS = ["a", "B", "b ", "=1+1", "1.0", "é"]
COLUMNS = {
    "category": lambda rng, n: rng.choice(SPELLINGS[: rng.integers(1, 7)], n),
    "code": lambda rng, n: np.char.add("k", rng.integers(rng.choice([2, 300]), size=n).astype(str)),
    "number": lambda rng, n: rng.random(n) * rng.choice([0, 1e-300, 1, 1, 1e100]),
    "count": lambda rng, n: rng.poisson(rng.choice([0, 3, 1e6]), n),
    "day": lambda rng, n: np.datetime64("2025-01-01") + rng.integers(rng.choice([1, 900]), size=n),
    "note": lambda rng, n: [" ".join(rng.choice(list("pqrstuvw"), 4) + "x") for _ in range(n)],
}  # fmt: skip


def odd_table(rng, names):
    """Make a table that may have one row, one class or many, and empty or constant columns."""
    n = rng.choice([1, 3, 29, 31, 60, 120])
    frame = pd.DataFrame({name: COLUMNS[name](rng, n) for name in names})
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0, 0, 0.3, 1], len(names)))
    labels = rng.integers(rng.choice([1, 2, 2, 3, 40]), size=n) + rng.choice([0, 0, 5])
    weights = rng.choice([0, 1e-9, 1, 1, 1e9], n) if rng.random() < 0.3 else rng.integers(1, 4, n)
    return frame.assign(weight=weights, y=np.char.add("c", labels.astype(str)))


def run_sequence(cli, model, seed, steps):
    """Give the commands that saved a model. A refusal must leave every file as it was."""
    rng, files, saving = np.random.default_rng(seed), [], []
    names = ["count", "note"] if model in COUNT_MODELS else list(COLUMNS)
    flags = f"--model {model} {rng.choice(FLAGS)}"
    for step in range(steps):
        data, output = saved(odd_table(rng, names)), f"{step}.joblib"
        command = rng.choice(["train", "update", "update", "merge"]) if files else "train"
        if command == "train":
            arguments = f"{data} {flags}"
        elif command == "update":
            output = rng.choice(files)
            arguments = f"{output} {data}"
        else:
            arguments = " ".join(rng.choice(files, 2))
        before = {path: path.read_bytes() for path in Path().glob("*.joblib")}
        run = cli(f"{command} {arguments} -o {output}", code=None)
        if run.code:
            assert (run.code, "could not be opened again" in run.err) == (1, False), run.err
            assert {path: path.read_bytes() for path in Path().glob("*.joblib")} == before
            continue
        files.append(output)
        saving.append(command)
        assert store.read(Path(output)).model.settings.model == model
        if command != "merge":
            posteriors = np.array(cli(f"predict {output} {data}").posteriors)
            assert posteriors.sum(axis=1) == pytest.approx(1)
    return saving


@pytest.mark.parametrize(("seed", "model"), list(enumerate([*MODELS, "auto"])))
def test_every_file_that_is_saved_opens(cli, seed, model):
    assert "train" in run_sequence(cli, model, seed, steps=8)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(100, 110))
def test_every_file_opens_in_many_more_sequences(cli, seed, model):
    run_sequence(cli, model, seed * 100 + MODELS.index(model), steps=12)


def test_an_update_with_very_many_new_classes_never_spoils_the_only_copy(cli):
    cli(f"train {saved(categories(3000, classes=2))}")
    before = Path("model.joblib").read_bytes()
    more = categories(1200, seed=1).assign(y=[f"new{i}" for i in range(1200)])
    if cli(f"update model.joblib {saved(more)}", code=None).code:
        assert Path("model.joblib").read_bytes() == before
    else:
        assert len(store.read(Path("model.joblib")).model.schema.classes) == 1202
