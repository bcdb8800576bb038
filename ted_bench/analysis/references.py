"""Pairing of each arm with the arm that differs from it only in the `reference` settings."""

from collections.abc import Iterator, Mapping

import numpy as np

from ted_bench.analysis.arm import Arm, find_shared_seeds
from ted_bench.analysis.comparisons import ArmPair
from ted_bench.analysis.study import Study
from ted_bench.core.errors import UserError
from ted_bench.core.grouping import group_by
from ted_bench.core.run import parse_params
from ted_bench.core.settings import Treatment
from ted_bench.core.text import format_list, format_value

Settings = Mapping[str, object]
# A cell with one of these settings has the defaults of the listed groups of settings.
RESET_GROUPS: dict[tuple[str, object], tuple[str, ...]] = {
    ("ted", False): ("method", "explanations"),
    ("weighting", "none"): ("weight_power", "prior_correction"),
    ("resampling", "none"): ("prior_correction",),
    ("explanations.pool", True): ("explanations",),
    ("classifier", "dummy"): ("tune",),
}


def parse_reference(reference: Settings) -> dict[str, object]:
    """Convert each value, whether text or a Python object, to the type of a stored setting."""
    texts = {key: format_value(value) for key, value in reference.items()}
    return parse_params(
        {key: text.lower() if text in ("True", "False") else text for key, text in texts.items()}
    )


def format_reference(reference: Settings) -> str:
    return " ".join(f"{key}={format_value(value)}" for key, value in reference.items())


def pair_with_references(study: Study, reference: Settings) -> Iterator[ArmPair]:
    """Pair each arm with its closest counterparts that have the `reference` settings.

    The subkeys of a key may differ too: `classifier.*` for `classifier`.
    """
    counterparts = dict.fromkeys(arm for arm in study.arms if _has_settings(arm, reference))
    reset_groups = [group for item in reference.items() for group in RESET_GROUPS.get(item, ())]
    defaults = Treatment().to_settings()

    def is_in_groups(key: str, groups: list[str]) -> bool:
        return any(f"{key}.".startswith(f"{group}.") for group in groups)

    def can_pair(arm: Arm, other: Arm) -> bool:
        return all(
            is_in_groups(key, list(reference))
            or (
                is_in_groups(key, reset_groups)
                and other.cell.settings.get(key) == defaults.get(key)
            )
            for key in _find_differing_keys(arm, other)
        ) and _has_same_splits(arm, other)

    for arm in study.arms:
        if arm not in counterparts:
            distances = {
                other: _compute_distance(arm, other)
                for other in counterparts
                if can_pair(arm, other)
            }
            for other, distance in distances.items():
                if distance == min(distances.values()):
                    yield arm, other


def check_reference(study: Study, reference: Settings) -> None:
    """Raise UserError unless some arm has a counterpart, and no arm has several."""
    prefix = f"Cannot compare with the reference {format_reference(reference)}:"
    keys = {key for arm in study.arms for key in _find_differing_keys(arm, study.arms[0])}
    varied = sorted(key for key in keys if "_target_" not in key)
    for key, value in reference.items():
        values = dict.fromkeys(arm.cell.settings.get(key) for arm in study.arms)
        if not any(key in arm.cell.settings for arm in study.arms):
            raise UserError(
                f"{prefix} no cell has the setting {key}. "
                f"The settings that vary are: {format_list(varied) or 'none'}."
            )
        if value not in values:
            raise UserError(
                f"{prefix} no cell has that value of {key}. "
                f"Run it, or use one of: {format_list(map(format_value, values))}."
            )
    pairs = list(pair_with_references(study, reference))
    if not pairs:
        raise UserError(
            f"{prefix} no two cells differ only in {format_list(reference)} and share their "
            "splits. Run both with the same rows, split settings and seeds."
        )
    for arm, arm_pairs in group_by(pairs, lambda pair: pair[0]).items():
        if len(arm_pairs) > 1:
            first, second = (other for _, other in arm_pairs[:2])
            keys = _find_differing_keys(first, second)
            remedy = f"Add {min(keys)} to the reference" if keys else "Select the runs of one sweep"
            raise UserError(
                f"{prefix} both ({first.name}) and ({second.name}) match ({arm.name}). {remedy}."
            )


def _has_settings(arm: Arm, settings: Settings) -> bool:
    return all(arm.cell.settings.get(key) == value for key, value in settings.items())


def _find_differing_keys(arm: Arm, other: Arm) -> set[str]:
    return {key for key, _ in arm.cell.settings.items() ^ other.cell.settings.items()}


def _compute_distance(arm: Arm, other: Arm) -> int:
    """Count the differing settings, and the differing versions of data, libraries and method."""
    return len(_find_differing_keys(arm, other)) + sum(
        [
            arm.dataset_id != other.dataset_id,
            arm.cell.versions != other.cell.versions,
            arm.treatment.method != other.treatment.method,
        ]
    )


def _has_same_splits(arm: Arm, other: Arm) -> bool:
    seeds = find_shared_seeds([arm, other])
    if not seeds or arm.cell.split_settings != other.cell.split_settings:
        return False
    first, second = arm.load_predictions(seeds[0]), other.load_predictions(seeds[0])
    if first is None or second is None:  # Runs of format 1 store no rows.
        return arm.dataset_id == other.dataset_id
    return np.array_equal([first.row_numbers, first.y], [second.row_numbers, second.y])
