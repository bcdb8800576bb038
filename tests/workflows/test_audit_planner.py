import pytest

from ted_bench import UserError
from ted_bench.core.settings import SplitKind
from ted_bench.workflows.audit_planner import AuditBudget, AuditPlanner, build_hyperparameters
from ted_bench.workflows.spec import RecallTarget
from ted_bench.workflows.table_inspection import inspect_table
from tests.workflows.tables import make_faults, make_spec


def plan_main_comparisons(*overrides, study_row_count=200, **fields):
    spec = make_spec(make_faults(200), *overrides, **fields)
    budget = AuditBudget(study_row_count, seed_count=2, model_row_count=200)
    return AuditPlanner(spec, inspect_table(spec), budget).plan_main_comparisons()


def get_cells(plan):
    return {trial.cell.id: trial.cell for trial in plan.trials.values()}


def get_main_arms(plan):
    cells = map(get_cells(plan).get, plan.main_families)
    return [(cell.classifier, cell.treatment.method.name) for cell in cells]


@pytest.fixture(scope="module")
def default_plan():
    return plan_main_comparisons()


def test_default_plan_has_three_methods_per_classifier_and_rules_once(default_plan):
    assert len(default_plan.trials) == (3 * 4 + 1) * 2


def test_blend_is_each_classifiers_main_comparison(default_plan):
    expected = [("logistic", "blend"), ("forest", "blend"), ("boosting", "blend")]
    assert get_main_arms(default_plan) == expected


def test_default_split_is_five_stratified_folds(default_plan):
    splits = {
        (c.preprocessing.split, c.preprocessing.folds) for c in get_cells(default_plan).values()
    }
    assert splits == {(SplitKind.STRATIFIED, 5)}


def test_classifier_without_probabilities_falls_back_to_cartesian():
    assert get_main_arms(plan_main_comparisons("classifier=svm")) == [("svm", "cartesian")]


def test_user_setting_overrides_default():
    plan = plan_main_comparisons("classifier=logistic", "seed=7")
    assert {trial.seed for trial in plan.trials.values()} == {7}


def test_plan_rejects_sweep_over_execution_settings():
    with pytest.raises(UserError, match="workers"):
        plan_main_comparisons("classifier=logistic", "workers=1,2")


def test_tuning_frees_the_boosting_hyperparameters_that_it_searches():
    fixed = build_hyperparameters(make_spec(None), "boosting", 100)
    tuned = build_hyperparameters(make_spec(None, "tune=true"), "boosting", 100)
    assert tuned.items() < fixed.items()


@pytest.mark.parametrize(
    ("row_count", "expected"), [(15_000, {}), (15_001, {"classifier.max_samples": 10_000})]
)
def test_large_forest_subsamples_rows(row_count, expected):
    assert build_hyperparameters(make_spec(None), "forest", row_count) == expected


def test_choice_of_classifiers_keeps_the_audits_hyperparameters(default_plan):
    plan = plan_main_comparisons("classifier=choice(forest,boosting)")
    assert get_main_arms(plan) == get_main_arms(default_plan)[1:]
    assert plan.trials.keys() < default_plan.trials.keys()


def test_recall_target_rejects_classifier_without_probabilities():
    with pytest.raises(UserError, match="classifier=svm"):
        plan_main_comparisons("classifier=svm,logistic", recall_target=RecallTarget("fail", 0.9))


def test_budget_sets_size_of_stratified_sample():
    (dataset,) = plan_main_comparisons("classifier=logistic", study_row_count=50).datasets.values()
    assert len(dataset.y) == 50
    expected = (make_faults(200)["decision"] == "fail").sum() / 4
    assert (dataset.y == dataset.label_names.index("fail")).sum() == pytest.approx(expected, abs=1)
