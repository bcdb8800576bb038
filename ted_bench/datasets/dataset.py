"""The type that every dataset loader returns, and the validation of its arguments."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ted_bench.core.errors import UserError, check_integer
from ted_bench.core.hashing import compute_digest
from ted_bench.core.pairs import UNKNOWN, encode_pairs
from ted_bench.core.settings import ExplanationOrigin
from ted_bench.core.text import format_count, format_list
from ted_bench.datasets.embedding import Embedder
from ted_bench.datasets.io.cells import convert_objects, convert_to_text, format_cell
from ted_bench.datasets.io.column_format import ColumnFormat, ColumnKind
from ted_bench.datasets.io.columns import normalize_name
from ted_bench.datasets.io.free_text import is_free_text
from ted_bench.datasets.io.row_parser import RowParser
from ted_bench.datasets.tabular import reasons
from ted_bench.datasets.tabular.rows import (
    encode_groups,
    encode_labels,
    find_class_values,
    rank_times,
)

ROW_FIELDS = ("features", "y", "e", "groups", "times", "duplicate_groups", "row_numbers")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with a label, and usually an explanation, for each row.

    `features` may be any DataFrame or 2-D array. `y` and `e` may be indices into their names, or
    the values themselves, which need no names; a row's `e` may be a list of reasons. `groups` may
    be any values, and `times` any values with an unambiguous order. The constructor converts each
    argument to the type that its field describes.
    """

    features: pd.DataFrame  # Numeric, categorical, date and text columns.
    y: np.ndarray  # int64 indices into `label_names`.
    label_names: tuple[str, ...] = ()
    # int64 indices into `explanation_names`. None: derive them from each split's training rows.
    e: np.ndarray | None = None
    explanation_names: tuple[str, ...] = ()
    max_leaves: int | None = None  # Of the tree that derives the explanations.
    leaked: bool = False  # The explanations were computed from data that includes the test rows.
    groups: np.ndarray | None = None  # Each row's group code, from 0.
    times: np.ndarray | None = None  # Each row's dense chronological rank. None: the row order.
    # Codes from 0 that duplicate rows share. None if there are no duplicates.
    duplicate_groups: np.ndarray | None = None
    # The zero or more reasons of each explanation. The default is the explanation's name.
    reason_sets: tuple[tuple[str, ...], ...] = ()
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # What loading dropped or inferred, and how to override it.
    excluded_columns: Mapping[str, str] = field(default_factory=dict)  # Exclusion reason by name.
    # The value that a logged model returns for a class name: 1 or True, not "1" or "True".
    label_values: Mapping[str, object] = field(default_factory=dict)
    explanation_values: Mapping[str, object] = field(default_factory=dict)
    group_candidates: pd.DataFrame | None = None  # Raw excluded columns that may identify groups.
    row_numbers: np.ndarray | None = None  # 1-based, in the source table. None: 1, 2, 3 and so on.
    dropped_rows: Mapping[str, int] = field(default_factory=dict)  # Row count by cause.
    embedder: Embedder | None = None  # It adds sentence embeddings to each text column's n-grams.

    def __post_init__(self) -> None:
        _check_consistent_rows(self._get_row_fields())
        features, formats = _convert_features(self.features, self.formats)
        # The dataclass is frozen, so the converted fields go directly into its __dict__.
        vars(self).update(features=features, formats=formats, notes=tuple(self.notes))
        vars(self).update(self._encode_labels())
        vars(self).update(self._encode_explanations())
        for name in ("groups", "duplicate_groups", "times"):
            if getattr(self, name) is not None:
                encode = rank_times if name == "times" else encode_groups
                vars(self)[name] = encode(_convert_to_series(getattr(self, name), name))
        if self.groups is not None and self.groups.max() == 0:
            raise UserError("All rows are in one group. Use another dataset.group, or no groups.")
        if self.max_leaves is not None:
            check_integer("max_leaves", self.max_leaves, 2)

    def _get_row_fields(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ROW_FIELDS
            if name in ("features", "y") or getattr(self, name) is not None
        }

    def _encode_labels(self) -> dict[str, object]:
        column = _convert_to_series(self.y, "y")
        if names := _normalize_class_names(self.label_names, "label_names"):
            y = _encode_classes(column, names, allow_missing=False)
            return {"y": y, "label_names": names}
        if (convert_to_text(column) == "").any():
            raise UserError("Dataset: y has missing values. Drop the rows that have no label.")
        y, names = encode_labels(column, "keep")
        return {
            "y": y,
            "label_names": names,
            "label_values": find_class_values(column, y, names, from_text=False),
        }

    def _encode_explanations(self) -> dict[str, object]:
        if self.e is None:
            return {"explanation_names": (), "reason_sets": (), "explanation_values": {}}
        names = _normalize_class_names(self.explanation_names, "explanation_names")
        if not names:
            table = self.e if isinstance(self.e, pd.DataFrame) else _convert_to_series(self.e, "e")
            encoded = reasons.encode_explanations(pd.DataFrame(table), self.y)
            return {
                "e": encoded.codes,
                "explanation_names": encoded.names,
                "reason_sets": encoded.reason_sets,
                "explanation_values": encoded.values,
            }
        e = _encode_classes(_convert_to_series(self.e, "e"), names, allow_missing=True)
        if (e == UNKNOWN).all():
            raise UserError("Dataset: no row of e has an explanation. To derive them, omit e.")
        sets = self.reason_sets or reasons.build_singleton_sets(names, self.y, e)
        if len(sets) != len(names) or any(isinstance(reason_set, str) for reason_set in sets):
            raise UserError("Dataset: reason_sets must have one tuple for each explanation name.")
        return {"e": e, "explanation_names": names, "reason_sets": tuple(map(tuple, sets))}

    @property
    def origin(self) -> ExplanationOrigin:
        if self.e is None:
            return ExplanationOrigin.DERIVED
        return ExplanationOrigin.LEAKED if self.leaked else ExplanationOrigin.GIVEN

    @property
    def is_partly_annotated(self) -> bool:
        return self.e is not None and UNKNOWN in self.e

    @property
    def duplicate_count(self) -> int:
        groups = self.duplicate_groups
        return 0 if groups is None else len(groups) - int(groups.max()) - 1

    @property
    def pair_codes(self) -> np.ndarray:
        """The code of each row's YE class, or its label if the explanations are to be derived."""
        return self.y if self.e is None else encode_pairs(self.y, self.e)

    @property
    def text_columns(self) -> list[str]:
        return [name for name, item in self.formats.items() if item.kind is ColumnKind.TEXT]

    @property
    def has_only_text(self) -> bool:
        return len(self.text_columns) == len(self.formats)

    @cached_property
    def row_parser(self) -> RowParser:
        return RowParser.from_features(self.features, self.formats)

    def take_rows(self, rows: np.ndarray) -> Self:
        fields = {name: value.take(rows, axis=0) for name, value in self._get_row_fields().items()}
        fields["row_numbers"] = self.get_row_numbers(rows)
        if self.group_candidates is not None:
            fields["group_candidates"] = self.group_candidates.iloc[rows]
        return replace(self, **fields)

    def get_row_numbers(self, rows: np.ndarray) -> np.ndarray:
        return rows + 1 if self.row_numbers is None else self.row_numbers[rows]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, independent of the source's path and file format."""
        row_hashes = pd.util.hash_pandas_object(self.features, index=False).to_numpy()
        array_hashes = [
            None if array is None else hashlib.sha256(array.astype("<i8").tobytes()).hexdigest()
            for array in (
                row_hashes,
                self.y,
                self.e,
                self.groups,
                self.times,
                self.duplicate_groups,
            )
        ]
        names = (list(self.features), self.label_names, self.explanation_names, self.reason_sets)
        dtypes = [
            (dtype.categories.tolist(), dtype.ordered) if dtype == "category" else str(dtype)
            for dtype in self.features.dtypes
        ]
        if self.embedder:
            dtypes.append(self.embedder.model_name)
        return compute_digest(array_hashes, names, dtypes, self.max_leaves, self.origin)


def _check_consistent_rows(arguments: Mapping[str, object]) -> None:
    lengths = {}
    for name, value in arguments.items():
        shape = (len(value),) if isinstance(value, Sequence) else getattr(value, "shape", ())
        if not shape:
            raise UserError(f"Dataset: {name} is a {type(value).__name__}. Pass one value per row.")
        lengths[name] = shape[0]
    if len(set(lengths.values())) > 1 or not lengths["features"]:
        counts = format_list(f"{name} has {format_count(n, 'row')}" for name, n in lengths.items())
        raise UserError(f"Dataset: {counts}. Pass the same rows in each, and at least one.")
    indexes = {n: v.index for n, v in arguments.items() if isinstance(v, pd.Series | pd.DataFrame)}
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        if not index.equals(indexes[first]):
            raise UserError(
                f"Dataset: {name} and {first} have different indexes, so their rows may not match. "
                f"Align them with {name}.loc[{first}.index], or pass {name}.to_numpy()."
            )


def _convert_features(
    features: pd.DataFrame | ArrayLike, formats: Mapping[str, ColumnFormat]
) -> tuple[pd.DataFrame, dict[str, ColumnFormat]]:
    """Return typed features and their formats. A column that matches its format is not copied."""
    if not isinstance(features, pd.DataFrame):
        if hasattr(features, "toarray") or np.ndim(features) != 2:
            raise UserError("Dataset: features must be a DataFrame, or a dense 2-D array.")
        features = pd.DataFrame(features)
    names = [normalize_name(name) for name in features]
    if list(features) == list(range(len(names))):
        names = [str(index + 1) for index in features]
    if not names or len(set(names)) < len(names):
        raise UserError("Dataset: features must have at least one column, and unique column names.")
    features = features.set_axis(names, axis=1).reset_index(drop=True)
    formats = dict(formats)
    for name in names:
        if name not in formats or formats[name].kind is not _get_kind(features[name]):
            features[name], formats[name] = _convert_column(convert_objects(features[name]))
    return features, {name: formats[name] for name in names}


def _get_kind(column: pd.Series) -> ColumnKind | None:
    """Return the kind of a column as `ColumnFormat.convert_column` returns it, or else None."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return (
            ColumnKind.CATEGORY
            if isinstance(dtype.categories.dtype, pd.StringDtype) and not column.hasnans
            else None
        )
    if isinstance(dtype, pd.StringDtype):
        return None if column.hasnans else ColumnKind.TEXT
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return None if np.isinf(column.to_numpy()).any() else ColumnKind.NUMBER
    return ColumnKind.DATE if dtype == "datetime64[us]" else None


def _convert_column(column: pd.Series) -> tuple[pd.Series, ColumnFormat]:
    if _get_kind(column) is ColumnKind.NUMBER:
        return column, ColumnFormat()
    if column.dtype.kind in "iufmM":
        column_format = ColumnFormat(
            kind=ColumnKind.DATE if column.dtype.kind == "M" else ColumnKind.NUMBER,
            is_time_of_day=column.dtype.kind == "m",
        )
        return column_format.convert_column(column), column_format
    if is_free_text(column):
        return convert_to_text(column), ColumnFormat(ColumnKind.TEXT)
    is_boolean = set(convert_to_text(column).unique()) <= {"True", "False", ""}
    column_format = ColumnFormat(ColumnKind.CATEGORY, keep_case=not is_boolean)
    converted = column_format.convert_column(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        # An estimator may depend on the order of the categories. The missing value is appended.
        names = map(column_format.format_category, column.cat.categories)
        categories = pd.Index([*names, *converted.cat.categories], dtype="str").unique()
        converted = converted.cat.set_categories(categories, ordered=column.cat.ordered)
    return converted, column_format


def _convert_to_series(values: ArrayLike, argument: str) -> pd.Series:
    if isinstance(values, pd.DataFrame | np.ndarray) and values.ndim > 1:
        if values.shape[1:] != (1,):
            raise UserError(f"Dataset: {argument} has shape {values.shape}. Pass one column.")
        values = pd.DataFrame(values).iloc[:, 0]
    return pd.Series(values, name=argument, copy=False).reset_index(drop=True)


def _normalize_class_names(names: Sequence[object], argument: str) -> tuple[str, ...]:
    texts = tuple(normalize_name(format_cell(name)) for name in names)
    if isinstance(names, str) or len(set(texts)) < len(texts):
        raise UserError(f"Dataset: {argument} must be a list of unique names.")
    return texts


def _encode_classes(
    column: pd.Series, names: tuple[str, ...], *, allow_missing: bool
) -> np.ndarray:
    """Return each row's index into `names`, or UNKNOWN. `column` contains indices or names."""
    column = convert_objects(column.astype(object) if column.dtype == "category" else column)
    if column.dtype.kind in "iufb":
        values = column if column.dtype == np.int64 else column.astype("float64").fillna(UNKNOWN)
        codes = values.to_numpy(dtype=np.int64)
        is_integer = (codes == values).all()
        if (
            is_integer
            and (UNKNOWN if allow_missing else 0) <= codes.min()
            and codes.max() < len(names)
        ):
            return codes
        # Indices may be 1-based if all of them occur, and they are not the names themselves.
        is_known = (codes != UNKNOWN) | (not allow_missing)
        distinct = np.unique(codes[is_known]).tolist()
        is_one_based = is_integer and distinct == list(range(1, len(names) + 1))
        if is_one_based and not set(map(str, distinct)) <= set(names):
            return np.where(is_known, codes - 1, UNKNOWN)
    text_codes, texts = pd.factorize(convert_to_text(column))
    indices = pd.Index(names).get_indexer([normalize_name(text) for text in texts])
    if invalid := [text for text in texts[indices < 0] if text or not allow_missing]:
        # Prefer to report a value that is not a valid index either.
        value = min(invalid, key=set(map(str, range(len(names)))).__contains__)
        raise UserError(
            f"Dataset: {column.name} has {repr(value) if value else 'a missing value'}, which is "
            f"neither one of its {format_count(len(names), 'name')} nor a 0-based index into them. "
            "Correct it, or pass no names."
        )
    return indices[text_codes].astype(np.int64)
