import pytest

from ted_bench.core.metrics import BALANCED_ACCURACY
from ted_bench.core.trial import DatasetDiagnostics
from ted_bench.summaries.conclusions import build_conclusions, build_leak_warnings
from tests.analysis.factories import analyze, get_dataset_id, make_paired_runs, make_runs


@pytest.mark.parametrize(
    ("feature_accuracy", "model_accuracy", "warning_count"),
    [(0.99, 0.8, 1), (0.7, 0.999, 1), (0.7, 0.8, 0)],
)
def test_predictive_column_or_perfect_model_is_a_leak_warning(
    feature_accuracy, model_accuracy, warning_count
):
    diagnostics = DatasetDiagnostics(single_feature_accuracy={"alarm": feature_accuracy})
    analysis = analyze(
        make_runs(scores={BALANCED_ACCURACY: model_accuracy}, diagnostics=diagnostics)
    )
    warnings = build_leak_warnings(analysis, get_dataset_id(analysis))
    assert ["alarm" in warning.heading for warning in warnings] == [True] * warning_count


def test_single_seed_model_is_named_as_untested_and_not_recommended():
    analysis = analyze(make_paired_runs() + make_paired_runs(classifier="svm", seeds=[0]))
    verdict, *_, model = build_conclusions(analysis, get_dataset_id(analysis))
    assert "svm" not in verdict.paragraphs[0]
    assert "svm" in verdict.paragraphs[1]
    assert "tree" in model.paragraphs[0]
