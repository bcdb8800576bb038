"""Load models of formats 0 and 1, whose pickles use their release's class and attribute names."""

import io
import pickle
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.settings import Balancing, OnMissing, Weighting
from ted_bench.datasets.io.column_format import ColumnKind
from ted_bench.datasets.io.row_parser import RowParser
from ted_bench.learning.estimator import Need
from ted_bench.learning.fitting import fit_estimator
from ted_bench.learning.methods.method import Method
from ted_bench.learning.model import ModelSpec
from ted_bench.learning.reasons import ClassMapping
from ted_bench.models import drift
from ted_bench.models.schema import STORED_TYPES, restore_instance
from ted_bench.models.table_model import Model

# For each old class name: its key in STORED_TYPES, and its old attribute names in that order.
FORMAT_1_TYPES = {
    "TableModel": "model: reader encoder model label_names labels explanations familiarity "
    "threshold",
    "Threshold": "threshold: label probability",
    "Familiarity": "drift_detector: rows usual levels ranges",
    "LocalCode": "local_code: sources is_whole",
    "Source": "source: module path text package_folders",
    "RowReader": "row_parser: formats levels aliases",
    "ColumnFormat": "column_format: kind decimal day_first keep_case clock last_year gap_words "
    "unit",
    "TableEncoder": "table_encoder: columns names dtype on_grid",
    "_Number": "number_encoder: median mean spread has_gaps",
    "_Category": "category_encoder: levels indicators",
    "_Text": "text_encoder: words",
    "TedModel": "ted_model: recipe choices folding model classes pair_counts label_weight_share "
    "each_reason _reasons_of_label membership",
    "Recipe": "model_spec: estimator method weighting on_missing labels reason_sets gives_reasons "
    "neighbours_are_related",
    "Folding": "class_mapping: leads classes",
    "Membership": "reason_membership: reasons holds",
    "CodeModel": "code_classifier: codes fitted",
    "SizedTree": "auto_depth_tree: estimator depth_ tree_ classes_",
    "Learner": "learner: fit estimator weighting label_shares",
    "Examples": "training_rows: X y e explained labels explanations",
    "LabelModel": "label_model: model labels",
    "PairModel": "pair_model: model labels explanations explainer class_label class_explanation",
    "ExplanationModels": "explanation_models: by_label explanations",
    "OutputModel": "multi_output_model: widths codes by_column fitted",
    "Cartesian": "cartesian: pairs",
    "Marginal": "marginal: pairs",
    "Blend": "blend: labels pairs",
    "Hierarchical": "hierarchical: labels explanations",
    "Multitask": "multitask: outputs",
}
FORMAT_1_REFERENCES = {
    "Kind": ColumnKind,
    "Weighting": Weighting,
    "OnMissing": OnMissing,
    "Method": Method,
    "Need": lambda text: Need.PROBABILITIES if "probabilities" in text else Need.SEVERAL_OUTPUTS,
    "fit_estimator": fit_estimator,
}
FORMAT_1_ANOMALIES = {"are empty": drift.MISSING, "have a value": drift.UNSEEN_CATEGORY}
# The classes that format 0 shares with format 1. Its others load as namespaces.
FORMAT_0_TYPES = ("ColumnFormat", "TableEncoder", "_Number", "_Category", "CodeModel", "SizedTree")


def load_format_1(local_code: Any, data: bytes) -> Model:
    """`local_code` has the attributes of format 1, and `data` is its pickled `TableModel`."""
    sources = tuple(_migrate_state("Source", vars(source)) for source in local_code.sources)
    local_code = _migrate_state("LocalCode", vars(local_code) | {"sources": sources})
    with local_code.activate():
        model = _unpickle(
            data, lambda name: FORMAT_1_REFERENCES.get(name) or _build_migrating_class(name)
        )
    shares = {
        (column, FORMAT_1_ANOMALIES[anomaly]): share
        for (column, anomaly), share in model.drift_detector.training_shares.items()
    }
    return replace(
        model,
        drift_detector=replace(model.drift_detector, training_shares=shares),
        local_code=local_code,
    )


def load_format_0(data: bytes) -> Model:
    """`data` is the pickled `TableModel` of format 0, which wraps a `TEDClassifier`."""

    def resolve_name(name: str) -> type:
        return _build_migrating_class(name) if name in FORMAT_0_TYPES else _build_namespace(name)

    old = _unpickle(data, resolve_name)
    formats = {
        name: replace(item, kind=ColumnKind(item.kind)) for name, item in old.formats.items()
    }
    no_categories = pd.CategoricalDtype(pd.Index([], dtype="str"))
    label_values = old.labels[old.classifier.classes_]
    return Model(
        row_parser=RowParser(formats, dict.fromkeys(old.aliases, no_categories), old.aliases),
        encoder=old.encoder,
        ted_model=_migrate_classifier(old.classifier, old.explanations),
        label_names=tuple(map(str, label_values)),
        label_values=label_values,
        explanation_values=old.explanations,
    )


def load_wrapper(data: bytes) -> Any:
    """Return the outer pickle of format 0 or 1 as namespaces."""
    return _unpickle(data, _build_namespace)


def _migrate_classifier(classifier: Any, explanation_values: np.ndarray) -> Any:
    """Convert the `TEDClassifier` of format 0 to the attributes of format 1, and migrate those."""
    old, labels = classifier.model_, classifier.classes_.tolist()
    explanations = [] if classifier.explanations_ is None else classifier.explanations_.tolist()
    class_codes = np.array([UNKNOWN if code is None else code for code in explanations], dtype=int)
    pair_counts = np.zeros((len(labels), len(explanations)), dtype=np.int64)
    for (label, explanation), count in classifier.pair_counts_.items():
        pair_counts[labels.index(label), explanations.index(explanation)] = count

    state = vars(old) | {"labels": len(labels), "explanations": len(explanations)}
    predictor, method = _migrate_state("LabelModel", state), None
    if explanations:
        parts = {"labels": predictor, "pairs": _migrate_state("PairModel", state)}
        if hasattr(old, "explanations"):
            state["by_label"] = old.explanations.models
            parts["explanations"] = _migrate_state("ExplanationModels", state)
        predictor = method = _migrate_state(type(old).__name__, parts)

    reason_sets = [() if value == "no reason given" else (value,) for value in explanation_values]
    spec = ModelSpec(
        classifier.estimator,
        method,
        Balancing(Weighting(classifier.weighting)),
        OnMissing(classifier.on_missing),
        len(labels),
        reason_sets[:-1],
    )
    return _migrate_state(
        "TedModel",
        {
            "recipe": spec,
            "model": predictor,
            "classes": class_codes,
            "each_reason": [],
            "pair_counts": pair_counts,
            "folding": ClassMapping({}, class_codes),
        },
    )


def _migrate_state(old_class_name: str, state: dict[str, Any]) -> Any:
    key, _, old_names = FORMAT_1_TYPES[old_class_name].partition(":")
    values = {index: state[name] for index, name in enumerate(old_names.split()) if name in state}
    return restore_instance(STORED_TYPES[key][0], values)


def _build_migrating_class(old_class_name: str) -> type:
    """Return a class whose instances turn into the current class as pickle sets their state."""

    def set_state(self: object, state: dict[str, Any]) -> None:
        instance = _migrate_state(old_class_name, state)
        vars(self).update(vars(instance))
        object.__setattr__(self, "__class__", type(instance))

    return type(
        old_class_name, (type(_migrate_state(old_class_name, {})),), {"__setstate__": set_state}
    )


def _build_namespace(name: str) -> type:
    return type(name, (SimpleNamespace,), {})


def _unpickle(data: bytes, resolve_name: Callable[[str], object]) -> Any:
    class LegacyUnpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if module.startswith("ted_bench."):
                return resolve_name(name)
            return super().find_class(module, name)

    return LegacyUnpickler(io.BytesIO(data)).load()
