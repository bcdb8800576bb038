import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from ted_bench.learning.auto_depth_tree import AutoDepthTree


@pytest.mark.parametrize("depth", [1, 3])
def test_selected_depth_equals_number_of_informative_features(depth):
    X = np.random.default_rng(0).random((3000, 4))
    y = (X[:, :depth] > 0.5) @ 2 ** np.arange(depth)
    assert AutoDepthTree(DecisionTreeClassifier(random_state=0)).fit(X, y).depth_ == depth
