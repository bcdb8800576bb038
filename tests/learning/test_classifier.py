import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ted_bench import TEDClassifier, UserError

METHODS = ["cartesian", "marginal", "hierarchical", "blend", "multitask"]
WEIGHTINGS = ["none", "balanced", "label"]
SHALLOW_TREE = DecisionTreeClassifier(max_depth=3)


def make_problem(seed=0):
    X, classes = make_classification(
        200, 6, n_informative=5, n_redundant=0, n_classes=5, random_state=seed
    )
    y = np.array(["no", "yes", "yes", "yes", "maybe"])[classes]
    return X, y, np.array([-7, 3, 120, -7, 3])[classes]


X, Y, E = make_problem()


@parametrize_with_checks([TEDClassifier(), TEDClassifier(LogisticRegression(), weighting="label")])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("on_missing", ["keep", "drop", "fill"])
def test_predictions_are_consistent_with_training_pairs(method, on_missing):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X_train, y, codes = make_problem(seed)
        e = [None if rng.random() < 0.3 else int(code) for code in codes]
        model = TEDClassifier(
            SHALLOW_TREE, method=method, weighting=rng.choice(WEIGHTINGS), on_missing=on_missing
        ).fit(X_train, y, e)
        X_test = rng.normal(size=(300, 6)) * 3
        labels, explanations = model.predict_explain(X_test)
        assert set(zip(labels, explanations, strict=True)) <= set(zip(y, e, strict=True))
        assert on_missing == "keep" or None not in explanations.tolist()
        assert (labels == model.predict(X_test)).all()
        assert np.allclose(model.predict_proba(X_test).sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "e"),
    [
        pytest.param(Y, E, id="negative_codes"),
        pytest.param(Y, E.astype(np.int8), id="int8_overflow"),
        pytest.param(pd.Series(Y), pd.Series(E, index=range(len(E))[::-1]), id="reversed_index"),
        pytest.param(Y.reshape(-1, 1), E.reshape(-1, 1), id="column_vectors"),
        pytest.param(pd.Categorical(Y), pd.Series(E, dtype="category"), id="categoricals"),
        pytest.param(Y.tolist(), E.tolist(), id="lists"),
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_fit_handles_inputs_that_aix360_silently_corrupts(y, e):
    labels, explanations = TEDClassifier().fit(X, y, e).predict_explain(X)
    assert (labels == Y).all()
    assert (explanations == E).all()


def test_explanations_of_mixed_types_round_trip():
    features, explanations = [[0], [1], [2], [3]], [7, "007", None, ("a", 1)]
    model = TEDClassifier().fit(features, [0, 0, 1, 1], explanations)
    assert model.explain(features).tolist() == explanations


@pytest.mark.parametrize(
    ("explanations", "expected"),
    [
        (pd.DataFrame({"reasons": [{code, 0} for code in E]}), [{code, 0} for code in E]),
        (pd.Series([np.array([code, 0]) for code in E]), [(code, 0) for code in E]),
        (range(len(Y)), list(range(len(Y)))),
    ],
    ids=["frame_of_sets", "series_of_arrays", "range"],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_fit_accepts_any_container(explanations, expected):
    model = TEDClassifier().fit(tuple(X.tolist()), Y, explanations)
    assert model.explain(X).tolist() == expected


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_hierarchical_labels_equal_baseline_despite_missing_explanations(weighting):
    e = np.where(np.arange(len(E)) % 2, E, np.nan)
    settings = {"weighting": weighting, "on_missing": "drop", "random_state": 0}
    baseline = TEDClassifier(SHALLOW_TREE, **settings).fit(X, Y)
    hierarchical = TEDClassifier(SHALLOW_TREE, method="hierarchical", **settings).fit(X, Y, e)
    assert (baseline.predict(X) == hierarchical.predict(X)).all()


@pytest.fixture(scope="module", params=METHODS)
def fitted_model(request):
    return TEDClassifier(method=request.param).fit(X, Y, E)


def test_explain_supports_label_with_zero_probability(fitted_model):
    assert set(fitted_model.explain(X, label="maybe")) == {3}


def test_predict_table_ranks_reasons_of_requested_label(fitted_model):
    table = fitted_model.predict_table(X, reasons=4, label="yes")
    assert set(table["reason_1"]) == {3, 120, -7}
    assert table.filter(regex="reason_._prob").sum(axis=1).tolist() == pytest.approx([1] * 200)


def test_predict_table_ranks_predicted_explanation_first(fitted_model):
    assert (fitted_model.predict_table(X)["reason_1"] == E).all()


def test_many_reason_combinations_are_predicted_per_reason():
    features = np.random.default_rng(0).normal(size=(1500, 8))
    sets = pd.Series([set(np.flatnonzero(row > 0.8).tolist()) for row in features])
    model = TEDClassifier(random_state=0).fit(features[:1200], sets[:1200].map(bool), sets[:1200])
    assert len(model.pair_counts_) == 9
    assert (model.explain(features[1200:]) == sets[1200:]).mean() > 0.9


@pytest.mark.parametrize(
    ("method", "expected"), [("cartesian", ["no", "a"]), ("marginal", ["yes", "b"])]
)
def test_cartesian_maximizes_pair_and_marginal_maximizes_label(method, expected):
    features, y, e = np.zeros((10, 1)), ["no"] * 4 + ["yes"] * 6, list("aaaabbbccd")
    model = TEDClassifier(method=method).fit(features, y, e)
    assert np.ravel(model.predict_explain(features[:1])).tolist() == expected


def test_marginal_rejects_estimator_without_probabilities():
    with pytest.raises(UserError, match=r"SVC.*probabilities.*method=marginal"):
        TEDClassifier(SVC(), method="marginal").fit(X, Y, E)


def test_unknown_method_error_suggests_closest_name():
    with pytest.raises(UserError, match=r"'cartesain'.*'cartesian'"):
        TEDClassifier(method="cartesain").fit(X, Y, E)


def test_grid_search_over_pipeline_routes_explanations():
    pipeline = make_pipeline(StandardScaler(), TEDClassifier(SHALLOW_TREE, random_state=0))
    search = GridSearchCV(pipeline, {"tedclassifier__method": METHODS}, cv=2, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        best = pickle.loads(pickle.dumps(search.fit(X, Y, explanations=E).best_estimator_))
    assert set(best[-1].explain(best[:-1].transform(X))) == set(E)


@pytest.mark.filterwarnings("ignore:A subset of the rows")
def test_fit_passes_text_to_clone_of_estimator():
    pipeline = make_pipeline(CountVectorizer(), KNeighborsClassifier())
    texts = ["too dear", "too slow", "fine", "fine thanks", "quite fine"]
    model = TEDClassifier(pipeline, method="hierarchical")
    model.fit(texts, [0, 0, 1, 1, 1], ["price", "speed", "", "", ""])
    assert model.predict_explain(["fine"]) == (1, "")
    assert not hasattr(pipeline[0], "vocabulary_")


def test_predict_proba_is_unavailable_if_estimator_lacks_it():
    assert not hasattr(TEDClassifier(SVC()), "predict_proba")


@pytest.mark.parametrize("method", METHODS)
def test_on_missing_drop_retains_label_without_explanations(method):
    model = TEDClassifier(method=method, on_missing="drop")
    model.fit([[0], [1], [2]], ["a", "a", "b"], ["reason", None, None])
    assert model.pair_counts_ == {("a", "reason"): 1, ("b", None): 1}
    assert np.ravel(model.predict_explain([[2]])).tolist() == ["b", None]


def test_prediction_memory_is_bounded_by_batch_size(monkeypatch):
    monkeypatch.setattr("ted_bench.learning.model.MAX_BATCH_ELEMENTS", 100_000)
    class_count, row_count = 90, 9_000
    e = np.arange(2 * class_count) // 2
    features = np.arange(2.0 * class_count)[:, None]
    model = TEDClassifier(method="marginal").fit(features, e % 2, e)
    tracemalloc.start()
    explanations = model.explain(np.resize(features, (row_count, 1)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (explanations == np.resize(e, row_count)).all()
    assert peak_bytes < 8 * class_count * row_count
