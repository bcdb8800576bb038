"""The settings and the column selection of `table.load`."""

import numpy as np
import pytest

from ted_bench import UserError
from ted_bench.cli.dataset_summary import print_dataset_details
from tests.datasets.helpers import CSV, FRAME, assign_cycle, load_table, write_csv

IS_REFUSED = FRAME["decision"] == "refuse"
WITH_LEAKS = FRAME.assign(
    number=range(1000, 1120),
    reference=[f"R{index}" for index in range(120)],
    outcome=FRAME["decision"].map({"approve": 5, "refuse": 9}),
    reason_text=FRAME["reason"].str.upper(),
    noisy=IS_REFUSED ^ (FRAME.index == 0),
    perfect=np.where(IS_REFUSED, -1, 1) * FRAME["income"],
)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("separator", "tab"),
        ("separator", "\n"),
        ("encoding", "utf-9"),
        ("explanation", []),
        ("derive_leaves", 8),
        ("reason_separator", ""),
        ("empty_explanation", "skip"),
        ("header", "yes"),
        ("decimal", ","),
        ("letter_case", "lower"),
        ("last_year", 25),
        ("sheet", 1),
    ],
)
def test_invalid_setting_is_rejected_by_name(tmp_path, key, value):
    with pytest.raises(UserError, match=rf"dataset\.{key}"):
        load_table(write_csv(tmp_path, CSV), **{key: value})


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (CSV.replace("decision", "decisions"), "'decisions'"),
        (CSV.replace("refuse", "approve"), "'decision' .*'approve'"),
        (
            assign_cycle("reason", *(f"note {index}" for index in range(115))).to_csv(index=False),
            "'reason' has 115",
        ),
        (CSV.replace("debt,", "reason,", 1), "Two columns .*'reason'"),
    ],
    ids=["misspelled label", "single label", "free-text reasons", "duplicate name"],
)
def test_invalid_target_column_is_rejected(tmp_path, text, pattern):
    with pytest.raises(UserError, match=pattern):
        load_table(write_csv(tmp_path, text))


def test_ids_and_leaks_are_excluded_but_strong_predictors_are_not():
    dataset = load_table(WITH_LEAKS)
    assert list(dataset.features) == ["income", "debt", "region", "applied", "noisy", "perfect"]
    assert all("dataset.keep" in note for note in dataset.notes)


def test_keep_matches_case_insensitively():
    assert "outcome" in load_table(WITH_LEAKS, keep="OUTCOME").features


def test_drop_overrides_features():
    dataset = load_table(WITH_LEAKS, features=["debt", "income"], drop="debt")
    assert list(dataset.features) == ["income"]


def test_group_and_order_columns_are_encoded_and_excluded():
    batches = np.arange(120) // 10
    frame = assign_cycle("shop", "a", "b", "c").assign(batch_no=[f"B{n + 1}" for n in batches])
    dataset = load_table(frame, order="batch_no", group="shop", drop="debt")
    assert dataset.excluded_columns == {"debt": "dropped", "batch_no": "order", "shop": "group"}
    assert dataset.times.tolist() == batches.tolist()
    assert dataset.groups.tolist() == [0, 1, 2] * 40


def test_control_characters_in_names_are_escaped(capsys):
    dataset = load_table(FRAME.assign(**{"a\x1b[2Jb": range(120), "c\x1b[31m": FRAME["debt"]}))
    print_dataset_details(dataset, "x\x1b]0;title\x07.csv")
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert all(text in output for text in (r"a\x1b[2Jb", r"c\x1b[31m", r"x\x1b]0;title\x07.csv"))
