import pandas as pd
import pytest

from ted_bench.analysis.ranks import compute_ranking
from ted_bench.core.metrics import ACCURACY, AUC, MetricSubject
from ted_bench.summaries import verdicts
from tests.analysis.factories import analyze, make_paired_runs


@pytest.mark.parametrize(
    ("auc", "options", "expected"),
    [
        (0.95, {}, "Yes."),
        (0.85, {}, "No, they hurt."),
        (0.9, {}, "No."),
        (0.901, {}, "By less than the margin."),
        (0.95, {"settings": {"method": "bagged"}}, "Not known without a control."),
        (0.9, {"noise": 0.05}, "No gain is shown."),
        (0.95, {"seeds": [0]}, "Not tested."),
    ],
)
def test_short_answer_follows_the_verdict(auc, options, expected):
    analysis = analyze(make_paired_runs({AUC: auc}, **options))
    comparisons = list(analysis.ted_comparisons.values())
    assert verdicts.build_short_answer(analysis, comparisons) == expected


def describe(runs, **options):
    analysis = analyze(runs)
    comparisons = list(analysis.ted_comparisons.values())
    return list(verdicts.describe_verdicts(analysis, comparisons, **options))


def test_harm_to_one_model_outweighs_an_inconclusive_other():
    analysis = analyze(
        make_paired_runs({AUC: 0.8}) + make_paired_runs(classifier="dummy", noise=0.05)
    )
    answer = verdicts.build_short_answer(analysis, list(analysis.ted_comparisons.values()))
    assert answer == "No, they hurt some models."


def test_single_gain_states_both_auc_values():
    assert describe(make_paired_runs({AUC: 0.95}))[0].endswith("90.0 to 95.0.")


@pytest.mark.parametrize("auc", [0.8, 0.9, 0.95])
def test_loss_of_accuracy_is_stated_whatever_the_headline(auc):
    (sentence,) = describe(make_paired_runs({AUC: auc, ACCURACY: 0.664}), brief=True)
    assert "13.6" in sentence.split()


def test_inconclusive_verdict_states_the_seeds_needed():
    runs = make_paired_runs(noise=0.05)
    (comparison,) = analyze(runs).ted_comparisons.values()
    assert str(comparison.headline.seeds_needed) in describe(runs)[-1].split()


def test_brief_verdicts_omit_models_without_a_significant_change():
    runs = make_paired_runs({AUC: 0.95}) + make_paired_runs(classifier="forest")
    (sentence,) = describe(runs, brief=True)
    assert "forest" not in sentence


@pytest.mark.parametrize(("dataset_count", "is_significant"), [(3, False), (8, True)])
def test_ranking_names_the_trailing_method_only_if_significant(dataset_count, is_significant):
    scores = pd.DataFrame({"blend": [1] * dataset_count, "marginal": [0] * dataset_count})
    sentence = verdicts.describe_overall_ranking([compute_ranking(scores, MetricSubject.LABELS)])
    assert "blend" in sentence
    assert ("marginal" in sentence) == is_significant
