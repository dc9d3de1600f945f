"""A sparse matrix as one column of bags."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import naive_bayes

from nbcli import BayesClassifier
from nbcli.support.errors import DataError

PEERS = {
    "multinomial": naive_bayes.MultinomialNB,
    "bernoulli": naive_bayes.BernoulliNB,
    "complement": naive_bayes.ComplementNB,
}


def counts(n_rows, width, seed):
    """Five draws in each row, none of them in the last three columns."""
    rng = np.random.default_rng(seed)
    places = np.repeat(np.arange(n_rows), 5), rng.integers(width - 3, size=5 * n_rows)
    return sparse.coo_matrix((rng.uniform(0.1, 3, 5 * n_rows), places), (n_rows, width))


@pytest.mark.parametrize("model", PEERS)
def test_a_sparse_matrix_gives_scikit_learn_s_posteriors(model):
    X, y, new = counts(60, 25, 0), np.arange(60) % 7 % 3, counts(9, 28, 1).tocsr()[:, 3:]
    expected = PEERS[model]().fit(X.tocsr(), y).predict_proba(new)
    whole = (
        BayesClassifier(model, prior_alpha=0) if model != "complement" else BayesClassifier(model)
    )
    assert whole.fit(X, y).predict_proba(new) == pytest.approx(expected)
    assert whole.predict_proba(new.toarray()) == pytest.approx(expected)
    whole.fit(X.tocsr()[:20], y[:20]).partial_fit(X.tocsr()[20:], y[20:])
    assert whole.predict_proba(new) == pytest.approx(expected)


def test_a_sparse_matrix_is_never_made_dense():
    X, y = counts(4000, 30_000, 0), np.arange(4000) % 2
    tracemalloc.start()
    try:
        fitted = BayesClassifier("multinomial").fit(X, y)
        assert fitted.score(X, y) > 0.9  # nearly every word is in one row only
        assert tracemalloc.get_traced_memory()[1] < 4000 * 30_000  # an eighth of the dense size
    finally:
        tracemalloc.stop()


def test_a_negative_count_is_named_by_its_place():
    X = sparse.csr_matrix([[1, 0, 0], [0, 0, -2]])
    with pytest.raises(DataError, match="row 2: column 2 holds counts, but has -2"):
        BayesClassifier("multinomial").fit(X, ["a", "b"])


@pytest.mark.filterwarnings("error::nbcli.NbcliWarning")
def test_a_row_of_zeros_gets_the_prior_with_no_warning():
    fitted = BayesClassifier("multinomial").fit(sparse.eye(3), ["a", "a", "b"])
    assert fitted.predict_proba(sparse.csr_matrix((1, 3)))[0] == pytest.approx([3 / 5, 2 / 5])
