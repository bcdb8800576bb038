"""The columns of the user's table in their original units, read from a classifier's features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ted_bench.core.errors import UserError
from ted_bench.datasets.io.column_format import ColumnFormat, ColumnKind
from ted_bench.learning.fitting import Features
from ted_bench.learning.kernel import GRID_STEPS_PER_UNIT
from ted_bench.learning.preprocessing.encoding import CategoryEncoder, NumberEncoder, TableEncoder

MAX_LEVELS = 62  # the most frequent categories of a column, which rules can name
MAX_CODE_VALUES = 7  # a numeric column with no more distinct values may be a code


@dataclass(frozen=True, eq=False)
class Column:
    """Reads as floats: a number, days since 1970, or an index into `levels`.

    A missing number is NaN, and a category outside `levels` is `len(levels)`.
    """

    name: str
    index: int  # of its first feature in X
    format: ColumnFormat
    levels: tuple[object, ...] = ()  # of a category or a numeric code
    encoder: NumberEncoder | CategoryEncoder | None = None
    decimals: int = 0  # the decimal places that survive encoding and decoding

    def read_values(self, X: Features) -> np.ndarray:
        if isinstance(self.encoder, CategoryEncoder):
            indicators = self._read_features(X, len(self.levels))
            codes = np.where(indicators.any(axis=1), indicators.argmax(axis=1), -1)
        else:
            values = self._decode_numbers(X, self.encoder) if self.encoder else self._read_raw(X)
            if not self.levels:
                return values
            codes = pd.Index(self.levels).get_indexer(values)
        return np.where(codes < 0, len(self.levels), codes).astype(np.float64)

    def _read_features(self, X: np.ndarray | sparse.csr_matrix, count: int) -> np.ndarray:
        features = X[:, self.index : self.index + count]
        return features if isinstance(features, np.ndarray) else features.toarray()

    def _decode_numbers(self, X: Features, encoder: NumberEncoder) -> np.ndarray:
        features = self._read_features(X, 2)
        values = features[:, 0].astype(np.float64) * encoder.standard_deviation + encoder.mean
        if encoder.has_missing_values:
            values[features[:, 1] > 0.5] = np.nan
        return values.round(self.decimals) + 0.0  # which turns -0.0 into 0.0

    def _read_raw(self, X: Features) -> np.ndarray:
        column = pd.DataFrame(X, copy=False).iloc[:, self.index]
        if self.format.kind is ColumnKind.CATEGORY:
            return _to_categories(column).to_numpy()
        if self.format.kind is ColumnKind.DATE:
            elapsed = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
            column = elapsed / pd.Timedelta(days=1)
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)


def _to_categories(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "")


def find_columns(
    X: Features, encoder: TableEncoder | None, formats: Mapping[str, ColumnFormat]
) -> list[Column]:
    """Return the columns of `X` that rules can use, which excludes text."""
    if not encoder and (sparse.issparse(X) or np.ndim(X) != 2):
        raise UserError(
            "method=rules needs X as a DataFrame or a dense 2-D array. "
            "For sparse features or raw text, use method=blend."
        )
    columns = _find_encoded_columns(encoder, formats) if encoder else _find_raw_columns(X, formats)
    return [view for column in columns for view in _list_views(column, X)]


def _list_views(column: Column, X: Features) -> list[Column]:
    """A numeric column with few values is also a category, and a flag is only a category."""
    if column.format.kind is not ColumnKind.NUMBER:
        return [column]
    values = pd.unique(column.read_values(X))
    levels = np.sort(values[~np.isnan(values)])
    if len(levels) > MAX_CODE_VALUES or len(levels) < 2:
        return [column]
    category = replace(column, levels=tuple(levels.tolist()))
    return [category] if category.levels == (0, 1) else [column, category]


def _find_encoded_columns(
    encoder: TableEncoder, formats: Mapping[str, ColumnFormat]
) -> Iterator[Column]:
    # The largest rounding error of a feature, in standard deviations.
    error = 1 / GRID_STEPS_PER_UNIT if encoder.snap_to_grid else 16 * np.finfo(encoder.dtype).eps
    index = 0
    for name, item in encoder.column_encoders.items():
        if isinstance(item, CategoryEncoder) and item.indicator_count:
            levels = tuple(item.levels[: min(item.indicator_count, MAX_LEVELS)])
            yield Column(name, index, formats[name], levels, item)
        elif isinstance(item, NumberEncoder) and np.isfinite(item.standard_deviation):
            scale = max(item.standard_deviation, abs(item.median - item.mean))
            resolution = max(error * scale, 1e-12 * (scale + abs(item.mean)))
            yield Column(name, index, formats[name], (), item, int(np.floor(-np.log10(resolution))))
        index += len(item.get_feature_names(name))


def _find_raw_columns(X: Features, formats: Mapping[str, ColumnFormat]) -> Iterator[Column]:
    for index, (key, values) in enumerate(pd.DataFrame(X, copy=False).infer_objects().items()):
        name = key if isinstance(key, str) else f"x{key}"
        if values.dtype.kind in "iufM":
            kind = ColumnKind.DATE if values.dtype.kind == "M" else ColumnKind.NUMBER
            yield Column(name, index, formats.get(name, ColumnFormat(kind)))
            continue
        column_format = formats.get(name, ColumnFormat(ColumnKind.CATEGORY))
        counts = _to_categories(values).value_counts()
        levels = tuple(counts.index[counts > 1][:MAX_LEVELS])
        if levels and column_format.kind is ColumnKind.CATEGORY:
            yield Column(name, index, column_format, levels)
