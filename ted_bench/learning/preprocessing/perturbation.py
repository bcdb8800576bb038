"""Applies the `explanations.*` settings to the explanations of the training rows."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from ted_bench.core.pairs import UNKNOWN, encode_pairs
from ted_bench.core.settings import Perturbation, Preprocessing
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.preprocessing.row_splits import RandomStream
from ted_bench.learning.preprocessing.splits import Split
from ted_bench.learning.reasons import ClassMapping

MERGED_EXPLANATION = "other (merged)"
MAX_CLUSTERING_ROWS = 20_000  # per label, for fitting the centroids


@dataclass(frozen=True)
class TrainingExplanations:
    e: np.ndarray
    names: tuple[str, ...]  # the dataset's names, followed by those that a perturbation adds
    reason_sets: tuple[tuple[str, ...], ...]

    def replace_codes(self, e: np.ndarray, new_names: list[str]) -> "TrainingExplanations":
        return TrainingExplanations(
            e, (*self.names, *new_names), (*self.reason_sets, *((name,) for name in new_names))
        )


def perturb_explanations(
    split: Split, perturbation: Perturbation, seed: int
) -> TrainingExplanations:
    y, e = split.y_train, split.e_train.copy()
    explanations = TrainingExplanations(e, split.explanation_names, split.reason_sets)
    if perturbation.pool:
        return _pool_explanations(split)
    if perturbation.noise:
        _add_noise(y, e, perturbation.noise, RandomStream.NOISE.create_generator(seed))
    if perturbation.missing:
        rng = RandomStream.MISSING.create_generator(seed)
        e[_sample_annotated_rows(e, perturbation.missing, rng)] = UNKNOWN
    if perturbation.merge_below:
        _, inverse, counts = np.unique(encode_pairs(y, e), return_inverse=True, return_counts=True)
        e[(counts[inverse] < perturbation.merge_below) & (e != UNKNOWN)] = len(explanations.names)
        explanations = explanations.replace_codes(e, [MERGED_EXPLANATION])
    if perturbation.shuffle:
        rng = RandomStream.SHUFFLE.create_generator(seed)
        for label in np.unique(y):
            mask = (y == label) & (e != UNKNOWN)
            e[mask] = rng.permutation(e[mask])
    return _cluster_rows(split, explanations, seed) if perturbation.clusters else explanations


def _pool_explanations(split: Split) -> TrainingExplanations:
    """Give each label one explanation, which is empty if none of its rows has a reason."""
    has_reason = np.array([*map(bool, split.reason_sets), False])[split.e_train]
    labels_with_reasons = np.unique(split.y_train[has_reason])
    names = [f"{label} (pooled)" for label in split.label_names]
    reason_sets = [(name,) if y in labels_with_reasons else () for y, name in enumerate(names)]
    return TrainingExplanations(
        len(split.explanation_names) + split.y_train.astype(np.int64),
        (*split.explanation_names, *names),
        (*split.reason_sets, *reason_sets),
    )


def _cluster_rows(
    split: Split, explanations: TrainingExplanations, seed: int
) -> TrainingExplanations:
    """Replace each label's explanations with the same number of k-means clusters of its rows."""
    e, X = explanations.e, split.X_train
    classes = ClassMapping.from_explanations(e, explanations.reason_sets)(e)
    X = X if split.encoder else TableEncoder(X, Preprocessing(scale=True)).transform(X)
    X = scale(X) if isinstance(X, np.ndarray) else X  # it would inflate the rare n-grams
    clusters = np.zeros(len(e), dtype=np.int64)
    for label in np.unique(split.y_train):
        rows = np.flatnonzero(split.y_train == label)
        sample = rows[:: 1 + len(rows) // MAX_CLUSTERING_ROWS]
        cluster_count = min(len(np.setdiff1d(classes[rows], UNKNOWN)), len(sample))
        if cluster_count > 1:
            clusters[rows] = (
                KMeans(cluster_count, random_state=seed).fit(X[sample]).predict(X[rows])
            )
    return explanations.replace_codes(
        len(explanations.names) + clusters,
        new_names=[f"cluster {index + 1}" for index in range(clusters.max() + 1)],
    )


def _sample_annotated_rows(e: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    # A prefix of one permutation, so that a smaller fraction selects a subset of a larger one.
    rows = rng.permutation(np.flatnonzero(e != UNKNOWN))
    return rows[: round(fraction * len(rows))]


def _add_noise(y: np.ndarray, e: np.ndarray, fraction: float, rng: np.random.Generator) -> None:
    """Assign `fraction` of the rows another explanation of their label, if any, in place."""
    draws = rng.random(len(y))
    sample = _sample_annotated_rows(e, fraction, rng)
    for label in np.unique(y):
        codes = np.unique(e[(y == label) & (e != UNKNOWN)])
        rows = sample[y[sample] == label]
        if len(codes) > 1:
            offsets = 1 + (draws[rows] * (len(codes) - 1)).astype(int)
            e[rows] = codes[(np.searchsorted(codes, e[rows]) + offsets) % len(codes)]
