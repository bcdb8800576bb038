"""Finds the words of a row's own text that weigh most for each of its reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import scale

from ted_bench.datasets.io.free_text import split_words
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.preprocessing.text_encoding import BATCH_SIZE, NgramEncoder, index_tokens
from ted_bench.learning.text_scores import fit_ridge

MAX_TRAINING_ROWS = 20_000
MAX_WORDS = 3
MIN_Z_SCORE = 3
MIN_RELATIVE_WEIGHT = 0.5  # of a listed word, relative to the heaviest word of its row


@dataclass(frozen=True)
class WordEvidence:
    """A linear model of each reason on the n-grams, whatever the classifier and the method."""

    encoders: Mapping[str, NgramEncoder]  # by column
    coefficients: list[np.ndarray]  # of each column, shaped (n-gram features, reasons)

    @classmethod
    def fit(cls, encoder: TableEncoder, X: sparse.csr_matrix, reason_mask: np.ndarray) -> Self:
        rows = np.random.default_rng(0).permutation(len(reason_mask))[:MAX_TRAINING_ROWS]
        ends = np.cumsum([item.feature_count for item in encoder.ngram_encoders.values()])
        ngrams = X[rows][:, encoder.text_columns][:, : ends[-1]]
        coefficients, _ = fit_ridge(ngrams, reason_mask[rows])
        if encoder.column_encoders:  # which may account for a reason on their own
            coefficients *= _find_predictable_reasons(ngrams, reason_mask[rows])
        return cls(encoder.ngram_encoders, np.split(coefficients, ends[:-1]))

    def find_words(self, table: Mapping[str, np.ndarray], reasons: np.ndarray) -> np.ndarray:
        """Return a text or None for each index in `reasons`, which is (rows, ranks), -1 padded."""
        evidence = np.full(reasons.shape, None)
        explained_rows = np.flatnonzero((reasons >= 0).any(axis=1))
        for rows in np.split(explained_rows, range(BATCH_SIZE, len(explained_rows), BATCH_SIZE)):
            counts, words, word_weights = self._weigh_words(table, rows)
            for rank, codes in enumerate(reasons[rows].T):
                row_codes = np.repeat(codes, np.diff(counts.indptr))
                weights = word_weights[counts.indices, row_codes] * (row_codes >= 0)
                for index, word_code in _select_heaviest(counts, weights):
                    previous, word = evidence[rows[index], rank], words[word_code]
                    evidence[rows[index], rank] = f"{previous}, {word}" if previous else word
        return evidence

    def _weigh_words(
        self, table: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
        """Return the word counts of `rows`, the words, and their weights for each reason."""
        counts, words, weights = [], [], []
        for (name, encoder), matrix in zip(self.encoders.items(), self.coefficients, strict=True):
            column_counts, column_words = index_tokens(list(map(split_words, table[name][rows])))
            counts.append(column_counts)
            words.append(column_words)
            weights.append(sparse.hstack(encoder.weigh_ngrams(column_words.tolist())) @ matrix)
        return sparse.hstack(counts, format="csr"), np.concatenate(words), np.vstack(weights)


def _find_predictable_reasons(X: sparse.csr_matrix, reason_mask: np.ndarray) -> np.ndarray:
    """Mark the reasons that correlate with their scores on a held-out half of the rows."""
    scores = X[1::2] @ fit_ridge(X[::2], reason_mask[::2])[0]
    products = scale(scores.astype(float)) * scale(reason_mask[1::2].astype(float))
    return products.sum(axis=0) > MIN_Z_SCORE * np.sqrt(len(scores))


def _select_heaviest(counts: sparse.csr_matrix, weights: np.ndarray) -> Iterator[tuple[int, int]]:
    """Return (row, column) pairs, heaviest first. `weights` aligns with `counts.data`."""
    rows = counts.nonzero()[0]
    order, first_indices = np.lexsort((-weights, rows)), counts.indptr[rows]
    weights = weights[order]
    is_listed = (np.arange(len(rows)) < first_indices + MAX_WORDS) & (
        weights > MIN_RELATIVE_WEIGHT * weights[first_indices].clip(0)
    )
    return zip(rows[is_listed], counts.indices[order][is_listed], strict=True)
