"""The text and count models, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from tables import categories, posteriors, saved, stories

from nbcli import BayesClassifier

PEERS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}
TRAIN, TEST = stories(), stories(15, seed=1)
TEST.loc[0, "story"] += " unheard"


@pytest.mark.parametrize("model", PEERS)
@pytest.mark.parametrize(
    ("flags", "vectorizer"),
    [
        ("", CountVectorizer()),
        ("--ngrams 2", CountVectorizer(ngram_range=(1, 2))),
        ("--ngrams 2 --min-frequency 6", CountVectorizer(ngram_range=(1, 2), min_df=6)),
        ("--tfidf", TfidfVectorizer()),
    ],
)
def test_raw_text(cli, model, flags, vectorizer):
    peer = PEERS[model](alpha=0.5).fit(vectorizer.fit_transform(TRAIN.story), TRAIN.y)
    found = posteriors(cli, TRAIN, TEST, f"--model {model} --alpha 0.5 --prior-alpha 0 {flags}")
    assert found == pytest.approx(peer.predict_proba(vectorizer.transform(TEST.story)), abs=1e-10)


@pytest.mark.parametrize("model", PEERS)
def test_count_columns(cli, model):
    vectorizer = CountVectorizer().fit(TRAIN.story)
    train, test = (
        pd.DataFrame(vectorizer.transform(frame.story).toarray()).add_prefix("w")
        for frame in (TRAIN, TEST)
    )
    expected = PEERS[model]().fit(train, TRAIN.y).predict_proba(test)
    found = posteriors(cli, train.assign(y=TRAIN.y), test, f"--model {model} --prior-alpha 0")
    assert found == pytest.approx(expected, abs=1e-10)


def test_the_vocabulary_cap_keeps_the_words_in_most_rows(cli):
    counter = CountVectorizer(binary=True, max_features=6).fit(TRAIN.story)
    vectorizer = CountVectorizer(vocabulary=counter.vocabulary_)
    peer = MultinomialNB().fit(vectorizer.transform(TRAIN.story), TRAIN.y)
    found = posteriors(cli, TRAIN, TEST, "--model multinomial --prior-alpha 0 --max-words 6")
    assert found == pytest.approx(peer.predict_proba(vectorizer.transform(TEST.story)))


def test_text_is_a_naive_term_beside_other_columns(cli):
    frame = categories(120, classes=2).assign(story=TRAIN.story)

    def odds(flags):
        found = posteriors(cli, frame, frame, f"--prior-alpha 0 {flags}")
        return found[:, 0] / found[:, 1]

    prior = (frame.y == "c0").sum() / (frame.y == "c1").sum()
    expected = (
        odds("--model tan --ignore story") * odds("--model multinomial --ignore 'f*'") / prior
    )
    assert odds("--model tan") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("texts", "query", "flags"),
    [
        (
            ["今年小麦丰收了", "玉米和小麦价格上涨", "足球比赛很精彩", "前锋在比赛中进球"],
            "小麦减产",
            "",
        ),
        (["गेहूँ की फ़सल अच्छी है", "किसान गेहूँ बेचते हैं", "मैच बहुत रोमांचक था", "टीम ने मैच जीता"], "गेहूँ", ""),
        (
            ["wheat is sown", "a wheat field", "a goal is scored", "one more goal"],
            "buckwheats",
            "--char-ngrams 4",
        ),
    ],
)
def test_other_scripts_and_character_runs(cli, texts, query, flags):
    train = pd.DataFrame({"story": texts, "y": ["farm", "farm", "sport", "sport"]})
    found = posteriors(cli, train, pd.DataFrame({"story": [query]}), f"--model multinomial {flags}")
    assert found[0, 0] > 0.7


def test_explain_names_the_words(cli):
    cli(f"train {saved(TRAIN)} --model multinomial")
    row = cli("explain model.joblib --set 'story=the goal goal and wheat' --format json").json[
        "rows"
    ][0]
    story = next(term for term in row["terms"] if term["name"] == "story")
    assert [(word["word"], word["count"]) for word in story["words"][:2]] == [
        ("goal", 2),
        ("wheat", 1),
    ]
    assert sum(word["log"]["farm"] for word in story["words"]) == pytest.approx(
        story["log"]["farm"]
    )
    assert "goal ×2" in cli("explain model.joblib --set 'story=the goal goal and wheat'").out

    words = cli("explain model.joblib --format json").json["features"][0]["words"]
    assert {entry["word"] for entry in words["farm"][:4]} == {"wheat", "corn", "harvest", "barley"}


def test_a_negative_count_is_an_error_and_compare_goes_on(cli):
    frame = pd.DataFrame({"n": np.arange(30) % 7, "y": ["a", "b"] * 15})
    frame.loc[10, "n"] = -3
    err = cli(f"train {saved(frame)} --model multinomial", code=1).err
    assert all(part in err for part in ("line 12", "'n'", "-3"))

    run = cli("compare train.csv --models multinomial,nb --cv 3 --format json")
    assert [row["model"] for row in run.json["models"]] == ["nb"]
    assert "-3" in run.json["skipped"]["multinomial"]
    assert "multinomial is left out" in run.err


def test_python_takes_a_plain_list_of_texts():
    model = BayesClassifier("multinomial", prior_alpha=0).fit(TRAIN.story, TRAIN.y)
    peer = make_pipeline(CountVectorizer(), MultinomialNB()).fit(TRAIN.story, TRAIN.y)
    assert model.predict_proba(list(TEST.story)) == pytest.approx(peer.predict_proba(TEST.story))
