"""Turn a fitted `TedModel` into the content of a model directory.

That is an MLflow model of the `python_function` flavor. It is written without MLflow, whose import
takes longer than most fits.
"""

import io
import json
import platform
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

from ted_bench import __version__
from ted_bench.core.histogram import SplitDesign
from ted_bench.core.installation import PACKAGE_DIRECTORY, get_installed_version
from ted_bench.core.outcome import SavedModel
from ted_bench.core.predictions import NOT_ANNOTATED
from ted_bench.core.trial import Trial, TrialPayload
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.evaluation.trial_runner import build_model_spec
from ted_bench.learning.methods.method import Method
from ted_bench.learning.model import TedModel
from ted_bench.learning.preprocessing.perturbation import TrainingExplanations, perturb_explanations
from ted_bench.learning.preprocessing.row_splits import RowSplit, order_rows
from ted_bench.learning.preprocessing.splits import Split, build_split
from ted_bench.learning.rules.method import Rules
from ted_bench.learning.tuning import train_model
from ted_bench.models import ted_bench_loader
from ted_bench.models.drift import DriftDetector
from ted_bench.models.schema import MODEL_FORMAT, serialize_model
from ted_bench.models.storage import PICKLE_FILE
from ted_bench.models.table_model import Model, Threshold
from ted_bench.models.text_evidence import WordEvidence

MIN_ROWS_FOR_THREADS = 100_000  # below this, threads cost more time than they save
LABEL_TYPES = {"b": "boolean", "i": "long", "f": "double"}  # by NumPy's dtype kind


def fit_on_all_rows(trial: Trial, dataset: Dataset, threshold: Threshold | None) -> SavedModel:
    cell = trial.cell
    rows = order_rows(dataset, cell.preprocessing.split, trial.seed)
    with cell.payload.code.activate():
        split = build_split(
            dataset, RowSplit(rows, rows[:1], rows, SplitDesign(0.0)), cell.preprocessing
        )
        explanations = perturb_explanations(split, cell.treatment.perturbation, trial.seed)
        spec = build_model_spec(trial, split, explanations)
        with threadpool_limits(None if len(rows) >= MIN_ROWS_FOR_THREADS else 1):
            np.random.seed(trial.model_seed)
            model = train_model(spec, split.X_train, split.y_train, explanations.e)
        return export_model(model, split, explanations, dataset, cell.payload, threshold)


def export_model(
    ted_model: TedModel,
    split: Split,
    explanations: TrainingExplanations,
    dataset: Dataset,
    payload: TrialPayload,
    threshold: Threshold | None = None,
) -> SavedModel:
    names = (*explanations.names, NOT_ANNOTATED)
    model = Model(
        row_parser=dataset.row_parser,
        encoder=split.encoder,
        ted_model=ted_model,
        label_names=split.label_names,
        label_values=pd.Series(
            [dataset.label_values.get(name, name) for name in split.label_names]
        ).to_numpy(),
        explanation_values=np.array(
            list(map(dataset.explanation_values.get, names, names)), object
        ),
        drift_detector=DriftDetector.from_features(dataset.features),
        threshold=threshold,
        local_code=payload.code,
        word_evidence=_fit_word_evidence(ted_model, split, explanations.e),
    )
    libraries = {name: get_installed_version(name) for name in ("mlflow", "pyarrow", "cloudpickle")}
    libraries |= {name: pin for name, pin in payload.libraries.items() if name != "ted-bench"}
    if embedder := split.encoder and split.encoder.embedder:
        libraries["fastembed"] = get_installed_version("fastembed")
    files = _build_mlflow_files(model, libraries)
    metadata: dict[str, object] = {
        "format": MODEL_FORMAT,
        "version": __version__,
        "features": {
            name: item.kind.value
            for name, item in model.row_parser.formats.items()
            if not item.source_column
        },
        "embedding": embedder and embedder.model_name,
        "labels": model.label_names,
        "reasons": list(map(str, ted_model.membership.reasons)) if ted_model.spec.method else [],
        "threshold": threshold
        and {"label": model.label_names[threshold.label], "probability": threshold.probability},
    }
    return SavedModel(files | {PICKLE_FILE: serialize_model(model)}, metadata)


def _fit_word_evidence(model: TedModel, split: Split, e: np.ndarray) -> WordEvidence | None:
    if not (
        split.encoder
        and split.encoder.ngram_encoders
        and model.spec.method
        and model.membership.reasons
    ):
        return None
    return WordEvidence.fit(split.encoder, split.X_train, model.membership.matrix[e])


def _build_mlflow_files(model: Model, libraries: dict[str, str]) -> dict[str, bytes]:
    """Return the files by relative path. `libraries` maps each requirement to its version."""
    loader, python_version = Path(ted_bench_loader.__file__), platform.python_version()
    requirements = [f"{name}=={version}" for name, version in libraries.items()]
    documents = {
        "MLmodel": {
            "flavors": {
                "python_function": {
                    "loader_module": loader.stem,
                    "code": "code",
                    "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
                    "python_version": python_version,
                }
            },
            "mlflow_version": libraries["mlflow"],
            # MLflow would drop each column whose name is not exactly that of a declared input.
            "signature": {"inputs": None, "outputs": _build_output_schema(model)},
        },
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python_version}", "pip", {"pip": requirements}],
        },
        "python_env.yaml": {
            "python": python_version,
            "build_dependencies": ["pip", "setuptools", "wheel"],
            "dependencies": ["-r requirements.txt"],
        },
    }
    return {
        **{name: yaml.safe_dump(document).encode() for name, document in documents.items()},
        "requirements.txt": "\n".join(requirements).encode(),
        f"code/{loader.name}": loader.read_bytes(),
        "code/ted_bench.zip": _zip_package(),
    }


def _build_output_schema(model: Model) -> str:
    types = {"label": LABEL_TYPES.get(model.label_values.dtype.kind, "string")}
    probability_columns = [f"probability/{name}" for name in model.label_names]
    if isinstance(method := model.ted_model.predictor, Method):
        reason_columns = [f"reason_{rank + 1}" for rank in range(method.reason_count)]
        types |= dict.fromkeys(["explanation", *reason_columns], "string")
        if isinstance(method, Rules) or model.word_evidence:
            types |= {f"{name}_evidence": "string" for name in reason_columns}
        probability_columns += [f"{name}_probability" for name in reason_columns]
    if model.ted_model.has_probabilities:
        types |= dict.fromkeys(probability_columns, "double")
    types["warning"] = "string"
    return json.dumps([{"type": kind, "name": name} for name, kind in types.items()])


@cache
def _zip_package() -> bytes:
    """Return the package's source as one file, which a server receives in one request."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
            archive.write(file, file.relative_to(PACKAGE_DIRECTORY.parent))
    return buffer.getvalue()
