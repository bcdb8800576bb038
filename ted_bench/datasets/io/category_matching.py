"""Match a new cell to a training category that another program writes differently."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from ted_bench.core.grouping import group_by
from ted_bench.core.text import format_list
from ted_bench.datasets.io import cells, number_parsing
from ted_bench.datasets.io.column_format import CellError, ColumnFormat


class CategoryMatcher:
    """Matches 1 to "True", 7 to "007" and 0.1 to "10%", unless the cell is a category itself."""

    def __init__(
        self, column_format: ColumnFormat, categories: Sequence[str], aliases: Mapping[str, str]
    ) -> None:
        self._format = column_format
        self._categories = categories
        self._known_names = {**aliases, **{name: name for name in categories}}
        self._is_flag = all(name.lower() in cells.FLAG_VALUES for name in categories)

    def match_cell(self, value: object) -> str:
        """Return the training category of `value`, or its own name if it is a new category."""
        name = self._format.format_category(value)
        for spelling in (name, name.removesuffix(".")):
            if spelling in self._known_names:
                return self._known_names[spelling]
        number = self._parse_number(name)
        matches = [] if number is None else self._categories_by_number.get(number, [])
        if len(matches) > 1:
            names = format_list(map(repr, matches), 5)
            raise CellError(value, f"which could be any of {names}. Write it as that text.")
        return matches[0] if matches else name

    @cached_property
    def _categories_by_number(self) -> Mapping[float | None, list[str]]:
        return group_by(self._categories, self._parse_number)

    def _parse_number(self, name: str) -> float | None:
        if self._is_flag and name and name.lower() in cells.FLAG_VALUES:
            return float(name.lower() in cells.TRUE_VALUES)
        number = number_parsing.parse_number(name, ".")
        if number is None:
            number = number_parsing.parse_number(name, ",")
        if number is None or abs(number) >= cells.MAX_EXACT_INTEGER:
            return None
        return number_parsing.convert_percent(number) if "%" in name else number
