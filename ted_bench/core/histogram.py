"""A run's row counts by label and by YE class, and their schema in `ye_histogram.json`."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

RUN_FORMAT = 2  # the schema version of stored runs
# The columns of the count arrays, which are also JSON keys.
LABEL_COUNTS = ("train", "test", "predicted", "correct")
# `correct` requires the label and the explanation to match; `label_correct` only the label.
CLASS_COUNTS = (*LABEL_COUNTS, "label_correct")
REASON_COUNTS = ("test", "predicted", "correct")


def compute_share(part: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return `part / total`, with NaN where `total` is 0."""
    return np.divide(part, total, out=np.full(np.shape(part), np.nan), where=total > 0)


def compute_imbalance_ratio(counts: np.ndarray) -> float:
    return float(counts.max() / counts[counts > 0].min())


@dataclass(frozen=True, slots=True)
class SplitDesign:
    """The properties of a run's split that a statistical test over seeds depends on."""

    test_ratio: float  # test row count over training row count, before any subsampling
    # Index of the test block or held-out class; None if seeds are independent.
    # Seeds with equal indices count as one split.
    test_block_index: int | None = None
    group_count: int | None = None  # in the whole dataset; None unless the split is by group
    block_count: int | None = None  # disjoint test blocks; None unless they are adjacent rows


@dataclass(frozen=True, slots=True, eq=False)
class Histogram:
    ted: bool
    labels: tuple[str, ...]
    label_counts: np.ndarray  # (labels, LABEL_COUNTS)
    weight_share: np.ndarray  # (labels,)
    classes: tuple[tuple[str, str], ...]  # (label, explanation)
    class_counts: np.ndarray  # (classes, CLASS_COUNTS)
    design: SplitDesign
    held_out_class: tuple[str, str] | None = None
    reasons: tuple[str, ...] = ()  # single reasons; a row may have several
    reason_counts: np.ndarray = field(default_factory=lambda: np.empty((0, len(REASON_COUNTS))))

    def get_label_counts(self, column: str) -> np.ndarray:
        return self.label_counts[:, LABEL_COUNTS.index(column)]

    def get_class_counts(self, column: str) -> np.ndarray:
        return self.class_counts[:, CLASS_COUNTS.index(column)]

    def compute_label_shares(self, column: str) -> np.ndarray:
        return self.get_label_counts(column) / self.get_label_counts(column).sum()

    def count_training_classes(self, *, by_rank: bool = False) -> dict[tuple[str, str], int]:
        """Return the training row count of each class that has training rows.

        Derived explanations differ between splits, so `by_rank` names them by size instead.
        """
        all_counts = zip(self.classes, self.get_class_counts("train").tolist(), strict=True)
        counts = Counter({names: count for names, count in all_counts if count})
        if not by_rank:
            return dict(counts)
        ranks: Counter[str] = Counter()
        ranked_counts = {}
        for (label, _), count in counts.most_common():
            ranks[label] += 1
            ranked_counts[label, f"leaf of size rank {ranks[label]}"] = count
        return ranked_counts

    def compute_label_scores(self) -> dict[str, float]:
        """Return `recall/LABEL` and `precision/LABEL` wherever the denominator is not 0."""
        return {
            sys.intern(f"{metric}/{label}"): correct / total
            for metric, column in (("recall", "test"), ("precision", "predicted"))
            for label, correct, total in zip(
                self.labels,
                self.get_label_counts("correct").tolist(),
                self.get_label_counts(column).tolist(),
                strict=True,
            )
            if total
        }

    def to_json(self) -> dict[str, Any]:
        labels = zip(self.labels, self.label_counts.tolist(), self.weight_share, strict=True)
        classes = zip(self.classes, self.class_counts.tolist(), strict=True)
        reasons = zip(self.reasons, self.reason_counts.tolist(), strict=True)
        # Without TED no class is predicted.
        null_counts = {} if self.ted else {"predicted": None, "correct": None}
        return {
            "format": RUN_FORMAT,
            "ted": self.ted,
            "test_ratio": self.design.test_ratio,
            "turn": self.design.test_block_index,
            "groups": self.design.group_count,
            "blocks": self.design.block_count,
            "held_out": self.held_out_class,
            "labels": [
                {"label": label}
                | dict(zip(LABEL_COUNTS, counts, strict=True))
                | {"weight_share": weight_share}
                for label, counts, weight_share in labels
            ],
            "classes": [
                {"label": label, "explanation": explanation}
                | dict(zip(CLASS_COUNTS, counts, strict=True))
                | null_counts
                for (label, explanation), counts in classes
            ],
            "reasons": [
                {"reason": reason} | dict(zip(REASON_COUNTS, counts, strict=True))
                for reason, counts in reasons
            ],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Histogram":
        labels, classes, reasons = stored["labels"], stored["classes"], stored.get("reasons", [])
        return cls(
            ted=stored["ted"],
            labels=_intern_tuple(*(record["label"] for record in labels)),
            label_counts=_read_counts(labels, LABEL_COUNTS),
            weight_share=np.array([record["weight_share"] for record in labels]),
            classes=_intern_tuple(
                *(_intern_tuple(record["label"], record["explanation"]) for record in classes)
            ),
            class_counts=_read_counts(classes, CLASS_COUNTS),
            design=SplitDesign(
                stored["test_ratio"], stored.get("turn"), stored.get("groups"), stored.get("blocks")
            ),
            held_out_class=stored["held_out"] and tuple(stored["held_out"]),
            reasons=_intern_tuple(*(record["reason"] for record in reasons)),
            reason_counts=_read_counts(reasons, REASON_COUNTS),
        )


def _read_counts(records: list[dict[str, Any]], keys: tuple[str, ...]) -> np.ndarray:
    return np.array(
        [[record[key] or 0 for key in keys] for record in records], dtype=np.int32
    ).reshape(-1, len(keys))


@cache  # thousands of runs repeat the same names, and should share one object
def _intern_tuple(*items: Any) -> tuple[Any, ...]:
    return items
