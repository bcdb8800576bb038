"""Parse new rows with the column formats of a model's training rows.

Every route to a prediction passes through `RowParser.parse_table`. Saved models store `RowParser`:
see models/schema.py.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ted_bench.core.errors import UserError
from ted_bench.core.hashing import compute_digest
from ted_bench.core.text import format_list
from ted_bench.datasets.io.category_matching import CategoryMatcher
from ted_bench.datasets.io.cells import MAX_LOOP_ROWS, Cells, map_cells
from ted_bench.datasets.io.column_format import CellError, ColumnFormat
from ted_bench.datasets.io.columns import (
    DUPLICATE_SUFFIX,
    build_unique_names,
    casefold_name,
    find_column,
)
from ted_bench.datasets.io.number_parsing import DECIMAL_MARKS
from ted_bench.datasets.io.summary_rows import find_summary_rows

Rows: TypeAlias = pd.DataFrame | np.ndarray | Mapping[str, object] | Sequence[object]


@dataclass(frozen=True)
class ParsedTable:
    features: dict[str, np.ndarray]  # Floats, datetimes or strings, by column name.
    is_summary: np.ndarray  # A total, a note or a repeated header. Its features are missing.
    index: pd.Index


@dataclass(frozen=True, eq=False)
class RowParser:
    formats: Mapping[str, ColumnFormat]
    category_dtypes: Mapping[str, pd.CategoricalDtype]
    # By column: each alias and its category. Only earlier releases stored these.
    aliases: Mapping[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def from_features(cls, features: pd.DataFrame, formats: Mapping[str, ColumnFormat]) -> Self:
        dtypes = {name: dtype for name, dtype in features.dtypes.items() if dtype == "category"}
        return cls(dict(formats), dtypes)

    @cached_property
    def columns(self) -> list[str]:
        """The input columns that the features come from."""
        return list(dict.fromkeys(f.source_column or name for name, f in self.formats.items()))

    @property
    def digest(self) -> str:
        """A hash that is equal for parsers that convert the same text to the same values."""
        return compute_digest([(name, asdict(self.formats[name])) for name in self.formats])

    def override_formats(self, decimal: str | None, day_first: bool | None) -> Self:
        """Return a parser for rows whose conventions the user declares. None: as in training."""
        changes: dict = {}
        if decimal is not None:
            if (mark := DECIMAL_MARKS.get(decimal, decimal)) not in DECIMAL_MARKS.values():
                raise UserError(f"decimal={decimal!r} is not valid. Choose from: point, comma.")
            changes |= {"decimal_mark": mark, "is_mark_declared": True}
        if day_first is not None:
            changes |= {"day_first": day_first, "short_year_separators": "-/."}
        if not changes:
            return self
        return replace(self, formats={n: replace(f, **changes) for n, f in self.formats.items()})

    def parse_rows(self, rows: Rows) -> pd.DataFrame:
        """Return the features in the dtypes of the training rows, with the index of `rows`."""
        table = self.parse_table(rows)
        return self.build_frame(table.features).set_axis(table.index)

    def parse_table(self, rows: Rows, first_row_number: int = 1) -> ParsedTable:
        """`rows` has the columns by name, among any others, or is an array of exactly those.

        An error message numbers the rows from `first_row_number`.
        """
        table = _convert_to_frame(rows)
        if len(table) == 0 and table.shape[1] == 0:
            table = pd.DataFrame(columns=self.columns)
        has_header = all(item.has_header for item in self.formats.values())
        indices = _find_indices(tuple(table.columns.tolist()), tuple(self.columns), has_header)
        columns: list[Cells] = (
            list(table.to_numpy(object).T)
            if len(table) <= MAX_LOOP_ROWS
            else [column for _, column in table.items()]
        )
        is_summary = find_summary_rows(columns, indices, self._is_known_value, self.category_dtypes)
        has_summary = is_summary.any()
        features = {}
        for name, column_format in self.formats.items():
            source_name = column_format.source_column or name
            values = columns[indices[source_name]]
            if has_summary:
                values = pd.Series(values, dtype=object).mask(is_summary)
            try:
                features[name] = self._convert_cells(name, values)
            except CellError as error:
                row_numbers = np.arange(len(table)) + first_row_number
                raise error.locate(source_name, values, row_numbers) from None
        return ParsedTable(features, is_summary, table.index)

    def build_frame(self, features: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """Known categories get their training codes, and new ones get later codes."""
        columns = {}
        for name, values in features.items():
            columns[name] = pd.array(values, "str") if values.dtype == object else values
            if dtype := self.category_dtypes.get(name):
                categories = dtype.categories.append(pd.Index(columns[name]).unique()).unique()
                columns[name] = pd.Categorical(columns[name], categories, dtype.ordered)
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def _matchers(self) -> dict[str, CategoryMatcher]:
        return {
            name: CategoryMatcher(
                self.formats[name], dtype.categories.tolist(), self.aliases.get(name, {})
            )
            for name, dtype in self.category_dtypes.items()
        }

    def _convert_cells(self, name: str, values: Cells) -> np.ndarray:
        if matcher := self._matchers.get(name):
            return map_cells(matcher.match_cell, values, object)
        return self.formats[name].convert_cells(values)

    def _is_known_value(self, name: str, text: str) -> bool:
        """Return whether `text` is valid in column `name`, and is not a new category."""
        if name not in self.formats:
            return True
        try:
            (value,) = self._convert_cells(name, np.array([text], object))
        except CellError:
            return False
        return name not in self.category_dtypes or value in self.category_dtypes[name].categories


def _convert_to_frame(rows: Rows) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        levels = [name for name in rows.index.names if name and name not in rows.columns]
        return rows.reset_index(levels).set_axis(rows.index) if levels else rows
    if isinstance(rows, Mapping | pd.Series) and not any(is_list_like(v) for _, v in rows.items()):
        rows = [dict(rows)]
    try:
        # With an inferred dtype, a missing value would turn its neighbours' integers into floats.
        return pd.DataFrame(rows, dtype=None if isinstance(rows, np.ndarray) else object)
    except ValueError as error:
        raise UserError(
            f"The rows are not a table ({error}). Pass a DataFrame or a list of dicts, "
            "or call predict_file with a path."
        ) from None


@lru_cache(maxsize=64)
def _find_indices(
    raw_names: tuple[object, ...], required_names: tuple[str, ...], has_header: bool
) -> dict[str, int]:
    """Return the index in `raw_names` of each required column."""
    names = build_unique_names(raw_names)
    if raw_names == tuple(range(len(names))):
        if has_header and set(required_names) <= set(names):
            return {name: int(name) for name in required_names}
        if len(names) == len(required_names):
            return {name: index for index, name in enumerate(required_names)}
        if not has_header:
            names = [str(index + 1) for index in range(len(names))]
    keys = set(map(casefold_name, names))
    if missing := [name for name in required_names if casefold_name(name) not in keys]:
        raise UserError(
            f"The input lacks columns that the model needs: {format_list(missing)}. "
            f"It has: {format_list(names) or 'no columns'}."
        )
    matches = {name: find_column(names, name) for name in required_names}
    for match in matches.values():
        if match + DUPLICATE_SUFFIX in set(names) - set(matches.values()):
            raise UserError(f"Two columns are named {match!r}. Rename or remove one of them.")
    return {name: names.index(match) for name, match in matches.items()}
