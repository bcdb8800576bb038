"""The built-in methods, which docs/methods.md describes."""

import numpy as np

from ted_bench.learning.estimator import Need
from ted_bench.learning.fitting import Features
from ted_bench.learning.learner import Learner
from ted_bench.learning.methods.method import Method
from ted_bench.learning.training_rows import TrainingRows


class Marginal(Method):
    def fit(self, learner: Learner, rows: TrainingRows) -> None:
        self.pair_model = learner.pairs(rows)

    def label_proba(self, X: Features) -> np.ndarray:
        return self.pair_model.label_proba(X)

    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        return self.pair_model.explanation_proba(X, y)


class Cartesian(Marginal):
    needs = ()

    def predict(self, X: Features) -> np.ndarray:
        return self.predict_explain(X)[0]

    def predict_explain(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        return self.pair_model.predict_explain(X)

    def compute_decision_values(self, X: Features) -> np.ndarray | None:
        return self.pair_model.compute_decision_values(X)


class Blend(Marginal):
    def fit(self, learner: Learner, rows: TrainingRows) -> None:
        self.label_model, self.pair_model = learner.labels(rows), learner.pairs(rows)

    def label_proba(self, X: Features) -> np.ndarray:
        return (self.label_model.label_proba(X) + self.pair_model.label_proba(X)) / 2


class Hierarchical(Method):
    needs = ()
    keeps_label_model = True

    def fit(self, learner: Learner, rows: TrainingRows) -> None:
        self.label_model, self.explanation_models = learner.labels(rows), learner.explanations(rows)

    def label_proba(self, X: Features) -> np.ndarray:
        return self.label_model.label_proba(X)

    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        return self.explanation_models.explanation_proba(X, y)

    def predict(self, X: Features) -> np.ndarray:
        return self.label_model.predict(X)

    def predict_explain(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        y = self.predict(X)
        return y, self.explanation_models.explain(X, y)

    def compute_decision_values(self, X: Features) -> np.ndarray | None:
        return self.label_model.compute_decision_values(X)


class Multitask(Method):
    needs = (Need.PROBABILITIES, Need.SEVERAL_OUTPUTS)

    def fit(self, learner: Learner, rows: TrainingRows) -> None:
        self.output_model = learner.outputs(rows)

    def label_proba(self, X: Features) -> np.ndarray:
        return self.output_model.label_proba(X)

    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        return self.output_model.explanation_proba(X)
