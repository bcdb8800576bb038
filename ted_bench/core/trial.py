"""A frozen trial, and the hashes that identify it."""

import io
import json
import pickle
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle

from ted_bench.core.hashing import compute_digest
from ted_bench.core.local_code import LocalCode
from ted_bench.core.metrics import CustomMetric
from ted_bench.core.settings import (
    ExplanationOrigin,
    Preprocessing,
    SplitKind,
    Treatment,
    format_settings,
)

SEED_KEYS = ("seed", "model_seed")  # the settings whose values are replicates within one cell
# Keys whose values are names, even if they look like numbers.
STRING_KEY_PATTERN = re.compile(
    r"tracking\.experiment"
    r"|dataset\.(path|label|explanation|sheet|group|order|features|drop|keep|categorical|text)"
)
OBJECT_PREFIX = "object:"  # of `object:NAME:HASH`, which stands for an argument of `sweep`
MAX_SETTING_LENGTH = 60  # in a cell's name
LEAK_ACCURACY_THRESHOLD = 0.95  # a single feature this accurate is a suspected target leak


@dataclass(frozen=True)
class DatasetProfile:
    row_count: int
    feature_count: int
    feature_names: list[str]  # truncated for a wide table
    excluded_columns: dict[str, str]  # the exclusion reason, by column


@dataclass(frozen=True)
class DatasetDiagnostics:
    """The data quality findings that every report must state."""

    dropped_rows: dict[str, int] = field(default_factory=dict)  # the row count, by cause
    duplicate_count: int = 0  # rows that repeat another
    # The label accuracy of each of the best single features, in descending order.
    single_feature_accuracy: dict[str, float] = field(default_factory=dict)

    @property
    def suspected_leaks(self) -> dict[str, float]:
        return {
            column: accuracy
            for column, accuracy in self.single_feature_accuracy.items()
            if accuracy >= LEAK_ACCURACY_THRESHOLD
        }


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset's metadata, without its rows."""

    name: str
    table_name: str  # such as the name of its file
    fingerprint: str
    origin: ExplanationOrigin
    profile: DatasetProfile
    schema_digest: str = ""  # a hash of the column formats, which a logged model depends on
    # Logged, but not part of the trial id: the fingerprint covers the effect of these options.
    options: Mapping[str, object] = field(default_factory=dict)
    diagnostics: DatasetDiagnostics = field(default_factory=DatasetDiagnostics)
    has_independent_samples: bool = False  # each seed draws new rows
    libraries: Mapping[str, str] = field(default_factory=dict)  # the versions that its loader uses


@dataclass(frozen=True)
class TrialPayload:
    """The objects that a worker runs, from `pickle_with_seed_placeholder`."""

    estimator: bytes = field(repr=False)
    method: bytes = field(repr=False)
    scorers: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # custom metrics
    code: LocalCode = field(default_factory=LocalCode, repr=False)
    libraries: Mapping[str, str] = field(default_factory=dict)  # required versions


def encode_changed_settings(
    settings: Mapping[str, object], defaults: Mapping[str, object]
) -> dict[str, str]:
    """Return canonical JSON for each of `settings` that differs from its default."""

    def encode_value(key: str, value: object) -> str:
        # 1.0 equals 1, except in keys such as max_features, where a float is a fraction.
        if type(value) is float and value.is_integer() and not re.search("(max|min)_", key):
            value = int(value)
        return json.dumps(value, sort_keys=True, default=str)

    encoded_defaults = {key: encode_value(key, value) for key, value in defaults.items()}
    encoded = {key: encode_value(key, value) for key, value in settings.items()}
    return {key: text for key, text in encoded.items() if text != encoded_defaults.get(key)}


@dataclass(frozen=True, eq=False)
class Cell:
    """All inputs that determine a result, except the seeds."""

    dataset: DatasetInfo
    preprocessing: Preprocessing
    classifier: str
    hyperparameters: Mapping[str, object]
    versions: Mapping[str, str]
    treatment: Treatment
    payload: TrialPayload
    tuning_candidates: tuple[Mapping[str, object], ...] = ()  # the candidates of tune=true
    custom_metrics: tuple[CustomMetric, ...] = ()
    displayed_settings: Mapping[str, object] = field(default_factory=dict)  # appended to `name`
    default_hyperparameters: Mapping[str, object] = field(default_factory=dict)  # of the class

    @property
    def fingerprint(self) -> str:
        return self.dataset.fingerprint

    @property
    def table_name(self) -> str:
        return self.dataset.table_name

    @cached_property
    def setup_id(self) -> str:
        """Cells with equal setup ids differ only in treatment, so their runs pair by seed."""
        return compute_digest(
            (self.dataset.name, self.fingerprint, asdict(self.preprocessing)),
            self.classifier,
            encode_changed_settings(self.hyperparameters, self.default_hyperparameters),
            self.tuning_candidates,
            self.versions,
        )

    @cached_property
    def id(self) -> str:
        return compute_digest(
            self.setup_id, self.treatment.to_settings(), asdict(self.treatment.method)
        )

    @cached_property
    def name(self) -> str:
        treatment = self.treatment
        arm = f"TED {treatment.method.name}" if treatment.ted else "no TED"
        # MLflow's UI truncates long names, so the parts that vary most often come first.
        settings = treatment.get_non_default_settings() | {"weighting": treatment.weighting}
        if self.preprocessing.split != SplitKind.RANDOM:
            settings["dataset.split"] = self.preprocessing.split
        settings |= self.displayed_settings
        if self.tuning_candidates:
            settings["tune"] = True
        texts = (text[:MAX_SETTING_LENGTH] for text in format_settings(settings))
        return " ".join([self.table_name, self.classifier, arm, *texts])


class SplitKey(NamedTuple):
    """Trials with equal keys have the same training and test rows."""

    fingerprint: str
    preprocessing: Preprocessing
    train_fraction: float
    unseen_explanation: bool
    seed: int


@dataclass(frozen=True, slots=True)
class Trial:
    cell: Cell
    seed: int
    explicit_model_seed: int | None = None

    @property
    def model_seed(self) -> int:
        """The seed of the estimator and the method. `seed` determines their training data."""
        return self.seed if self.explicit_model_seed is None else self.explicit_model_seed

    @property
    def id(self) -> str:
        infix = "" if self.model_seed == self.seed else f"-m{self.model_seed}"
        return f"{self.cell.id}{infix}-{self.seed}"

    @property
    def name(self) -> str:
        suffix = "" if self.model_seed == self.seed else f" model_seed={self.model_seed}"
        return f"{self.cell.name} seed={self.seed}{suffix}"

    @property
    def split_key(self) -> SplitKey:
        return SplitKey(
            self.cell.fingerprint,
            self.cell.preprocessing,
            self.cell.treatment.train_fraction,
            self.cell.treatment.unseen_explanation,
            self.seed,
        )


@dataclass(frozen=True)
class WorkerOptions:
    """Worker settings that never change a result."""

    kernel_memory_mb: int = 1024
    log_models: bool = False


SEED_PLACEHOLDER = 2_147_483_587  # the value of `${seed}` while an estimator is instantiated


class _SeedPickler(cloudpickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return "seed" if type(value) is int and value == SEED_PLACEHOLDER else None


def pickle_with_seed_placeholder(value: object) -> bytes:
    stream = io.BytesIO()
    _SeedPickler(stream).dump(value)
    return stream.getvalue()


def unpickle_with_seed(pickled: bytes, seed: int) -> Any:
    class SeedUnpickler(pickle.Unpickler):
        def persistent_load(self, _: object) -> int:
            return seed

    return SeedUnpickler(io.BytesIO(pickled)).load()
