"""Moving a model's threshold until it predicts each label as often as another model does.

No true label is used. With several labels, the threshold is an offset to each label's score.
"""

from itertools import pairwise

import numpy as np

from ted_bench.core.predictions import Predictions

WARM_START_ROUNDS = 3  # Enough to leave few rows for the exact search to move.
MIN_PROBABILITY = float(np.finfo(np.float32).smallest_subnormal)
COST_TOLERANCE = 1e-9


def compute_matched_correctness(source: Predictions, target: Predictions) -> np.ndarray | None:
    """Return the probability that `source` is correct on each row at `target`'s label counts.

    The result is None if the counts differ and `source` has no scores.
    """
    counts = np.bincount(target.predicted_y, minlength=len(target.label_names))
    if (np.bincount(source.predicted_y, minlength=len(counts)) == counts).all():
        return (source.predicted_y == source.y).astype(float)
    if source.scores is None:
        return None
    scores = source.scores.astype(np.float64)
    if source.are_probabilities:
        scores = np.log(np.maximum(scores, MIN_PROBABILITY))
    return assign_labels(scores, counts)[np.arange(len(scores)), source.y]


def assign_labels(scores: np.ndarray, label_counts: np.ndarray) -> np.ndarray:
    """Return the (rows, labels) assignment with `label_counts` that maximizes the total score.

    Rows with identical scores share their labels fractionally.
    """
    relative = scores - scores.max(axis=1, keepdims=True)
    row_bytes = np.ascontiguousarray(relative).view(f"V{relative[0].nbytes}").ravel()
    _, first_rows, row_groups, group_sizes = np.unique(
        row_bytes, return_index=True, return_inverse=True, return_counts=True
    )
    assignment = _solve_transport(relative[first_rows], group_sizes, label_counts)
    return (assignment / group_sizes[:, None])[row_groups]


def _solve_transport(scores: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return how many rows of each group get each label, by successive shortest paths."""
    assignment = np.zeros(scores.shape, dtype=np.int64)
    initial_labels = (scores + _estimate_offsets(scores, sizes, counts)).argmax(axis=1)
    assignment[np.arange(len(sizes)), initial_labels] = sizes
    # The minimum cost of moving a row from one label to another, and the group of that row.
    cost = np.full((len(counts), len(counts)), np.inf)
    cheapest = np.zeros(cost.shape, dtype=np.int64)
    excess = assignment.sum(axis=0) - counts
    path = list(range(len(counts)))  # Only the labels on the last path have outdated costs.
    while excess.any():
        for label in path:
            groups = np.flatnonzero(assignment[:, label])
            if len(groups):
                losses = scores[groups, label, None] - scores[groups]
                cost[label], cheapest[label] = losses.min(axis=0), groups[losses.argmin(axis=0)]
            else:
                cost[label] = np.inf
        path = _find_shortest_path(cost, excess)
        moves = [(cheapest[source, target], source, target) for source, target in pairwise(path)]
        capacities = [assignment[group, source] for group, source, _ in moves]
        row_count = min(excess[path[0]], -excess[path[-1]], *capacities)
        for group, source, target in moves:
            assignment[group, source] -= row_count
            assignment[group, target] += row_count
        excess[path[0]] -= row_count
        excess[path[-1]] += row_count
    return assignment


def _estimate_offsets(scores: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fit each label's offset in turn to its count. This is a warm start: any offsets are valid."""
    offsets = np.zeros(len(counts))
    if len(sizes) < 10 * len(counts):
        return offsets
    for label in list(range(len(counts))) * WARM_START_ROUNDS:
        competing = scores + offsets
        competing[:, label] = -np.inf
        required = competing.max(axis=1) - scores[:, label]
        order = np.argsort(required)
        boundary = np.searchsorted(sizes[order].cumsum(), counts[label])
        offsets[label] = required[order[boundary : boundary + 2]].mean()
    return offsets


def _find_shortest_path(cost: np.ndarray, excess: np.ndarray) -> list[int]:
    """Return the labels from one with excess rows to one with a deficit (Bellman-Ford)."""
    distance, predecessor = np.where(excess > 0, 0.0, np.inf), np.full(len(excess), -1)
    for _ in excess:
        candidates = distance[:, None] + cost
        is_shorter = candidates.min(axis=0) < distance - COST_TOLERANCE
        if not is_shorter.any():
            break
        distance[is_shorter] = candidates.min(axis=0)[is_shorter]
        predecessor[is_shorter] = candidates.argmin(axis=0)[is_shorter]
    path = [int(np.where(excess < 0, distance, np.inf).argmin())]
    while predecessor[path[-1]] >= 0 and len(path) < len(excess):
        path.append(int(predecessor[path[-1]]))
    return path[::-1]
