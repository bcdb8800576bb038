"""Detection of groups and row order."""

import numpy as np
import pandas as pd
import pytest

from ted_bench.datasets.screening.structure import detect_row_structure
from tests.datasets.helpers import load_table
from tests.helpers import make_applications

FRAME = make_applications(600)
RNG = np.random.default_rng(0)
GROUPS = RNG.integers(0, 60, 600)
# Two features that are constant within each group, and no column that identifies the group.
GROUPED = FRAME.assign(**{name: RNG.normal(size=60)[GROUPS] for name in ("height", "weight")})
DIGIT_CODES = [f"k{group}" for group in GROUPS]
LETTER_CODES = ["abcdefgh"[group % 8] + "stuvwxyz"[group // 8] for group in GROUPS]


def detect_structure(frame, **options):
    return detect_row_structure(load_table(frame, **options))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (GROUPED.assign(who=GROUPS), {}),
        (GROUPED.assign(who=DIGIT_CODES).drop(columns="weight"), {}),
        (GROUPED.assign(who=GROUPS).set_index("who"), {}),
        (GROUPED.assign(who=GROUPS), {"drop": "who"}),
        (GROUPED.assign(who=GROUPS + 10**17), {}),
        (GROUPED.assign(who=DIGIT_CODES, decision=GROUPS % 2), {}),
    ],
    ids=["integer", "text", "index", "dropped", "long id", "one label per group"],
)
def test_group_column_is_detected_without_a_known_name(frame, options):
    assert detect_structure(frame, **options).column == "who"


def test_evidence_reports_removal_of_a_group_feature():
    assert "removed from the features" in detect_structure(GROUPED.assign(k=DIGIT_CODES)).evidence


@pytest.mark.parametrize(
    "columns",
    [
        {"product": DIGIT_CODES},
        {"DeptID": GROUPS},
        {"what": LETTER_CODES},
        {"zip": GROUPS, "n": RNG.integers(1_000, 9_000, 60)[GROUPS]},
    ],
    ids=" ".join,
)
def test_recurring_category_is_a_feature_not_a_group(columns):
    dataset = load_table(GROUPED.assign(**columns))
    assert dataset.excluded_columns == {}
    assert detect_row_structure(dataset) is None


def test_random_walk_is_detected_as_order():
    walk = np.cumsum(np.random.default_rng(0).normal(size=600))
    assert detect_structure(FRAME.assign(level=walk)).split == "order"


def test_sorted_date_column_is_detected():
    assert detect_structure(FRAME.sort_values("applied")).column == "applied"


def test_group_and_date_order_are_detected_together():
    structure = detect_structure(GROUPED.assign(patient=LETTER_CODES).sort_values("applied"))
    assert structure.split == "group"
    assert structure.column == "patient"
    assert structure.order_column == "applied"


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.assign(town=DIGIT_CODES),
        FRAME.sort_values("decision"),
        FRAME.sort_values("income"),
        FRAME.assign(q=RNG.integers(0, 10**6, 600)).loc[FRAME.index.repeat(4)],
    ],
    ids=["unrelated codes", "sorted by label", "sorted by feature", "adjacent duplicates"],
)
def test_independent_rows_have_no_structure(frame):
    assert detect_structure(frame) is None


@pytest.mark.parametrize("seed", range(5))
def test_sparse_columns_create_no_structure(seed):
    rng = np.random.default_rng(seed)
    sparse = pd.DataFrame(rng.normal(size=(600, 4))).where(rng.random((600, 4)) < 0.1)
    codes = [f"k{code}" for code in rng.integers(0, 60, 600)]
    assert detect_structure(FRAME.join(sparse.add_prefix("test ")).assign(k=codes)) is None


def test_integer_measurements_are_neither_ids_nor_groups():
    rng = np.random.default_rng(0)
    amounts = {
        name: rng.choice(10**6, 600, replace=False) for name in ("price index", "no of shares")
    }
    frame = FRAME.assign(rounded=FRAME["income"].round(), tax=FRAME["income"] / 3, **amounts)
    ids = amounts["price index"]
    dataset = load_table(frame.assign(account_number=ids, customerid=ids))
    assert list(dataset.features)[-2:] == list(amounts)
    assert detect_row_structure(dataset) is None
