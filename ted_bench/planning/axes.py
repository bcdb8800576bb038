"""Merge the axes of the presets, the command line and the defaults into the grids of a sweep."""

import math
from collections.abc import Iterator, Mapping

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_value
from ted_bench.planning.hydra_internals import Axis, HydraSession, check_trial_count, to_container
from ted_bench.planning.overrides import COMPONENT_GROUPS, quote_override

DEFAULT_AXES = {"classifier": "svm,tree,dummy", "ted": "false,true"}
Grid = dict[str, Axis]  # by key; its trials are the Cartesian product of the axes


def build_grids(session: HydraSession) -> list[Grid]:
    grids = list(_iterate_grids(session))
    check_trial_count(sum(math.prod(len(axis.values) for axis in g.values()) for g in grids))
    return grids


def _parse_grid(session: HydraSession, overrides: list[str]) -> Grid:
    return {axis.prefixed_key.lstrip("+"): axis for axis in session.parse_overrides(overrides)}


def _parse_params(session: HydraSession, params: Mapping[str, object] | None) -> Grid:
    overrides = [f"{key}={format_value(value)}" for key, value in (params or {}).items()]
    return _parse_grid(session, list(map(quote_override, overrides)))


def _iterate_grids(session: HydraSession) -> Iterator[Grid]:
    user_grid = _parse_grid(session, session.task_overrides)
    for key, axis in user_grid.items():
        # In a sweep over presets, every preset contributes different axes.
        if axis.is_sweep and key not in COMPONENT_GROUPS and session.list_group_options(axis.key):
            for preset in axis.literals:
                grid = user_grid | _parse_grid(session, [f"{axis.prefixed_key}={preset}"])
                yield from _iterate_grids(
                    session.replace_task_overrides([item.line for item in grid.values()])
                )
            return

    overridden_groups, presets = session.load_presets()
    preset_keys = overridden_groups & {"classifier"}
    for preset_config in presets:
        preset_keys |= preset_config.keys() & {"ted"}
        preset_keys |= {f"classifier.{key}" for key in preset_config.get("classifier") or {}}
    for grid in _merge_with_preset_grids(session, user_grid):
        keys = preset_keys | grid.keys()
        hyperparameters = [key for key in keys if key.lstrip("~").startswith("classifier.")]
        if hyperparameters and "classifier" not in keys:
            raise UserError(
                f"{min(hyperparameters)} requires classifier=NAME, such as classifier=tree; "
                f"otherwise -m sweeps {DEFAULT_AXES['classifier']}."
            )
        yield grid | _parse_params(
            session, {k: v for k, v in DEFAULT_AXES.items() if k not in keys}
        )


def _merge_with_preset_grids(session: HydraSession, user_grid: Grid) -> Iterator[Grid]:
    """Override the preset's axes. A dataset that only some grids list runs in only those grids."""
    sweeper = to_container(session.master_config.hydra.sweeper, resolve=True)
    shared_axes = _parse_params(session, sweeper.get("params"))
    grids = [shared_axes | _parse_params(session, axes) for axes in sweeper.get("grids") or [{}]]
    if "dataset" not in user_grid or len(grids) == 1:
        yield from (grid | user_grid for grid in grids)
    else:
        for dataset in user_grid["dataset"].literals:
            matches = [g for g in grids if "dataset" in g and dataset in g["dataset"].literals]
            for grid in matches or grids:
                yield grid | user_grid | _parse_grid(session, [f"dataset={dataset}"])
