"""Names of curves, and sentences on how a swept setting changes the effect of TED."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.class_statistics import is_stratified_dummy
from ted_bench.analysis.curves import DIGEST_KEYS, Curve, CurveSet
from ted_bench.core.metrics import ACCURACY
from ted_bench.core.settings import Treatment, Weighting, format_settings
from ted_bench.summaries.formatting import format_effect

DEFAULT_TREATMENT = Treatment().to_settings()


def name_curves(curves: Sequence[Curve]) -> dict[Curve, list[str]]:
    """Return the parts of each curve's name: the settings that are not default or that differ."""
    names = {curve: _list_name_parts(curve, curves, DIGEST_KEYS) for curve in curves}
    counts = Counter(map(tuple, names.values()))
    return {
        curve: parts if counts[tuple(parts)] == 1 else _list_name_parts(curve, curves, ())
        for curve, parts in names.items()
    }


def _list_name_parts(curve: Curve, curves: Sequence[Curve], omitted: Sequence[str]) -> list[str]:
    arm, fixed = curve.last_arm, curve.fixed_settings
    peers = [
        peer.fixed_settings
        for peer in curves
        if all(peer.fixed_settings.get(key) == fixed.get(key) for key in ("classifier", "method"))
    ]
    shown_keys = arm.treatment.get_non_default_settings().keys() | {
        key
        for key in fixed.keys() - {*omitted, *DEFAULT_TREATMENT}
        if any(peer.get(key) != fixed[key] for peer in peers)
    }
    parts = [arm.cell.classifier]
    if arm.treatment.weighting != Weighting.NONE:
        parts.append(f"{arm.treatment.weighting} weights")
    elif not arm.treatment.balancing.is_active and any(
        peer.last_arm.treatment.balancing.is_active for peer in curves
    ):
        parts.append("unweighted")
    if fixed["method"] != DEFAULT_TREATMENT["method"] or not arm.treatment.ted:
        parts.append(arm.treatment.method.name if arm.treatment.ted else arm.method)
    return parts + format_settings({key: fixed[key] for key in fixed if key in shown_keys})


def format_curve_question(curve_set: CurveSet) -> str:
    return f"How do the results change with {curve_set.setting}?"


def describe_curves(analysis: Analysis, curve_set: CurveSet) -> Iterator[str]:
    """Describe the ends of the curves on which TED changes accuracy most and least."""
    names, comparisons = name_curves(curve_set.curves), analysis.ted_comparisons
    paired = [curve for curve in names if all(arm in comparisons for arm in curve.arms)]
    by_effect = sorted(
        [curve for curve in paired if not is_stratified_dummy(curve.last_arm)] or paired,
        key=lambda curve: -max(abs(comparisons[arm].effects[ACCURACY].mean) for arm in curve.arms),
    )
    if not paired:
        yield "There are no paired runs with and without TED. The curves show the scores alone."
    for curve in dict.fromkeys(by_effect[:1] + by_effect[-1:]):
        first, last = (
            f"{format_effect(comparisons[curve.points[value]].effects[ACCURACY])} points at "
            f"{curve_set.short_name}={value:g}"
            for value in (min(curve.points), max(curve.points))
        )
        extent = "largest" if curve is by_effect[0] else "smallest"
        subject = f"is {extent} for {', '.join(names[curve])}. It " if by_effect[1:] else ""
        yield f"TED's effect on accuracy {subject}goes from {first} to {last}."
