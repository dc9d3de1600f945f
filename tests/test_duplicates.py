"""The detector of equal rows."""

import numpy as np
import pandas as pd

from nbcli.core.duplicates import copy_groups, first_equal, observations, row_hashes
from nbcli.core.rows import Bag, Rows


def test_hashes_match_the_rows_that_pandas_finds_equal():
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 3, (3, 3000)).astype(np.int8)
    numbers = rng.choice([0.0, -0.0, 1.0, -1.0, np.nan], (2, 3000))
    found = first_equal(row_hashes(Rows((*codes, *numbers), np.zeros(3000, int))))
    expected = pd.DataFrame(np.vstack([codes, numbers + 0.0]).T).duplicated()
    assert ((found != np.arange(3000)) == expected).all()


def test_texts_are_equal_if_they_have_the_same_words_as_often():
    words, counts = np.array([1, 2, 2, 1, 1, 2, 1, 2]), np.array([1, 2, 2, 1, 2, 1, 1, 2.5])
    bag = Bag(np.arange(0, 9, 2), words, counts, np.ones(4, bool))
    assert first_equal(row_hashes(Rows((bag,), np.zeros(4, int)))).tolist() == [0, 0, 2, 3]


def test_copies_are_grouped_and_rows_that_are_equal_by_chance_are_not():
    rng, labels = np.random.default_rng(0), (np.arange(500) >= 480).astype(np.int8)
    drawn = np.append(np.arange(500), np.tile(np.arange(480, 500), 3))
    rows = Rows(tuple(rng.normal(size=(3, 500))), labels)[drawn]
    assert copy_groups(row_hashes(rows), rows.labels, rows[::2]).tolist() == drawn.tolist()
    rows = Rows(tuple(rng.integers(3, size=(3, 500))), labels)
    assert copy_groups(row_hashes(rows), labels, rows) is None


def test_the_shuffle_depends_on_neither_the_order_of_the_rows_nor_a_unit():
    rng = np.random.default_rng(0)
    codes, numbers = rng.integers(4, size=200), rng.normal(size=(12, 200)).round(1)
    rows = Rows((codes, *numbers), np.arange(200))
    other = Rows((codes, *(numbers * 2.54)), np.arange(200))[rng.permutation(200)]
    first, second = (observations(r, 200, np.random.default_rng(1)).rows for r in (rows, other))
    assert first.labels.tolist() == second.labels.tolist()


def test_a_few_copies_count_as_weights():
    rng, times = np.random.default_rng(0), [2, 3, 4, 3, 2, 4, 3, 3, 3]
    rows = Rows(tuple(rng.normal(size=(9, 9))), np.arange(9) % 3)[np.arange(9).repeat(times)]
    assert sorted(observations(rows, 100, rng, hedges=True).rows.mass) == sorted(times)
