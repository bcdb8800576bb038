"""Published accuracies, in percent, and the settings under which they apply.

Sources: Volkert (2020), Tables 3 to 6; Hind et al. (AIES 2019), Table 1.
"""

from typing import NamedTuple

from ted_bench.analysis.arm import Arm
from ted_bench.core.settings import Treatment


class PublishedScores(NamedTuple):
    without_ted: float
    with_ted: float
    explanation: float


# By dataset, classifier and weighting.
PUBLISHED_SCORES = {
    ("iris", "svm", "none"): PublishedScores(98, 98, 92),
    ("iris", "tree", "none"): PublishedScores(92, 96, 92),
    ("iris", "dummy", "none"): PublishedScores(34, 46, 40),
    ("iris", "svm", "balanced"): PublishedScores(98, 86, 64),
    ("iris", "tree", "balanced"): PublishedScores(92, 62, 60),
    ("retention", "svm", "none"): PublishedScores(86.15, 80.5, 77.1),
    ("retention", "tree", "none"): PublishedScores(91.2, 85.55, 81.25),
    ("retention", "dummy", "none"): PublishedScores(54.3, 54.75, 43.85),
    ("retention", "svm", "balanced"): PublishedScores(86.5, 68.75, 59.9),
    ("retention", "tree", "balanced"): PublishedScores(92.25, 48.35, 37.4),
    ("tictactoe", "mlp", "none"): PublishedScores(96.5, 97.4, 96.3),
    ("loan", "forest", "none"): PublishedScores(99.2, 99.6, 99.4),
}
TEST_SIZES = {"iris": "0.33", "retention": "0.2", "tictactoe": "0.1", "loan": "0.1"}
HYPERPARAMETERS = {
    "svm": {"C": "1.0", "gamma": "auto"},
    "dummy": {"strategy": "stratified"},
    "mlp": {"hidden_layer_sizes": "[200]", "max_iter": "1000"},
    "forest": {"n_estimators": "100", "min_samples_leaf": "5"},
}
TREE_DEPTHS = {"iris": "2", "retention": "5"}
IGNORED_KEYS = ("classifier._target_", "dataset.path", "dataset.split")


def find_published_scores(arm: Arm) -> PublishedScores | None:
    """Return the published scores if `arm` has the published settings, and no other."""
    cell, treatment = arm.cell, arm.treatment
    scores = PUBLISHED_SCORES.get((cell.dataset, cell.classifier, treatment.weighting))
    if scores is None or treatment != Treatment(treatment.ted, treatment.weighting):
        return None
    hyperparameters = HYPERPARAMETERS.get(cell.classifier) or {
        "max_depth": TREE_DEPTHS[cell.dataset]
    }
    expected = {
        **{f"classifier.{key}": value for key, value in hyperparameters.items()},
        "dataset.scale": "false",
        "dataset.test_size": TEST_SIZES[cell.dataset],
    }
    params = {
        key: value
        for key, value in cell.params.items()
        if key.startswith(("classifier.", "dataset.", "tune")) and key not in IGNORED_KEYS
    }
    has_model_seeds = any(run.model_seed is not None for run in arm.all_runs)
    return scores if params == expected and cell.split == "random" and not has_model_seeds else None
