"""Convert resolved settings to plans. All invalid input is rejected here, before any trial runs."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import product

from ted_bench.core.errors import (
    UnsupportedError,
    UserError,
    build_unknown_name_error,
    check_integer,
)
from ted_bench.core.hashing import compute_sweep_id
from ted_bench.core.settings import Weighting
from ted_bench.core.text import format_list, format_value
from ted_bench.core.trial import Trial
from ted_bench.datasets.dataset import Dataset
from ted_bench.planning.cells import CellBuilder
from ted_bench.planning.compose import ComposedCell
from ted_bench.planning.dataset_loading import DatasetCache
from ted_bench.planning.hydra_internals import env_override
from ted_bench.planning.main_comparisons import MainComparisons, Selector
from ted_bench.planning.settings import (
    NESTED_KEYS,
    ExecutionOptions,
    flatten_settings,
    load_default_settings,
)

# The top-level settings that determine which cells a sweep has.
CELL_KEYS = {
    *("dataset", "classifier", "tune", "ted", "method", "weighting"),
    *("weight_power", "prior_correction", "resampling"),
    *("explanations", "train_fraction", "unseen_explanation"),
}


class EmptyPlanError(UserError):
    def __init__(self, skipped: dict[str, list[str]]) -> None:
        super().__init__("\n".join(["No trial can run.", *skipped]))
        self.skipped = skipped


@dataclass
class Plan:
    options: ExecutionOptions
    command: str
    trials: dict[str, Trial] = field(default_factory=dict)  # by id, so duplicates run once
    datasets: dict[str, Dataset] = field(default_factory=dict)  # by fingerprint
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    main_families: dict[str, str] = field(default_factory=dict)  # by the id of a main cell
    notes: list[str] = field(default_factory=list)
    commands: dict[str, str] = field(default_factory=dict)  # by cell id, in a merged plan

    def get_command(self, cell_id: str) -> str:
        return self.commands.get(cell_id, self.command)

    @cached_property
    def sweep_id(self) -> str:
        return compute_sweep_id(self.trials)


def build_plans(
    composed_cells: Sequence[ComposedCell],
    command: str,
    dataset_cache: DatasetCache | None,
    nonce: str | None,
    *,
    is_whole: bool,
    user_keys: Collection[str] = (),
) -> list[Plan]:
    """Return one plan for every distinct ExecutionOptions, which is typically a single plan.

    `is_whole` is false for one job of a sweep whose jobs are planned separately; those jobs share
    a `nonce` that is unique to the command. `user_keys` are set by the user and not by a preset.
    """
    _check_setting_keys(composed_cells, is_whole=is_whole)
    builder = CellBuilder(
        composed_cells,
        dataset_cache or DatasetCache(),
        nonce or secrets.token_hex(4),
        is_whole=is_whole,
    )
    plans: dict[ExecutionOptions, Plan] = {}
    selectors: list[Selector] = []
    matched_selectors: set[str] = set()  # their reprs
    for composed in composed_cells:
        settings = flatten_settings(composed.settings, NESTED_KEYS)
        options = ExecutionOptions.from_settings(settings, composed.environment)
        plan = plans.setdefault(options, Plan(options, command))
        seeds = [check_integer("seed", seed) for seed in composed.seeds["seed"]]
        model_seeds = [
            None if seed is None else check_integer("model_seed", seed)
            for seed in composed.seeds["model_seed"]
        ]
        main = MainComparisons.from_setting(settings.get("main"))
        selectors += main.selectors
        try:
            with env_override(composed.environment):
                cell, dataset = builder.build_cell(composed, settings)
        except UnsupportedError as error:
            plan.skipped[str(error)].append(f"{composed.dataset} {composed.classifier}")
            continue
        if matches := main.find_matching_selectors(cell):
            plan.main_families[cell.id] = main.family
            matched_selectors.update(map(repr, matches))
        if cell.fingerprint not in plan.datasets:  # workers receive these, and need no candidates
            plan.datasets[cell.fingerprint] = replace(dataset, group_candidates=None)
        for trial in (Trial(cell, *pair) for pair in product(seeds, model_seeds)):
            plan.trials.setdefault(trial.id, trial)
    if is_whole:
        if not any(plan.trials for plan in plans.values()):
            raise EmptyPlanError({k: v for plan in plans.values() for k, v in plan.skipped.items()})
        _check_main([s for s in selectors if repr(s) not in matched_selectors], user_keys)
    overridden_keys = {key for composed in composed_cells for key in composed.overridden_keys}
    for plan in plans.values():
        plan.notes += [
            f"The code that {module} runs cannot be fully traced, so its trials are never resumed."
            for module in sorted(builder.untraceable_modules)
        ]
        if is_whole:
            plan.notes += _describe_ineffective_keys(plan, overridden_keys)
    return list(plans.values())


def _describe_ineffective_keys(plan: Plan, overridden_keys: set[str]) -> Iterator[str]:
    treatments = {trial.cell.treatment for trial in plan.trials.values()}
    for requirement, prefixes, is_met in (
        ("TED", ("method", "explanations"), any(t.ted for t in treatments)),
        ("a weighting", "weight_power", any(t.weighting != Weighting.NONE for t in treatments)),
        (
            "a weighting or resampling",
            "prior_correction",
            any(t.balancing.is_active for t in treatments),
        ),
    ):
        if not is_met and (keys := sorted(k for k in overridden_keys if k.startswith(prefixes))):
            yield f"Without {requirement}, {format_list(keys)} can have no effect."


def _check_main(unmatched_selectors: list[Selector], user_keys: Collection[str]) -> None:
    """Reject a selector without a cell, unless it is a preset's and the user changed the cells."""
    top_level_keys = {key.partition(".")[0] for key in user_keys}
    if unmatched_selectors and ("main" in top_level_keys or not top_level_keys & CELL_KEYS):
        selector = " ".join(
            f"{key}={format_list(map(format_value, values))}"
            for key, values in unmatched_selectors[0].items()
        )
        raise UserError(
            f"main selects {selector}, but the sweep has no such TED cell. Add it, or correct main."
        )


def _check_setting_keys(cells: Sequence[ComposedCell], *, is_whole: bool) -> None:
    """Accept an unknown key, as a user variable, only if an interpolation reads it."""
    defaults = load_default_settings()
    referenced_keys = {key for cell in cells for key in cell.referenced_keys}
    keys = {str(key) for cell in cells for key in flatten_settings(cell.settings, NESTED_KEYS)}
    for key in keys - defaults.keys() - referenced_keys:
        if "." in key or get_close_matches(key, defaults, cutoff=0.8):
            raise build_unknown_name_error("setting", key, defaults)
        if is_whole:
            raise UserError(f"The setting {key!r} is unused. Remove it, or use it as ${{{key}}}.")
