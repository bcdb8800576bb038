from ted_bench.analysis.sample_efficiency import RowSaving, estimate_sample_efficiency
from ted_bench.core.metrics import AUC
from tests.analysis.factories import analyze, get_dataset_id, make_paired_runs


def estimate_for_gain(gain):
    runs = []
    for fraction, auc in {0.25: 0.7, 0.5: 0.75, 1.0: 0.8}.items():
        runs += make_paired_runs({AUC: auc + gain}, {AUC: auc}, {"train_fraction": fraction})
    analysis = analyze(runs)
    (estimate,) = estimate_sample_efficiency(
        analysis, get_dataset_id(analysis), analysis.study.arms
    )
    return estimate


def test_gain_of_one_doubling_saves_half_of_the_rows():
    assert estimate_for_gain(0.05).saving == RowSaving(400, 800, AUC, is_lower_bound=False)


def test_saving_beyond_the_curve_is_a_lower_bound():
    assert estimate_for_gain(0.15).saving == RowSaving(200, 800, AUC, is_lower_bound=True)


def test_no_gain_has_no_saving():
    assert estimate_for_gain(0).saving is None
