"""Made-up signals that `auto` must find in raw columns, and noise in which it must find none.

Each signal has 5% of its labels flipped, so 95% is the most that any model can get right.
"""

import math

import numpy as np
import pandas as pd
import pytest
from tables import posteriors

N_TEST = 1000


def moments(rng, n):
    return pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(730 * 1440, size=n), "min")


def office_hours(rng, n):
    created = moments(rng, n)
    return {"created": created}, (created.day_of_week < 5) & (created.hour >= 9) & (
        created.hour < 18
    )


def one_above_another(rng, n):
    budget = rng.lognormal(8, 1, n)
    spent = budget * rng.lognormal(0, 0.02, n)
    return {"budget": budget.round(2), "spent": spent.round(2)}, spent > budget


def days_between(rng, n):
    ordered, days = moments(rng, n).floor("D"), rng.integers(10, size=n)
    return {"ordered": ordered, "shipped": ordered + pd.to_timedelta(days, "D")}, days > 4


def wide_category_with_a_number(rng, n):
    shop, x = rng.integers(2000, size=n), rng.normal(size=n)
    columns = {"shop": [f"s{code}" for code in shop], "x": x.round(3)}
    return columns, (x > 0) ^ (rng.random(2000) < 0.5)[shop]


def integer_codes(rng, n):
    product = rng.integers(600, size=n)
    return {"product": 1000 + 7 * product}, (rng.random(600) < 0.5)[product]


def text_with_a_column(rng, n):
    is_refund, x = rng.random(n) < 0.5, rng.normal(size=n)
    notes = [
        " ".join([*(f"word{i}" for i in rng.integers(300, size=8)), "refund" if said else "order"])
        for said in is_refund
    ]
    return {"note": notes, "x": x.round(3)}, is_refund ^ (x > 0)


@pytest.mark.parametrize(
    ("signal", "n_rows", "name"),
    [
        (office_hours, 3000, "hour of created"),
        (one_above_another, 2000, "spent"),
        (days_between, 2000, "shipped − ordered"),
        (wide_category_with_a_number, 20_000, "shop"),
        (integer_codes, 6000, "product"),
        (text_with_a_column, 2000, "note"),
    ],
)
def test_a_signal_is_found_and_named(cli, signal, n_rows, name):
    rng, n = np.random.default_rng(0), n_rows + N_TEST
    columns, truth = signal(rng, n)
    labels = np.asarray(truth) ^ (rng.random(n) < 0.05)
    frame = pd.DataFrame(columns).assign(noise=rng.normal(size=n).round(3), y=labels.astype(int))
    found = posteriors(cli, frame[:n_rows], frame[n_rows:], "")
    assert (found.argmax(axis=1) == labels[n_rows:]).mean() > 0.91
    assert name in " ".join(cli("explain model.joblib").out.split())


def noise(rng, n):
    frame = pd.DataFrame(rng.normal(size=(n, 4)).round(3)).add_prefix("x")
    return frame.assign(kind=rng.choice(list("abcde"), n), y=rng.integers(2, size=n))


def assert_no_skill_is_claimed(found, labels):
    loss = -np.log(found[np.arange(len(labels)), labels]).mean()
    assert loss < math.log(2) + 0.01
    assert np.abs(found - 0.5).max() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_noise_with_heavy_tailed_weights_stays_at_the_prior(cli, seed):
    rng = np.random.default_rng(seed)
    frame = noise(rng, 3000).assign(w=rng.pareto(1.1, 3000) + 0.01)
    found = posteriors(cli, frame[:2000], frame[2000:], "--weight w")
    assert_no_skill_is_claimed(found, frame.y[2000:])


@pytest.mark.parametrize("spelling", ["c{}", "{}"])
def test_noise_with_a_code_of_3000_values_stays_at_the_prior(cli, spelling):
    rng = np.random.default_rng(0)
    frame = noise(rng, 11_000).assign(
        code=list(map(spelling.format, rng.integers(3000, size=11_000)))
    )
    assert_no_skill_is_claimed(
        posteriors(cli, frame[:10_000], frame[10_000:], ""), frame.y[10_000:]
    )
