"""Encoding of reason columns, flag columns and lists as reason sets."""

import numpy as np
import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.core.pairs import UNKNOWN
from tests.datasets.helpers import FRAME, assign_cycle, load_table
from tests.helpers import make_applications

IS_REFUSED = FRAME["decision"] == "refuse"
FLAGS = pd.DataFrame({"poor": FRAME["income"] < 40, "indebted": FRAME["debt"] > 0.75})


def decode_reason_sets(dataset):
    return [set(dataset.reason_sets[code]) for code in dataset.e]


def load_flags(true_value, false_value):
    flags = FLAGS.map(lambda flag: true_value if flag else false_value)
    return load_table(FRAME.drop(columns="reason").join(flags), explanation=list(flags))


@pytest.fixture(scope="module")
def list_frame():
    """6,000 rows, with a list of up to 4 of 30 reasons on each refusal."""
    rng = np.random.default_rng(0)
    frame = make_applications(6_000)[["income", "decision"]]
    codes = [f"R{number:02}" for number in range(30)]
    lists = [
        rng.choice(codes, rng.integers(1, 5), replace=False).tolist() if is_refused else []
        for is_refused in frame["decision"] == "refuse"
    ]
    return frame.assign(reason=lists)


def test_all_representations_of_reason_sets_are_equivalent(tmp_path, list_frame):
    lists = list_frame["reason"]
    frame = list_frame.drop(columns="reason")
    slots = pd.DataFrame([dict(enumerate(row)) for row in lists]).add_prefix("r")
    codes = sorted(set(lists.explode().dropna()))
    flags = pd.DataFrame({code: [int(code in row) for row in lists] for code in codes})
    list_frame.to_parquet(tmp_path / "lists.parquet")
    list_frame.to_json(tmp_path / "lists.jsonl", orient="records", lines=True)
    datasets = [
        load_table(frame.join(slots), explanation=list(slots)),
        load_table(frame.join(slots.fillna("N/A")), explanation=list(slots)[::-1]),
        load_table(frame.join(flags), explanation=codes),
        load_table(tmp_path / "lists.parquet"),
        load_table(tmp_path / "lists.jsonl"),
        load_table(frame.assign(reason=lists.str.join("; ")), reason_separator=";"),
    ]
    assert decode_reason_sets(datasets[0]) == [set(row) for row in lists]
    assert len(datasets[0].explanation_names) > 1_000
    assert len({dataset.fingerprint for dataset in datasets}) == 1


def test_many_joined_reasons_require_reason_separator(list_frame):
    with pytest.raises(UserError, match=r"dataset\.reason_separator"):
        load_table(list_frame.assign(reason=list_frame["reason"].str.join("; ")))


def test_set_name_joins_sorted_reasons(tmp_path):
    FRAME.assign(reason=FRAME["reason"].str.split()).to_parquet(tmp_path / "lists.parquet")
    assert "debt and high" in load_table(tmp_path / "lists.parquet").explanation_names


def test_colliding_set_names_are_disambiguated():
    dataset = load_table(assign_cycle("reason", "a and b", "b|a", "a", "b"), reason_separator="|")
    assert dataset.explanation_names == ("a", "a + b", "a and b", "b")


def test_list_like_names_add_a_note_on_reason_separator():
    dataset = load_table(assign_cycle("reason", "a and b", "b|a", "a", "b"))
    assert "dataset.reason_separator" in dataset.notes[0]


@pytest.mark.parametrize("name", ["None", "n/a", "No Failure", "ok", "-", "normal.", "N/A-Active"])
def test_no_reason_synonym_retains_its_name_and_is_the_empty_set(name):
    dataset = load_table(FRAME.assign(reason=FRAME["reason"].replace("", name)))
    sets = dict(zip(dataset.explanation_names, dataset.reason_sets, strict=True))
    assert sets == {name: (), "high debt": ("high debt",), "low income": ("low income",)}


def test_synonym_that_dominates_no_label_is_a_reason():
    reasons = FRAME["reason"].replace({"": "no collateral needed", "high debt": "none"})
    assert () not in load_table(FRAME.assign(reason=reasons)).reason_sets


def test_empty_explanation_is_unknown_only_for_explained_labels():
    frame = FRAME.assign(reason=FRAME["reason"].mask(FRAME.index < 60, ""))
    dataset = load_table(frame, empty_explanation="unknown")
    np.testing.assert_array_equal(dataset.e == UNKNOWN, (FRAME.index < 60) & IS_REFUSED)


def test_flag_columns_combine_into_one_explanation():
    frame = FRAME.drop(columns="reason").assign(
        poor=FLAGS["poor"].astype(int), indebted=np.where(FLAGS["indebted"], "x", "")
    )
    dataset = load_table(frame, explanation=["poor", "indebted"])
    assert dataset.explanation_names == ("indebted", "indebted and poor", "no reason given", "poor")


@pytest.mark.parametrize("values", [("\u2713", ""), ("1", "?")])
def test_true_flags_contribute_their_column_names(values):
    expected = [set(FLAGS.columns[row]) for row in FLAGS.to_numpy()]
    assert decode_reason_sets(load_flags(*values)) == expected


@pytest.mark.parametrize("values", [("ja", "nein"), ("Checked", "Unchecked"), (1, -1)])
def test_unknown_flag_values_are_rejected(values):
    with pytest.raises(UserError, match=f"poor, indebted .*'{values[0]}'".lower()):
        load_flags(*values)


def test_numeric_reason_codes_are_not_flags():
    frame = FRAME.assign(a=np.resize([2, 3, 10], 120), b=np.resize([1, np.nan], 120))
    sets = decode_reason_sets(load_table(frame, explanation="a,b"))
    assert sets[:3] == [{"1", "2"}, {"3"}, {"1", "10"}]


def test_two_reasons_in_two_columns_are_not_flags():
    frame = FRAME.assign(second=np.where(FLAGS.all(axis=1), "high debt", ""))
    sets = decode_reason_sets(load_table(frame, explanation="reason,second"))
    assert {"high debt", "low income"} in sets


@pytest.mark.parametrize("stray", [465, "maybe"])
def test_stray_value_among_flags_is_rejected_with_its_row(stray):
    flags = FLAGS.astype(int).astype(object)
    flags.loc[6, "poor"] = stray
    with pytest.raises(UserError, match=f"'poor' .* row 7 .*'{stray}'"):
        load_table(FRAME.join(flags), explanation=list(flags))


@pytest.mark.parametrize(
    ("refusals", "approval", "expected", "note_count"),
    [
        ([("0", ""), ("3", "0"), ("3", "")], ("", ""), [{"0"}, {"0", "3"}, {"3"}], 0),
        ([("2", "0"), ("3", "2"), ("3", "0")], ("0", "0"), [{"2"}, {"2", "3"}, {"3"}], 1),
        ([("2", "0"), ("3", "2"), ("3", "0")], ("", ""), [{"2"}, {"2", "3"}, {"3"}], 1),
        ([("2", ""), ("3", "2"), ("3", "")], ("0", ""), [{"2"}, {"2", "3"}, {"3"}], 1),
    ],
    ids=["code", "repeated padding", "only padding", "all that a label has"],
)
def test_zero_is_a_code_or_reported_padding(refusals, approval, expected, note_count):
    frame = pd.DataFrame([*refusals, approval] * 30, columns=["a", "b"])
    frame = frame.assign(income=FRAME["income"], decision=["no", "no", "no", "yes"] * 30)
    dataset = load_table(frame, explanation="a,b")
    assert decode_reason_sets(dataset)[:4] == [*expected, set()]
    assert len(dataset.notes) == note_count


@pytest.mark.parametrize(("blank", "approval"), [("", ""), ("", "ok"), ("n/a", "n/a")])
def test_mostly_blank_reasons_of_a_label_are_not_annotated(blank, approval):
    is_blank = IS_REFUSED & (IS_REFUSED.cumsum() % 10 != 0)
    frame = FRAME.assign(reason=FRAME["reason"].mask(is_blank, blank).where(IS_REFUSED, approval))
    np.testing.assert_array_equal(load_table(frame).e == UNKNOWN, is_blank)
    assert UNKNOWN not in load_table(frame, empty_explanation="no_reason").e


def test_blank_reasons_of_every_label_are_not_annotated():
    reasons = FRAME["reason"].replace("", "good record").where(FRAME.index < 30, "")
    np.testing.assert_array_equal(
        load_table(FRAME.assign(reason=reasons)).e == UNKNOWN, reasons == ""
    )


def test_few_exceptions_do_not_make_a_table_partly_annotated():
    reasons = FRAME["reason"].mask(FRAME.index < 10, np.where(IS_REFUSED, "", "high debt"))
    assert UNKNOWN not in load_table(FRAME.assign(reason=reasons)).e
