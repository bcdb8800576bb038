"""The rules of the default `fit`, in a saved model."""

import numpy as np
import pandas as pd
import pytest

import ted_bench
from tests.learning.rules.factories import draw_applicants, find_true_reasons, record_first_reasons


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    X, directory = draw_applicants(500, seed=0), tmp_path_factory.mktemp("rules") / "model"
    y, e = record_first_reasons(find_true_reasons(X))
    table = X.assign(decision=y, reason=e)
    ted_bench.fit(table, label="decision", explanation="reason", out=directory, progress=False)
    return directory


def test_the_saved_rules_use_the_names_and_spellings_of_the_table(model_directory):
    rules = ted_bench.load_model(model_directory).rules
    assert dict(zip(rules["reason"], rules["rule"], strict=True)) == {
        "debt": "debt / income > 0.45",
        "history": "score < 630 and product is not Insured",
    }
    saved = pd.read_csv(model_directory / "rules.csv")
    pd.testing.assert_frame_equal(saved, rules, check_dtype=False)


def test_evidence_shows_the_original_values_and_never_an_imputed_one(model_directory):
    rows = pd.DataFrame({"income": [1800, np.nan], "debt": [900, 9000], "score": 700, "age": 30})
    predictions = ted_bench.load_model(model_directory).predict(rows.assign(product="Standard"))
    assert predictions["reason_1_evidence"][0] == "debt / income = 900 / 1800 = 0.5 > 0.45"
    assert pd.isna(predictions["reason_1_evidence"][1])
