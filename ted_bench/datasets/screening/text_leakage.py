"""Detect free text that was written after the decision, and restates the label or the reason."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ted_bench.datasets.io.columns import casefold_name
from ted_bench.datasets.io.free_text import TOKEN_PATTERN, split_words
from ted_bench.datasets.screening import names
from ted_bench.datasets.screening.column import ExclusionReason, FactorizedColumn, Targets

# A name is restated if it occurs in most texts of its own rows, and in few of the others.
MIN_MATCHING_RATE, MAX_OTHER_RATE = 0.8, 0.2
MIN_ROWS = 5
MIN_RESTATED_FRACTION = 2 / 3
MAX_OUTCOME_ERROR_RATIO = 0.1  # Relative to the errors of predicting the majority label.
SUFFIX_PATTERN = r"(?<=\w{3})(?:ied|ial|ing|ion|ed|al|[esy])$"


def detect_text_leak(column: FactorizedColumn, targets: Targets) -> ExclusionReason | None:
    rows = targets.sample_rows[~column.missing_levels[column.codes[targets.sample_rows]]]
    texts, y = column.values.iloc[rows].map(casefold_name), targets.y[rows]
    if len(rows) < 4 * MIN_ROWS:
        return None
    # The most frequent label is often the default, which needs no mention.
    default_count = np.sum(y == np.bincount(targets.y).argmax())
    label_sets = [(targets.label_names[label],) for label in y]
    if _count_restated_rows(texts, label_sets) > MIN_RESTATED_FRACTION * (len(y) - default_count):
        return ExclusionReason.CONTAINS_LABEL
    if targets.e is not None:
        sets = [targets.reason_sets[code] if code >= 0 else () for code in targets.e[rows]]
        if _count_restated_rows(texts, sets) > MIN_RESTATED_FRACTION * sum(map(bool, sets)):
            return ExclusionReason.CONTAINS_REASON
    # In other words than the names, only the column's name tells a verdict from its cause.
    if names.has_token(column.name, names.POST_DECISION_TOKENS):
        is_test = np.arange(len(y)) % 3 == 0
        is_wrong = predict_by_words(texts, y, np.ones(len(y)), is_test) != y[is_test]
        if is_wrong.mean() < MAX_OUTCOME_ERROR_RATIO * (1 - np.bincount(y).max() / len(y)):
            return ExclusionReason.RESTATES_LABEL
    return None


def _count_restated_rows(texts: pd.Series, row_names: Sequence[tuple[str, ...]]) -> int:
    """Count the rows that have a name which the texts restate."""
    is_restated = np.zeros(len(texts), dtype=bool)
    for name in set().union(*row_names):
        is_matching = np.array([name in class_names for class_names in row_names])
        if MIN_ROWS <= is_matching.sum() <= len(texts) - MIN_ROWS:
            matches = _find_mentions(texts, name)
            if (
                matches[is_matching].mean() >= MIN_MATCHING_RATE
                and matches[~is_matching].mean() <= MAX_OTHER_RATE
            ):
                is_restated |= is_matching
    return int(is_restated.sum())


def _find_mentions(texts: pd.Series, name: str) -> np.ndarray:
    """Match the stems of all words of `name`, so that "denied" is a mention of "deny"."""
    stems = [re.sub(SUFFIX_PATTERN, "", word) for word in split_words(casefold_name(name))]
    matches = [texts.str.contains(stem, regex=False) for stem in stems or [casefold_name(name)]]
    return np.all(matches, axis=0)


def predict_by_words(
    texts: pd.Series, y: np.ndarray, weights: np.ndarray, is_test: np.ndarray
) -> np.ndarray:
    """Return the labels that naive Bayes, fitted on the other rows, predicts for `is_test`."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.naive_bayes import MultinomialNB

    X = HashingVectorizer(
        token_pattern=TOKEN_PATTERN, n_features=2**15, binary=True, norm=None, alternate_sign=False
    ).transform(texts)
    model = MultinomialNB(alpha=0.01).fit(
        X[~is_test], y[~is_test], (weights / weights.mean())[~is_test]
    )
    return model.predict(X[is_test])
