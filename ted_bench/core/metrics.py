"""The key and the definition of each metric."""

import math
from dataclasses import dataclass
from enum import Enum, auto

AUC = "label_auc"
AVERAGE_PRECISION = "label_average_precision"
LOG_LOSS = "label_log_loss"
ACCURACY = "label_accuracy"
BALANCED_ACCURACY = "label_balanced_accuracy"
ACCURACY_MATCHED = "label_accuracy_matched"
BALANCED_MATCHED = "label_balanced_accuracy_matched"
ACCURACY_SHIFT = "label_accuracy_shift"
BALANCED_SHIFT = "label_balanced_accuracy_shift"
ACCURACY_RESIDUAL = "label_accuracy_residual"
BALANCED_RESIDUAL = "label_balanced_accuracy_residual"
UNSEEN_LABEL_RECALL = "unseen_label_recall"
RECALL, PRECISION = "recall", "precision"  # per label, with keys such as `recall/LABEL`
REASON_ACCURACY = "reason_accuracy"
REASON_RECALL, REASON_PRECISION = "reason_recall", "reason_precision"
EXPLANATION_ACCURACY = "explanation_accuracy"
EXPLANATION_BALANCED = "explanation_balanced_accuracy"
REASON_RECALL_GIVEN_LABEL = "reason_recall_given_label"
MERGED_ACCURACY = "explanation_accuracy_merged"
JOINT_ACCURACY = "joint_accuracy"
CHANCE_ACCURACY = "chance_label_accuracy"
EXPLANATION_MAJORITY = "explanation_majority_accuracy"
REASON_MAJORITY = "reason_majority_accuracy"
Y_IMBALANCE, YE_IMBALANCE = "y_imbalance", "ye_imbalance"


class MetricSubject(Enum):
    LABELS = auto()
    EXPLANATIONS = auto()
    CUSTOM = auto()  # a user's metric, of labels or of explanations
    CONTEXT = auto()  # describes the data or a baseline, and is never compared


@dataclass(frozen=True)
class MetricDefinition:
    title: str
    subject: MetricSubject
    higher_is_better: bool = True
    is_share: bool = True  # in [0, 1], and displayed as a percentage
    value_range: float = 1.0  # the maximum possible value minus the minimum


@dataclass(frozen=True)
class CustomMetric:
    """A user's metric, as stored with each run."""

    name: str
    version: str
    higher_is_better: bool = True

    @property
    def definition(self) -> MetricDefinition:
        return MetricDefinition(
            self.name,
            MetricSubject.CUSTOM,
            self.higher_is_better,
            is_share=False,
            value_range=math.inf,
        )


METRICS = {
    AUC: MetricDefinition("AUC", MetricSubject.LABELS),
    AVERAGE_PRECISION: MetricDefinition("average precision", MetricSubject.LABELS),
    LOG_LOSS: MetricDefinition(
        "log loss",
        MetricSubject.LABELS,
        higher_is_better=False,
        is_share=False,
        value_range=-math.log(math.ulp(1.0)),
    ),
    ACCURACY: MetricDefinition("accuracy", MetricSubject.LABELS),
    ACCURACY_SHIFT: MetricDefinition("accuracy from the moved threshold", MetricSubject.LABELS),
    ACCURACY_MATCHED: MetricDefinition("matched accuracy", MetricSubject.LABELS),
    ACCURACY_RESIDUAL: MetricDefinition("residual accuracy", MetricSubject.LABELS),
    BALANCED_ACCURACY: MetricDefinition("balanced accuracy", MetricSubject.LABELS),
    BALANCED_SHIFT: MetricDefinition(
        "balanced accuracy from the moved threshold", MetricSubject.LABELS
    ),
    BALANCED_MATCHED: MetricDefinition("matched balanced accuracy", MetricSubject.LABELS),
    BALANCED_RESIDUAL: MetricDefinition("residual balanced accuracy", MetricSubject.LABELS),
    UNSEEN_LABEL_RECALL: MetricDefinition("recall on the held-out class", MetricSubject.LABELS),
    RECALL: MetricDefinition("recall", MetricSubject.LABELS),
    PRECISION: MetricDefinition("precision", MetricSubject.LABELS),
    REASON_ACCURACY: MetricDefinition(
        "reasons right, of rows that have one", MetricSubject.EXPLANATIONS
    ),
    REASON_RECALL: MetricDefinition("recall of single reasons", MetricSubject.EXPLANATIONS),
    REASON_PRECISION: MetricDefinition("precision of single reasons", MetricSubject.EXPLANATIONS),
    REASON_RECALL_GIVEN_LABEL: MetricDefinition(
        "mean recall of the reasons, given the true label", MetricSubject.EXPLANATIONS
    ),
    EXPLANATION_ACCURACY: MetricDefinition("explanation accuracy", MetricSubject.EXPLANATIONS),
    EXPLANATION_BALANCED: MetricDefinition(
        "balanced explanation accuracy", MetricSubject.EXPLANATIONS
    ),
    JOINT_ACCURACY: MetricDefinition(
        "label and explanation both right", MetricSubject.EXPLANATIONS
    ),
    MERGED_ACCURACY: MetricDefinition(
        "explanation accuracy, with 'other' credited", MetricSubject.CONTEXT
    ),
    CHANCE_ACCURACY: MetricDefinition("chance accuracy", MetricSubject.CONTEXT),
    EXPLANATION_MAJORITY: MetricDefinition(
        "the commonest explanation's accuracy", MetricSubject.CONTEXT
    ),
    REASON_MAJORITY: MetricDefinition("the commonest reason's accuracy", MetricSubject.CONTEXT),
    Y_IMBALANCE: MetricDefinition(
        "largest label over smallest", MetricSubject.CONTEXT, is_share=False, value_range=math.inf
    ),
    YE_IMBALANCE: MetricDefinition(
        "largest YE class over smallest",
        MetricSubject.CONTEXT,
        is_share=False,
        value_range=math.inf,
    ),
}
# The two components of each threshold-dependent metric: threshold shift, and matched score.
DECOMPOSITIONS = {
    ACCURACY: (ACCURACY_SHIFT, ACCURACY_MATCHED),
    BALANCED_ACCURACY: (BALANCED_SHIFT, BALANCED_MATCHED),
}
# The change that remains once TED's threshold is moved back to the label counts of its baseline.
RESIDUALS = {ACCURACY: ACCURACY_RESIDUAL, BALANCED_ACCURACY: BALANCED_RESIDUAL}


def build_label_key(metric: str, label: str) -> str:
    return f"{metric}/{label}"


def split_key(key: str) -> tuple[str, str | None]:
    """Split `metric/label` into its parts. The label is None for a key without one."""
    metric, separator, label = key.partition("/")
    return metric, label if separator else None
