"""Explanations as sets of reasons. With many combinations, each reason is predicted separately."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ted_bench.core.pairs import UNKNOWN

MAX_COMBINATIONS = 16  # up to this many sets of several reasons, each is a separate class
ReasonSets = Sequence[tuple[Hashable, ...]]  # the reasons of each explanation


@dataclass(frozen=True)
class ClassMapping:
    """The training class of each explanation.

    Above MAX_COMBINATIONS, it is that of the explanation's primary (most frequent) reason.
    Otherwise the mapping is the identity.
    """

    primary_reasons: dict[int, Hashable]  # by class code; empty for the identity
    class_codes: np.ndarray  # by explanation code, with UNKNOWN last

    @classmethod
    def from_explanations(cls, e: np.ndarray, reason_sets: ReasonSets) -> "ClassMapping":
        class_codes = np.append(np.arange(len(reason_sets)), UNKNOWN)
        row_counts = {
            code: count for code, count in enumerate(np.bincount(e[e != UNKNOWN]).tolist()) if count
        }
        if sum(len(reason_sets[code]) > 1 for code in row_counts) <= MAX_COMBINATIONS:
            return cls({}, class_codes)
        reason_counts: Counter[Hashable] = Counter()
        for code, count in row_counts.items():
            reason_counts.update(dict.fromkeys(reason_sets[code], count))
        codes_by_reason: dict[Hashable, int] = {}
        for code, reasons in enumerate(reason_sets):
            if reasons:
                primary_reason = max(reasons, key=reason_counts.__getitem__)
                class_codes[code] = codes_by_reason.setdefault(primary_reason, code)
        return cls({code: reason for reason, code in codes_by_reason.items()}, class_codes)

    def __call__(self, e: np.ndarray) -> np.ndarray:
        return self.class_codes[e]


class ReasonMembership:
    """`matrix[e, i]` is True if explanation `e` contains `reasons[i]`. The last row is UNKNOWN."""

    def __init__(self, reason_sets: ReasonSets) -> None:
        self.reasons = list(dict.fromkeys(reason for reasons in reason_sets for reason in reasons))
        indices = {reason: index for index, reason in enumerate(self.reasons)}
        self.matrix = np.zeros((len(reason_sets) + 1, len(indices)), dtype=bool)
        for code, reasons in enumerate(reason_sets):
            self.matrix[code, [indices[reason] for reason in reasons]] = True
