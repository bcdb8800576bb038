"""The frozen settings of a trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from numbers import Real

from ted_bench.core.errors import (
    UserError,
    check_boolean,
    check_choice,
    check_fraction,
    check_integer,
)
from ted_bench.core.text import format_value

IN_MEMORY_PATH = "DataFrame"  # the dataset.path of a table passed to the Python API
MAX_WEIGHT_POWER = 4


class Weighting(StrEnum):
    NONE = "none"
    BALANCED = "balanced"  # equal weight per training class: per YE class under TED
    LABEL = "label"  # equal weight per label
    WITHIN_LABEL = "within_label"  # each label keeps its weight, equally divided among its classes


class Resampling(StrEnum):
    NONE = "none"
    OVER = "over"
    UNDER = "under"
    SMOTE = "smote"


class SplitKind(StrEnum):
    RANDOM = "random"
    STRATIFIED = "stratified"
    GROUP = "group"
    ORDER = "order"
    FORWARD = "forward"

    @property
    def shuffles_rows(self) -> bool:
        return self in (SplitKind.RANDOM, SplitKind.STRATIFIED)


class OnMissing(StrEnum):
    DROP = "drop"
    FILL = "fill"
    KEEP = "keep"  # as a separate class; TEDClassifier only


class ExplanationOrigin(StrEnum):
    GIVEN = "given"
    DERIVED = "derived"
    LEAKED = "leaked"


@dataclass(frozen=True)
class Preprocessing:
    """The settings that turn a dataset into training and test matrices."""

    split: SplitKind = SplitKind.RANDOM
    test_size: float = 0.2
    scale: bool = False
    encode: bool = True
    # Round scaled features to a binary grid, so that SVM fits can share an exact kernel matrix.
    snap_to_grid: bool = False
    folds: int | None = None


@dataclass(frozen=True, order=True)
class Perturbation:
    """The `explanations.*` settings, which alter the explanations of the training rows."""

    noise: float = 0.0
    missing: float = 0.0
    on_missing: OnMissing = OnMissing.DROP
    shuffle: bool = False
    merge_below: int = 0
    clusters: bool = False
    pool: bool = False  # one explanation per label

    @property
    def replaces_explanations(self) -> bool:
        """Whether every training row gets an explanation that the dataset does not have."""
        return self.clusters or self.pool

    @property
    def is_control(self) -> bool:
        """Whether the explanations have lost all their information."""
        return self.shuffle or self.replaces_explanations


@dataclass(frozen=True)
class Balancing:
    """The remedies for class imbalance. They apply with and without TED."""

    weighting: Weighting = Weighting.NONE
    weight_power: float = 1.0
    prior_correction: bool = False
    resampling: Resampling = Resampling.NONE

    @property
    def is_active(self) -> bool:
        """Whether the training rows are weighted or resampled."""
        return self.weighting != Weighting.NONE or self.resampling != Resampling.NONE

    @classmethod
    def from_settings(cls, settings: Mapping[str, object]) -> "Balancing":
        """Validate the settings, and reset those that have no effect."""
        power = settings["weight_power"]
        if isinstance(power, bool) or not (
            isinstance(power, Real) and 0 <= float(power) <= MAX_WEIGHT_POWER
        ):
            raise UserError(
                f"weight_power={format_value(power)} is not valid. "
                f"Expected a number from 0 to {MAX_WEIGHT_POWER}."
            )
        weighting = check_choice("weighting", settings["weighting"], Weighting)
        balancing = cls(
            weighting,
            1.0 if weighting == Weighting.NONE else float(power),
            check_boolean("prior_correction", settings["prior_correction"]),
            check_choice("resampling", settings["resampling"], Resampling),
        )
        return balancing if balancing.is_active else cls()


@dataclass(frozen=True, order=True)
class MethodSpec:
    """A method as stored with each run, so that reading the run does not import the method."""

    name: str = "cartesian"
    options: tuple[tuple[str, str], ...] = ()  # the keys of its YAML file, with formatted values
    version: str = ""  # a digest of a custom method's code
    keeps_label_model: bool = False  # it predicts labels with the baseline's model


@dataclass(frozen=True)
class Treatment:
    """The settings that comparisons vary, while data, split and classifier stay the same."""

    ted: bool = True
    weighting: Weighting = Weighting.NONE
    method: MethodSpec = MethodSpec()
    perturbation: Perturbation = Perturbation()
    train_fraction: float = 1.0
    unseen_explanation: bool = False
    weight_power: float = 1.0
    prior_correction: bool = False
    resampling: Resampling = Resampling.NONE

    @property
    def balancing(self) -> Balancing:
        return Balancing(self.weighting, self.weight_power, self.prior_correction, self.resampling)

    def replace_balancing(self, balancing: Balancing) -> "Treatment":
        return replace(self, **vars(balancing))

    def to_baseline(self) -> "Treatment":
        return replace(self, ted=False, method=MethodSpec(), perturbation=Perturbation())

    def to_settings(self) -> dict[str, object]:
        """Return each value under its command-line key, which is also its stored param name."""
        return {
            "ted": self.ted,
            "weighting": self.weighting.value,
            "weight_power": self.weight_power,
            "prior_correction": self.prior_correction,
            "resampling": self.resampling.value,
            "method": self.method.name,
            "train_fraction": self.train_fraction,
            "unseen_explanation": self.unseen_explanation,
            "explanations.noise": self.perturbation.noise,
            "explanations.missing": self.perturbation.missing,
            "explanations.on_missing": self.perturbation.on_missing.value,
            "explanations.shuffle": self.perturbation.shuffle,
            "explanations.merge_below": self.perturbation.merge_below,
            "explanations.clusters": self.perturbation.clusters,
            "explanations.pool": self.perturbation.pool,
        }

    def get_non_default_settings(self) -> dict[str, object]:
        """Return the non-default settings other than `ted`, `weighting` and `method`."""
        # DROP is the stored form while no explanation is missing, but FILL is the default setting.
        on_missing = OnMissing.FILL if self.perturbation.missing else OnMissing.DROP
        default = Treatment(
            self.ted, self.weighting, self.method, Perturbation(on_missing=on_missing)
        )
        defaults = default.to_settings()
        return {key: value for key, value in self.to_settings().items() if value != defaults[key]}

    @classmethod
    def from_settings(cls, settings: Mapping[str, object], method: MethodSpec) -> "Treatment":
        """Validate and invert `to_settings`. An absent setting has its default value."""
        values = cls().to_settings() | dict(settings)

        def get_item(key: str) -> tuple[str, object]:
            return key, values[key]

        return cls(
            ted=check_boolean(*get_item("ted")),
            method=method,
            perturbation=Perturbation(
                noise=check_fraction(*get_item("explanations.noise")),
                missing=check_fraction(*get_item("explanations.missing"), allow_one=False),
                on_missing=check_choice(
                    *get_item("explanations.on_missing"), (OnMissing.DROP, OnMissing.FILL)
                ),
                shuffle=check_boolean(*get_item("explanations.shuffle")),
                merge_below=check_integer(*get_item("explanations.merge_below")),
                clusters=check_boolean(*get_item("explanations.clusters")),
                pool=check_boolean(*get_item("explanations.pool")),
            ),
            train_fraction=check_fraction(*get_item("train_fraction"), allow_zero=False),
            unseen_explanation=check_boolean(*get_item("unseen_explanation")),
        ).replace_balancing(Balancing.from_settings(values))


def format_settings(settings: Mapping[str, object]) -> list[str]:
    """Format settings without their group prefix: `explanations.noise` as `noise=0.1`."""
    return [f"{key.split('.', 1)[-1]}={format_value(value)}" for key, value in settings.items()]
