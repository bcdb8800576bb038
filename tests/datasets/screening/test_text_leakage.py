"""Free text is a feature, unless it restates the label or the reason."""

import numpy as np
import pytest

from ted_bench import Dataset
from ted_bench.datasets.screening.single_feature import find_predictive_columns
from tests.datasets.helpers import load_table
from tests.datasets.texts import make_tickets

TICKETS = make_tickets(300, keywords={"late_delivery": "overdue", "damage": "broken"})
NOISE = make_tickets(300, seed=1)["message"]
IS_ESCALATED = TICKETS["decision"] == "escalate"
PHRASES = {"late_delivery": "It was delivered late. ", "damage": "Damaged goods. ", "": ""}
NOTES = {
    "label in another form": (
        np.where(IS_ESCALATED, "Escalating: ", "") + NOISE,
        "contains the label",
    ),
    "reason in another form": (TICKETS["reason"].map(PHRASES) + NOISE, "contains the reason"),
    "partly filled": ((TICKETS["decision"] + " " + NOISE)[::2], "contains the label"),
    "resolution": (np.where(IS_ESCALATED, "sent up ", "done ") + NOISE, "restates the label"),
    "follow-up": (NOISE.where(IS_ESCALATED), "gaps follow the label"),
    "signature": ("we close or escalate " + NOISE, None),
    "some mentions": (TICKETS["reason"].map(PHRASES).where(NOISE.index % 2 == 0, "") + NOISE, None),
    "reviewer": (NOISE, None),
}


@pytest.mark.parametrize("name", NOTES)
def test_text_is_excluded_only_if_it_restates_a_target(name):
    values, expected = NOTES[name]
    dataset = load_table(TICKETS.assign(**{name: values}))
    assert dataset.excluded_columns == ({name: expected} if expected else {})
    assert dataset.text_columns == (["message"] if expected else ["message", name])


def test_text_that_predicts_the_label_is_reported():
    assert find_predictive_columns(load_table(TICKETS.assign(other=NOISE))).keys() == {"message"}


def test_repeated_texts_are_duplicates_and_no_leak():
    dataset = load_table(TICKETS.iloc[np.r_[:300, :60]])
    assert (dataset.text_columns, dataset.duplicate_count) == (["message"], 60)


def test_repeated_phrases_and_declared_categories_are_not_text():
    frame = TICKETS.assign(team=np.resize(["first line of support", "sales and returns desk"], 300))
    assert Dataset(frame[["message", "team"]], frame["decision"]).text_columns == ["message"]
    assert load_table(frame, categorical="message", keep="message").text_columns == []
