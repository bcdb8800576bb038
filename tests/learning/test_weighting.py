"""Sample weights reach the classifier, or the estimator is rejected."""

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier, VotingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ted_bench import TEDClassifier, UserError
from ted_bench.core.errors import UnsupportedError
from tests.learning.factories import make_octant_problem


class Resampler(BaseEstimator):
    def fit_resample(self, X, y):
        return X[::2], y[::2]


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_network_learns_logged_label_weight_share():
    X, y = np.ones((4000, 2)), np.arange(4000) < 5
    model = TEDClassifier(MLPClassifier((8,), max_iter=40), weighting="label", random_state=0)
    model.fit(X, y)
    assert model.predict_proba(X[:1])[0] == pytest.approx(model.label_weight_share_, abs=0.03)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("weighting", "shares"), [("balanced", [0.2, 0.2, 0.6]), ("label", [1 / 3] * 3)]
)
def test_weights_reach_final_step_of_pipeline(routing, weighting, shares):
    X, y, e = np.zeros((10, 1)), list("aaaabbcccc"), [1, 1, 1, 1, 1, 1, 1, 1, 2, 3]
    pipeline = make_pipeline(StandardScaler(), DummyClassifier(strategy="prior"))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = TEDClassifier(pipeline, weighting=weighting).fit(X, y, e)
        assert model.predict_proba(X[:1])[0] == pytest.approx(shares)
    assert model.label_weight_share_ == pytest.approx(shares)


@pytest.mark.parametrize(
    "ensemble",
    [
        VotingClassifier([("prior", DummyClassifier())], voting="soft"),
        StackingClassifier([("prior", DummyClassifier())]),
    ],
)
def test_weights_reach_members_of_ensemble(ensemble):
    X, y = np.zeros((200, 1)), np.arange(200) < 20
    model = TEDClassifier(ensemble, weighting="label").fit(X, y)
    assert model.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("estimator", "subject"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier"),
        (CalibratedClassifierCV(KNeighborsClassifier()), "CalibratedClassifierCV"),
        (VotingClassifier([("knn", KNeighborsClassifier())], voting="soft"), "VotingClassifier"),
        (StackingClassifier([("knn", KNeighborsClassifier())]), "StackingClassifier"),
        (Pipeline([("resample", Resampler()), ("tree", DecisionTreeClassifier())]), "pipeline"),
    ],
)
def test_weighting_rejects_estimator_without_sample_weights(estimator, subject):
    with pytest.raises(UnsupportedError, match=f"{subject}.*weighting=none"):
        TEDClassifier(estimator, weighting="label").fit(*make_octant_problem())


@pytest.mark.parametrize(("class_weight", "weighting"), [({1: 2}, "none"), ("balanced", "label")])
def test_fit_rejects_class_weight(class_weight, weighting):
    model = TEDClassifier(SVC(class_weight=class_weight), weighting=weighting)
    with pytest.raises(UserError, match="class_weight="):
        model.fit(*make_octant_problem())


@pytest.mark.parametrize(("name", "value"), [("is_unbalance", True), ("scale_pos_weight", 3)])
def test_fit_rejects_lightgbm_class_weights(name, value):
    from lightgbm import LGBMClassifier

    with pytest.raises(UserError, match=f"{name}={value}"):
        TEDClassifier(LGBMClassifier(**{name: value})).fit(*make_octant_problem())


@pytest.mark.parametrize("weighting", ["none", "label"])
def test_boosting_with_early_stopping_accepts_class_of_one_row(weighting):
    X = np.random.default_rng(0).random((10_001, 2))
    y, e = X[:, 0] > 0.5, np.where(X[:, 1] > 0.5, "high", "lower")
    e[0] = "once"
    boosting = HistGradientBoostingClassifier(max_iter=3, l2_regularization=1)
    model = TEDClassifier(boosting, weighting=weighting, random_state=0).fit(X, y, e)
    assert model.score(X, y) > 0.95
    assert model.pair_counts_[y[0], "once"] == 1
