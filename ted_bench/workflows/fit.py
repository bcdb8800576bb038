"""Fit one model on all the rows of a table, choose its threshold, and save it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ted_bench.core.atomic import stage_directory
from ted_bench.core.errors import SweepFailed, UserError
from ted_bench.core.metrics import ACCURACY
from ted_bench.core.run import StoredCell
from ted_bench.core.text import describe_suspected_leak, format_count, format_value
from ted_bench.core.trial import Cell, Trial
from ted_bench.models import storage
from ted_bench.planning import compose
from ted_bench.planning.plan import EmptyPlanError, build_plans
from ted_bench.tracking.backends.artifacts import write_files
from ted_bench.workflows import final_model
from ted_bench.workflows.audit_planner import build_hyperparameters
from ted_bench.workflows.spec import FitSpec, Settings
from ted_bench.workflows.table_inspection import InspectedTable, inspect_table
from ted_bench.workflows.text_defaults import prefers_linear_model

DEFAULT_CLASSIFIER = "boosting"
DEFAULT_METHOD = "rules"
TEXT_CLASSIFIER, TEXT_METHOD = "logistic", "blend"
METHOD_WITHOUT_PROBABILITIES = "cartesian"
NO_THRESHOLD_NOTE = "It predicts the most probable label; --recall LABEL=0.9 sets a threshold."
# These settings configure a study, or where its trials run and are stored.
STUDY_KEYS = (
    *("train_fraction", "unseen_explanation", "main", "metrics", "resume", "dry_run", "workers"),
    *("log_models", "dask_scheduler", "tracking.uri", "tracking.experiment", "hydra/launcher"),
    "trial_timeout",
)


@dataclass(frozen=True)
class FitResult:
    model: storage.LoadedModel
    warnings: list[str]


def run_fit(spec: FitSpec, print_message: Callable[[str], None] = lambda _: None) -> FitResult:
    """Fit the model, and save it unless `spec.output_directory` is None."""
    if spec.output_directory is None:
        return _fit_model(spec, print_message)
    with stage_directory(
        spec.output_directory, storage.find_model_files, spec.input_paths
    ) as staging:
        result = _fit_model(spec, print_message)
        write_files(staging, result.model.files)
    return result


def _fit_model(spec: FitSpec, print_message: Callable[[str], None]) -> FitResult:
    for key in spec.settings:
        if key in STUDY_KEYS:
            raise UserError(f"{key} does not apply to fitting one model on all rows. Remove it.")
    table = inspect_table(spec)
    for paragraph in table.describe():
        print_message(paragraph)
    trial = _plan_trial(spec, table)
    for column, accuracy in list(trial.cell.dataset.diagnostics.suspected_leaks.items())[:3]:
        print_message(describe_suspected_leak(column, accuracy))
    estimate, warnings = None, []
    if spec.recall_target:
        final_model.check_recall_support(trial.cell)
        estimate = final_model.calibrate_threshold(trial.cell, table.dataset, spec.recall_target)
    elif not final_model.has_internal_validation(trial.cell):
        try:
            estimate = final_model.estimate_scores(trial.cell, table.dataset)
        except SweepFailed as error:  # a table can be too small to split, yet large enough to fit
            warnings.append(f"The model has no held-out scores. {error}")
    model, estimate, fit_warnings = final_model.train_final_model(
        trial, table.dataset, estimate, spec.format_command("fit")
    )
    print_message(_describe_model(trial.cell, estimate))
    return FitResult(model, warnings + fit_warnings)


def _describe_model(cell: Cell, estimate: final_model.HeldOutEstimate | None) -> str:
    sentences = [f"Fitted {format_model_settings(cell)} on all rows."]
    if estimate:
        rows = format_count(estimate.row_count, "held-out row")
        sentences.append(f"Its accuracy on {rows} is {estimate.scores[ACCURACY]:.1%}.")
    selection = estimate.threshold_selection if estimate else None
    return " ".join([*sentences, selection.describe() if selection else NO_THRESHOLD_NOTE])


def _plan_trial(spec: FitSpec, table: InspectedTable) -> Trial:
    is_linear = not table.classifiers and prefers_linear_model(table.dataset)
    classifier = (table.classifiers or [TEXT_CLASSIFIER if is_linear else DEFAULT_CLASSIFIER])[0]
    method = TEXT_METHOD if is_linear or table.dataset.has_only_text else DEFAULT_METHOD
    with suppress(EmptyPlanError):
        return _plan_method(spec, table, classifier, method)
    return _plan_method(spec, table, classifier, METHOD_WITHOUT_PROBABILITIES)


def _plan_method(spec: FitSpec, table: InspectedTable, classifier: str, method: str) -> Trial:
    defaults: Settings = {"classifier": classifier, "ted": True, "method": method}
    defaults |= table.default_settings
    defaults |= build_hyperparameters(spec, classifier, len(table.dataset.y))
    with spec.open_session(defaults, {}) as session:
        # Unlike `plan_sweep`, this does not start the store's process.
        plans = build_plans(
            compose.compose_sweep(session), "", table.dataset_cache, None, is_whole=True
        )
    trials = [trial for plan in plans for trial in plan.trials.values()]
    if len(trials) > 1:
        raise UserError("fit trains one model. Set each setting to one value, or run audit.")
    return trials[0]


def format_model_settings(cell: Cell | StoredCell) -> str:
    """Return the settings with which `fit` trains the model of `cell`."""
    treatment = cell.treatment
    settings = {
        "classifier": cell.classifier,
        **({"method": treatment.method.name} if treatment.ted else {"ted": False}),
        "weighting": treatment.weighting,
        **treatment.get_non_default_settings(),
    }
    return " ".join(f"{key}={format_value(value)}" for key, value in settings.items())
