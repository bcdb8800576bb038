"""The fitted model of label and explanation codes, shared by trials and `TEDClassifier`."""

import copy
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from sklearn.utils import gen_batches

from ted_bench.core.errors import UserError
from ted_bench.core.histogram import compute_share
from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.settings import Balancing, OnMissing
from ted_bench.datasets.io.column_format import ColumnFormat
from ted_bench.learning.estimator import Estimator, has_predict_proba
from ted_bench.learning.fitting import (
    CodeClassifier,
    Features,
    Fitter,
    count_rows,
    expand_class_columns,
    fit_estimator,
    limit_neighbors,
    take_rows,
)
from ted_bench.learning.learner import Learner
from ted_bench.learning.methods.method import Method
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.reasons import ClassMapping, ReasonMembership, ReasonSets
from ted_bench.learning.submodels import LabelModel
from ted_bench.learning.text_scores import adapt_to_text
from ted_bench.learning.training_rows import TableSource, TrainingRows

MAX_BATCH_ELEMENTS = 10_000_000  # rows times classes, in any one array of probabilities


@dataclass(frozen=True)
class ModelSpec:
    estimator: Estimator  # with its random states set
    method: Method | None  # None for the baseline without TED
    balancing: Balancing
    on_missing: OnMissing
    label_count: int
    reason_sets: ReasonSets = ()
    predicts_reasons: bool = True  # False if only the labels will be scored
    adjacent_rows_correlated: bool = False  # the rows are sorted by group or by time
    encoder: TableEncoder | None = None  # the encoder that produced the features
    formats: Mapping[str, ColumnFormat] | None = None
    seed: int | None = None  # of the resampling


class TedModel:
    """Fitted on construction. `e` holds indices into `spec.reason_sets`, or UNKNOWN."""

    def __init__(
        self,
        spec: ModelSpec,
        X: Features,
        y: np.ndarray,
        e: np.ndarray,
        fitter: Fitter = fit_estimator,
    ) -> None:
        if spec.encoder and spec.encoder.ngram_encoders:
            spec = replace(spec, estimator=adapt_to_text(spec.estimator, spec.encoder.text_columns))
        self.spec, self.tuned_params = spec, dict[str, object]()
        self.class_mapping = ClassMapping.from_explanations(e, spec.reason_sets)
        if spec.method is None:
            rows = self._build_rows(X, y, self.class_mapping(e), np.ones(len(y), dtype=bool))
        else:
            rows = self._build_explained_rows(fitter, X, y, self.class_mapping(e))
        learner = Learner(
            fitter,
            spec.estimator,
            spec.balancing,
            seed=spec.seed,
            label_count=spec.label_count,
            training_labels=(rows.y, rows.y[rows.explained]),
        )
        if spec.method is None:
            self.predictor: Method | LabelModel = learner.labels(rows)
        else:
            source = TableSource(
                e,
                self.membership.matrix,
                spec.encoder,
                spec.formats or {},
                spec.adjacent_rows_correlated,
            )
            self.predictor = copy.deepcopy(spec.method)
            self.predictor.fit(learner, replace(rows, source=source))
        # Training row counts, shaped (labels, len(class_codes)).
        self.pair_counts = np.zeros((spec.label_count, rows.explanations), dtype=np.int64)
        np.add.at(self.pair_counts, (rows.y[rows.explained], rows.e[rows.explained]), 1)
        label_shares = np.bincount(y, minlength=spec.label_count) / len(y)
        self.label_weight_share = np.mean(learner.label_weight_shares or [label_shares], axis=0)
        self.reason_classifiers: list[CodeClassifier] = []
        if self.class_mapping.primary_reasons and spec.method and spec.predicts_reasons:
            self._fit_reason_classifiers(fitter, X, y, self.membership.matrix[e])

    def _fit_reason_classifiers(
        self, fitter: Fitter, X: Features, y: np.ndarray, reason_mask: np.ndarray
    ) -> None:
        """Fit a binary classifier per column of `reason_mask`, on the rows that have a reason."""
        has_reason = reason_mask.sum(axis=1) > 0
        X, targets = take_rows(X, has_reason), reason_mask[has_reason].astype(np.int64)
        learner = Learner(fitter, limit_neighbors(self.spec.estimator, len(targets)))
        self.reason_classifiers = [learner.classes(X, column) for column in targets.T]
        self.label_reason_mask = np.array(
            [reason_mask[y == label].any(axis=0) for label in range(self.spec.label_count)]
        )

    def _build_rows(
        self, X: Features, y: np.ndarray, e: np.ndarray, explained: np.ndarray
    ) -> TrainingRows:
        """Renumber the explanations in `e` from 0, with UNKNOWN last, and set `class_codes`."""
        known_codes = np.unique(e[e != UNKNOWN])
        self.class_codes = np.append(known_codes, UNKNOWN)
        return TrainingRows(
            X=X,
            y=y.astype(np.int64),
            e=np.where(e == UNKNOWN, len(known_codes), np.searchsorted(known_codes, e)),
            explained=explained,
            labels=self.spec.label_count,
            explanations=len(self.class_codes),
        )

    def _build_explained_rows(
        self, fitter: Fitter, X: Features, y: np.ndarray, e: np.ndarray
    ) -> TrainingRows:
        is_known, on_missing = e != UNKNOWN, self.spec.on_missing
        if not is_known.any():
            raise UserError(
                "No training row has an explanation. Provide some, or fit without explanations."
            )
        if on_missing == OnMissing.FILL and not is_known.all():
            learner = Learner(fitter, self.spec.estimator)
            imputer = learner.explanations(self._build_rows(X, y, e, is_known))
            e = e.copy()
            e[~is_known] = self.class_codes[imputer.explain(take_rows(X, ~is_known), y[~is_known])]
        # A label without explained rows is never dropped, or it could not be predicted.
        explained = is_known | ~np.isin(y, y[is_known]) | (on_missing != OnMissing.DROP)
        return self._build_rows(X, y, e, explained)

    @cached_property
    def membership(self) -> ReasonMembership:
        return ReasonMembership(self.spec.reason_sets)

    @property
    def has_probabilities(self) -> bool:
        return has_predict_proba(self.spec.estimator)

    def get_training_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the label, the explanation class and the row count of each training class."""
        y, columns = np.nonzero(self.pair_counts)
        return y, self.class_codes[columns], self.pair_counts[y, columns]

    def predict(self, X: Features) -> np.ndarray:
        return self._map_batches(X, lambda batch, _: self.predictor.predict(batch))

    def label_proba(self, X: Features) -> np.ndarray:
        # Without rounding, sums of equal probabilities differ in their last bits and break ties.
        return self._map_batches(X, lambda batch, _: self.predictor.label_proba(batch)).round(14)

    def predict_label_scores(self, X: Features) -> np.ndarray | None:
        """Return probabilities or, for an estimator without them, decision function values."""
        if self.has_probabilities:
            return self.label_proba(X)
        return self.predictor.compute_decision_values(X)

    def predict_explain(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels, and the explanation classes as `class_mapping` defines them."""

        def predict_batch(batch: Features, _: slice) -> np.ndarray:
            y, e = self._method.predict_explain(batch)
            return np.column_stack(
                [y, self._predict_class_proba(batch, y).argmax(axis=1) if e is None else e]
            )

        y, e = self._map_batches(X, predict_batch).T
        return y, self.class_codes[e]

    def explain(self, X: Features, y: np.ndarray) -> np.ndarray:
        """Return the most probable explanation class of each row, conditional on its label."""
        return self.class_codes[
            self._map_batches(
                X, lambda batch, rows: self._predict_class_proba(batch, y[rows]).argmax(axis=1)
            )
        ]

    def predict_reason_sets(
        self, X: Features, y: np.ndarray, e: np.ndarray
    ) -> dict[int, tuple[Hashable, ...]]:
        """Map each row index to its sorted reasons, where `e` holds only the primary reason.

        Rows without a reason are omitted. Without reason classifiers, the result is empty.
        """
        if not self.reason_classifiers:
            return {}
        has_reason = self.membership.matrix.sum(axis=1)[e] > 0
        mask = (self._predict_reason_proba(X, y) > 0.5) & has_reason[:, None]
        for code, reason in self.class_mapping.primary_reasons.items():
            mask[(e == code) & ~mask.any(axis=1), self.membership.reasons.index(reason)] = True
        masks, inverse = np.unique(mask, axis=0, return_inverse=True)
        sets = [tuple(sorted(compress(self.membership.reasons, mask), key=str)) for mask in masks]
        return {row: sets[index] for row, index in enumerate(inverse.tolist()) if sets[index]}

    def rank_reasons(
        self, X: Features, y: np.ndarray, max_count: int, unimputed_X: Features | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return indices into `membership.reasons`, padded with -1, and their probabilities.

        Both have at most `max_count` columns. A row whose label has reasons always gets at least
        one, however improbable that label is.
        """
        class_reasons = self.membership.matrix[self.class_codes]
        explained_fractions = compute_share(
            self.pair_counts @ class_reasons.any(axis=1), self.pair_counts.sum(axis=1)
        )
        reason_counts = self.pair_counts @ class_reasons

        def rank_batch(batch: Features, rows: slice) -> np.ndarray:
            if self.reason_classifiers:
                proba = self._predict_reason_proba(batch, y[rows])
            else:
                proba = self._predict_class_proba(batch, y[rows]) @ class_reasons
            if unimputed_X is not None:
                batch = take_rows(unimputed_X, np.arange(len(y))[rows])
            proba = self._method.select_reasons(batch, y[rows], proba)
            indices = np.lexsort((-reason_counts[y[rows]], -proba))[:, :max_count]
            proba = np.take_along_axis(proba, indices, axis=1)
            label_has_reasons = explained_fractions[y[rows], None] >= 0.05
            mask = np.where(label_has_reasons, proba > 0, proba > 0.5)
            mask[:, :1] |= label_has_reasons
            return np.stack([np.where(mask, indices, -1), np.where(mask, proba, np.nan)], axis=1)

        ranking = self._map_batches(X, rank_batch)
        return ranking[:, 0].astype(np.int64), ranking[:, 1]

    @property
    def _method(self) -> Method:
        if isinstance(self.predictor, LabelModel):
            raise UserError("This model was fitted without explanations. Pass them to fit().")
        return self.predictor

    def _predict_class_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        # Pairs that are absent from training get 0. A row whose label has probability 0 falls
        # back on the training frequencies.
        training_counts = self.pair_counts[y]
        proba = self._method.explanation_proba(X, y) * (training_counts > 0)
        proba = np.where(proba.any(axis=1, keepdims=True), proba, training_counts)
        return proba / np.maximum(proba.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def _predict_reason_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        columns = [
            expand_class_columns(classifier.predict_proba(X), classifier.codes, 2)[:, 1]
            for classifier in self.reason_classifiers
        ]
        return np.column_stack(columns) * self.label_reason_mask[y]

    def _map_batches(
        self, X: Features, function: Callable[[Features, slice], np.ndarray]
    ) -> np.ndarray:
        class_count = max(int(np.count_nonzero(self.pair_counts)), self.spec.label_count)
        batch_size = MAX_BATCH_ELEMENTS // class_count
        if count_rows(X) <= batch_size:
            return function(X, slice(None))
        return np.concatenate(
            [
                function(take_rows(X, np.r_[rows]), rows)
                for rows in gen_batches(count_rows(X), batch_size)
            ]
        )
