"""Plan an audit's trials: the main comparisons, then the follow-ups that their results call for."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import yaml

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import Arm
from ted_bench.core.errors import UserError
from ted_bench.core.installation import CONFIG_DIRECTORY
from ted_bench.core.settings import Treatment
from ted_bench.core.trial import Cell
from ted_bench.learning.tuning import PARAMETER_GRIDS
from ted_bench.planning import hydra_internals, main_comparisons
from ted_bench.planning.plan import EmptyPlanError, Plan
from ted_bench.planning.planner import plan_sweep
from ted_bench.summaries.conclusions import find_suspected_leaks
from ted_bench.workflows.final_model import check_recall_support
from ted_bench.workflows.spec import AuditSpec, FitSpec, Settings, render_override
from ted_bench.workflows.table_inspection import InspectedTable

CLASSIFIERS = ["logistic", "forest", "boosting"]
# The methods share their fits. The first that a classifier supports is its main comparison.
METHODS = ["blend", "marginal", "hierarchical"]
METHODS_WITHOUT_PROBABILITIES = ["cartesian", "hierarchical"]
PERTURBATION_KEYS = re.compile(r"explanations\.(?!on_missing).+|train_fraction|unseen_explanation")
MAX_ROWS_PER_TREE = 10_000
FULL_SEED_COUNT = 10
REDUCED_SEED_COUNT = 5


@dataclass(frozen=True)
class AuditBudget:
    study_row_count: int
    seed_count: int
    model_row_count: int  # the training rows of the final model
    has_follow_ups: bool = True  # learning curves and controls
    deadline: float | None = None  # for the trials, by `time.monotonic`


def build_hyperparameters(spec: FitSpec, classifier: str, row_count: int) -> Settings:
    """Return the changes to the classifier's YAML file, for speed and for small YE classes."""
    if classifier == "boosting":
        preset = yaml.safe_load((CONFIG_DIRECTORY / "classifier/quick_boosting.yaml").read_bytes())
        is_tuned = spec.settings.get("tune") is True
        tuned_keys = PARAMETER_GRIDS["HistGradientBoostingClassifier"] if is_tuned else ()
        return {
            f"classifier.{key}": preset[key]
            for key in preset
            if key not in {"defaults", *tuned_keys}
        }
    if classifier == "forest" and row_count > 1.5 * MAX_ROWS_PER_TREE:
        return {"classifier.max_samples": MAX_ROWS_PER_TREE}
    return {}


@dataclass
class AuditPlanner:
    spec: AuditSpec
    table: InspectedTable
    budget: AuditBudget
    # The session of the latest plan, from which the user's launcher is created.
    session: hydra_internals.HydraSession | None = None

    def plan_main_comparisons(self) -> Plan:
        plans, skipped = [], dict[str, list[str]]()
        for classifier in self.table.classifiers or CLASSIFIERS:
            try:
                plans.append(self._plan_classifier(classifier))
            except EmptyPlanError as error:
                skipped |= error.skipped
        if not plans:
            raise EmptyPlanError(skipped)
        plan = merge_plans(plans)
        plan.skipped.update(skipped)
        return plan

    def _plan_classifier(self, classifier: str) -> Plan:
        # A trial of `rules` costs several of `blend`, so only one classifier runs it.
        has_rules = classifier == "boosting" and not self.table.dataset.has_only_text
        methods = [*METHODS, "rules"] if has_rules else METHODS
        defaults: Settings = {"ted": [False, True], "method": methods}
        plan = self._plan(classifier, defaults, {})
        if plan.skipped and "method" not in self.spec.settings and not _find_comparable_cells(plan):
            defaults["method"] = METHODS_WITHOUT_PROBABILITIES
            plan = self._plan(classifier, defaults, {})
        if self.spec.recall_target:
            for cell in get_cells(plan):
                check_recall_support(cell)
        cells = _find_comparable_cells(plan)
        if cells and not plan.main_families:
            treatment = cells[0].treatment
            selector = {"method": treatment.method.name, "weighting": treatment.weighting.value}
            main = main_comparisons.MainComparisons.from_setting(selector)
            plan.main_families = {
                cell.id: main.family for cell in cells if main.find_matching_selectors(cell)
            }
            if plan.main_families:
                plan.command += " " + shlex.quote(render_override("main", selector))
        # The saved model is never perturbed, so the unperturbed cells are always candidates.
        unperturbed = {
            key: Treatment().to_settings()[key]
            for cell in get_cells(plan)
            for key in cell.treatment.get_non_default_settings()
            if PERTURBATION_KEYS.fullmatch(key)
        }
        if not unperturbed:
            return plan
        return merge_plans([plan, self._without_main()._plan(classifier, defaults, unperturbed)])

    def plan_follow_ups(self, analysis: Analysis, dataset_id: str) -> list[Plan]:
        """Plan further trials, only where they can change the audit's conclusions."""
        best = analysis.get_recommendation(dataset_id).best
        comparisons = analysis.get_main_comparisons(dataset_id)
        setup_arms = [item.arm for item in comparisons if item.arm.setup_id == best.setup_id][:1]
        plans = []
        leaks = find_suspected_leaks(best)
        if 0 < len(leaks) < self.table.dataset.features.shape[1]:
            dropped = self.table.config["dataset"].get("drop") or []
            columns = (*(dropped if isinstance(dropped, list) else [dropped]), *leaks)
            arm = setup_arms[0] if setup_arms else best
            plans.append(self._plan_variant(arm, {"dataset.drop": columns}, with_baseline=True))
        if self.table.random_split_settings:
            table = replace(self.table, default_settings=self.table.random_split_settings)
            plans.append(replace(self, table=table)._plan_variant(best, {}))
        plans += [
            self._plan_variant(comparison.arm, {"explanations.pool": True}, all_seeds=True)
            for comparison in analysis.get_primary_comparisons(dataset_id)
            if comparison.gain_metric and comparison.arm.needs_pooled_control
        ]
        if not self.budget.has_follow_ups:
            return plans

        gains = [comparison for comparison in comparisons if comparison.gain_metric]
        if "explanations.clusters" not in self.spec.settings:
            plans += [
                self._plan_variant(gain.arm, {"explanations.clusters": True}, all_seeds=True)
                for gain in gains
            ]
        if "train_fraction" not in self.spec.settings:
            curve: Settings = {"train_fraction": [0.125, 0.25, 0.5]}
            largest_gain = [max(gains, key=lambda gain: gain.headline.mean).arm] if gains else []
            arms = dict.fromkeys(largest_gain + setup_arms)
            plans += [self._plan_variant(arm, curve, with_baseline=True) for arm in arms]
        return plans

    def _plan_variant(
        self, arm: Arm, changes: Settings, *, with_baseline: bool = False, all_seeds: bool = False
    ) -> Plan:
        """Plan the trials of `arm` with `changes`. None of them is a main comparison."""
        treatment = arm.treatment
        forced = {
            key: value
            for key, value in treatment.to_settings().items()
            if key == "weighting" or (key in self.spec.settings and key != "method")
        }
        forced |= changes | {"ted": False}
        if treatment.ted:
            forced |= {
                "ted": [False, True] if with_baseline else True,
                "method": treatment.method.name,
            }
        seed_count = self.budget.seed_count
        if not all_seeds:
            seed_count = min(
                seed_count, self.table.config["dataset"]["folds"] or REDUCED_SEED_COUNT
            )
        return self._without_main()._plan(arm.cell.classifier, {"seed": range(seed_count)}, forced)

    def _without_main(self) -> "AuditPlanner":
        settings = {key: value for key, value in self.spec.settings.items() if key != "main"}
        return replace(self, spec=replace(self.spec, settings=settings))

    def _plan(self, classifier: str, defaults: Settings, forced: Settings) -> Plan:
        row_count = self.budget.study_row_count
        defaults = defaults | self.table.default_settings
        defaults |= build_hyperparameters(self.spec, classifier, row_count)
        defaults.setdefault("seed", range(self.budget.seed_count))
        forced = {"classifier": classifier, **forced}
        if row_count < len(self.table.dataset.y):
            forced["dataset.sample"] = row_count
        with self.spec.open_session(defaults, forced) as self.session:
            plans = plan_sweep(self.session, self.table.dataset_cache)
        if len(plans) > 1:
            raise UserError(
                "An audit cannot sweep tracking or execution settings, such as workers. "
                "Set each to one value."
            )
        return plans[0]


def get_cells(plan: Plan) -> list[Cell]:
    return list({trial.cell.id: trial.cell for trial in plan.trials.values()}.values())


def _find_comparable_cells(plan: Plan) -> list[Cell]:
    """Return the TED cells whose labels can differ from the baseline's, in the plan's order."""
    return [
        cell
        for cell in get_cells(plan)
        if cell.treatment.ted and not cell.treatment.method.keeps_label_model
    ]


def merge_plans(plans: Sequence[Plan]) -> Plan:
    """Return one plan with all the trials, so that no worker is idle between plans."""
    merged = Plan(plans[0].options, plans[0].command)
    for plan in plans:
        for trial in plan.trials.values():
            merged.trials.setdefault(trial.id, trial)
            merged.commands.setdefault(trial.cell.id, plan.get_command(trial.cell.id))
        merged.datasets |= plan.datasets
        merged.main_families |= plan.main_families
        merged.notes += [note for note in plan.notes if note not in merged.notes]
        for reason, cells in plan.skipped.items():
            merged.skipped[reason] += cells
    return merged
