"""Tables with many columns."""

import numpy as np
import pandas as pd
import pytest
from tables import MODELS, posteriors


@pytest.mark.parametrize(
    "model", [m if m in ("nb", "tan") else pytest.param(m, marks=pytest.mark.slow) for m in MODELS]
)
def test_800_features_do_not_underflow(cli, model):
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    cells = np.where(rng.random((40, 800)) < 0.5, labels[:, None], rng.integers(4, size=(40, 800)))
    frame = pd.DataFrame(np.array(list("abcd"))[cells]).add_prefix("f").assign(y=labels)
    found = posteriors(cli, frame, frame[:6], f"--model {model}")
    assert found.sum(axis=1) == pytest.approx(1)
    assert found.argmax(axis=1).tolist() == labels[:6].tolist()
