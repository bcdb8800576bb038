import pytest

from ted_bench.analysis.analysis import Analysis, GainSource
from ted_bench.core.metrics import ACCURACY, AUC
from ted_bench.core.run import select_runs
from tests.analysis.factories import analyze, compare, make_cell, make_paired_runs, make_runs


def test_unselected_runs_stay_in_the_holm_family():
    selected = make_paired_runs({ACCURACY: 0.9})
    runs = selected + make_paired_runs(classifier="unselected")
    unfiltered, _ = analyze(runs).ted_comparisons.values()
    selection = select_runs(runs, {run.trial_id for run in selected})
    (filtered,) = Analysis(selection).ted_comparisons.values()
    unfiltered_p, filtered_p, isolated_p = (
        comparison.effects[ACCURACY].corrected.p_adjusted
        for comparison in (unfiltered, filtered, compare(selected))
    )
    assert unfiltered_p == filtered_p > isolated_p


@pytest.mark.parametrize(
    ("control_auc", "expected"),
    [
        (0.92, GainSource.CONTENT),
        (0.8, GainSource.CONTENT),
        (0.95, GainSource.UNDETERMINED),
        (0.96, GainSource.CONTROL),
    ],
)
def test_gain_source_depends_on_the_contrast_with_the_control(control_auc, expected):
    control = make_runs({"explanations.clusters": True}, {AUC: control_auc})
    (effect,) = analyze(make_paired_runs({AUC: 0.95}) + control).controlled_effects.values()
    assert effect.gain_source == expected


def test_each_remedy_pairs_with_its_own_baseline_and_with_its_neighbours():
    remedies = [
        {},
        {"resampling": "smote"},
        {"weighting": "balanced"},
        {"weighting": "balanced", "weight_power": 0.5},
    ]
    analysis = analyze([run for remedy in remedies for run in make_paired_runs(settings=remedy)])
    arms_by_id = {arm.cell.id: arm for arm in analysis.ted_comparisons}
    arms = [arms_by_id[make_cell(remedy).id] for remedy in remedies]
    assert [arm.baseline.treatment.balancing for arm in arms] == [
        arm.treatment.balancing for arm in arms
    ]
    pairs = {
        frozenset(map(arms.index, (contrast.arm, contrast.reference)))
        for contrast in analysis.compute_contrasts()
        if contrast.arm in arms
    }
    assert pairs == set(map(frozenset, [(0, 1), (0, 2), (0, 3), (2, 3)]))


def test_contrasts_pair_weightings_then_methods():
    runs = make_runs() + make_runs({"weighting": "label"}) + make_runs({"method": "marginal"})
    contrasts = analyze(runs).compute_contrasts()
    assert [(contrast.arm.name, contrast.reference.name) for contrast in contrasts] == [
        ("tree, label, cartesian", "tree, none, cartesian"),
        ("tree, none, marginal", "tree, none, cartesian"),
    ]
