"""The search for rules, and the way that they are written."""

import numpy as np
import pandas as pd
import pytest

from ted_bench.core.settings import Preprocessing
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.column_format import ColumnFormat
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.rules import induction
from ted_bench.learning.rules.binning import BinnedTerms
from ted_bench.learning.rules.columns import find_columns
from ted_bench.learning.rules.conditions import Comparison
from ted_bench.learning.rules.cross_validation import assign_folds
from ted_bench.learning.rules.pairs import select_pair_terms
from ted_bench.learning.rules.records import Records
from ted_bench.learning.rules.rule_list import Rule
from ted_bench.learning.rules.stacking import Stack
from ted_bench.learning.rules.terms import VALUE, Term, TermTable, list_single_terms
from ted_bench.learning.rules.text import describe_evidence, describe_rule
from ted_bench.learning.rules.validation import Fold, validate_rules

ROW_COUNT = 1500


def draw_table():
    rng = np.random.default_rng(0)
    air, limit = rng.normal(300, 2, ROW_COUNT).round(1), rng.lognormal(8, 0.4, ROW_COUNT).round()
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROW_COUNT), "D")
    return pd.DataFrame(
        {
            "limit": limit,
            "balance": (limit * rng.lognormal(-1, 0.5, ROW_COUNT)).round(),
            "air [K]": air,
            "process [K]": (air + rng.normal(10, 1, ROW_COUNT)).round(1),
            "speed [rpm]": rng.integers(200, 420, ROW_COUNT),
            "dose": np.where(rng.random(ROW_COUNT) < 0.2, np.nan, rng.integers(0, 50, ROW_COUNT)),
            "region": rng.choice(list("abcdef"), ROW_COUNT),
            "grade": rng.integers(1, 6, ROW_COUNT),
            "insured": rng.integers(0, 2, ROW_COUNT),
            "opened": opened,
            "closed": opened + pd.to_timedelta(rng.integers(0, 120, ROW_COUNT), "D"),
        }
    )


TABLE = draw_table()


def build_records(is_positive):
    y = np.asarray(is_positive, dtype=np.int64)
    return Records(y, y, np.array([[False], [True], [False]]))


def encode_table(features, preprocessing):
    dataset = Dataset(features, np.arange(len(features)) % 2)
    encoder = TableEncoder(dataset.features, preprocessing)
    X = encoder.transform(dataset.features)
    return TermTable(X), find_columns(X, encoder, dataset.formats)


def learn_rules(table, columns, is_positive):
    rules = induction.induce_rules(table, columns, build_records(is_positive))
    return sorted(describe_rule(rule.conditions) for rule in rules)


RULES = {
    "balance / limit > 0.6": TABLE["balance"] / TABLE["limit"] > 0.6,
    "balance / limit < 0.25": TABLE["balance"] / TABLE["limit"] < 0.25,
    "process [K] - air [K] < 9": (TABLE["process [K]"] - TABLE["air [K]"]).round(1) < 9,
    "speed [rpm] * dose > 11000": TABLE["speed [rpm]"] * TABLE["dose"] > 11000,
    "speed [rpm] >= 250 and <= 300": TABLE["speed [rpm]"].between(250, 300),
    "dose < 10": TABLE["dose"] < 10,
    "dose is empty": TABLE["dose"].isna(),
    "region is one of b, e": TABLE["region"].isin(["b", "e"]),
    "grade is 3 and insured is 0": (TABLE["grade"] == 3) & (TABLE["insured"] == 0),
    "opened < 2020-07-01": TABLE["opened"] < "2020-07-01",
    "closed - opened > 90 days": (TABLE["closed"] - TABLE["opened"]).dt.days > 90,
}


@pytest.fixture(scope="module", params=["raw", "scaled"])
def encoded_table(request):
    if request.param == "raw":
        return TermTable(TABLE), find_columns(TABLE, None, {})
    return encode_table(TABLE, Preprocessing(scale=True))


@pytest.mark.parametrize("text", RULES)
def test_a_rule_is_recovered_as_it_was_written(encoded_table, text):
    assert learn_rules(*encoded_table, RULES[text]) == [text]


def test_a_difference_that_a_program_computed_is_reproduced_at_its_threshold(encoded_table):
    is_positive = TABLE["process [K]"] - TABLE["air [K]"] < 9.6  # for some of those that are 9.6
    (rule,) = induction.induce_rules(*encoded_table, build_records(is_positive))
    assert describe_rule(rule.conditions) == "process [K] - air [K] < 9.6"
    np.testing.assert_array_equal(rule.evaluate(encoded_table[0]), is_positive)


def test_a_reason_with_alternatives_gets_a_rule_for_each(encoded_table):
    is_positive = (TABLE["speed [rpm]"] > 400) | (TABLE["speed [rpm]"] > 350) & TABLE["insured"]
    expected = ["speed [rpm] > 350 and insured is 1", "speed [rpm] > 400"]
    assert learn_rules(*encoded_table, is_positive) == expected


def test_thresholds_come_from_all_rows_when_the_search_uses_a_sample(encoded_table, monkeypatch):
    monkeypatch.setattr(induction, "MAX_SEARCH_ROWS", 100)
    assert learn_rules(*encoded_table, TABLE["speed [rpm]"] > 383) == ["speed [rpm] > 383"]


def test_differences_need_like_units_and_scales(encoded_table):
    terms, _ = select_pair_terms(*encoded_table, [RULES["dose < 10"].to_numpy()])
    differences = {
        tuple(column.name for column in term.columns) for term in terms if term.operator == "-"
    }
    assert differences == {("limit", "balance"), ("air [K]", "process [K]"), ("opened", "closed")}


def test_a_ratio_is_found_among_200_columns():
    rng = np.random.default_rng(0)
    values = rng.lognormal(0, 1, (600, 200))
    values[:, 150] = values[:, 20] * rng.uniform(0.3, 0.55, 600)  # neither predicts alone
    is_positive = values[:, 150] / values[:, 20] > 0.5
    rules = learn_rules(TermTable(values), find_columns(values, None, {}), is_positive)
    assert rules == ["x150 / x20 > 0.5"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaled_features_decode_to_the_original_values(dtype):
    dataset = Dataset(TABLE.select_dtypes("number"), np.arange(ROW_COUNT) % 2)
    encoder = TableEncoder(dataset.features, Preprocessing(scale=True))
    encoder.dtype = dtype
    X = encoder.transform(dataset.features)
    for column in find_columns(X, encoder, dataset.formats):
        values = column.read_values(X)
        decoded = np.take(column.levels, values.astype(int)) if column.levels else values
        np.testing.assert_array_equal(decoded, TABLE[column.name])


def test_binned_counts_equal_those_of_the_conditions(encoded_table):
    table, columns = encoded_table
    binned = BinnedTerms(table, list_single_terms(table, columns), 0)
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 3, ROW_COUNT)
    counts, order = binned.count_candidates(classes == 0, classes == 1)
    for candidate in np.argwhere(np.isfinite(binned.candidate_costs)).tolist():
        mask = binned.build_condition(*candidate, order).evaluate(table)
        assert (
            counts[:, *candidate].tolist() == np.bincount(classes[mask], minlength=2)[:2].tolist()
        )


@pytest.mark.parametrize(
    ("column_format", "threshold", "value", "expected"),
    [
        (ColumnFormat(unit="kg"), 70, 72.5, "x = 72.5 kg > 70 kg"),
        (ColumnFormat(is_percent=True), 0.6, 0.61, "x = 61% > 60%"),
        (ColumnFormat(is_time_of_day=True), 9 * 3600, 9.5 * 3600, "x = 09:30 > 09:00"),
    ],
)
def test_evidence_uses_the_units_of_the_column(column_format, threshold, value, expected):
    X = pd.DataFrame({"x": [value]})
    (column,) = find_columns(X, None, {"x": column_format})
    condition = Comparison(Term(VALUE, (column,)), ">", threshold)
    assert describe_evidence((condition,), TermTable(X), np.array([0])) == [expected]


def test_precision_comes_from_the_rules_of_the_folds_on_their_held_out_rows():
    X = np.arange(100.0)[:, None]
    records, term = build_records(X[:, 0] >= 60), Term(VALUE, tuple(find_columns(X, None, {})))
    (target,) = records.list_recorded_targets()
    final_rule, fold_rule = (Rule(target, (Comparison(term, ">=", cut),)) for cut in (60, 56))
    folds = [Fold([fold_rule], X[:, 0] % 2 == 0)]
    (rule,) = validate_rules([final_rule], TermTable(X), records, folds)
    assert (rule.support, rule.correct_count) == (22, 20)


def test_inner_folds_keep_correlated_and_duplicate_rows_together():
    X, records = np.arange(42)[:, None] // 2, build_records(np.arange(42) < 10)
    blocks = assign_folds(X, records, is_contiguous=True)
    assert np.count_nonzero(np.diff(blocks)) == blocks.max() > 0
    folds = assign_folds(X, records, is_contiguous=False)
    np.testing.assert_array_equal(folds[::2], folds[1::2])
    assert np.ptp(np.bincount(folds, minlength=4)) <= 4


def test_the_stack_gives_no_weight_to_a_misleading_model():
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([1, 1, 1], 2000)
    codes = (rng.random(2000)[:, None] > proba.cumsum(axis=1)).sum(axis=1)
    stack = Stack.fit(np.stack([proba, rng.dirichlet([1, 1, 1], 2000)]), codes)
    np.testing.assert_allclose(stack.weights, [1, 0], atol=0.08)


def test_a_fifth_of_many_ordered_rows_spans_every_fold():
    y = np.zeros(10_000, dtype=np.int64)
    records = Records(y, y, np.zeros((1, 0), dtype=bool))
    folds = assign_folds(y[:, None], records, is_contiguous=True)
    assert set(folds[3_000:5_000]) == {0, 1, 2, 3}
    assert np.count_nonzero(np.diff(folds)) == 19
