"""A standalone model that predicts labels, probabilities and reasons from raw rows."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from ted_bench.core.errors import check_integer
from ted_bench.core.local_code import LocalCode
from ted_bench.datasets.io.row_parser import ParsedTable, RowParser, Rows
from ted_bench.learning.fitting import Features, PredictionCache
from ted_bench.learning.model import TedModel
from ted_bench.learning.prediction_columns import build_prediction_columns
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.rules.method import build_rule_table
from ted_bench.models.drift import UNSEEN_CATEGORY, AnomalyKey, DriftDetector, find_missing_values
from ted_bench.models.text_evidence import WordEvidence

MAX_REASON_COUNT = 100
SUMMARY_WARNING = "no prediction: the row is a total, a note or a header"
EMPTY_WARNING = "no prediction: no feature has a known value"


@dataclass(frozen=True)
class Threshold:
    """Predict `label` from `probability` upwards, and otherwise the most probable other label."""

    label: int
    probability: float

    def apply(self, proba: np.ndarray) -> np.ndarray:
        other_proba = np.where(np.arange(proba.shape[1]) == self.label, -1, proba)
        is_reached = proba[:, self.label] >= self.probability
        return np.where(is_reached, self.label, other_proba.argmax(axis=1))


@dataclass(frozen=True, repr=False)
class Model:
    row_parser: RowParser
    encoder: TableEncoder | None
    ted_model: TedModel
    label_names: tuple[str, ...]
    label_values: np.ndarray  # with the types that they have in the user's table
    explanation_values: np.ndarray
    drift_detector: DriftDetector | None = None
    threshold: Threshold | None = None
    local_code: LocalCode = field(default_factory=LocalCode)  # the user's modules
    word_evidence: WordEvidence | None = None

    @property
    def rules(self) -> pd.DataFrame:
        """The rules of `method=rules`, with held-out support and precision; otherwise no rows."""
        return build_rule_table(self.ted_model, self.label_values.tolist())

    def predict(
        self,
        rows: Rows,
        reasons: int | None = None,
        *,
        decimal: str | None = None,
        day_first: bool | None = None,
    ) -> pd.DataFrame:
        """Return each row's label, explanation, probabilities, `reasons` top reasons and warning.

        `rows` has the feature columns by name, or is an array of those columns in order. `decimal`
        ("point" or "comma") and `day_first` describe text that is not written as in training.
        """
        if reasons is not None:
            check_integer("reasons", reasons, 0, MAX_REASON_COUNT)
        table = self.row_parser.override_formats(decimal, day_first).parse_table(rows)
        return self.predict_table(table, reasons, include_explanation=True)

    def predict_table(
        self, table: ParsedTable, reason_count: int | None, *, include_explanation: bool
    ) -> pd.DataFrame:
        anomalies = self.find_anomalies(table)
        is_scored = _find_informative_rows(table, anomalies)
        if len(is_scored) and is_scored.all():
            columns = self._predict_columns(table.features, reason_count, include_explanation)
        else:
            # Estimators reject an empty matrix, so one blank row stands in for no rows.
            blank_row = {name: np.array([None]) for name in self.row_parser.columns}
            features = (
                {name: values[is_scored] for name, values in table.features.items()}
                if is_scored.any()
                else self.row_parser.parse_table(blank_row).features
            )
            columns = self._predict_columns(features, reason_count, include_explanation)
            columns["label"] = columns["label"].astype(object)
            columns = {name: _expand_rows(values, is_scored) for name, values in columns.items()}
        columns["warning"] = self._build_warnings(table, anomalies, is_scored)
        return pd.DataFrame(columns, table.index, copy=False)

    def find_anomalies(self, table: ParsedTable) -> dict[AnomalyKey, np.ndarray]:
        return self.drift_detector.find_anomalies(table.features) if self.drift_detector else {}

    def _predict_columns(
        self, features: dict[str, np.ndarray], reason_count: int | None, include_explanation: bool
    ) -> dict[str, np.ndarray]:
        model, encoder, evidence = self.ted_model, self.encoder, self.word_evidence
        X = encoder.transform(features) if encoder else self.row_parser.build_frame(features)
        with self.local_code.activate(), PredictionCache(X).activate():
            proba = model.label_proba(X) if model.has_probabilities else None
            if self.threshold and proba is not None:
                y = self.threshold.apply(proba)
            else:
                y = model.predict(X)
            columns = build_prediction_columns(
                model,
                X,
                y,
                proba,
                self.label_values,
                self.label_names,
                reason_count,
                unimputed_X=encoder.restore_missing_values(X, features) if encoder else X,
                find_words=partial(evidence.find_words, features) if evidence else None,
            )
            if include_explanation and model.spec.method:
                explanations = self._predict_explanations(X, y)
                return {"label": columns["label"], "explanation": explanations} | columns
        return columns

    def _predict_explanations(self, X: Features, y: np.ndarray) -> np.ndarray:
        model = self.ted_model
        e = model.explain(X, y) if self.threshold else model.predict_explain(X)[1]
        values = self.explanation_values[e]
        for row_index, reasons in model.predict_reason_sets(X, y, e).items():
            values[row_index] = " and ".join(map(str, reasons))
        return (
            values if isinstance(values[0], str) else pd.Series(values).infer_objects().to_numpy()
        )

    def _build_warnings(
        self, table: ParsedTable, anomalies: dict[AnomalyKey, np.ndarray], is_scored: np.ndarray
    ) -> np.ndarray:
        warnings = np.full(len(is_scored), "", dtype=object)
        for key, mask in anomalies.items():
            if self.drift_detector and (text := self.drift_detector.describe_anomaly(*key)):
                warnings[mask] = [f"{old}; {text}" if old else text for old in warnings[mask]]
        warnings[~is_scored] = EMPTY_WARNING
        warnings[table.is_summary] = SUMMARY_WARNING
        warnings[warnings == ""] = None
        return pd.array(warnings, "str")


def _find_informative_rows(
    table: ParsedTable, anomalies: dict[AnomalyKey, np.ndarray]
) -> np.ndarray:
    """Return the mask of data rows in which some feature is neither missing nor a new category."""
    is_informative = table.is_summary.copy()
    for name, values in table.features.items():
        is_unknown = find_missing_values(values) | anomalies.get((name, UNSEEN_CATEGORY), False)
        is_informative |= ~is_unknown
        if is_informative.all():
            break
    return is_informative & ~table.is_summary


def _expand_rows(values: np.ndarray, is_scored: np.ndarray) -> np.ndarray:
    """Return `values` in the rows of `is_scored`, and missing values in the others."""
    is_float = values.dtype.kind == "f"
    expanded = np.full(len(is_scored), np.nan if is_float else None, float if is_float else object)
    expanded[is_scored] = values[: is_scored.sum()]
    return expanded
