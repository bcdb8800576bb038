"""Formatting of numbers, effects and arm names for tables and sentences."""

import math
from collections.abc import Iterable, Sequence

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.stats.paired_tests import Effect
from ted_bench.core.settings import MethodSpec, Treatment, Weighting, format_settings

MISSING = "-"


def format_percent(share: float | None, digits: int = 2) -> str:
    return MISSING if share is None or math.isnan(share) else f"{100 * share:.{digits}f}"


def format_points(difference: float | None, digits: int = 2) -> str:
    if difference is None:
        return MISSING
    text = f"{100 * difference:+.{digits}f}"
    return text[1:] if float(text) == 0 else text


def format_effect(effect: Effect | None, unit_format: str = ".3g") -> str:
    """Format the mean and any corrected interval: a share in points, else by `unit_format`."""
    if effect is None:
        return MISSING
    bounds = (effect.corrected.low, effect.corrected.high)
    # A bound rounded to zero would hide whether the interval excludes zero.
    digits = 4 if effect.is_tested and min(map(abs, bounds)) < 0.00005 else 2
    mean, low, high = (
        format_points(value, digits) if effect.definition.is_share else f"{value:+{unit_format}}"
        for value in (effect.mean, *bounds)
    )
    return f"{mean} [{low}, {high}]" if effect.is_tested else mean


def format_error_rates(accuracy_before: float, accuracy_after: float) -> str:
    before, after = 1 - accuracy_before, 1 - accuracy_after
    digits = 1 if max(before, after) >= 0.01 else 2
    return f"errors go from {before:.{digits}%} to {after:.{digits}%}"


def format_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 20 else f"{number:.1f}".removesuffix(".0")


def format_label(label: str) -> str:
    return label if label[:1].isalpha() else f"label {label}"  # `1` alone reads as a quantity.


def join_with_and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_treatment_settings(treatment: Treatment, *, of_balancing: bool) -> list[str]:
    """Format the non-default settings that are, or are not, remedies for class imbalance."""
    settings, keys = treatment.get_non_default_settings(), vars(treatment.balancing)
    return format_settings({k: v for k, v in settings.items() if (k in keys) == of_balancing})


def format_model_name(arm: Arm) -> str:
    """Name the model with its weighting, resampling and prior correction."""
    weighting = arm.treatment.weighting
    weights = [] if weighting == Weighting.NONE else [f"{weighting} weights"]
    remedies = format_treatment_settings(arm.treatment, of_balancing=True)
    return ", ".join([arm.model, *weights, *remedies])


def format_arm_name(arm: Arm, peers: Iterable[Arm] = (), *, with_method: bool = False) -> str:
    """Name the model and its non-default settings; the default method too if `peers` vary it."""
    has_other_method = any(peer.treatment.method != MethodSpec() for peer in [arm, *peers])
    method = [arm.method] if with_method or has_other_method or not arm.treatment.ted else []
    settings = format_treatment_settings(arm.treatment, of_balancing=False)
    return ", ".join([format_model_name(arm), *method, *settings])


def format_arm_phrase(arm: Arm, peers: Iterable[Arm] = (), *, with_method: bool = False) -> str:
    """Return a phrase such as `the tree model (balanced weights)`, which can be a list item."""
    name = format_arm_name(arm, peers, with_method=with_method)
    details = name.removeprefix(arm.model).removeprefix(", ")
    return f"the {arm.model} model ({details})" if details else f"the {arm.model} model"


def format_ranked_setting(example_arm: Arm | None) -> str:
    if example_arm is None:
        return "all settings together"
    fraction = example_arm.treatment.train_fraction
    rows = "all rows" if fraction == 1 else f"{100 * fraction:g}% of rows"
    return f"{format_model_name(example_arm)}, {rows}"
