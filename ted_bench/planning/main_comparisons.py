"""The `main` setting, which selects the comparisons that a study specifies in advance."""

from dataclasses import dataclass

from ted_bench.core.errors import UserError, build_unknown_name_error
from ted_bench.core.hashing import compute_digest
from ted_bench.core.text import format_value
from ted_bench.core.trial import Cell
from ted_bench.planning.overrides import COMPONENT_PREFIXES
from ted_bench.planning.settings import flatten_settings, to_list

Selector = dict[str, list[object]]  # the accepted values, by dotted key


@dataclass(frozen=True)
class MainComparisons:
    selectors: list[Selector]

    @classmethod
    def from_setting(cls, setting: object) -> "MainComparisons":
        entries = to_list(setting)
        if not all(isinstance(entry, dict) for entry in entries):
            raise UserError(
                f"main={format_value(setting)} is not valid. Use a mapping of the TED cells' "
                "settings, such as 'main={method:marginal,weighting:none}', or a list of mappings."
            )
        return cls(
            [
                {k: v if isinstance(v, list) else [v] for k, v in flatten_settings(entry).items()}
                for entry in entries
            ]
        )

    @property
    def family(self) -> str:
        return compute_digest(self.selectors)[:8]

    def find_matching_selectors(self, cell: Cell) -> list[Selector]:
        """A cell with perturbed rows or explanations matches only if a selector has that key."""
        settings = {
            "dataset": cell.dataset.name,
            "classifier": cell.classifier,
            "tune": bool(cell.tuning_candidates),
            **cell.treatment.to_settings(),
            **{f"dataset.{key}": value for key, value in cell.dataset.options.items()},
            **flatten_settings({"classifier": cell.default_hyperparameters}),
            **{f"classifier.{key}": value for key, value in cell.hyperparameters.items()},
            **{f"method.{key}": value for key, value in cell.treatment.method.options},
        }
        for key in (key for selector in self.selectors for key in selector):
            if key not in settings and not key.startswith(COMPONENT_PREFIXES):
                raise build_unknown_name_error("key of main", key, settings)
        exempt_keys = {"explanations.on_missing", *vars(cell.treatment.balancing)}
        perturbed = cell.treatment.get_non_default_settings().keys() - exempt_keys
        return [
            selector
            for selector in self.selectors
            if cell.treatment.ted
            and perturbed <= selector.keys()
            and all(_is_accepted(settings.get(key), values) for key, values in selector.items())
        ]


def _is_accepted(value: object, accepted_values: list[object]) -> bool:
    return value in accepted_values or format_value(value) in map(format_value, accepted_values)
