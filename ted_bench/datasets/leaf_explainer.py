"""Derive explanations from a decision tree: a row's explanation is the leaf that it reaches."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.tree import DecisionTreeClassifier


class LeafExplainer:
    def __init__(
        self, X: np.ndarray, y: np.ndarray, features: Sequence[str], max_leaves: int | None = None
    ) -> None:
        self.tree = DecisionTreeClassifier(max_leaf_nodes=max_leaves, random_state=0).fit(X, y)
        rules = dict(_iterate_leaf_rules(self.tree, features))
        self.leaf_ids = np.array(sorted(rules))
        self.names = tuple(f"leaf {leaf_id} - {rules[leaf_id]}" for leaf_id in self.leaf_ids)

    def explain(self, X: np.ndarray) -> np.ndarray:
        """Return each row's index into `names`."""
        return np.searchsorted(self.leaf_ids, self.tree.apply(X))


def _iterate_leaf_rules(
    tree: DecisionTreeClassifier, feature_names: Sequence[str]
) -> Iterator[tuple[int, str]]:
    nodes = tree.tree_
    stack: list[tuple[int, dict[str, tuple[float, float]]]] = [(0, {})]
    while stack:
        node, bounds = stack.pop()
        if nodes.children_left[node] < 0:
            conditions = (f"{name} {_format_interval(*bounds[name])}" for name in bounds)
            yield node, " and ".join(conditions) or "every row"
        else:
            name = feature_names[nodes.feature[node]]
            low, high = bounds.get(name, (-np.inf, np.inf))
            stack += [
                (nodes.children_left[node], bounds | {name: (low, nodes.threshold[node])}),
                (nodes.children_right[node], bounds | {name: (nodes.threshold[node], high)}),
            ]


def _format_interval(low: float, high: float) -> str:
    if low == -np.inf:
        return f"up to {high:.6g}"
    return f"over {low:.6g}" if high == np.inf else f"{low:.6g} to {high:.6g}"
