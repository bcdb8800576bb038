"""Exclusion of ids and leaks, and reporting of predictive columns."""

import numpy as np
import pandas as pd
import pytest

from ted_bench.core.trial import DatasetDiagnostics
from ted_bench.datasets import table
from ted_bench.datasets.screening.single_feature import find_predictive_columns
from ted_bench.datasets.screening.structure import detect_row_structure
from tests.datasets.helpers import load_table
from tests.helpers import get_data_file, make_applications

ROW_COUNT = 800
FRAME = make_applications(ROW_COUNT)
IS_REFUSED = FRAME["decision"] == "refuse"
REASON = FRAME["reason"]
RNG = np.random.default_rng(1)
AMOUNT = pd.Series(RNG.lognormal(5, 1, ROW_COUNT).round(2))
DATE = pd.to_datetime(FRAME["applied"]) + pd.Timedelta(days=9)


def find_suspected_leaks(dataset):
    accuracies = find_predictive_columns(dataset)
    return DatasetDiagnostics(single_feature_accuracy=accuracies).suspected_leaks


def draw_mask(rate):
    return RNG.random(ROW_COUNT) < rate


def draw_choices(values):
    return pd.Series(RNG.choice(values.split(), ROW_COUNT))


MISSINGNESS = "gaps follow the label"
LEAKS = {
    "rate": (AMOUNT.mask(IS_REFUSED), MISSINGNESS),
    "rate with noise": (AMOUNT.mask(IS_REFUSED ^ draw_mask(0.02)), MISSINGNESS),
    "fee of some grants": (AMOUNT.mask(IS_REFUSED | draw_mask(0.7)), MISSINGNESS),
    "spent": (AMOUNT.mask(IS_REFUSED, 0), MISSINGNESS),
    "ended": (DATE.where(IS_REFUSED | draw_mask(0.2), pd.Timestamp("1900")), MISSINGNESS),
    "buyer": (
        draw_choices("a b c").mask(IS_REFUSED ^ draw_mask(0.02), "Not applicable"),
        MISSINGNESS,
    ),
    "stage": (
        draw_choices("new old").mask(IS_REFUSED, draw_choices("sent filed")),
        "finer form of the label",
    ),
    "mixed": (RNG.integers(10, 30, ROW_COUNT) * 10 + IS_REFUSED, "finer form of the label"),
    "StatusID": (
        RNG.integers(1, 3, ROW_COUNT) + 2 * (IS_REFUSED ^ draw_mask(0.005)),
        "finer form of the label",
    ),
    "detail": (REASON.str[:2] + draw_choices("1 2 3"), "finer form of the reason"),
    "code": (
        draw_choices("2001 2002") + FRAME["decision"].str.upper().mask(draw_mask(0.01), ""),
        "contains the label",
    ),
    "letter": (
        ("re: " + REASON + draw_choices("1 2")).mask(~IS_REFUSED, draw_choices("x y")),
        "contains the reason",
    ),
    "seq": (np.cumsum(RNG.integers(1, 900, ROW_COUNT)), "row id"),
    "customer_id": (RNG.integers(0, 300, ROW_COUNT), "id"),
    "contact": (pd.Series(RNG.integers(0, 120, ROW_COUNT)).map("p{}@example.org".format), "id"),
}
VALID_COLUMNS = {
    "score": np.where(IS_REFUSED, -1, 1) * AMOUNT,
    "band": np.where(IS_REFUSED, RNG.integers(1, 3, ROW_COUNT), RNG.integers(3, 6, ROW_COUNT)),
    "more missing for refusals": AMOUNT.mask(np.where(IS_REFUSED, draw_mask(0.5), draw_mask(0.1))),
    "missing as the reason": AMOUNT.mask(REASON == "high debt"),
    "sparse": AMOUNT.where(draw_mask(0.01)),
    "bytes back": AMOUNT.mask(IS_REFUSED | draw_mask(0.15), 0),
    "protocol": draw_choices("tcp udp").mask(
        IS_REFUSED, REASON.map({"low income": "icmp", "high debt": "tcp"})
    ),
    "flag": draw_choices("SF REJ").mask(REASON == "high debt", "S0"),
    "product": draw_choices("a b c").mask(IS_REFUSED, draw_choices("d e")),
    "sorted by": np.sort(RNG.normal(10**7, 10**6, ROW_COUNT)).round(),
    "product_id": RNG.integers(0, 200, ROW_COUNT),
}


@pytest.fixture(scope="module")
def leaky_frame():
    return FRAME.assign(**{name: values for name, (values, _) in LEAKS.items()})


@pytest.fixture(scope="module")
def screened_dataset(leaky_frame):
    return load_table(leaky_frame)


@pytest.mark.parametrize("name", LEAKS)
def test_leak_is_excluded_with_its_reason(screened_dataset, name):
    assert screened_dataset.excluded_columns[name] == LEAKS[name][1]


@pytest.mark.parametrize("name", LEAKS)
def test_exclusion_note_names_the_overriding_setting(screened_dataset, name):
    reason = LEAKS[name][1]
    assert any(
        name in note and reason in note and "dataset.keep" in note
        for note in screened_dataset.notes
    )


def test_only_leaks_are_excluded(screened_dataset):
    assert set(screened_dataset.excluded_columns) == set(LEAKS)


def test_keep_overrides_every_exclusion(leaky_frame):
    assert set(load_table(leaky_frame, keep=list(LEAKS)).features) >= set(LEAKS)


def test_valid_columns_are_retained_and_the_most_predictive_are_reported():
    dataset = load_table(FRAME.assign(**VALID_COLUMNS))
    assert dataset.excluded_columns == {}
    suspects = find_suspected_leaks(dataset)
    assert set(suspects) == {"score", "band", "product"}
    assert min(suspects.values()) > 0.99


def test_column_of_words_among_numbers_is_screened_with_its_source():
    frame = FRAME.assign(fee=AMOUNT.astype(str).mask(IS_REFUSED, "Exempt"))
    dataset = load_table(frame)
    assert list(dataset.excluded_columns) == ["fee"]
    assert list(dataset.features) == list(FRAME)[:4]
    dataset = load_table(frame, keep="fee")
    assert list(dataset.features)[4:] == ["fee", "fee (word)"]
    assert list(find_suspected_leaks(dataset)) == ["fee"]


def test_increasing_time_of_day_is_not_a_row_id():
    times = [f"{minute // 60}:{minute % 60:02}" for minute in range(120)]
    assert load_table(FRAME[:120].assign(clock=times)).excluded_columns == {}


@pytest.mark.parametrize("seed", range(20))
def test_random_table_has_no_leak_or_duplicate(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(12, 300))
    frame = pd.DataFrame(rng.integers(0, rng.integers(2, 9, 8), (row_count, 8))).add_prefix("c")
    frame = frame.mask(rng.random(frame.shape) < rng.random(8) / 2)
    reason = np.resize(["a", "b", *[""] * rng.integers(1, 9)], row_count)
    dataset = load_table(frame.assign(decision=reason == "", reason=reason))
    assert dataset.excluded_columns == {}
    assert find_suspected_leaks(dataset) == {}
    assert dataset.duplicate_groups is None


def test_rare_label_does_not_bias_suspected_leaks():
    rng = np.random.default_rng(0)
    is_rare = np.arange(30_000) % 500 == 0
    frame = pd.DataFrame({"noise": rng.random(30_000), "signal": rng.random(30_000) + is_rare})
    dataset = load_table(frame.assign(decision=is_rare, reason=np.where(is_rare, "worn", "")))
    assert list(find_suspected_leaks(dataset)) == ["signal"]


@pytest.fixture(scope="module")
def policy():
    """Four rules, any of which refuses. Return their conditions, and a table without them."""
    rng = np.random.default_rng(2)
    conditions = pd.DataFrame(
        rng.random((ROW_COUNT, 4)) < [0.3, 0.04, 0.03, 0.02], columns=[*"abcd"]
    )
    reasons = [conditions.columns[row].tolist() for row in conditions.to_numpy()]
    frame = FRAME[["income"]].assign(decision=conditions.any(axis=1), reason=reasons)
    return conditions, frame


RULE_INPUTS = {
    "flag": lambda holds: np.where(holds["b"], "no", "yes"),
    "flag named as a status": lambda holds: holds["a"],
    "category of two rules": lambda holds: np.select([holds["b"], holds["c"]], ["p", "q"], "r"),
    "present with a reason": lambda holds: DATE.where(holds["b"]),
    "missing with the main reason": lambda holds: AMOUNT.mask(holds["a"]),
}


@pytest.mark.parametrize("name", RULE_INPUTS)
@pytest.mark.parametrize("has_first_reason_only", [False, True])
def test_rule_input_is_retained(policy, name, has_first_reason_only):
    conditions, frame = policy
    reasons = frame["reason"].str[0] if has_first_reason_only else frame["reason"]
    dataset = load_table(frame.assign(reason=reasons, **{name: RULE_INPUTS[name](conditions)}))
    assert dataset.excluded_columns == {}
    assert has_first_reason_only or name in dataset.notes[0]


def test_rule_input_is_retained_beside_a_leak_and_a_flag_of_its_reason(policy):
    conditions, frame = policy
    frame = frame.drop(columns="reason").join(conditions)
    frame = frame.assign(resident=~conditions["b"], reason_count=conditions.sum(axis=1))
    dataset = load_table(frame, explanation=list(conditions))
    assert dataset.excluded_columns == {"reason_count": "coarser form of the reason"}


@pytest.mark.parametrize(("indicated", "is_leak"), [("ab", False), ("abc", True), ("abcd", True)])
@pytest.mark.parametrize("convert", [lambda flag: flag, AMOUNT.where], ids=["flags", "presence"])
def test_indicators_are_excluded_only_if_they_give_most_reasons(
    policy, indicated, is_leak, convert
):
    conditions, frame = policy
    dataset = load_table(frame.assign(**{name: convert(conditions[name]) for name in indicated}))
    expected = dict.fromkeys(indicated, "restates the reason") if is_leak else {}
    assert dataset.excluded_columns == expected


def test_column_that_predicts_the_label_where_it_is_present_is_reported():
    score = (np.where(IS_REFUSED, -1, 1) * AMOUNT).where(draw_mask(0.3))
    dataset = load_table(FRAME.assign(score=score, sparse=AMOUNT.where(draw_mask(0.1))))
    assert list(find_suspected_leaks(dataset)) == ["score"]


def test_coarsening_of_the_label_is_excluded():
    frame = FRAME.assign(
        decision=REASON.replace("", "fine"), reason=draw_choices("a b"), bad=IS_REFUSED
    )
    assert load_table(frame).excluded_columns == {"bad": "coarser form of the label"}


def test_renamed_duplicate_of_one_of_several_reason_columns_is_excluded():
    first, second = draw_choices("a b c"), draw_choices("a b c")
    frame = FRAME.assign(reason=first, second=second, code=first.map({"a": 7, "b": 2, "c": 5}))
    dataset = load_table(frame, explanation="reason,second")
    assert dataset.excluded_columns == {"code": "restates the reason"}


def test_code_that_is_constant_for_one_label_is_retained():
    buyer = np.where(IS_REFUSED | draw_mask(0.3), 0, RNG.integers(1, 5, ROW_COUNT))
    assert "buyer" in load_table(FRAME.assign(buyer=buyer)).features


def test_bechdel_leaks_are_excluded_and_are_not_groups():
    dataset = table.load(get_data_file("bechdel_movies.csv"), "binary", "clean_test")
    assert set(dataset.excluded_columns) == {"imdb", "test", "code"}
    assert dataset.text_columns == ["title"]
    assert find_suspected_leaks(dataset) == {}
    assert detect_row_structure(dataset) is None


def test_ctg_loses_the_indicators_of_its_classes():
    dataset = table.load(get_data_file("CTG.xls"), "NSP", "CLASS", sheet="Raw Data")
    indicators = {*"ABCDE", "AD", "DE", "LD", "FS", "SUSP"}
    assert set(dataset.excluded_columns) == {"FileName", "SegFile", *indicators}


def test_ai4i_has_ids_but_no_leak():
    dataset = table.load(get_data_file("ai4i2020.csv"), "Machine failure", "TWF,HDF,PWF,OSF,RNF")
    assert set(dataset.excluded_columns) == {"UDI", "Product ID"}
    assert find_suspected_leaks(dataset) == {}


def test_heloc_has_no_excluded_column():
    dataset = table.load(get_data_file("heloc_dataset_v1.csv"), "RiskPerformance", derive_leaves=8)
    assert dataset.excluded_columns == {}
