"""Save a model to a directory, and load it from a directory of any format."""

import json
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ted_bench.core.atomic import STAGING_NAME, expand_home, stage_directory
from ted_bench.core.errors import UserError
from ted_bench.core.outcome import MODEL_METADATA_FILE
from ted_bench.core.text import format_list, get_first_line
from ted_bench.datasets.io.files import read_chunks
from ted_bench.datasets.io.layout import FileLayout
from ted_bench.models import migrations
from ted_bench.models.schema import MODEL_FORMAT, deserialize_model
from ted_bench.models.table_model import Model
from ted_bench.tracking.backends.artifacts import write_files

PICKLE_FILE = "model.pkl"
RULES_FILE = "rules.csv"
LOADER_FILE = "code/ted_bench_loader.py"
FORMAT_0_PICKLE_FILE = "python_model.pkl"
FORMAT_1_PICKLE_FILE = "data/ted/model.pkl"
# The files that ted-bench or MLflow write into a model directory of any format.
MODEL_FILE_PATTERN = re.compile(
    r"MLmodel|model\.json|rules\.csv|conda\.yaml|python_env\.yaml|requirements\.txt"
    r"|registered_model_meta|(data/ted/|python_)?model\.pkl|(data/ted|code)/ted_bench\.zip"
    r"|code/ted_bench_(model|loader)\.py"
)
CACHE_FILE_PATTERN = re.compile(r"code/__pycache__/ted_bench_.+\.pyc|(.+/)?\.DS_Store")


@dataclass(frozen=True, repr=False)
class LoadedModel(Model):
    """A model with the content of its directory."""

    files: Mapping[str, bytes] = field(default_factory=dict)  # by relative path

    def __repr__(self) -> str:
        labels, columns = format_list(self.label_names, 8), format_list(self.row_parser.columns, 8)
        return f"<ted-bench model: predicts {labels} from {columns}>"

    def predict_file(self, path: str | PathLike[str], **options: Any) -> pd.DataFrame:
        """Read `path` as `ted-bench predict` does. `options` are the keywords of `predict`."""
        # `predict` itself must not accept a path, because the server passes it a client's input.
        chunks = read_chunks(str(path), FileLayout(), self.row_parser.columns[0])
        return self.predict(pd.concat(chunks), **options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model directory `path`, replacing any earlier model in it."""
        with stage_directory(Path(path), find_model_files) as staging:
            write_files(staging, self.files)


def find_model_files(directory: Path) -> list[Path]:
    """Return the files of the model in `directory`. Raise UserError if it holds any other file."""
    if directory.is_file():
        raise UserError(f"{directory} is a file. Choose a directory for the model.")
    paths = _list_files(directory)
    is_model = _is_model_directory(directory)
    for name, path in paths.items():
        if not (
            CACHE_FILE_PATTERN.fullmatch(name) or (is_model and MODEL_FILE_PATTERN.fullmatch(name))
        ):
            raise UserError(
                f"{path} is not part of a model, and a model needs a directory of its own. "
                "Move that file, or choose another directory."
            )
    return list(paths.values())


def load_model(path: str | PathLike[str]) -> LoadedModel:
    """Load the model that `fit`, `audit` or `log_models=true` wrote to the directory `path`.

    Loading unpickles, which can run arbitrary code: load only models that you trust.
    """
    directory = expand_home(path)
    if not _is_model_directory(directory):
        nested = directory / "model"
        hint = f" Did you mean {nested}?" if _is_model_directory(nested) else ""
        raise UserError(f"{directory} is not a model directory that ted-bench saved.{hint}")
    files = {
        name: file.read_bytes()
        for name, file in _list_files(directory).items()
        if MODEL_FILE_PATTERN.fullmatch(name)
    }
    try:
        return load_model_files(files)
    except UserError:
        raise
    except Exception as error:  # unpickling can raise any type
        raise UserError(_describe_load_error(directory, files, error)) from error


def load_model_files(files: Mapping[str, bytes]) -> LoadedModel:
    if LOADER_FILE in files:
        model_format = json.loads(files[MODEL_METADATA_FILE])["format"]
        if model_format != MODEL_FORMAT:
            raise UserError(f"The model has format {model_format}. Upgrade ted-bench.")
        model = deserialize_model(files[PICKLE_FILE])
    elif FORMAT_1_PICKLE_FILE in files:
        wrapper = migrations.load_wrapper(files[FORMAT_1_PICKLE_FILE])
        model = migrations.load_format_1(wrapper.code, wrapper.pickled)
    else:
        wrapper = migrations.load_wrapper(files[FORMAT_0_PICKLE_FILE])
        model = migrations.load_format_0(wrapper.pickled)
    return LoadedModel(
        **{item.name: getattr(model, item.name) for item in fields(model)}, files=files
    )


def _is_model_directory(directory: Path) -> bool:
    """Return whether ted-bench wrote `directory`. Other MLflow models have similar files."""
    oldest = directory / FORMAT_0_PICKLE_FILE
    return any((directory / name).is_file() for name in (LOADER_FILE, FORMAT_1_PICKLE_FILE)) or (
        oldest.is_file() and b"ted_bench.tracking.pyfunc" in oldest.read_bytes()
    )


def _list_files(directory: Path) -> dict[str, Path]:
    return {
        str(path.relative_to(directory)): path
        for path in directory.rglob("*")
        if (path.is_symlink() or not path.is_dir()) and directory / STAGING_NAME not in path.parents
    }


def _describe_load_error(directory: Path, files: Mapping[str, bytes], error: Exception) -> str:
    """Name the libraries whose installed versions differ from the model's requirements."""
    cause, differences = f"{type(error).__name__}: {get_first_line(error)}", []
    for name, version in re.findall(r"(\S+)==(\S+)", files.get("requirements.txt", b"").decode()):
        installed = next((item.version for item in metadata.distributions(name=name)), "none")
        if installed != version and name not in ("mlflow", "ted-bench"):
            differences.append(f"{name} {version} (installed: {installed})")
    if not differences or isinstance(
        error, json.JSONDecodeError | pickle.UnpicklingError | EOFError
    ):
        return f"The model {directory} is damaged ({cause}). Copy or fit it again."
    return (
        f"Cannot load the model {directory} ({cause}). It was fitted with "
        f"{', '.join(differences)}. Run `pip install -r {directory / 'requirements.txt'}`, "
        "or fit it again."
    )
