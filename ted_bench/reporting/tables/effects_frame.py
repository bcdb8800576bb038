"""The DataFrame of effects, which `compare` returns and three CSV files hold."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.comparisons import Comparison
from ted_bench.core.metrics import MetricSubject, split_key
from ted_bench.summaries import glossary
from ted_bench.tracking.dataframe import categorize_mixed_settings

KEY_COLUMNS = ["dataset", "classifier", "weighting", "method"]
INTERVAL_COLUMNS = ["ci_low", "ci_high", "plain_ci_low", "plain_ci_high"]
FIRST_COLUMNS = [
    *KEY_COLUMNS,
    *("metric", "seeds", "mean_difference", "ci_low", "ci_high", "p_adjusted", "verdict"),
    *("headline", "role"),
]


def build_arm_columns(arm: Arm) -> dict[str, object]:
    """Return the typed settings and the names of `arm`."""
    return {
        "dataset": arm.cell.dataset,
        "classifier": arm.cell.classifier,
        **arm.treatment.to_settings(),
        **{key: value for key, value in arm.cell.settings.items() if "_target_" not in key},
        "split": arm.cell.split.value,
        "data": arm.dataset_name,
        "model": arm.model,
        "explanations_origin": arm.cell.origin.value,
        "cell": arm.cell.id,
    }


def _build_comparison_columns(comparison: Comparison) -> dict[str, object]:
    arm, reference = comparison.arm, comparison.reference
    against = [reference.treatment.weighting, reference.variant]
    if reference.setup_id != arm.setup_id:
        against.insert(0, reference.model)
    if reference.dataset_id != arm.dataset_id:
        against.insert(0, reference.dataset_name)
    return {
        "role": "main" if comparison.family else "exploratory",
        **build_arm_columns(arm),
        "against": ", ".join(against),
        "against_cell": reference.cell.id,
        # A baseline predicts no explanations, so these metrics have a mean but no effect.
        **{
            metric: arm.compute_mean(metric)
            for metric in arm.scores
            if arm.definitions[metric].subject == MetricSubject.EXPLANATIONS
        },
    }


def build_effects_frame(
    comparisons: Iterable[Comparison], *, overall: bool = True, per_label: bool = False
) -> pd.DataFrame:
    """Return one row per comparison and metric, for the `overall` and the `per_label` metrics."""
    rows: list[dict[str, object]] = []
    params: list[Mapping[str, str]] = []  # By row.
    for comparison in comparisons:
        shared_columns = _build_comparison_columns(comparison)
        rows += [
            {
                "metric": metric,
                "seeds": effect.seed_count,
                "mean_difference": effect.mean,
                "ci_low": effect.corrected.low,
                "ci_high": effect.corrected.high,
                "p_adjusted": effect.corrected.p_adjusted,
                "verdict": effect.verdict.value,
                "headline": metric == comparison.headline_metric,
                "ci_level": effect.corrected.confidence_level,
                "tested": effect.is_tested,
                "note": glossary.NOTES[effect.remark],
                "seeds_needed": effect.seeds_needed or np.nan,
                "sd": effect.standard_deviation if effect.seed_count > 1 else np.nan,
                "win_share": effect.win_share,
                "tie_share": effect.tie_share,
                "p_value": effect.corrected.p_value,
                "plain_ci_low": effect.uncorrected.low,
                "plain_ci_high": effect.uncorrected.high,
                "plain_p_adjusted": effect.uncorrected.p_adjusted,
                **shared_columns,
            }
            for metric, effect in comparison.effects.items()
            if (overall if split_key(metric)[1] is None else per_label)
        ]
        params += [comparison.arm.cell.params] * (len(rows) - len(params))
    frame = build_ordered_frame(rows, FIRST_COLUMNS)
    categorize_mixed_settings(frame, params)
    # An untested custom metric has an unbounded interval.
    return frame.replace({column: [np.inf, -np.inf] for column in INTERVAL_COLUMNS}, np.nan)


def build_ordered_frame(rows: list[dict[str, object]], first_columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*first_columns, *frame])))
