"""Synthetic loan decisions from known rules, with a chosen balance of labels and reasons."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError, check_fraction, check_integer
from ted_bench.core.text import format_value
from ted_bench.datasets.builtin.policy_rules import (
    UNCALIBRATED_RULES,
    Rule,
    calibrate_rules,
    draw_applicants,
)
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.generated import GeneratedDataset

SAMPLE_STREAM = 100  # Distinct from every RandomStream, so a sample is independent of its split.


@dataclass(frozen=True)
class Policy:
    """Declines an application that any rule matches, and records the first such rule's reason."""

    rules: tuple[Rule, ...]
    reason_shares: tuple[float, ...]  # The expected share of the declines that record each reason.
    row_count: int
    label_noise: float
    reason_noise: float

    def find_true_reasons(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return a boolean column for each reason: whether its rule matches, recorded or not."""
        return pd.DataFrame({rule.reason: rule.match_rows(features) for rule in self.rules})

    def draw_sample(self, seed: int) -> Dataset:
        """The features depend only on `seed` and `row_count`."""
        rng = np.random.default_rng([seed, SAMPLE_STREAM])
        row_count, reason_count = self.row_count, len(self.rules)
        features = draw_applicants(row_count, rng)
        matches = self.find_true_reasons(features).to_numpy()
        is_flipped, is_miscoded = rng.random((2, row_count)) < [
            [self.label_noise],
            [self.reason_noise],
        ]
        is_declined = matches.any(axis=1) ^ is_flipped
        # A decline that no rule supports records a random reason.
        random_reasons = rng.choice(reason_count, row_count, p=self.reason_shares)
        e = np.where(is_flipped, random_reasons, matches.argmax(axis=1))
        e = (e + is_miscoded * rng.integers(1, max(2, reason_count), row_count)) % reason_count
        reasons = [rule.reason for rule in self.rules]
        return Dataset(
            features=features,
            y=is_declined.astype(np.int64),
            label_names=("approve", "decline"),
            e=np.where(is_declined, e, reason_count),
            explanation_names=(*reasons, "no rule applies"),
            reason_sets=(*((reason,) for reason in reasons), ()),
        )


def build_policy(
    rows: int = 2_000,
    reasons: int = 8,
    skew: float = 1.0,
    positive_rate: float = 0.3,
    label_noise: float = 0.0,
    reason_noise: float = 0.0,
) -> Policy:
    """The share of the k-th reason is proportional to `k ** -skew`, as in Zipf's law."""
    check_integer("dataset.reasons", reasons, 1, len(UNCALIBRATED_RULES))
    _check_range("dataset.skew", skew, 0, 4)
    _check_range("dataset.positive_rate", positive_rate, 0.001, 0.9)
    shares = np.arange(1.0, reasons + 1) ** -skew
    shares /= shares.sum()
    return Policy(
        row_count=check_integer("dataset.rows", rows, 20, 1_000_000),
        label_noise=check_fraction("dataset.label_noise", label_noise),
        reason_noise=check_fraction("dataset.reason_noise", reason_noise),
        reason_shares=tuple(shares.tolist()),
        rules=calibrate_rules(positive_rate * shares),
    )


def _check_range(key: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not (isinstance(value, int | float) and low <= value <= high):
        raise UserError(
            f"{key}={format_value(value)} is not valid. Expected a number from {low} to {high}."
        )


def load(
    rows: int,
    reasons: int,
    skew: float,
    positive_rate: float,
    label_noise: float,
    reason_noise: float,
) -> GeneratedDataset:
    policy = build_policy(rows, reasons, skew, positive_rate, label_noise, reason_noise)
    sample = policy.draw_sample(0)
    arguments = {field.name: getattr(sample, field.name) for field in fields(sample)}
    return GeneratedDataset(**arguments, generator=policy)
