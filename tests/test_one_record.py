"""A model is a function of one row: alone, in any company and order, and as a record."""

import datetime
import decimal
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from nbcli import BayesClassifier
from nbcli.support.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::nbcli.support.errors.NbcliWarning")

#: For each column, the cells of training and then the odd ones that only new rows have.
CELLS = {
    "amount": (["2.137", "5.9", "1,200.50", "870", ""], ["2.500", "12,5", "-999", "NA", "1.2M"]),
    "sent": (["13/04/2025", "05/04/2025", "28/01/2025"], ["02/13/2025", "14-Mar-35", "45720"]),
    "seen": (["2025-01-10T09:30+01:00", "2025-07-10T21:00+02:00"], ["2025-03-01T08:00Z"]),
    "used": (["84%", "7%", "30%", "55%"], ["0.19", "53", ""]),
    "zip": (["02134", "00501", "90210"], ["2134", "10001", "null"]),
    "member": (["yes", "no"], ["1", "FALSE", "2", "maybe"]),
    "fee": (["1.1", "2.2"], ["2.200000047683716", "3", "$1.10"]),
    "note": ([f"one {word} of many {i}" for word in ("red", "old") for i in range(40)], ["né", ""]),
}


def drawn(rng, n_rows, odd):
    return [
        {name: rng.choice(cells[rng.random() < odd]) for name, cells in CELLS.items()}
        for _ in range(n_rows)
    ]


@pytest.fixture(scope="module", params=["auto", "nb", "aode"])
def model(request):
    rng = random.Random(0)
    rows = pd.DataFrame(drawn(rng, 120, 0))
    signal = sum(rows[name] == cells[0][0] for name, cells in CELLS.items())
    labels = [int(count + rng.random() > 2.5) for count in signal]
    return BayesClassifier(request.param).fit(rows, labels)


def test_a_row_gets_one_posterior_alone_in_company_and_as_a_record_or_an_error(model):
    rng = random.Random(1)
    rows = drawn(rng, 24, 0.4)
    alone = np.array([list(model.predict_proba_one(row).values()) for row in rows])
    assert np.ptp(alone[:, 0]) > 0.2
    companies = [[i] for i in range(len(rows))]
    companies += [rng.sample(range(len(rows)), rng.randint(2, 4)) for _ in range(30)]
    answered = 0
    for company in companies:
        frame = pd.DataFrame([rows[i] for i in company])[rng.sample(list(CELLS), len(CELLS))]
        # Two cells in another convention may show that it is the whole file's.
        if any((frame == cell).sum().sum() > 1 for cell in ("12,5", "02/13/2025", "53")):
            continue
        try:
            np.testing.assert_allclose(
                model.predict_proba(frame), alone[company], atol=1e-9, rtol=0
            )
            answered += len(company) > 1
        except DataError:
            assert len(company) > 1
    assert answered >= 10


def test_cells_may_be_numbers_dates_and_none():
    frame = pd.DataFrame(
        {
            "n": [0.1, 2.5, np.nan, 7.0] * 5,
            "whole": [1, 2, 3, 40] * 5,
            "two": [0, 1, 1, 1] * 5,
            "flag": [True, False, True, False] * 5,
            "kind": ["u", None, "v", "v"] * 5,
            "money": [decimal.Decimal(x) for x in ("1.10", "2.125", "3", "4")] * 5,
            "small": np.array([0.1, 0.2, 0.7, 1.3] * 5, np.float32),
            "day": [datetime.date(2025, 1, d) for d in (1, 2, 9, 4)] * 5,
            "at": pd.to_datetime(
                ["2025-01-01 06:00", None, "2025-03-04 00:00", "2025-05-06 12:30"] * 5
            ),
            "took": pd.to_timedelta([-140, 103, 2860, 5] * 5, "min"),
        }
    )
    frame["zoned"] = frame["at"].dt.tz_localize("Europe/Paris")
    model = BayesClassifier("nb", numeric="gaussian").fit(
        frame[:19], list("aabba") * 3 + list("bbab")
    )
    expected = model.predict_proba(frame)
    for i in range(4):
        for record in (frame.to_dict("records")[i], {n: frame[n][i] for n in frame}, frame.iloc[i]):
            found = model.predict_proba_one(record)
            assert list(found) == ["a", "b"]
            assert list(found.values()) == pytest.approx(expected[i], abs=1e-9)


def test_the_decision_follows_the_keywords_and_keeps_the_labels_type():
    model = BayesClassifier("nb").fit({"sky": ["sun", "sun", "sun", "rain"]}, [1, 1, 0, 0])
    # Equal priors; P(sun | 0) = 2/4 and P(sun | 1) = 3/4.
    assert model.predict_proba_one({"SKY": "sun", "z": 1}) == pytest.approx({0: 0.4, 1: 0.6})
    assert model.predict_one({"sky": "sun"}) == 1
    assert model.set_params(threshold={1: 0.7}).predict_one({"sky": "sun"}) == 0


def test_a_bad_record_is_an_error_that_names_the_column(model):
    record = drawn(random.Random(2), 1, 0)[0]
    with pytest.raises(DataError, match="column 'amount' is numeric but contains 'lots'"):
        model.predict_one(record | {"amount": "lots"})
    with pytest.raises(DataError, match="'inf', which is infinite"):
        model.predict_one(record | {"amount": float("inf")})
    with pytest.raises(DataError, match="no dict of cells, but a list"):
        model.predict_one([record])
    del record["zip"]
    with pytest.raises(DataError, match="no column 'zip'"):
        model.predict_one(record)


def test_threads_get_the_posteriors_of_one_thread(model):
    rows = drawn(random.Random(3), 60, 0.4)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.predict_proba_one, rows))
    assert found == [model.predict_proba_one(row) for row in rows]
