"""The class that a model of format 1 names in its pickle, which its loader imports by this path."""

from typing import Any

from ted_bench.models.migrations import load_format_1


class Sealed:
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.predict = load_format_1(state["code"], state["pickled"]).predict
