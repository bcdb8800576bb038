"""Encodes a typed table as a numeric matrix, using statistics of the training rows only."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import gen_batches

from ted_bench.core.settings import Preprocessing
from ted_bench.datasets.embedding import Embedder
from ted_bench.datasets.io.cells import Cells, map_cells
from ted_bench.learning.kernel import round_to_grid
from ted_bench.learning.preprocessing.text_encoding import BATCH_SIZE, BLOCK_NORM, NgramEncoder

MAX_LEVELS = 64
TEXT_COST_IN_COLUMNS = 256  # about the number of n-grams in a short text
# Above MAX_LEVELS, a rarer level gets no indicator: it would cost time and add no information.
MIN_LEVEL_ROWS, MIN_LEVEL_FRACTION = 5, 0.001
# The indicator count, and then the precision, are reduced to limit the matrix to about 1 GB.
MAX_INDICATOR_ELEMENTS = 150_000_000

Table: TypeAlias = pd.DataFrame | Mapping[str, np.ndarray]


def _to_floats(column: Cells) -> np.ndarray:
    values = np.asarray(column)
    if values.dtype.kind == "M":  # dates become days since 1970
        return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return values.astype(np.float64, copy=False)


@dataclass(frozen=True)
class NumberEncoder:
    """Imputes missing values with the median, and adds a column that indicates them."""

    median: float
    mean: float
    standard_deviation: float
    has_missing_values: bool

    @classmethod
    def fit(cls, column: pd.Series, scale: bool) -> "NumberEncoder":
        values = _to_floats(column.dropna())
        if len(values) == 0:
            return cls(0.0, 0.0, np.inf, False)
        mean, standard_deviation = (values.mean(), values.std()) if scale else (0.0, 1.0)
        # Rounding errors give a constant such as 0.1 a standard deviation above 0.
        if standard_deviation <= 1e-14 * abs(mean):
            standard_deviation = 1.0
        return cls(float(np.median(values)), mean, standard_deviation, len(values) < len(column))

    def get_feature_names(self, name: str) -> list[str]:
        return [name, f"{name} is empty"] if self.has_missing_values else [name]

    def encode(self, column: Cells) -> Iterator[np.ndarray]:
        values = _to_floats(column)
        is_missing = np.isnan(values)
        yield (np.where(is_missing, self.median, values) - self.mean) / self.standard_deviation
        if self.has_missing_values:
            yield is_missing


@dataclass(frozen=True)
class CategoryEncoder:
    """One indicator per frequent level, plus the frequency rank if some levels have none."""

    levels: pd.Index  # in descending order of frequency
    indicator_count: int

    @classmethod
    def fit(cls, column: pd.Series, max_indicators: int) -> "CategoryEncoder":
        counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        levels = pd.Index(counts.index[counts > 0].tolist())
        min_rows = (
            max(MIN_LEVEL_ROWS, MIN_LEVEL_FRACTION * len(column)) if len(levels) > MAX_LEVELS else 1
        )
        return cls(levels, min(int((counts >= min_rows).sum()), max_indicators))

    def get_feature_names(self, name: str) -> list[str]:
        names = [f"{name} is {level}" for level in self.levels[: self.indicator_count]]
        return [*names, f"{name} rarity"] if len(self.levels) > self.indicator_count else names

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {level: rank for rank, level in enumerate(self.levels.tolist())}

    def encode(self, column: Cells) -> Iterator[np.ndarray]:
        ranks = map_cells(lambda level: self._ranks.get(level, -1), column, np.int64)
        yield from (ranks == rank for rank in range(self.indicator_count))
        if len(self.levels) > self.indicator_count:
            yield np.where(ranks < 0, 1.0, ranks / len(self.levels))


@dataclass(frozen=True)
class LegacyWordEncoder:
    """One indicator for each frequent word. Only models of earlier releases have it."""

    words: tuple[str, ...]

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name} is empty", *(f"{name} has {word}" for word in self.words)]

    def encode(self, column: Cells) -> Iterator[np.ndarray]:
        yield np.asarray(column == "")
        if self.words:
            vectorizer = CountVectorizer(vocabulary=self.words, binary=True)
            yield from vectorizer.transform(column.tolist()).astype(bool).T.toarray(order="C")


def _fit_column_encoder(
    column: pd.Series, max_indicators: int, scale: bool
) -> NumberEncoder | CategoryEncoder:
    if column.dtype == "category":
        return CategoryEncoder.fit(column, min(MAX_LEVELS, max_indicators))
    return NumberEncoder.fit(column, scale)


def estimate_encoded_width(column: pd.Series) -> int:
    if column.dtype == "category":
        return CategoryEncoder.fit(column, MAX_LEVELS).indicator_count
    return TEXT_COST_IN_COLUMNS if column.dtype == "str" else 1


class TableEncoder:
    """With text columns, the matrix is sparse, and their features follow `feature_names`."""

    ngram_encoders: Mapping[str, NgramEncoder] = MappingProxyType({})
    embedder: Embedder | None = None
    embedding_size = 0

    def __init__(
        self, train: pd.DataFrame, preprocessing: Preprocessing, embedder: Embedder | None = None
    ) -> None:
        texts = {name: column.tolist() for name, column in train.items() if column.dtype == "str"}
        self.ngram_encoders = {name: NgramEncoder.fit(texts[name]) for name in texts}
        if embedder and texts:
            self.embedder = embedder
            self.embedding_size = embedder.embed_texts(next(iter(texts.values()))[:1]).size
        category_count = sum(dtype == "category" for dtype in train.dtypes)
        max_indicators = MAX_INDICATOR_ELEMENTS // (len(train) * max(1, category_count))
        self.column_encoders = {
            name: _fit_column_encoder(column, max_indicators, preprocessing.scale)
            for name, column in train.items()
            if name not in texts
        }
        self.feature_names = [
            feature_name
            for name, encoder in self.column_encoders.items()
            for feature_name in encoder.get_feature_names(name)
        ]
        is_large = len(train) * len(self.feature_names) >= 20_000_000
        self.dtype = np.float32 if is_large or texts else np.float64
        self.snap_to_grid = preprocessing.snap_to_grid

    @property
    def text_columns(self) -> slice:
        """The n-grams of each text column in turn, and then the embedding of each."""
        counts = [item.feature_count + self.embedding_size for item in self.ngram_encoders.values()]
        return slice(len(self.feature_names), len(self.feature_names) + sum(counts))

    def transform(self, table: Table) -> np.ndarray | sparse.csr_matrix:
        X = self._encode_other_columns(table)
        if not self.ngram_encoders:
            return X
        texts, batches = {name: table[name].tolist() for name in self.ngram_encoders}, []
        for rows in gen_batches(len(X), BATCH_SIZE):
            blocks = [X[rows]]
            blocks += [item.encode(texts[name][rows]) for name, item in self.ngram_encoders.items()]
            if self.embedder:
                blocks += [BLOCK_NORM * self.embedder.embed_texts(t[rows]) for t in texts.values()]
            batches.append(sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr"))
        return sparse.vstack(batches, format="csr")

    def _encode_other_columns(self, table: Table) -> np.ndarray:
        row_count = len(table[next(iter(self.column_encoders or self.ngram_encoders))])
        X = np.empty((row_count, len(self.feature_names)), dtype=self.dtype)
        features = (
            values
            for name, encoder in self.column_encoders.items()
            for values in encoder.encode(table[name])
        )
        for index, values in enumerate(features):
            X[:, index] = values
        return round_to_grid(X) if self.snap_to_grid else X

    def restore_missing_values(self, X: np.ndarray, table: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return `X`, with NaN where `transform` imputed a number that has no indicator."""
        restored, index = X, 0
        for name, encoder in self.column_encoders.items():
            if isinstance(encoder, NumberEncoder) and not encoder.has_missing_values:
                is_missing = np.isnan(table[name])
                if np.count_nonzero(is_missing):
                    restored = X.copy() if restored is X else restored
                    with warnings.catch_warnings(action="ignore"):  # about sparse efficiency
                        restored[np.flatnonzero(is_missing), index] = np.nan
            index += self._widths[name]
        return restored

    @cached_property
    def _widths(self) -> dict[str, int]:
        return {name: len(e.get_feature_names(name)) for name, e in self.column_encoders.items()}
