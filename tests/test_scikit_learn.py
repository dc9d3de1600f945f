"""BayesClassifier among scikit-learn's tools."""

import re

import numpy as np
import pytest
import tables
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

from nbcli import BayesClassifier, NbcliError

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*does not inherit from", "ignore::sklearn.exceptions.SkipTestWarning"
)


FULLY_CHECKED = ["auto", "nb", "multinomial"]


@pytest.mark.parametrize(
    "model",
    [pytest.param(m, marks=() if m in FULLY_CHECKED else pytest.mark.slow) for m in tables.MODELS],
)
def test_the_estimator_checks_pass(model):
    check_estimator(BayesClassifier(model))


@pytest.mark.parametrize("model", [name for name in tables.MODELS if name not in FULLY_CHECKED])
def test_the_checks_that_depend_on_the_model_pass(model):
    wanted = re.compile("equivalence_on_dense|invariance|idempotent|pickle|1feature|one_label")
    for estimator, check in estimator_checks_generator(BayesClassifier(model)):
        if wanted.search(check.func.__name__):
            check(estimator)


def test_a_pipeline_cross_validates_as_gaussian_nb_does():
    X, y = load_iris(return_X_y=True)
    ours = make_pipeline(StandardScaler(), BayesClassifier("nb"))
    for scoring in (None, "neg_log_loss"):
        expected = cross_val_score(GaussianNB(), X, y, scoring=scoring)
        assert cross_val_score(ours, X, y, scoring=scoring) == pytest.approx(expected, abs=1e-5)


def test_a_grid_search_finds_the_model_that_can_learn_xor():
    frame = tables.xor(120, noise=1)
    search = GridSearchCV(BayesClassifier(), {"model": ["nb", "tan"]}, cv=3, scoring="roc_auc")
    search.fit(frame.drop(columns="y"), frame["y"], sample_weight=np.full(120, 2))
    assert (search.best_params_, search.best_score_) == ({"model": "tan"}, 1)


def test_calibration_agrees_with_that_of_gaussian_nb():
    X, y = load_iris(return_X_y=True, as_frame=True)
    ours, theirs = (
        CalibratedClassifierCV(model, cv=2).fit(X, y).predict_proba(X)
        for model in (BayesClassifier("nb"), GaussianNB())
    )
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_clone_has_the_keywords_and_is_not_fitted():
    model = BayesClassifier("tan", costs={0: {1: 5}}).fit([["a"], ["b"]], [0, 1])
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError) as caught:
        clone(model).explain()
    assert isinstance(caught.value, NbcliError)


@config_context(enable_metadata_routing=True)
def test_weights_are_routed_as_they_are_to_gaussian_nb():
    (X, y), weights = load_iris(return_X_y=True), np.arange(150) % 7 + 1.0

    def scores(model):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, model)
        plain = pipeline.fit(X, y).score(X, y)
        with pytest.raises(UnsetMetadataPassedError):
            pipeline.fit(X, y, sample_weight=weights)
        model.set_fit_request(sample_weight="worth").set_score_request(sample_weight=True)
        routed = {"worth": weights, "sample_weight": weights[::-1]}
        return [plain, *cross_val_score(pipeline, X, y, cv=2, params=routed)]

    assert scores(BayesClassifier("nb")) == pytest.approx(scores(GaussianNB()))
