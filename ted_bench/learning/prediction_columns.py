"""The columns of a prediction table, shared by `TEDClassifier` and saved models."""

from collections.abc import Callable

import numpy as np

from ted_bench.learning.fitting import Features
from ted_bench.learning.methods.method import Method
from ted_bench.learning.model import TedModel


def build_prediction_columns(
    model: TedModel,
    X: Features,
    y: np.ndarray,
    proba: np.ndarray | None,
    labels: np.ndarray,
    label_names: tuple[str, ...],
    reason_count: int | None,
    unimputed_X: Features | None = None,
    find_words: Callable[[np.ndarray], np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """`y` holds the label to output and explain for each row, as an index into `labels`.

    `unimputed_X` is `X` with NaN where a number was imputed without an indicator. `find_words`
    maps reason indices to evidence from the rows' text, for where the method has none.
    """
    columns = {"label": labels[y]}
    if proba is not None:
        columns |= {f"probability/{name}": proba[:, code] for code, name in enumerate(label_names)}
    if not isinstance(method := model.predictor, Method) or reason_count == 0:
        return columns
    reason_count = reason_count or method.reason_count
    indices, reason_proba = model.rank_reasons(X, y, reason_count, unimputed_X)
    reasons = np.fromiter([*model.membership.reasons, None], dtype=object)
    evidence = method.describe_evidence(X if unimputed_X is None else unimputed_X, y, indices)
    if find_words:
        words = find_words(indices)
        evidence = words if evidence is None else np.where(evidence.astype(bool), evidence, words)
    arrays = {
        "": reasons[indices],
        "_probability": None if proba is None else reason_proba,
        "_evidence": evidence,
    }
    for rank in range(reason_count):
        for suffix, values in arrays.items():
            if values is not None:
                # The model may have fewer reasons than `reason_count`.
                padding = np.nan if values is reason_proba else None
                columns[f"reason_{rank + 1}{suffix}"] = (
                    values[:, rank] if rank < indices.shape[1] else np.full(len(y), padding)
                )
    return columns
