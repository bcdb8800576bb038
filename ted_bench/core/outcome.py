"""The outcome of a trial."""

import json
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field

from ted_bench.core.histogram import Histogram
from ted_bench.core.secrets import redact_secrets
from ted_bench.core.text import get_first_line

MODEL_METADATA_FILE = "model.json"


@dataclass(frozen=True)
class SavedModel:
    """The content of a model directory, as `models.export` builds it."""

    files: Mapping[str, bytes] = field(repr=False)  # by relative path
    metadata: Mapping[str, object]

    def to_files(
        self, command: str, held_out_scores: Mapping[str, float] | None
    ) -> dict[str, bytes]:
        provenance = {"command": redact_secrets(command), "held_out_scores": held_out_scores}
        metadata = json.dumps({**self.metadata, **provenance}, indent=2, ensure_ascii=False)
        return {**self.files, MODEL_METADATA_FILE: metadata.encode()}


@dataclass(frozen=True)
class TrialResult:
    metrics: dict[str, float]
    histogram: Histogram
    predictions: bytes = field(repr=False)  # from `Predictions.to_bytes`
    tuned_params: dict[str, str]
    warnings: tuple[str, ...] = ()
    duration_seconds: float = 0.0
    model: SavedModel | None = None


@dataclass(frozen=True)
class TrialFailure:
    cause: str
    traceback: str

    @classmethod
    def from_exception(cls, error: BaseException, context: str = "") -> "TrialFailure":
        return cls(
            cause=f"{context}{type(error).__name__}: {get_first_line(error)[:300]}",
            traceback="".join(traceback.format_exception(error)),
        )


Outcome = TrialResult | TrialFailure
