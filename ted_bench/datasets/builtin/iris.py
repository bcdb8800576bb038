"""Fisher's Iris, explained by the leaves of a tree."""

from dataclasses import replace

import pandas as pd
from sklearn.datasets import load_iris

from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.leaf_explainer import LeafExplainer


def load_train_only() -> Dataset:
    """Return Iris without explanations, which each split derives from its training rows."""
    iris = load_iris()
    return Dataset(
        features=pd.DataFrame(
            iris.data, columns=[name.removesuffix(" (cm)") for name in iris.feature_names]
        ),
        y=iris.target,
        label_names=tuple(iris.target_names.tolist()),
    )


def fit_explanation_tree(iris: Dataset) -> LeafExplainer:
    return LeafExplainer(iris.features.to_numpy(), iris.y, list(iris.features))


def load() -> Dataset:
    """Return Iris as in the paper: explained by one tree fitted on all rows, test rows included."""
    iris = load_train_only()
    tree = fit_explanation_tree(iris)
    return replace(
        iris, e=tree.explain(iris.features.to_numpy()), explanation_names=tree.names, leaked=True
    )
