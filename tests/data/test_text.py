"""Free text as bags of words."""

import random
import re
from collections import Counter

import pytest

from .reading import csv_of, read


def bags(write, cells, **settings):
    return read(write(csv_of(cells)), text="x", **settings).columns["x"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The cat; the CAT's 2 hats!", "the the cat cat s 2 hats"),
        ("Cafe\u0301—CAFÉ “café”", "café café café"),
        ("小麦涨，ok", "小 麦 涨 小麦 麦涨 ok"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("good👍 ❤️", "good 👍 ❤"),
        ("...", ""),
    ],
)
def test_words(text, words, write):
    assert bags(write, [text, "", "?"]) == [Counter(words.split()), None, None]


def test_runs_of_words_stay_within_a_row(write):
    assert bags(write, ["a b a b", "c", "a b a b"], ngrams=3) == [
        whole := {"a": 2, "b": 2, "a b": 2, "b a": 1, "a b a": 1, "b a b": 1},
        {"c": 1},
        whole,
    ]


def test_runs_of_characters_stay_within_a_word(write):
    assert bags(write, ["Né! a", ""], char_ngrams=4) == [{" né!": 1, "né! ": 1, " a ": 1}, None]


def test_letter_case_can_matter(write):
    assert bags(write, ["US us", "É é"], case_sensitive=True) == [
        {"US": 1, "us": 1},
        {"É": 1, "é": 1},
    ]


def test_counts_equal_a_plain_count(write, any_size):
    draw = random.Random(1).choices
    texts = ["".join(draw(["ab", "C", "é", " ", " ", ", ", "\n"], k=30)) for _ in range(60)]
    found = read(write(csv_of(texts)), jobs=2)
    expected = [Counter(re.findall(r"\w+", text.lower())) for text in texts]
    assert found.columns["x"] == expected
    assert list(found.column("x").values) == sorted(set().union(*expected))


def test_new_words_are_dropped_at_prediction(write):
    schema = read(write(csv_of(["red fox runs", "a slow red dog"]))).schema
    found = read(write("x\nRed red wolf, running\nwolf\n"), schema=schema)
    assert found.columns["x"] == [{"red": 2}, {}]


def test_a_few_long_names_are_categories(write):
    cells = ["no known savings", "less than a hundred", "all paid back duly"] * 10
    assert read(write(csv_of(cells))).types == {"x": "category"}
