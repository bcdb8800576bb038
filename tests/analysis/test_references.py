from dataclasses import replace

import pytest

from ted_bench.analysis.analysis import Analysis
from ted_bench.core.errors import UserError
from ted_bench.core.metrics import AUC
from ted_bench.core.predictions import Predictions
from ted_bench.core.run import RunSelection
from tests.analysis.factories import fit_balanced_runs, make_paired_runs, make_runs


def make_tree_runs(depth, auc=0.9):
    return make_paired_runs({AUC: auc}, params={"classifier.max_depth": str(depth)})


def compare_with(runs, reference):
    """Map the names of each compared pair to its change in AUC, in whole points."""
    return {
        (item.arm.name, item.reference.name): round(100 * item.effects[AUC].mean)
        for item in Analysis(RunSelection(runs), reference=reference).compute_contrasts()
    }


def test_classifiers_pair_with_the_dummy_of_the_same_treatment():
    dummy = make_paired_runs(
        {AUC: 0.5}, {AUC: 0.6}, classifier="dummy", params={"classifier.strategy": "stratified"}
    )
    without_counterpart = make_runs({"weighting": "label"}, params={"classifier.max_depth": "2"})
    runs = make_tree_runs(2) + dummy + without_counterpart
    assert compare_with(runs, {"classifier": "dummy"}) == {
        ("tree, none, no TED", "dummy, none, no TED"): 30,
        ("tree, none, cartesian", "dummy, none, cartesian"): 40,
    }


@pytest.mark.parametrize("depth", [2, 2.0, "2"])
def test_reference_value_may_be_a_number_or_text(depth):
    runs = make_tree_runs(2) + make_tree_runs(16, 0.95)
    assert list(compare_with(runs, {"classifier.max_depth": depth}).values()) == [0, 5]


@pytest.mark.parametrize(
    ("reference", "settings"),
    [
        ({"ted": False}, {"method": "blend", "explanations.noise": 0.1}),
        ({"ted": "False"}, {}),
        ({"weighting": "none"}, {"weighting": "balanced", "weight_power": 0.5}),
        ({"weighting": "none", "ted": "false"}, {"weighting": "label"}),
    ],
)
def test_settings_that_the_reference_resets_may_differ(reference, settings):
    runs = make_runs(settings, {AUC: 0.95}) + make_runs({"ted": "ted" not in reference})
    assert list(compare_with(runs, reference).values()) == [5]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ({"depth": 2}, "vary are: classifier, classifier.max_depth, ted"),
        ({"classifier": "dummy"}, "one of: svm, tree"),
        ({"classifier": "tree"}, "Add classifier.max_depth"),
        ({"weighting": "none"}, "no two cells"),
    ],
)
def test_invalid_reference_names_the_remedy(reference, expected):
    runs = make_tree_runs(2) + make_tree_runs(16) + make_runs(classifier="svm")
    with pytest.raises(UserError, match=expected):
        compare_with(runs, reference)


@pytest.mark.parametrize("row_offset", [0, 1])
def test_dataset_variants_pair_only_if_their_test_rows_match(row_offset):
    runs = [run for run in fit_balanced_runs() if run.cell.treatment.ted]
    params = {**runs[0].cell.params, "dataset.drop": "[tenure]"}
    cell = replace(runs[0].cell, id="other", setup_id="other", fingerprint="other", params=params)
    for run in list(runs):
        stored = Predictions.from_bytes(run.predictions)
        moved = replace(stored, row_numbers=stored.row_numbers + row_offset)
        runs.append(replace(run, cell=cell, predictions=moved.to_bytes()))
    if row_offset:
        with pytest.raises(UserError, match="splits"):
            compare_with(runs, {"dataset.drop": ["tenure"]})
    else:
        assert list(compare_with(runs, {"dataset.drop": ["tenure"]}).values()) == [0]
