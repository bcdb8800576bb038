"""The remedies for imbalance, and the label shares that are logged for them."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTETomek
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ted_bench import Dataset, TEDClassifier, UserError
from ted_bench.core.errors import UnsupportedError
from ted_bench.core.settings import Balancing, Resampling, Weighting
from ted_bench.core.trial import WorkerOptions
from ted_bench.learning import balancing
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.learning.methods.builtin import Marginal
from ted_bench.models.export import export_model
from ted_bench.models.schema import deserialize_model
from ted_bench.models.storage import PICKLE_FILE
from tests.learning.factories import make_trial, run_trial

# Label 0 has one class of 64 rows. Label 1 has classes of 16, 4 and 1.
E = np.repeat([0, 1, 2, 3], [64, 16, 4, 1])
Y = (E > 0).astype(int)
X = np.random.default_rng(0).normal(size=(len(E), 2)) + E[:, None]
ROW_SHARE = 21 / 85
# The settings, and the share of label 1 in a model of the labels and in a model of the pairs.
REMEDIES = [
    ({"weighting": "within_label"}, ROW_SHARE, ROW_SHARE),
    ({"weighting": "within_label", "weight_power": 0.5}, ROW_SHARE, ROW_SHARE),
    ({"weighting": "balanced", "weight_power": 0}, ROW_SHARE, ROW_SHARE),
    ({"weighting": "balanced", "weight_power": 0.5}, 21**0.5 / (8 + 21**0.5), 7 / 15),
    ({"resampling": "over"}, 0.5, 0.75),
    ({"resampling": "under"}, 0.5, 0.75),
    ({"resampling": "smote"}, 0.5, 0.75),
    ({"resampling": "smote", "weighting": "label"}, 0.5, 0.5),
]


def make_prior_model(**options):
    """Return a model whose probabilities are the class shares that it was trained on."""
    tree = DecisionTreeClassifier(min_samples_split=10_000)
    return TEDClassifier(tree, random_state=0, **options)


@pytest.mark.parametrize("method", ["cartesian", "marginal", "blend", "hierarchical", "multitask"])
@pytest.mark.parametrize(("settings", "label_share", "pair_share"), REMEDIES)
def test_logged_share_is_learned_and_prior_correction_undoes_it(
    method, settings, label_share, pair_share
):
    shares = {"hierarchical": label_share, "blend": (label_share + pair_share) / 2}
    for explanations, expected in ((None, label_share), (E, shares.get(method, pair_share))):
        for corrects in (False, True):
            model = make_prior_model(method=method, prior_correction=corrects, **settings)
            model.fit(X, Y, explanations)
            assert model.label_weight_share_[1] == pytest.approx(expected)
            proba = model.predict_proba(X[:1])[0, 1]
            assert proba == pytest.approx(ROW_SHARE if corrects else expected)


@pytest.mark.parametrize("method", ["cartesian", "marginal", "hierarchical", "multitask"])
def test_prior_correction_chooses_label_but_not_reason(method):
    # The classes overlap at x=0, where the rare reason has the largest weighted probability.
    x, e = np.repeat([0, 1, 0, 0], [20, 60, 10, 15]), np.repeat([1, 1, 2, 0], [20, 60, 10, 15])
    x, e = np.append(x, [2] * 100)[:, None], np.append(e, [0] * 100)
    model = TEDClassifier(method=method, weighting="balanced", prior_correction=True)
    labels, explanations = model.fit(x, e > 0, e).predict_explain([[0]])
    assert (labels[0], explanations[0]) == (True, 2)


@pytest.mark.parametrize("seed", range(5))
def test_within_label_keeps_label_totals_and_equalizes_their_classes(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=200)
    classes = 10 * y + rng.geometric(0.5, 200).clip(max=9)
    weights = balancing.compute_weights(Balancing(Weighting.WITHIN_LABEL), y, classes)
    totals = pd.Series(weights).groupby([y, classes]).sum()
    for label, count in enumerate(np.bincount(y)):
        assert totals[label].to_numpy() == pytest.approx(count / len(totals[label]))


def test_smote_interpolates_within_each_class():
    features = np.arange(len(E))[:, None]
    resampled, indices = balancing.resample_rows(Resampling.SMOTE, features, E, seed=0)
    ranges = pd.Series(resampled.ravel()).groupby(E[indices]).agg(["min", "max", "size"])
    assert ranges.to_numpy().tolist() == [[0, 63, 64], [64, 79, 64], [80, 83, 64], [84, 84, 64]]
    assert (resampled[E[indices] == 2] % 1).any()


def test_resampling_depends_only_on_seed():
    first, second, other = (
        balancing.resample_rows(Resampling.UNDER, X, Y, seed)[1].tolist() for seed in (0, 0, 1)
    )
    assert first == second != other


@pytest.mark.filterwarnings("ignore:A subset of the rows")
def test_undersampling_may_leave_fewer_rows_than_neighbors():
    model = TEDClassifier(KNeighborsClassifier(), resampling="under").fit(X, Y, E)
    assert model.predict_proba(X[:1])[0] == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    ("options", "features", "pattern"),
    [
        ({"resampling": "smote"}, pd.DataFrame({"text": ["a"] * len(Y)}), "resampling=over"),
        ({"resampling": "over"}, X, "256 rows"),
        ({"weighting": "label", "weight_power": -1}, X, "weight_power=-1"),
        ({"estimator": SVC(), "weighting": "label", "prior_correction": True}, X, "prior_corr"),
    ],
)
def test_fit_rejects_invalid_remedy(monkeypatch, options, features, pattern):
    if options.get("resampling") == "over":
        monkeypatch.setattr(balancing, "MAX_RESAMPLED_ROWS", 255)
    with pytest.raises(UserError, match=pattern):
        TEDClassifier(**options).fit(features, Y, E)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), SMOTE(), DummyClassifier()),
        make_pipeline(SMOTETomek(), DummyClassifier()),
        BalancedRandomForestClassifier(3, min_samples_split=10_000),
        BalancedBaggingClassifier(DummyClassifier(), 3, bootstrap=False),
        DecisionTreeClassifier(class_weight="balanced", min_samples_split=10_000),
        GridSearchCV(make_pipeline(RandomOverSampler(), DummyClassifier()), {}, cv=KFold(2)),
    ],
)
def test_logged_share_includes_balancing_inside_estimator(estimator):
    model = TEDClassifier(estimator, random_state=0).fit(X, Y, E)
    assert model.label_weight_share_ == pytest.approx(model.predict_proba(X[:1])[0])
    assert model.label_weight_share_[1] == pytest.approx(0.75, abs=0.02)


def test_logged_share_of_voting_ensemble_is_the_mean_of_its_members():
    members = [("smote", make_pipeline(SMOTE(), DummyClassifier())), ("prior", DummyClassifier())]
    model = TEDClassifier(VotingClassifier(members, voting="soft")).fit(X, Y, E)
    assert model.label_weight_share_ == pytest.approx(model.predict_proba(X[:1])[0])


def test_ted_rejects_sampling_ratio_of_two_labels():
    model = TEDClassifier(make_pipeline(SMOTE(sampling_strategy=0.5), DummyClassifier()))
    assert model.fit(X, Y).label_weight_share_ == pytest.approx([2 / 3, 1 / 3])
    with pytest.raises(UnsupportedError, match="sampling_strategy"):
        model.fit(X, Y, E)


class CustomWeights(Marginal):
    def __init__(self, reverses_rows, passes_labels):
        self.step, self.passes_labels = -1 if reverses_rows else 1, passes_labels

    def fit(self, learner, rows):
        X, y, e = (array[:: self.step] for array in (rows.X, rows.y, rows.e))
        learner.classes(X, e, 1 / np.bincount(e)[e], labels=y if self.passes_labels else None)


@pytest.mark.parametrize(
    ("reverses_rows", "passes_labels", "expected"),
    [(False, False, 0.75), (True, True, 0.75), (True, False, ROW_SHARE)],
)
def test_logged_share_includes_weights_of_custom_method(reverses_rows, passes_labels, expected):
    model = make_prior_model(method=CustomWeights(reverses_rows, passes_labels))
    with pytest.warns(UserWarning, match="labels=") if expected == ROW_SHARE else nullcontext():
        assert model.fit(X, Y, E).label_weight_share_[1] == pytest.approx(expected)


def test_chance_accuracy_follows_resampled_shares(retention):
    dataset = retention.take_rows(np.arange(2000))
    dummy = DummyClassifier(strategy="stratified")
    metrics = run_trial(dataset, estimator=dummy, resampling=Resampling.UNDER).metrics
    assert metrics["chance_label_accuracy"] == pytest.approx(0.35, abs=0.03)
    assert metrics["label_accuracy"] == pytest.approx(metrics["chance_label_accuracy"], abs=0.03)


def test_saved_model_keeps_prior_correction():
    dataset = Dataset(X, Y, e=E)
    trial = make_trial(
        dataset, estimator=DummyClassifier(), resampling=Resampling.SMOTE, prior_correction=True
    )
    result = TrialRunner(export_model).run(trial, dataset, WorkerOptions(log_models=True))
    table = deserialize_model(result.model.files[PICKLE_FILE]).predict(dataset.features)
    expected = result.histogram.compute_label_shares("train")[1]
    assert table["probability/1"].to_numpy() == pytest.approx(expected)
