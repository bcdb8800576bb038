import re

import pytest

from ted_bench.analysis.comparisons import SeedRank
from ted_bench.core.metrics import (
    AUC,
    BALANCED_ACCURACY,
    BALANCED_MATCHED,
    BALANCED_RESIDUAL,
    BALANCED_SHIFT,
)
from ted_bench.summaries import attribution
from ted_bench.summaries.attribution import describe_controls, describe_shifts
from tests.analysis.factories import (
    analyze,
    compare,
    fit_balanced_runs,
    make_paired_runs,
    make_runs,
)


def find_numbers(sentence):
    return re.findall(r"[-+]?\d+(?:\.\d+)?%?", re.sub(r"\[.*?]", "", sentence))


@pytest.mark.parametrize(
    ("shift", "rest", "residual", "expected"),
    [
        (-0.4, 0, -0.1, [["-40.0", "-40.0", "-10.00", "75%"]]),
        (-0.4, 0, -0.4, [["-40.0", "-40.0", "-40.00", "0%"]]),
        (-0.4, 0, None, [["-40.0", "-40.0"]]),
        (-0.007, -0.03, -0.03, []),
        (0.02, -0.05, -0.05, []),
    ],
)
def test_shift_is_described_with_the_residual_and_their_common_share(
    shift, rest, residual, expected
):
    terms = {BALANCED_SHIFT: shift, BALANCED_MATCHED: rest, BALANCED_RESIDUAL: residual}
    runs = make_paired_runs(
        {BALANCED_ACCURACY: 0.8 + shift + rest, **terms}, dict.fromkeys(terms, 0), noise=1e-6
    )
    assert list(map(find_numbers, describe_shifts([compare(runs)]))) == expected


@pytest.mark.parametrize(
    ("control_auc", "expected"),
    [
        (0.932, ["64%", "36%", "+1.80"]),
        (0.8, ["0%"]),
        (0.96, ["100%", "-1.00"]),
    ],
)
def test_reasons_are_credited_with_the_gain_beyond_the_strongest_control(control_auc, expected):
    runs = make_paired_runs({AUC: 0.95}, noise=1e-6)
    runs += make_runs({"explanations.clusters": True}, {AUC: control_auc}, noise=1e-6)
    runs += make_runs({"explanations.shuffle": True}, {AUC: 0.7})
    (sentence,) = describe_controls(list(analyze(runs).controlled_effects.values()))
    assert find_numbers(sentence) == expected


def test_excess_weight_states_the_weight_share_and_the_row_share():
    sentence = attribution.describe_excess_weight(compare(fit_balanced_runs()).arm)
    assert re.findall(r"Yes|[\d.]+%", sentence) == ["Yes", "96.2%", "33.9%"]


def test_proportional_weight_is_not_described():
    assert attribution.describe_excess_weight(compare(make_paired_runs()).arm) == ""


@pytest.mark.parametrize(
    ("upper_tail", "expected"), [(0.1, ["lucky"]), (0.5, []), (0.9, ["unlucky"])]
)
def test_only_an_atypical_seed_is_described(upper_tail, expected):
    rank = SeedRank(compare(make_paired_runs()), 0.1, upper_tail, 1 - upper_tail)
    sentences = attribution.describe_atypical_seed([rank], 0)
    assert [re.search(r"\w*lucky", sentence)[0] for sentence in sentences] == expected
