"""Encodes free text as TF-IDF weights of word and character n-grams.

The n-grams are hashed, so a fitted encoder contains no string of the training rows.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from ted_bench.datasets.io.free_text import TOKEN_PATTERN

# Saved models depend on the tokens and the hash function, and on the next two constants.
BUCKET_COUNT = 2**20
# The length of a row's vector in each block of features. At 1, scikit-learn's default penalties
# are too strong for text.
BLOCK_NORM = 2.0
MAX_BLOCK_FEATURES = 2**16  # a solver's memory grows with the features times the YE classes
MIN_DOCUMENT_FREQUENCY = 2
BATCH_SIZE = 10_000


def index_tokens(rows: Sequence[Sequence[str]]) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return a matrix of each row's token counts, and the distinct tokens that are its columns."""
    codes, tokens = pd.factorize(np.fromiter(chain.from_iterable(rows), object))
    offsets = np.cumsum([0, *map(len, rows)])
    counts = sparse.csr_matrix(
        (np.ones(len(codes), np.float32), codes, offsets), (len(rows), len(tokens))
    )
    counts.sum_duplicates()
    return counts, tokens


def _hash_ngrams(documents: Sequence[object], **options: object) -> sparse.csr_matrix:
    if len(documents) == 0:
        return sparse.csr_matrix((0, BUCKET_COUNT), dtype=np.float32)
    return HashingVectorizer(
        n_features=BUCKET_COUNT,
        lowercase=False,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
        **options,
    ).transform(documents)


def _count_ngrams(texts: Sequence[str]) -> list[sparse.csr_matrix]:
    """Return the counts by bucket of word 1- and 2-grams, and of character 3- to 5-grams."""
    tokenize = re.compile(TOKEN_PATTERN).findall
    rows = [tokenize(unicodedata.normalize("NFKC", text).casefold()) for text in texts]
    token_counts, tokens = index_tokens(rows)
    return [
        _hash_ngrams(rows, tokenizer=list, token_pattern=None, ngram_range=(1, 2)),
        # Analyzing each distinct token once is several times faster than analyzing each text.
        token_counts @ _hash_ngrams(tokens.tolist(), analyzer="char_wb", ngram_range=(3, 5)),
    ]


@dataclass(frozen=True)
class NgramEncoder:
    """Each field has an array for the block of word n-grams, and one for that of characters."""

    buckets: tuple[np.ndarray, ...]  # those that are features
    inverse_frequencies: tuple[np.ndarray, ...]

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "NgramEncoder":
        frequencies = np.zeros((2, BUCKET_COUNT), np.int64)
        for batch in gen_batches(len(texts), BATCH_SIZE):
            for totals, counts in zip(frequencies, _count_ngrams(texts[batch]), strict=True):
                totals += np.bincount(counts.indices, minlength=BUCKET_COUNT)
        buckets, inverse_frequencies = [], []
        for totals in frequencies:
            # Bucket 0 is always retained, because estimators reject a matrix without columns.
            frequent = np.union1d(np.flatnonzero(totals >= MIN_DOCUMENT_FREQUENCY), 0)
            ranking = frequent[np.argsort(-totals[frequent], kind="stable")]
            buckets.append(np.sort(ranking[:MAX_BLOCK_FEATURES]).astype(np.int32))
            ratios = (1 + len(texts)) / (1 + totals[buckets[-1]])
            inverse_frequencies.append(1 + np.log(ratios, dtype=np.float32))
        return cls(tuple(buckets), tuple(inverse_frequencies))

    @property
    def feature_count(self) -> int:
        return sum(map(len, self.buckets))

    def encode(self, texts: Sequence[str]) -> sparse.csr_matrix:
        blocks = [BLOCK_NORM * normalize(block, copy=False) for block in self.weigh_ngrams(texts)]
        return sparse.hstack(blocks, format="csr")

    def weigh_ngrams(self, texts: Sequence[str]) -> list[sparse.csr_matrix]:
        """Return the TF-IDF blocks before normalization."""
        blocks = [c[:, b] for c, b in zip(_count_ngrams(texts), self.buckets, strict=True)]
        for block, factors in zip(blocks, self.inverse_frequencies, strict=True):
            block.data = (1 + np.log(block.data)) * factors[block.indices]
        return blocks
