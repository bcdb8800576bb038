"""The stored form of a run: build it from a trial's outcome, and parse it from any run format.

Every stored key is written out here, so renaming a field cannot change what is stored.
"""

import json
import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

from ted_bench.core.errors import UserError
from ted_bench.core.hashing import compute_digest
from ted_bench.core.histogram import RUN_FORMAT, Histogram
from ted_bench.core.installation import get_installed_version
from ted_bench.core.metrics import CustomMetric
from ted_bench.core.outcome import Outcome, TrialFailure, TrialResult
from ted_bench.core.predictions import is_complete_arrow_file
from ted_bench.core.run import Run, RunStatus, StoredCell, parse_params
from ted_bench.core.secrets import redact_secrets
from ted_bench.core.settings import ExplanationOrigin, MethodSpec, SplitKind, Treatment
from ted_bench.core.text import format_value
from ted_bench.core.trial import (
    SEED_KEYS,
    SEED_PLACEHOLDER,
    Cell,
    DatasetDiagnostics,
    DatasetProfile,
    Trial,
)
from ted_bench.tracking.backends.base import MODEL_DIRECTORY, RunRecord
from ted_bench.tracking.histogram_svg import SVG_FILE, render_histogram
from ted_bench.tracking.json_tags import (
    MAX_VALUE_LENGTH,
    decode_object,
    encode_json_tags,
    join_tags,
)

HISTOGRAM_FILE, PREDICTIONS_FILE = "ye_histogram.json", "predictions.arrow"
TUNED_PREFIX = "tuned."
MAX_KEY_LENGTH, MAX_NAME_LENGTH = 220, 250
SYMBOL_NAMES = {"<=": "up to ", ">=": "from ", "<": "under ", ">": "over ", "%": " pct"}
# Each logged value costs time, so these settings are logged only if they are not at their default.
OPTIONAL_PARAMS = {
    *("weight_power", "prior_correction", "resampling"),
    *("explanations.clusters", "explanations.pool"),
}
CELL_TAGS = (
    *("cell", "cell_name", "setup", "data_fingerprint", "explanations_origin", "data_account"),
    *("data_cautions", "versions", "method_version", "label_model", "samples", "format"),
    "classifier_defaults",
)
RUN_TAGS = ("trial", "sweep", "command", "warnings", "error", "model", "own_metrics", "libraries")


@dataclass(frozen=True)
class WriteRequest:
    trial: Trial
    outcome: Outcome
    sweep_id: str = ""
    command: str = ""
    main_family: str | None = None  # of the main comparisons that name the trial's cell
    earlier_run_ids: tuple[str, ...] = ()  # the trial's runs that this one may replace


def build_run(experiment_id: str, request: WriteRequest) -> RunRecord:
    trial, cell, outcome = request.trial, request.trial.cell, request.outcome
    cell_params, cell_tags = _serialize_cell(cell)
    run = RunRecord(
        experiment_id=experiment_id,
        name=redact_secrets(trial.name)[:MAX_NAME_LENGTH],
        status="FAILED" if isinstance(outcome, TrialFailure) else "FINISHED",
        params=cell_params | {"seed": str(trial.seed), "model_seed": str(trial.model_seed)},
        dataset=(redact_secrets(cell.table_name)[:MAX_NAME_LENGTH], cell.fingerprint),
    )
    tags = {"sweep": request.sweep_id, "command": request.command, "main": request.main_family}
    if isinstance(outcome, TrialFailure):
        tags["error"] = outcome.cause
        run.files = {"traceback.txt": redact_secrets(outcome.traceback).encode()}
    else:
        run.start_time = run.end_time - round(outcome.duration_seconds * 1000)
        run.params |= _clean_values(dict(_flatten("tuned", outcome.tuned_params)))
        run.metrics, run.files = _build_metrics(cell, outcome), _build_files(outcome, run.name)
        tags["warnings"] = "\n".join(outcome.warnings)
        if outcome.model:
            model_files = outcome.model.to_files(request.command, outcome.metrics)
            run.files |= {f"{MODEL_DIRECTORY}/{key}": data for key, data in model_files.items()}
            run.model_metrics, tags["model"] = tuple(outcome.metrics), cell.dataset.schema_digest
    run.tags = cell_tags | {"trial": trial.id} | _clean_values({k: v for k, v in tags.items() if v})
    return run


@lru_cache(maxsize=256)
def _serialize_cell(cell: Cell) -> tuple[dict[str, str], dict[str, str]]:
    """Return the params and the tags that all seeds of `cell` share."""
    treatment, dataset = cell.treatment, cell.dataset
    settings = {"dataset": dataset.name, "classifier": cell.classifier} | treatment.to_settings()
    if cell.tuning_candidates:
        settings["tune"] = True
    for key in OPTIONAL_PARAMS - treatment.get_non_default_settings().keys():
        del settings[key]
    params = {key: format_value(value) for key, value in settings.items()}
    params.update(_flatten("classifier", cell.hyperparameters))
    params.update(_flatten("method", dict(treatment.method.options)))
    params.update(_flatten("dataset", dataset.options))

    versions = {
        **cell.versions,
        "python": sys.version.split()[0],
        **{library: get_installed_version(library) for library in ("mlflow", "hydra-core")},
    }
    libraries = {**dataset.libraries, **cell.payload.libraries}
    libraries = {name: version for name, version in libraries.items() if name not in versions}
    defaults = _clean_values(dict(_flatten("classifier", cell.default_hyperparameters)))
    json_tags = {
        "data_account": dataset.profile,
        "data_cautions": dataset.diagnostics != DatasetDiagnostics() and dataset.diagnostics,
        "own_metrics": cell.custom_metrics,
        # One tag costs less time than a param for each.
        "classifier_defaults": {
            key.removeprefix("classifier."): value
            for key, value in defaults.items()
            if key not in params
        },
    }
    tags = {
        "cell": cell.id,
        # The hash separates cells that differ only in their data or code.
        "cell_name": f"{cell.name} #{cell.id[:6]}",
        "setup": cell.setup_id,
        "data_fingerprint": cell.fingerprint,
        "explanations_origin": dataset.origin.value,
        "samples": dataset.has_independent_samples and "independent",
        "versions": _format_versions(versions),
        "method_version": treatment.method.version,
        "label_model": treatment.method.keeps_label_model and "without TED",
        "libraries": _format_versions(libraries),
        "format": RUN_FORMAT,
    }
    stored_tags = _clean_values({key: str(value) for key, value in tags.items() if value})
    return _clean_values(params), stored_tags | encode_json_tags(json_tags)


def _format_versions(versions: Mapping[str, str]) -> str:
    return " ".join(f"{name}={version}" for name, version in versions.items())


def _clean_values(values: Mapping[str, str]) -> dict[str, str]:
    return {key: clean_value(key, value) for key, value in values.items()}


@lru_cache(maxsize=1024)
def clean_value(key: str, value: str) -> str:
    """Redact with the key, since a user's loader may take a setting named `password`."""
    return redact_secrets(f"{key}={value}").partition("=")[2].replace("\0", "")[:MAX_VALUE_LENGTH]


def _flatten(prefix: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten(f"{prefix}.{_build_key(str(key))}"[:MAX_NAME_LENGTH], item)
    else:
        yield prefix, "${seed}" if value == SEED_PLACEHOLDER else format_value(value)


def _build_metrics(cell: Cell, result: TrialResult) -> dict[str, float]:
    histogram, metrics = result.histogram, dict(result.metrics)
    labels = tuple((label,) for label in histogram.labels)
    is_derived = cell.dataset.origin == ExplanationOrigin.DERIVED
    class_counts = histogram.count_training_classes(by_rank=is_derived)
    for prefix, classes, values in (
        ("row_share", labels, histogram.compute_label_shares("train").tolist()),
        ("weight_share", labels, histogram.weight_share.tolist()),
        ("prediction_share", labels, histogram.compute_label_shares("predicted").tolist()),
        ("ye_train", tuple(class_counts), map(float, class_counts.values())),
    ):
        metrics.update(zip(_build_metric_keys(prefix, classes), values, strict=True))
    return metrics


@lru_cache(maxsize=8192)
def _build_key(*names: str) -> str:
    """Join `names` to a key that MLflow accepts. If they have to change, append their hash."""
    joined = key = " - ".join(names)
    for symbol, symbol_name in SYMBOL_NAMES.items():
        key = key.replace(symbol, symbol_name)
    key = " ".join(re.sub(r"[^\w.\- ]", " ", key).split()).strip(". ")[:MAX_KEY_LENGTH]
    is_ambiguous = len(names) > 1 and " - " in f" {names[0]} "
    if key == joined and not is_ambiguous:
        return key
    return f"{key} {compute_digest(names)[:6]}".strip()


@lru_cache(maxsize=1024)
def _build_metric_keys(prefix: str, classes: tuple[tuple[str, ...], ...]) -> list[str]:
    """MySQL treats keys that differ only in case or accents as equal, so those get a hash too."""
    keys = [_build_key(*names) for names in classes]
    counts = Counter(map(_fold_key, keys))
    return [
        f"{prefix}/{key}" + (f" {compute_digest(names)[:6]}" if counts[_fold_key(key)] > 1 else "")
        for key, names in zip(keys, classes, strict=True)
    ]


@lru_cache(maxsize=8192)
def _fold_key(key: str) -> str:
    characters = unicodedata.normalize("NFKD", key.casefold())
    return "".join(character for character in characters if not unicodedata.combining(character))


def _build_files(result: TrialResult, run_name: str) -> dict[str, bytes]:
    text = json.dumps(result.histogram.to_json(), ensure_ascii=False)
    return {
        HISTOGRAM_FILE: re.sub(r' (?=\{"(label|reason)":)', "\n", text).encode(),  # a row a line
        PREDICTIONS_FILE: result.predictions,
        SVG_FILE: render_histogram(result.histogram, run_name),
    }


def get_required_files(tags: Mapping[str, str]) -> tuple[str, ...]:
    """Return the names of the files that `parse_run` needs for a finished run."""
    return (HISTOGRAM_FILE,) if tags["format"] == "1" else (HISTOGRAM_FILE, PREDICTIONS_FILE)


def parse_run(record: RunRecord) -> Run:
    """Text is interned, since thousands of runs repeat it."""
    tags, status, histogram = join_tags(record.tags), RunStatus(record.status), None
    if int(tags["format"]) > RUN_FORMAT:
        raise UserError(f"Some runs have format {tags['format']}. Upgrade ted-bench to read them.")
    with suppress(ValueError):  # the file is missing or truncated
        histogram = Histogram.from_json(json.loads(record.files.get(HISTOGRAM_FILE, "")))
    predictions = record.files.get(PREDICTIONS_FILE, b"")
    has_predictions = tags["format"] == "1" or is_complete_arrow_file(predictions)
    if status == RunStatus.FINISHED and not (histogram and has_predictions):
        status = RunStatus.FILES_LOST
    tuned_keys = [key for key in record.params if key.startswith(TUNED_PREFIX)]
    cell_params = [(k, v) for k, v in record.params.items() if k not in (*SEED_KEYS, *tuned_keys)]
    # The trial id has both seeds, and an interrupted run may have no params.
    model_seed = re.search(r"-m(\d+)-", tags["trial"])
    cell_tags = tuple((key, tags[key]) for key in CELL_TAGS if key in tags)
    return Run(
        id=record.id,
        status=status,
        end_time=record.end_time,
        trial_id=tags["trial"],
        seed=int(tags["trial"].rpartition("-")[2]),
        cell=_parse_cell(tuple(sorted(cell_params)), cell_tags),
        sweep_id=sys.intern(tags.get("sweep", "")),
        command=sys.intern(tags.get("command", "")),
        main_family=tags.get("main"),
        metrics={sys.intern(key): _restore_infinity(x) for key, x in record.metrics.items()}
        | (histogram.compute_label_scores() if histogram else {}),
        custom_metrics=parse_custom_metrics(tags),
        tuned_params={key.removeprefix(TUNED_PREFIX): record.params[key] for key in tuned_keys},
        histogram=histogram,
        predictions=predictions or None,
        warnings=tuple(tags.get("warnings", "").splitlines()),
        error=tags.get("error"),
        model_schema_digest=tags.get("model"),
        tags={key: sys.intern(tags[key]) for key in (*CELL_TAGS, *RUN_TAGS) if key in tags},
        model_seed=int(model_seed[1]) if model_seed else None,
    )


def parse_custom_metrics(tags: Mapping[str, str]) -> tuple[CustomMetric, ...]:
    items = json.loads(tags.get("own_metrics", "[]"))
    return tuple(decode_object(CustomMetric, item) for item in items)


@lru_cache(maxsize=4096)
def _parse_cell(
    param_items: tuple[tuple[str, str], ...], tag_items: tuple[tuple[str, str], ...]
) -> StoredCell:
    """A missing setting has its default: it was added later, or the run was interrupted."""
    params, tags = dict(param_items), dict(tag_items)
    method_name, dataset = params.get("method", MethodSpec.name), params.get("dataset", "")
    is_format_1_hierarchical = tags["format"] == "1" and method_name == "hierarchical"
    method = MethodSpec(
        name=method_name,
        options=tuple(
            (k.removeprefix("method."), v) for k, v in param_items if k.startswith("method.")
        ),
        version=tags.get("method_version", ""),
        keeps_label_model="label_model" in tags or is_format_1_hierarchical,
    )
    profile = tags.get("data_account")
    return StoredCell(
        id=tags["cell"],
        setup_id=tags["setup"],
        dataset=dataset,
        table_name=PurePath(params.get("dataset.path", "")).name if dataset == "file" else dataset,
        fingerprint=tags["data_fingerprint"],
        origin=ExplanationOrigin(tags["explanations_origin"]),
        split=SplitKind(params.get("dataset.split", SplitKind.RANDOM)),
        classifier=params.get("classifier", ""),
        treatment=Treatment.from_settings(parse_params(params), method),
        params=params,
        versions=dict(item.rpartition("=")[::2] for item in tags["versions"].split()),
        profile=decode_object(DatasetProfile, json.loads(profile)) if profile else None,
        diagnostics=decode_object(DatasetDiagnostics, json.loads(tags.get("data_cautions", "{}"))),
        has_independent_samples="samples" in tags,
        default_params={
            f"classifier.{key}": value
            for key, value in json.loads(tags.get("classifier_defaults", "{}")).items()
        },
    )


def _restore_infinity(value: float) -> float:
    """MLflow stores an infinite metric as the largest finite float."""
    return value * math.inf if abs(value) == sys.float_info.max else value
