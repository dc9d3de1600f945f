"""The member of `auto` that weighs a text's words together."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from tables import saved

from nbcli import BayesClassifier, load
from nbcli.core.rows import Rows
from nbcli.models.auto.features import candidates
from nbcli.models.auto.sample import Sample
from nbcli.scorer.ngrams import Ngrams, Vocabulary, ngram_uses

FILLERS = ["please", "today", "again", "my", "the", "order", "now", "thanks", "hello", "quickly"]
CITIES = ["paris", "london", "oslo"]


def trips(n_rows, seed=0, cities=CITIES):
    """Messages whose class is the destination. Both cities are in the bag, so only order tells."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(n_rows):
        start, end = rng.choice(cities, 2, replace=False)
        parts = [f"from {start}", f"to {end}", *rng.choice(FILLERS, 4)]
        rows.append((" ".join(rng.permutation(parts)), end))
    return pd.DataFrame(rows, columns=["message", "end"])


@pytest.fixture(scope="module")
def router():
    return BayesClassifier(target="end").fit(trips(300))


def plain_ngrams(text):
    """List a text's words with their pairs, and then its runs of letters."""
    words = text.split()
    line = ["^", *words, "$"]
    runs = [f" {w} "[i : i + n] for w in words for n in (3, 4) for i in range(len(w) + 3 - n)]
    return [*words, *pairwise(line)] if words else [], runs


def test_the_sum_is_sublinear_tfidf_times_the_weights():
    texts = np.array(["to be or not to be", "", "été", "be"], object)
    uses = ngram_uses(texts, False)
    hashes = np.unique(uses.hashes)
    assert len(hashes) == sum(len({g for t in texts for g in plain_ngrams(t)[b]}) for b in (0, 1))
    # With equal frequencies and weights of 1, each block adds its values' sum over their length.
    vocabulary, ones = Vocabulary(hashes, np.ones(len(hashes)), 4), np.ones((len(hashes), 1))
    factor = Ngrams(0, vocabulary, ones, np.ones(1), False)
    values = [[1 + np.log(list(Counter(b).values())) for b in plain_ngrams(t) if b] for t in texts]
    expected = [sum(v.sum() / np.linalg.norm(v) for v in blocks) for blocks in values]
    np.testing.assert_allclose(factor.sums(texts)[:, 0], expected)
    rows = Rows((np.zeros(4, int),), np.zeros(4, int), texts={0: texts})
    owners, words, logs = factor.word_logs(rows)
    assert words == " ".join(texts).split()
    np.testing.assert_allclose(np.bincount(owners, logs[:, 0]), expected)


def test_the_order_of_words_counts(router):
    new = trips(200, seed=1)
    assert np.mean(router.predict(new) == new["end"]) > 0.95  # a bag of words can reach a half


def test_a_record_is_scored_as_its_row_is(router):
    new = pd.DataFrame({"message": ["To OSLO, from Paris!", None, "小麦 to london", "zzz"]})
    alone = [list(router.predict_proba_one(row).values()) for row in new.to_dict("records")]
    np.testing.assert_allclose(alone, router.predict_proba(new), atol=1e-9)


def test_a_misspelt_word_counts_and_is_the_reason(cli, router):
    router.save("model.joblib")
    new = saved(pd.DataFrame({"message": ["please to londonn from oslo"]}))
    assert "londonn" in cli(f"explain model.joblib {new} --row 1").out
    (row,) = json.loads(cli(f"predict model.joblib {new} --reasons 2 --format json").out)["rows"]
    assert row["prediction"] == "london" and "message = londonn" in str(row)


def test_an_update_teaches_a_new_class_and_keeps_the_old_ones(cli, router):
    router.save("model.joblib")
    more = trips(400, seed=2, cities=[*CITIES, "rome"])
    cli(f"update model.joblib {saved(more)}")
    new = trips(200, seed=3, cities=[*CITIES, "rome"])
    right = load("model.joblib").predict(new) == new["end"]
    assert right.groupby(new["end"]).mean().min() > 0.8


def test_a_new_value_of_a_category_counts_by_its_words():
    rng = np.random.default_rng(0)
    units = [f"unit{i}" for i in range(60)]
    ranks, places = rng.choice(["senior", "junior"], 600), rng.zipf(1.3, 600) % 60
    titles = [f"{rank} {units[place]}" for rank, place in zip(ranks, places)]
    paid = np.where((ranks == "senior") ^ (rng.random(600) < 0.1), "high", "low")
    model = BayesClassifier().fit(pd.DataFrame({"title": titles}), paid)
    high = model.predict_proba(pd.DataFrame({"title": ["senior baker", "junior baker"]}))[:, 0]
    assert high[0] > 0.7 and high[1] < 0.3


def test_long_texts_are_sampled_and_encoded_within_bounds(monkeypatch):
    monkeypatch.setattr("nbcli.learning.dataset.SAMPLE_BYTES", 40_000)
    monkeypatch.setattr(candidates, "MAX_ENCODED_WORD_USES", 500)
    samples, draw = [], Sample.of
    monkeypatch.setattr(Sample, "of", lambda *given: samples.append(draw(*given)) or samples[-1])
    BayesClassifier(target="end", group_column="none").fit(trips(1000))
    (sample,) = samples
    assert 20_000 < sample.rows.nbytes < 45_000 and len(sample) < 500
    keys = candidates._word_keys(sample, 0)[sample.rows.bag(0).words]
    assert 0 < np.count_nonzero(keys >= 0) <= 500 < len(keys)
