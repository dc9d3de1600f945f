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


def test_comments_beside_one_stock_answer_are_text(write):
    cells = ["nothing to add"] * 150 + [f"came {i} days late" for i in range(70)]
    assert read(write(csv_of(cells))).types == {"x": "text"}


@pytest.mark.parametrize("pattern", ["{};{}", "{} | {}", "{}, {}", "['{}', '{}']", "{{{},{}}}"])
def test_several_choices_in_a_cell_are_a_set(pattern, write, any_size):
    pairs = [("Email", "By post"), ("By post", "Phone"), ("phone", "Phone"), ("Email", "Phone")]
    file = write(csv_of([*(pattern.format(*pair) for pair in pairs), "Email", ""] * 9))
    assert "--choices x" in read(file).notices
    found = read(file, choices="x")
    assert found.columns["x"][:6] == [
        {"email": 1, "by post": 1}, {"by post": 1, "phone": 1}, {"phone": 1},
        {"email": 1, "phone": 1}, {"email": 1}, None,
    ]  # fmt: skip
    later = read(write(csv_of([pattern.format("Fax", "EMAIL")])), schema=found.schema)
    assert later.columns["x"] == [{"email": 1}]
    assert "'fax' (1)" in later.warnings


def test_a_choice_may_hold_a_comma(write):
    found = read(write(csv_of(["Yes, by post;No", "No"])), choices="x")
    assert found.column("x").values == ("no", "yes, by post")


@pytest.mark.parametrize(
    "cells",
    [["Leeds, UK", "York, UK", "Leeds, US", "York, US"], ["Yes", "Yes, often", "No", "No, never"]],
)
def test_names_with_commas_are_not_taken_for_choices(cells, write):
    assert "--choices" not in read(write(csv_of(cells * 5))).notices


def test_choices_with_no_known_separator_get_a_warning(write):
    found = read(write(csv_of(["Email/Phone", "Post"])), choices="x")
    assert "each cell is one choice" in found.warnings
