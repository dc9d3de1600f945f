"""Made-up tables, drawn from fixed seeds."""

import numpy as np
import pandas as pd

from nbcli.settings import declared

MODELS = list(declared()["model"].choices)
COUNT_MODELS = ["multinomial", "bernoulli", "complement"]


def categories(n=150, seed=0, gaps=0.0, columns=4, classes=3):
    """Each column depends on the class and on the column before it."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=n)
    frame, before = {}, labels
    for j in range(columns):
        size = 2 + j % 3
        before = np.where(rng.random(n) < 0.6, before + labels * j, rng.integers(9, size=n)) % size
        frame[f"f{j}"] = _with_gaps(np.array(list("abcd"), object)[before], gaps, rng)
    return pd.DataFrame(frame | {"y": [f"c{label}" for label in labels]})


def mixed(n=150, seed=0, gaps=0.0):
    """Three categories and two positive, correlated measurements."""
    frame, rng = categories(n, seed, gaps, columns=3), np.random.default_rng(seed + 1000)
    labels = frame.y.str[1].astype(int).to_numpy()
    size = 8 + labels + rng.normal(size=n)
    mass = 20 + labels + (size - 8) * (labels - 1) / 2 + rng.normal(size=n)
    frame.insert(1, "size", _with_gaps(size.round(2), gaps, rng))
    frame.insert(3, "mass", _with_gaps(mass.round(1), gaps, rng))
    return frame


def xor(n=400, seed=0, noise=6):
    """The class is left XOR right."""
    bits = np.random.default_rng(seed).integers(2, size=(n, 2 + noise))
    names = ["left", "right", *(f"noise{j}" for j in range(noise))]
    frame = pd.DataFrame(np.array(["off", "on"])[bits], columns=names)
    return frame.assign(y=np.array(["same", "differ"])[bits[:, 0] ^ bits[:, 1]])


def stories(n=120, seed=0):
    """Short texts, each class with its own favourite words."""
    rng = np.random.default_rng(seed)
    words = ["wheat", "corn", "harvest", "barley", "goal", "match", "striker", "league"]
    words += ["the", "and", "after", "big", "new", "year"]
    topics = np.array([[5] * 4 + [1] * 4 + [4] * 6, [1] * 4 + [5] * 4 + [4] * 6]) / 48
    labels = rng.integers(2, size=n)
    texts = [" ".join(rng.choice(words, rng.integers(6, 14), p=topics[c])) for c in labels]
    return pd.DataFrame({"story": texts, "y": np.array(["farm", "sport"])[labels]})


def _with_gaps(values, share, rng):
    return pd.Series(values).mask(rng.random(len(values)) < share)


def saved(frame, name="train.csv"):
    frame.to_csv(name, index=False)
    return name


def posteriors(cli, train, test, flags):
    """Of a model that is trained on one frame, for the rows of another."""
    cli(f"train {saved(train)} --target y {flags}")
    return np.array(cli(f"predict model.joblib {saved(test, 'test.csv')}").posteriors)
