"""Estimators that work on the labels also work on many, small YE classes."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from ted_bench import TEDClassifier
from ted_bench.core.errors import UnsupportedError
from tests.learning.factories import make_octant_problem


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(early_stopping=True, max_iter=2, min_samples_leaf=2),
        HistGradientBoostingClassifier(
            early_stopping=True, max_iter=2, min_samples_leaf=2, validation_fraction=3
        ),
        GradientBoostingClassifier(n_iter_no_change=2, n_estimators=5),
        make_pipeline(MLPClassifier((16,), early_stopping=True, learning_rate_init=0.1)),
        SGDClassifier(early_stopping=True),
    ],
)
def test_early_stopping_accepts_more_classes_than_validation_rows(estimator):
    X, y, e = (array[:60] for array in make_octant_problem())
    e[0] = 99
    model = TEDClassifier(estimator, random_state=0).fit(X - 0.5, y, e)
    assert len(model.pair_counts_) == 9
    assert model.score(X - 0.5, y) > 0.85


def test_lightgbm_with_binary_objective_learns_pairs_silently(capfd):
    X, y, e = make_octant_problem()
    boosting = LGBMClassifier(objective="binary", metric="auc", n_estimators=5)
    model = TEDClassifier(boosting).fit(X, y, e)
    assert (model.explain(X) == e).mean() > 0.95
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 0), (2, 2)])
def test_lightgbm_obeys_openmp_limit_unless_n_jobs_is_set(n_jobs, expected):
    X, y, _ = make_octant_problem()
    model = TEDClassifier(LGBMClassifier(n_estimators=1, n_jobs=n_jobs)).fit(X, y).model_
    assert model.predictor.classifier.fitted_estimator.booster_.params["num_threads"] == expected


def test_only_ted_rejects_binary_solver():
    X, y, e = make_octant_problem()
    model = TEDClassifier(LogisticRegression(solver="liblinear"))
    assert np.mean(model.fit(X, y).predict(X) == y) > 0.9
    with pytest.raises(UnsupportedError, match="LogisticRegression"):
        model.fit(X, y, e)
