"""Proactive Retention: 10,000 synthetic employees, from the file that AIX360 ships."""

from importlib.resources import files

import numpy as np
import pandas as pd

from ted_bench.datasets.dataset import Dataset

FEATURE_NAMES = (
    "position",
    "organization",
    "potential",
    "rating",
    "rating slope",
    "salary competitiveness",
    "tenure",
    "position tenure",
)
POSITIVE_LABEL_CODE = -10
# The condition of each of the generator's rules, in the order of their codes.
RULE_NAMES = (
    "underpaid in org 1",
    *(f"long unpromoted in org {org} position {level}" for org in (1, 2, 3) for level in (1, 2, 3)),
    *(f"recent hire in org 1 position {level}" for level in (1, 2, 3)),
    *(f"recent hire in org 2 position {level}" for level in (1, 2)),
    *(f"low rating on a high slope in org {org}" for org in (1, 2)),
    *(f"low pay for a rising {rating} rating" for rating in ("medium", "high")),
    *(
        f"medium pay for a rising {rating} rating in org {org}"
        for rating in ("medium", "high")
        for org in (1, 2)
    ),
    *(f"mid-career in org {org}" for org in (1, 2)),
    "no rule applies",
)


def load() -> Dataset:
    table = pd.read_csv(str(files("aix360") / "data/ted_data/Retention.csv"))
    return Dataset(
        features=table.iloc[:, : len(FEATURE_NAMES)].set_axis(FEATURE_NAMES, axis=1),
        y=(table["Y"] == POSITIVE_LABEL_CODE).to_numpy(dtype=np.int64),
        label_names=("No", "Yes"),
        e=table["E"].to_numpy(),
        explanation_names=RULE_NAMES,
        reason_sets=(*((rule,) for rule in RULE_NAMES[:-1]), ()),
    )
