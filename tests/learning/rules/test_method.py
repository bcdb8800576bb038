"""`method=rules` through `TEDClassifier`, on policies whose true rules are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from ted_bench import TEDClassifier
from ted_bench.core.errors import UserError
from ted_bench.learning.rules.rulebook import NO_RELIABLE_RULE
from tests.learning.rules.factories import (
    draw_applicants,
    find_true_reasons,
    fit_rules,
    get_listed_reasons,
    get_rule_texts,
    record_first_reasons,
)

TRUE_RULES = {
    "debt": ["debt / income > 0.45"],
    "history": ["score < 630 and product is not Insured"],
}
X, FRESH = draw_applicants(800, seed=0), draw_applicants(2000, seed=1)
Y, E = record_first_reasons(find_true_reasons(X))
IS_OVERRIDDEN, IS_MISCODED = np.random.default_rng(2).random((2, len(X))) < [[0.03], [0.05]]


@pytest.fixture(scope="module")
def noisy_model():
    """Fitted with 3% of the labels overridden, and 5% of the reasons drawn at random."""
    is_declined = (Y == "decline") != IS_OVERRIDDEN
    random_reasons = np.random.default_rng(3).choice([*TRUE_RULES, "other"], len(X))
    e = np.where(IS_OVERRIDDEN | IS_MISCODED, random_reasons, E)
    return fit_rules(X, np.where(is_declined, "decline", "approve"), np.where(is_declined, e, ""))


def test_noisy_records_give_the_true_rules_and_no_rule_for_a_random_reason(noisy_model):
    assert get_rule_texts(noisy_model) == TRUE_RULES | {"other": [NO_RELIABLE_RULE]}


def test_support_and_precision_estimate_those_of_the_true_rules(noisy_model):
    rules = noisy_model.rules_.set_index("reason")
    is_declined = (Y == "decline") != IS_OVERRIDDEN
    for reason, holds in find_true_reasons(X).items():
        assert rules.loc[reason, "support"] == pytest.approx(holds.sum(), rel=0.05)
        assert rules.loc[reason, "precision"] == pytest.approx(is_declined[holds].mean(), abs=0.02)
    assert rules.loc["other", ["support", "precision"]].isna().all()


def test_a_row_lists_every_reason_that_holds_and_no_others(noisy_model):
    expected = find_true_reasons(FRESH).assign(other=False)
    listed = get_listed_reasons(noisy_model.predict_table(FRESH), expected.columns)
    assert expected.sum(axis=1).max() == 2
    assert (listed == expected).all(axis=1).mean() > 0.995


def test_evidence_holds_the_values_of_the_row(noisy_model):
    rows = pd.DataFrame([[1800, 900, 600, "Flexible", 30], [1800, 90, 700, "Insured", 30]])
    table = noisy_model.predict_table(rows.set_axis(X.columns, axis=1))
    assert table.loc[0, ["reason_1_evidence", "reason_2_evidence"]].tolist() == [
        "debt / income = 900 / 1800 = 0.5 > 0.45",
        "score = 600 < 630 and product (Flexible) is not Insured",
    ]
    assert table.filter(like="reason_").loc[1].isna().all()


def test_an_unknown_category_is_not_quoted_as_evidence(noisy_model):
    table = noisy_model.predict_table(FRESH[:1].assign(debt=0, score=600, product=None))
    assert table["reason_1_evidence"].isna().all()


def test_the_explanation_is_the_reason_that_would_be_recorded(noisy_model):
    labels, explanations = noisy_model.predict_explain(FRESH)
    expected_labels, expected_explanations = record_first_reasons(find_true_reasons(FRESH))
    assert (labels == expected_labels).mean() > 0.995
    assert (explanations == expected_explanations).mean() > 0.99


@pytest.mark.parametrize("on_missing", ["keep", "drop", "fill"])
def test_a_tenth_of_the_reasons_is_enough(on_missing):
    explanations = E.where(np.arange(len(E)) % 10 == 0)
    assert get_rule_texts(fit_rules(X, Y, explanations, on_missing=on_missing)) == TRUE_RULES


def test_sets_of_reasons_in_more_combinations_than_classes_are_all_listed():
    values = np.random.default_rng(0).integers(0, 100, (2500, 6))
    holds = pd.DataFrame(values > 75, columns=list("abcdef"))
    sets = [set(holds.columns[row]) for row in holds.to_numpy()]
    model = fit_rules(values[:1500], holds.any(axis=1)[:1500], sets[:1500])
    assert model.model_.class_mapping.primary_reasons
    listed = get_listed_reasons(model.predict_table(values[1500:]), holds.columns)
    assert holds[1500:].sum(axis=1).max() > 3
    np.testing.assert_array_equal(listed, holds[1500:])


def test_rules_of_an_overridden_label_do_not_negate_the_overriding_ones():
    def decide(applicants):
        y, e = record_first_reasons(find_true_reasons(applicants))
        is_referred = (y == "approve") & (applicants["age"] < 30)
        return np.where(is_referred, "refer", y), e.mask(is_referred, "young")

    model = fit_rules(X, *decide(X))
    assert get_rule_texts(model) == TRUE_RULES | {"young": ["age < 30"]}
    assert model.rules_["label"].tolist() == ["decline", "decline", "refer"]
    assert model.rules_["precision"].min() > 0.97
    assert (model.predict(FRESH) == decide(FRESH)[0]).mean() > 0.99


def test_reasons_that_divide_a_label_are_not_listed_together():
    def decide(applicants):
        is_declined = applicants["score"] < 650
        return is_declined, np.where(is_declined, np.where(applicants["age"] < 40, "a", "b"), "")

    table = fit_rules(X, *decide(X)).predict_table(FRESH)
    assert (table["reason_1"].fillna("") == decide(FRESH)[1]).mean() > 0.99
    assert table["reason_2"].isna().all()


def test_reasons_drawn_at_random_under_one_rule_are_not_both_listed():
    is_declined = X["score"] < 650
    explanations = np.where(is_declined, np.random.default_rng(0).choice(["a", "b"], len(X)), "")
    model = fit_rules(X, is_declined, explanations)
    assert model.rules_["rule"].tolist() == ["score < 650", NO_RELIABLE_RULE, NO_RELIABLE_RULE]
    assert model.predict_table(FRESH)["reason_2"].isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_random_records_give_no_rule(seed):
    explanations = np.random.default_rng(seed).choice(["", "", "a", "b"], 300)
    model = fit_rules(X[:300], explanations != "", explanations)
    assert get_rule_texts(model) == {"a": [NO_RELIABLE_RULE], "b": [NO_RELIABLE_RULE]}


def draw_judgements(row_count, seed):
    """Return labels from a noisy weighted sum of ten features, which no short rule describes."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, 10))
    y = values.sum(axis=1) + rng.normal(size=row_count) > 3
    return values, y, np.where(y, np.where(values[:, 0] > values[:, 1], "a", "b"), "")


def test_the_stack_keeps_the_accuracy_of_a_classifier_that_beats_the_rules():
    fresh, expected, _ = draw_judgements(4000, seed=1)
    errors = {
        method: np.mean(
            TEDClassifier(LogisticRegression(), method=method)
            .fit(*draw_judgements(500, seed=0))
            .predict(fresh)
            != expected
        )
        for method in ("rules", "blend")
    }
    assert errors["rules"] < 1.1 * errors["blend"]


def test_weighting_raises_the_rare_label_unless_the_prior_is_corrected():
    values, y, explanations = draw_judgements(300, seed=0)

    def predict_share(**options):
        model = TEDClassifier(LogisticRegression(), method="rules", **options)
        return model.fit(values, y, explanations).predict_proba(values)[:, 1].mean()

    assert predict_share(weighting="label") > y.mean() + 0.05
    assert predict_share(weighting="label", prior_correction=True) == pytest.approx(
        y.mean(), abs=0.03
    )


@pytest.mark.parametrize("row_count", [1, 2, 3, 7])
def test_tiny_tables_are_fitted(row_count):
    values, y = np.arange(row_count * 1.0)[:, None], np.arange(row_count) % 2
    model = TEDClassifier(KNeighborsClassifier(1), method="rules")
    proba = model.fit(values, y, np.where(y, "odd", "even")).predict_proba(values)
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_sparse_features_are_refused():
    with pytest.raises(UserError, match="method=blend"):
        TEDClassifier(method="rules").fit(sparse.eye(4).tocsr(), [0, 1, 0, 1], list("abab"))
