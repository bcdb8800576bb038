"""A model's predictions for the test rows, and the metrics and counts computed from them."""

from collections import Counter, defaultdict

import numpy as np

from ted_bench.core import metrics, ranking
from ted_bench.core.histogram import (
    REASON_COUNTS,
    Histogram,
    compute_imbalance_ratio,
    compute_share,
)
from ted_bench.core.pairs import UNKNOWN, PairCodec
from ted_bench.core.predictions import NOT_ANNOTATED, Predictions
from ted_bench.learning.model import TedModel
from ted_bench.learning.preprocessing.perturbation import MERGED_EXPLANATION, TrainingExplanations
from ted_bench.learning.preprocessing.row_splits import RandomStream
from ted_bench.learning.preprocessing.splits import Split

# A larger test set is stored as a random sample, which is the same for every arm of a split.
MAX_STORED_ROWS = 20_000
MAX_STORED_SCORES = 200_000  # rows times labels


class Evaluation:
    """The predictions of a fitted model for the test rows of its split.

    `predicted_classes` are the model's explanation classes. `predicted_e` are whole explanations,
    which may be combinations of reasons that no row has. Both index `explanation_names` and
    `reason_sets`, whose last entries stand for UNKNOWN, and both are None without TED.
    """

    def __init__(self, model: TedModel, split: Split, explanations: TrainingExplanations) -> None:
        self.model, self.split, self.training_explanations = model, split, explanations
        X = split.X_test
        y, classes = model.predict_explain(X) if model.spec.method else (model.predict(X), None)
        self.predicted_y, self.predicted_classes = y, classes
        self.is_label_correct = self.predicted_y == split.y_test
        self.scores = model.predict_label_scores(X)
        self.proba = self.scores if model.has_probabilities else None
        self.explanation_names = [*explanations.names, NOT_ANNOTATED]
        self.reason_sets = [*explanations.reason_sets, ()]
        self.predicted_e = None
        if self.predicted_classes is not None and model.spec.predicts_reasons:
            self.predicted_e = self._predict_whole_explanations(self.predicted_classes)
        self.histogram = self._build_histogram()

    def _predict_whole_explanations(self, classes: np.ndarray) -> np.ndarray:
        """Return explanation codes, and add a code for each new combination of reasons."""
        sets_by_row = self.model.predict_reason_sets(self.split.X_test, self.predicted_y, classes)
        codes: dict[frozenset[object], int] = {
            frozenset(reasons): code for code, reasons in enumerate(self.reason_sets)
        }
        # Sorted by indicator vector, so that the codes do not depend on the order of the rows.
        for reasons in sorted(
            set(sets_by_row.values()),
            key=lambda reasons: [reason in reasons for reason in self.model.membership.reasons],
        ):
            if frozenset(reasons) not in codes:
                codes[frozenset(reasons)] = len(self.reason_sets) - 1
                self.reason_sets.insert(-1, tuple(map(str, reasons)))
                self.explanation_names.insert(-1, " and ".join(map(str, reasons)))
        e = classes.copy()
        e[list(sets_by_row)] = [codes[frozenset(reasons)] for reasons in sets_by_row.values()]
        return e

    def _build_histogram(self) -> Histogram:
        model, split, predicted_y = self.model, self.split, self.predicted_y
        labels, names = split.label_names, list(self.explanation_names)
        for code, reason in model.class_mapping.primary_reasons.items():
            names[code] = f"{reason} (alone or with others)"
        codec = PairCodec(len(names))
        train_y, train_e, train_counts = model.get_training_pairs()
        train = np.repeat(codec.encode(train_y, train_e), train_counts)
        test = codec.encode(split.y_test, model.class_mapping(split.e_test))
        predicted = correct = test[:0]
        if self.predicted_classes is not None:
            predicted = codec.encode(predicted_y, self.predicted_classes)
            correct = test[predicted == test]
        # In the order of CLASS_COUNTS and LABEL_COUNTS.
        by_class = (train, test, predicted, correct, test[self.is_label_correct])
        by_label = (split.y_train, split.y_test, predicted_y, predicted_y[self.is_label_correct])
        classes, held_out = np.unique(np.concatenate(by_class)), split.held_out
        reason_counts = self._count_reasons()
        return Histogram(
            ted=self.predicted_classes is not None,
            labels=labels,
            label_counts=np.column_stack([np.bincount(y, minlength=len(labels)) for y in by_label]),
            weight_share=model.label_weight_share,
            classes=tuple(
                (labels[y], names[e]) for y, e in zip(*codec.decode(classes), strict=True)
            ),
            class_counts=np.column_stack(
                [
                    np.bincount(np.searchsorted(classes, pairs), minlength=len(classes))
                    for pairs in by_class
                ]
            ),
            design=split.design,
            held_out_class=(
                (labels[held_out.label], self.explanation_names[held_out.explanation])
                if held_out
                else None
            ),
            reasons=tuple(reason_counts),
            reason_counts=np.array(list(reason_counts.values()), dtype=np.int64).reshape(
                -1, len(REASON_COUNTS)
            ),
        )

    def _count_reasons(self) -> dict[str, list[int]]:
        """Return the REASON_COUNTS of each single reason, over the annotated test rows."""
        if self.predicted_e is None:
            return {}
        counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(REASON_COUNTS))
        e, is_known = self.split.e_test, self.split.e_test != UNKNOWN
        confusion = Counter(
            zip(e[is_known].tolist(), self.predicted_e[is_known].tolist(), strict=True)
        )
        for codes, row_count in confusion.items():
            actual, predicted = (set(self.reason_sets[code]) for code in codes)
            for column, reasons in enumerate((actual, predicted, actual & predicted)):
                for reason in reasons:
                    counts[reason][column] += row_count
        return dict(sorted(counts.items()))

    def compute_metrics(self) -> dict[str, float]:
        split, histogram, y = self.split, self.histogram, self.split.y_test
        values: dict[str, float | None] = {
            metrics.ACCURACY: self.is_label_correct.mean(),
            metrics.BALANCED_ACCURACY: ranking.compute_balanced_accuracy(y, self.is_label_correct),
            metrics.CHANCE_ACCURACY: histogram.weight_share
            @ histogram.compute_label_shares("test"),
            metrics.Y_IMBALANCE: compute_imbalance_ratio(histogram.get_label_counts("train")),
            metrics.YE_IMBALANCE: compute_imbalance_ratio(histogram.get_class_counts("train")),
        }
        if self.proba is not None:
            values |= {
                metrics.AUC: ranking.compute_auc(y, self.proba),
                metrics.AVERAGE_PRECISION: ranking.compute_average_precision(y, self.proba),
                metrics.LOG_LOSS: ranking.compute_log_losses(y, self.proba).mean(),
            }
        if self.predicted_e is not None and (split.e_test != UNKNOWN).any():
            values |= self._compute_explanation_metrics(self.predicted_e)
            values |= self._compute_reason_metrics(self.predicted_e)
        if split.held_out:
            values[metrics.UNSEEN_LABEL_RECALL] = (
                self.model.predict(split.held_out.X) == split.held_out.label
            ).mean()
        return {name: float(value) for name, value in values.items() if value is not None}

    def _compute_explanation_metrics(self, predicted_e: np.ndarray) -> dict[str, float]:
        split, training = self.split, self.training_explanations
        is_known = split.e_test != UNKNOWN
        e, predicted_e = split.e_test[is_known], predicted_e[is_known]
        is_correct, is_label_correct = predicted_e == e, self.is_label_correct[is_known]
        values = {
            metrics.EXPLANATION_ACCURACY: is_correct.mean(),
            metrics.EXPLANATION_BALANCED: ranking.compute_balanced_accuracy(e, is_correct),
            metrics.EXPLANATION_MAJORITY: (
                e == np.bincount(split.e_train[split.e_train != UNKNOWN]).argmax()
            ).mean(),
            metrics.JOINT_ACCURACY: (is_correct & is_label_correct).mean(),
        }
        merged_code = len(split.explanation_names)
        if training.names[merged_code:] == (MERGED_EXPLANATION,) and merged_code in training.e:
            # Only this metric credits MERGED_EXPLANATION, for rows whose class was merged into it.
            codec = PairCodec(len(training.names))
            was_merged = ~np.isin(
                codec.encode(split.y_test[is_known], e), codec.encode(split.y_train, training.e)
            )
            is_credited = (predicted_e == merged_code) & is_label_correct & was_merged
            values[metrics.MERGED_ACCURACY] = (is_correct | is_credited).mean()
        return values

    def _compute_reason_metrics(self, predicted_e: np.ndarray) -> dict[str, float]:
        """Score only the rows that have a reason, so that predicting none earns nothing."""
        e_train, e_test = self.split.e_train, self.split.e_test
        set_sizes = np.array([len(reasons) for reasons in self.reason_sets])
        has_reason, e_train = set_sizes[e_test] > 0, e_train[set_sizes[e_train] > 0]
        if not has_reason.any() or len(e_train) == 0:
            return {}
        values = {metrics.REASON_ACCURACY: (predicted_e == e_test)[has_reason].mean()}
        values[metrics.REASON_RECALL_GIVEN_LABEL] = self._compute_recall_given_label()
        if not has_reason.all():  # otherwise it equals EXPLANATION_MAJORITY
            values[metrics.REASON_MAJORITY] = (
                e_test[has_reason] == np.bincount(e_train).argmax()
            ).mean()
        if set_sizes.max() > 1:
            test_count, predicted_count, correct_count = self.histogram.reason_counts.sum(axis=0)
            values[metrics.REASON_RECALL] = correct_count / test_count
            values[metrics.REASON_PRECISION] = correct_count / max(predicted_count, 1)
        return values

    def _compute_recall_given_label(self) -> float:
        """Explain the true labels, and return the unweighted mean of each reason's recall."""
        split = self.split
        classes = self.model.explain(split.X_test, split.y_test)
        sets_by_row = self.model.predict_reason_sets(split.X_test, split.y_test, classes)
        membership = self.model.membership
        actual, predicted = membership.matrix[split.e_test], membership.matrix[classes]
        for row, reasons in sets_by_row.items():
            predicted[row] = [reason in reasons for reason in membership.reasons]
        return np.nanmean(compute_share((actual & predicted).sum(axis=0), actual.sum(axis=0)))

    def sample_predictions(self, seed: int | None) -> Predictions:
        """Without a `seed`, return the predictions of all test rows."""
        split, rows = self.split, np.argsort(self.split.test_row_numbers)
        max_rows = min(MAX_STORED_ROWS, MAX_STORED_SCORES // len(split.label_names))
        if seed is not None and len(rows) > max_rows:
            rng = RandomStream.STORED_PREDICTIONS.create_generator(seed)
            rows = rows[np.sort(rng.choice(len(rows), max_rows, replace=False))]
        codes, dense_codes = np.unique(
            [e[rows] for e in (split.e_test, self.predicted_e) if e is not None],
            return_inverse=True,
        )
        return Predictions(
            row_numbers=split.test_row_numbers[rows],
            group_ids=split.test_group_ids[rows],
            label_names=split.label_names,
            y=split.y_test[rows],
            predicted_y=self.predicted_y[rows],
            scores=None if self.scores is None else self.scores[rows],
            are_probabilities=self.proba is not None,
            explanation_names=tuple(self.explanation_names[code] for code in codes),
            e=dense_codes[0],
            predicted_e=None if self.predicted_e is None else dense_codes[1],
        )
