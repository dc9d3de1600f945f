"""The cases of the shared folder `forms`: files that mean the same as a clean pair."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

FORMS = Path(__file__).parents[3] / "shared" / "forms"
CASES = json.loads((FORMS / "cases.json").read_text()) if FORMS.is_dir() else []


@pytest.mark.parametrize("model", ["nb", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CASES, ids=[case["folder"] for case in CASES])
def test_the_same_posteriors_as_the_clean_pair_or_a_named_refusal(case, model, cli):
    def path(name):
        return shlex.quote(str(FORMS / case["folder"] / name))

    run = cli(f"train {path(case['train'])} --model {model}", code=None)
    if run.code == 0:
        run = cli(f"predict model.joblib {path(case['new'])}", code=None)
    if run.code or "refused_naming" in case:
        assert run.code == 1
        assert case.get("refused_naming", case.get("or_refused_naming", "no error")) in run.err
        return
    if case["train"] != "clean-train.csv":
        cli(f"train {path('clean-train.csv')} --model {model}")
    expected = cli(f"predict model.joblib {path('clean-new.csv')}").posteriors
    assert len(run.posteriors) - len(expected) in (0, 1)
    np.testing.assert_allclose(run.posteriors[: len(expected)], expected, atol=1e-9)
