"""The recorded labels and reasons of the training rows, and the targets that get rules."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ted_bench.core.pairs import encode_pairs

NO_REASON = -1
MAX_STRAY_SHARE = 0.1  # of the default label's rows, that record a reason or another reason


@dataclass(frozen=True)
class Target:
    label: int
    reason: int  # a column of `Records.reason_matrix`, or NO_REASON for the label as a whole


@dataclass(frozen=True)
class Records:
    y: np.ndarray
    e: np.ndarray  # indices into `reason_matrix`
    reason_matrix: np.ndarray  # shaped (explanations, reasons)

    def take_rows(self, rows: np.ndarray) -> "Records":
        return replace(self, y=self.y[rows], e=self.e[rows])

    @cached_property
    def has_reason(self) -> np.ndarray:
        return (self.reason_matrix.sum(axis=1) > 0)[self.e]

    @cached_property
    def pair_codes(self) -> np.ndarray:
        return encode_pairs(self.y, np.where(self.has_reason, self.e + 1, 0))

    def find_rows(self, target: Target) -> np.ndarray:
        mask = self.y == target.label
        if target.reason == NO_REASON:
            return mask
        return mask & self.reason_matrix[:, target.reason][self.e]

    def count_reasons(self, mask: np.ndarray) -> np.ndarray:
        counts = np.bincount(self.e[mask & self.has_reason], minlength=len(self.reason_matrix))
        return counts @ self.reason_matrix

    def list_targets(self, label: int) -> list[Target]:
        reasons = np.flatnonzero(self.count_reasons(self.y == label))
        return [Target(label, reason) for reason in reasons.tolist()]

    def list_recorded_targets(self) -> list[Target]:
        """Return each label with each of its reasons, except for the default label."""
        labels = set(np.unique(self.y).tolist()) - {self.find_default_label()}
        return [target for label in sorted(labels) for target in self.list_targets(label)]

    def find_default_label(self) -> int | None:
        """Return the label that needs no rules: one with hardly any reasons, or else with one."""
        labels, row_counts = np.unique(self.y, return_counts=True)
        explained_counts = np.bincount(self.y, self.has_reason)[labels]
        explained_shares = explained_counts / row_counts
        top_counts = [self.count_reasons(self.y == label).max(initial=0) for label in labels]
        for is_default in (
            explained_shares <= MAX_STRAY_SHARE * explained_shares.max(),
            top_counts >= (1 - MAX_STRAY_SHARE) * explained_counts,
        ):
            if is_default.any():
                return int(labels[np.argmax(row_counts * is_default)])
        return None

    def sample_rows(self, max_count: int) -> np.ndarray:
        """Return a mask of about `max_count` rows, which thins only the largest classes."""
        if len(self.y) <= max_count:
            return np.ones(len(self.y), dtype=bool)
        _, classes, counts = np.unique(self.pair_codes, return_inverse=True, return_counts=True)
        # Half of the sample is proportional to the class sizes, and half is divided evenly.
        rates = max_count / 2 * (1 / len(self.y) + 1 / (len(counts) * counts))
        return np.random.default_rng(0).random(len(self.y)) < rates[classes]
