"""Both arms of a comparison are tuned for the labels, on the training rows only."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ted_bench import Dataset, TEDClassifier, UserError
from ted_bench.core.errors import UnsupportedError
from ted_bench.core.settings import Preprocessing, SplitKind
from ted_bench.datasets import table
from ted_bench.learning.preprocessing.row_splits import split_rows
from ted_bench.learning.tuning import build_grid_search
from tests.helpers import make_applications, run_command
from tests.learning.factories import make_octant_problem, run_trial

COLUMNS = {"label": "decision", "explanation": "reason"}
X, Y, E = make_octant_problem()


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_search_optimizes_label_score(in_pipeline):
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [3, 6]}, cv=3)
    e = np.where(Y, 0, 1 + (X[:, 1] * 30).astype(int))  # these require a deep tree
    assert search.fit(X, e).best_params_ == {"max_depth": 6}
    estimator = make_pipeline(StandardScaler(), search) if in_pipeline else search
    model = TEDClassifier(estimator, method="marginal").fit(X, Y, e)
    assert list(model.best_params_.values()) == [3]


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegressionCV(),
        VotingClassifier([("a", GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}))]),
    ],
)
def test_fit_rejects_self_tuning_estimator(estimator):
    with pytest.raises(UnsupportedError, match="tune=true"):
        TEDClassifier(estimator).fit(X, Y, E)


def test_fit_rejects_scorer_that_requires_unavailable_probabilities():
    with pytest.raises(UnsupportedError, match="scoring=neg_log_loss"):
        TEDClassifier(GridSearchCV(SVC(), {"C": [1]}, scoring="neg_log_loss")).fit(X, Y, E)


@pytest.mark.parametrize(
    "e", [E, [*E[:200], *[None] * 700]], ids=["annotated", "fold_without_explanations"]
)
def test_search_skips_failed_fits_with_warning(e):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [800, 5]}, cv=3)
    with pytest.warns(UserWarning, match="Tuning"):
        assert TEDClassifier(search).fit(X, Y, e).best_params_ == {"n_neighbors": 5}


def test_search_raises_if_all_fits_fail():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [800]}, cv=3)
    with pytest.raises(ValueError, match="n_neighbors"):
        TEDClassifier(search).fit(X, Y, E)


def test_search_never_selects_nan_score():
    scorer = make_scorer(lambda y, predicted: -1.0 if (y == predicted).mean() > 0.9 else np.nan)
    search = GridSearchCV(DecisionTreeClassifier(), {"min_samples_leaf": [500, 1]}, scoring=scorer)
    assert TEDClassifier(search).fit(X, Y, E).best_params_ == {"min_samples_leaf": 1}


@pytest.mark.parametrize("labels", [(1, 2), ("deny", "grant")])
def test_callable_scorer_receives_label_values(labels):
    y = np.where(X[:, 0] > 0.8, *labels)
    scorer = make_scorer(recall_score, pos_label=labels[0])
    search = GridSearchCV(DecisionTreeClassifier(), {"min_samples_leaf": [500, 1]}, scoring=scorer)
    assert TEDClassifier(search).fit(X, y, E).best_params_ == {"min_samples_leaf": 1}


def test_fit_rejects_class_weights_in_grid():
    search = GridSearchCV(LogisticRegression(), {"class_weight": [None, {0: 1, 1: 50}]})
    with pytest.raises(UserError, match="class_weight="):
        TEDClassifier(search).fit(X, Y, E)


def test_random_state_is_set_on_estimators_in_grid():
    pipeline = Pipeline([("model", DummyClassifier())])
    search = GridSearchCV(pipeline, {"model": [DummyClassifier(strategy="uniform")]})
    first, second = (TEDClassifier(search, random_state=0).fit(X, Y, E) for _ in range(2))
    assert (first.predict(X) == second.predict(X)).all()


def test_sweep_logs_tuned_params_except_those_overridden(store):
    runs = store.sweep(
        data=make_applications(300),
        **COLUMNS,
        classifier="tree",
        tune=True,
        method=["cartesian", "hierarchical"],
        classifier__min_samples_leaf=2,
    )
    assert runs["tuned.max_depth"].notna().all()
    assert "tuned.min_samples_leaf" not in runs
    assert runs["tuned.max_depth"][0] == runs["tuned.max_depth"][2]  # baseline and hierarchical
    assert runs["setup"].nunique() == 1


class OverlapRecorder(DummyClassifier):
    """Records the fraction of predicted rows whose first feature occurred in training."""

    overlaps: ClassVar[list[float]] = []

    def fit(self, X, y):
        self.training_values_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        self.overlaps.append(np.isin(X[:, 0], self.training_values_).mean())
        return super().predict(X)


@pytest.mark.parametrize("kind", [SplitKind.GROUP, SplitKind.FORWARD])
def test_tuning_folds_do_not_split_groups(kind):
    groups = np.arange(3000) // 100
    y = np.random.default_rng(0).random(3000) < np.where(groups % 15 < 5, 0.9, 0.05)
    dataset = Dataset(groups[:, None] * 1.0, y, e=y, groups=groups)
    search = GridSearchCV(OverlapRecorder(), {"strategy": ["prior"]}, cv=3)
    OverlapRecorder.overlaps.clear()
    run_trial(dataset, estimator=search, preprocessing=Preprocessing(kind))
    assert OverlapRecorder.overlaps == [0, 0, 0, 0]  # three folds, and the test rows


def test_tuning_is_independent_of_test_labels():
    dataset = table.load(make_applications(300), **COLUMNS)
    options = {
        "estimator": build_grid_search(LogisticRegression(max_iter=1000), set()),
        "preprocessing": Preprocessing(scale=True),
    }
    y, test = dataset.y.copy(), split_rows(dataset, Preprocessing(), 0).test
    y[test] = 1 - y[test]
    original, flipped = run_trial(dataset, **options), run_trial(replace(dataset, y=y), **options)
    assert original.tuned_params == flipped.tuned_params != {}
    assert original.metrics["label_accuracy"] == pytest.approx(
        1 - flipped.metrics["label_accuracy"]
    )


def test_run_rejects_optimizing_sweeper(tmp_path):
    (tmp_path / "hydra/sweeper").mkdir(parents=True)
    (tmp_path / "hydra/sweeper/best.yaml").write_text("_target_: hydra_plugins.best.BestSweeper")
    process = run_command(
        "run", "-m", "--config-dir", tmp_path, "hydra/sweeper=best", cwd=tmp_path, code=2
    )
    assert "tune=true" in process.stderr
