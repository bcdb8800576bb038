import numpy as np
import pytest
from scipy import special, stats

from ted_bench.core.predictions import Predictions
from ted_bench.workflows.recall_floor import select_threshold
from ted_bench.workflows.spec import RecallTarget

SHIFT = 1.0  # the mean log odds of a fraud; those of the other rows are 2 lower


def make_predictions(y, probabilities, group_ids=None):
    rows, scores = np.arange(len(y)), np.column_stack([1 - probabilities, probabilities])
    return Predictions(
        row_numbers=rows,
        group_ids=rows if group_ids is None else group_ids,
        label_names=("ok", "fraud"),
        y=y,
        predicted_y=scores.argmax(axis=1),
        scores=scores.astype(np.float32),
        are_probabilities=True,
        explanation_names=(),
        e=y,
        predicted_e=None,
    )


def simulate_selection(seed, positive_count, recall, group_size=1, repetition_count=1):
    """Return a selection and its exact recall. The groups hold 80% of the scores' variance."""
    rng, y = np.random.default_rng(seed), np.repeat([1, 0], [positive_count, 200])
    groups = np.arange(len(y)) // group_size
    noise = 0.8**0.5 * rng.normal(size=len(y))[groups] + 0.2**0.5 * rng.normal(size=len(y))
    predictions = make_predictions(y, special.expit(noise + SHIFT + 2 * (y - 1)), groups)
    selection = select_threshold([predictions] * repetition_count, RecallTarget("fraud", recall))
    cutoff = selection.threshold.probability if selection.threshold else 0.5
    return selection, stats.norm.sf(special.logit(cutoff) - SHIFT)


@pytest.mark.parametrize(
    "options",
    [
        {"positive_count": 40},
        {"positive_count": 100, "repetition_count": 4},
        {"positive_count": 1000, "group_size": 20},
    ],
)
def test_floor_holds_in_nine_of_ten_fits(options):
    recalls = [simulate_selection(seed, recall=0.9, **options)[1] for seed in range(30)]
    assert np.mean(np.array(recalls) >= 0.9) >= 0.9


def test_floor_is_close_to_the_request_with_many_rows():
    assert 0.9 <= simulate_selection(0, 2000, 0.9)[1] < 0.93


def test_label_with_few_rows_states_the_supported_recall():
    selection, recall = simulate_selection(0, 15, 0.9)
    assert recall >= selection.supported_recall == pytest.approx(0.025 ** (1 / 15))
    assert {"78.1%", "15", "36."} <= set(selection.describe().split())


def test_selection_states_the_fraction_of_rows_that_get_the_label():
    selection, _ = simulate_selection(0, 72, 0.95)
    scores = selection.scores_after["fraud"]
    expected = 72 * scores.recall / scores.precision / (72 + 200)
    assert selection.predicted_fraction == pytest.approx(expected)
    assert f"{expected:.0%}" in selection.describe().split()


def test_threshold_never_lowers_recall():
    selection, _ = simulate_selection(0, 500, 0.6)
    assert selection.threshold is None
    assert selection.scores_after["fraud"] == selection.scores_before


def test_threshold_never_gives_the_label_to_every_row():
    counts = [900, 50, 50, 100, 900]
    y, probabilities = np.repeat([1, 1, 1, 0, 0], counts), np.repeat([1, 0.2, 0, 0.2, 0], counts)
    selection = select_threshold([make_predictions(y, probabilities)], RecallTarget("fraud", 0.99))
    assert selection.threshold.probability == pytest.approx(0.2)
    assert 0.9 < selection.supported_recall < 0.95


def test_quoted_recall_is_from_rows_that_did_not_select_the_threshold():
    # The threshold is the lowest of the 40 scores, so without that row it misses that row.
    selection, _ = simulate_selection(0, 40, 0.9)
    assert 0.9 < selection.scores_after["fraud"].recall < 1
