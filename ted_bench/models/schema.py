"""Model format 2: pickles that contain no module, class or attribute name of this package.

A class is stored under its key in `STORED_TYPES`, and an instance as the values of the listed
attributes, in order. To rename a class or an attribute, edit its entry. To add an attribute,
append it and give it a class-level default. Keys and positions never change.
"""

import io
import pickle
from functools import cached_property
from typing import Any

import cloudpickle

from ted_bench.core.local_code import LocalCode, Source
from ted_bench.datasets.embedding import Embedder
from ted_bench.datasets.io.column_format import ColumnFormat, ColumnKind, NumberProfile
from ted_bench.datasets.io.row_parser import RowParser
from ted_bench.learning.preprocessing import encoding
from ted_bench.learning.preprocessing.text_encoding import NgramEncoder
from ted_bench.learning.text_scores import TextScorer
from ted_bench.models import learning_schema, rules_schema
from ted_bench.models.drift import DriftDetector
from ted_bench.models.table_model import Model, Threshold
from ted_bench.models.text_evidence import WordEvidence

MODEL_FORMAT = 2
STORED_TYPES: dict[str, tuple[type, str]] = {
    "model": (
        Model,
        "row_parser encoder ted_model label_names label_values explanation_values drift_detector "
        "threshold local_code word_evidence",
    ),
    "threshold": (Threshold, "label probability"),
    "drift_detector": (DriftDetector, "training_row_count training_shares categories ranges"),
    "local_code": (LocalCode, "sources is_complete"),
    "source": (Source, "module path text package_directories"),
    "row_parser": (RowParser, "formats category_dtypes aliases"),
    "column_format": (
        ColumnFormat,
        "kind decimal_mark day_first keep_case is_time_of_day last_year missing_markers unit "
        "is_percent profile is_mark_declared short_year_separators hashes_identifiers "
        "source_column has_header spellings",
    ),
    "number_profile": (NumberProfile, "minimum median maximum is_integer"),
    "table_encoder": (
        encoding.TableEncoder,
        "column_encoders feature_names dtype snap_to_grid ngram_encoders embedder embedding_size",
    ),
    "number_encoder": (encoding.NumberEncoder, "median mean standard_deviation has_missing_values"),
    "category_encoder": (encoding.CategoryEncoder, "levels indicator_count"),
    "text_encoder": (encoding.LegacyWordEncoder, "words"),
    "ngram_encoder": (NgramEncoder, "buckets inverse_frequencies"),
    "embedder": (Embedder, "model_name"),
    "text_scorer": (TextScorer, "start stop coefficients_ intercepts_"),
    "word_evidence": (WordEvidence, "encoders coefficients"),
    **learning_schema.STORED_TYPES,
    **rules_schema.STORED_TYPES,
}
ATTRIBUTES = {cls: names.split() for cls, names in STORED_TYPES.values()}


def restore_instance(cls: type, values: dict[int, object]) -> Any:
    """Create an instance of `cls` from its attributes' values, keyed by position."""
    instance: Any = object.__new__(cls)
    vars(instance).update({ATTRIBUTES[cls][index]: value for index, value in values.items()})
    return instance


# The objects that are stored by key alone. The values of these enums are documented settings.
STORED_REFERENCES: dict[str, object] = {
    **{key: cls for key, (cls, _) in STORED_TYPES.items()},
    **{f"column_kind.{member.value}": member for member in ColumnKind},
    **learning_schema.STORED_REFERENCES,
    "restore_instance": restore_instance,
}
REFERENCE_KEYS = {id(value): key for key, value in STORED_REFERENCES.items()}


class _Pickler(cloudpickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return REFERENCE_KEYS.get(id(value))

    def reducer_override(self, value: object) -> Any:
        if (names := ATTRIBUTES.get(type(value))) is None:
            return super().reducer_override(value)
        # `index` raises ValueError for an attribute that STORED_TYPES does not list.
        values = {
            names.index(name): item
            for name, item in vars(value).items()
            if not isinstance(getattr(type(value), name, None), cached_property)
        }
        return restore_instance, (type(value), values)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, key: str) -> object:
        return STORED_REFERENCES[key]


def serialize_model(model: Model) -> bytes:
    """Return two consecutive pickles: the user's modules, and the model that imports them."""
    file = io.BytesIO()
    for value in (model.local_code, model):
        _Pickler(file).dump(value)
    return file.getvalue()


def deserialize_model(data: bytes) -> Model:
    file = io.BytesIO(data)
    with _Unpickler(file).load().activate():
        return _Unpickler(file).load()
