"""The table of the split's and the estimator's variance, and the rows of variance.csv."""

from collections.abc import Sequence

import pandas as pd

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.variance import decompose_variance
from ted_bench.core import metrics
from ted_bench.reporting.tables.effects_frame import build_arm_columns
from ted_bench.reporting.tables.table import Row, TextTable
from ted_bench.summaries.formatting import MISSING, format_arm_name, format_percent


def has_model_seeds(arm: Arm) -> bool:
    return len(arm.all_runs) > len(arm.runs)


def build_variance_table(title: str, arms: Sequence[Arm], margin: float) -> TextTable:
    rows = []
    for arm in (arm for arm in arms if len(arm.all_runs) > 1):
        variance = decompose_variance(arm.replicate_scores[metrics.ACCURACY])
        rows.append(
            {
                "model": format_arm_name(arm, with_method=True),
                "seeds": len(arm.runs),
                "runs": len(arm.all_runs) if any(map(has_model_seeds, arms)) else "",
                "sd": format_percent(variance.total**0.5),
                "split's sd": format_percent(variance.split**0.5),
                "estimator's sd": format_percent(variance.model**0.5),
                "split's share, %": format_percent(variance.split_share, 0),
                "estimator's share, %": format_percent(variance.model_share, 0),
                "seeds needed": variance.count_seeds_needed(margin) or MISSING,
            }
        )
    hint = "Sweep model_seed too, to separate the split's share from the estimator's."
    return TextTable.from_rows(
        f"{title}: the variance of label accuracy",
        rows,
        f"sd is that of one run, in points. The seeds needed put the mean within "
        f"{100 * margin:g} of its limit, with 95% confidence. "
        + ("" if any(map(has_model_seeds, arms)) else hint),
    )


def build_variance_frame(arms: Sequence[Arm], margin: float) -> pd.DataFrame:
    """Return one row per arm and logged score. What cannot be estimated is NaN."""
    rows: list[Row] = []
    for arm in arms:
        settings, logged = build_arm_columns(arm), next(iter(arm.runs.values())).metrics
        for metric, scores in arm.replicate_scores.items():
            if (
                metric in logged
                and arm.definitions[metric].subject != metrics.MetricSubject.CONTEXT
            ):
                variance = decompose_variance(scores)
                rows.append(
                    {
                        "metric": metric,
                        "seeds": len(arm.runs),
                        "runs": scores.count(),
                        "sd": variance.total**0.5,
                        "split_sd": variance.split**0.5,
                        "model_sd": variance.model**0.5,
                        "split_share": variance.split_share,
                        "model_share": variance.model_share,
                        "seeds_needed": variance.count_seeds_needed(margin),
                        **settings,
                    }
                )
    return pd.DataFrame(rows).astype({"seeds_needed": "Int64"})
