import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.datasets.dataset import Dataset
from tests.datasets.helpers import FRAME, load_table


def test_unlabelled_rows_are_dropped_and_reported():
    dataset = load_table(FRAME.assign(decision=FRAME["decision"].mask(FRAME.index < 2, "")))
    assert len(dataset.y) == 118
    assert dataset.dropped_rows == {"with no label": 2}
    assert len(dataset.notes) == 1


@pytest.mark.parametrize(
    "ascending_values",
    [
        ["9", "10"],
        ["W9", "W10"],
        ["Q4 2023", "Q1 2024"],
        ["31/01/2024", "01/02/2024"],
        pd.Categorical(["31/01/2024", "01/02/2024"]),
        pd.Categorical(["Jan", "Feb"], ["Jan", "Feb"], ordered=True),
    ],
)
def test_text_times_rank_chronologically(ascending_values):
    ranks = [1, 0] * 60
    times = pd.Series(ascending_values).take(ranks).reset_index(drop=True)
    assert (
        load_table(FRAME.assign(time=times), features="income", order="time").times.tolist()
        == ranks
    )
    assert Dataset(FRAME[["income"]], FRAME["decision"], times=times).times.tolist() == ranks


@pytest.mark.parametrize("values", [["Jan", "Feb"], ["12/23", "01/24"], ["Q4 23", "Q1 24"]])
def test_ambiguous_order_is_rejected(values):
    with pytest.raises(UserError, match="order of 'month'"):
        load_table(FRAME.assign(month=values * 60), order="month")
