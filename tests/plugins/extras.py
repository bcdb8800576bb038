"""A custom method and custom metrics."""

from ted_bench import Method


class Leaning(Method):
    def __init__(self, towards_ted=0.5):
        self.towards_ted = towards_ted

    def fit(self, learner, rows):
        self.label_model, self.pair_model = learner.labels(rows), learner.pairs(rows)

    def label_proba(self, X):
        ted_proba, baseline_proba = self.pair_model.label_proba(X), self.label_model.label_proba(X)
        return self.towards_ted * ted_proba + (1 - self.towards_ted) * baseline_proba

    def explanation_proba(self, X, y):
        return self.pair_model.explanation_proba(X, y)


def count_errors(y_true, y_pred):
    return (y_true != y_pred).sum()


def score_explanations(e_true, e_pred):
    return (e_true == e_pred).mean()


def score_unknown_argument(truth):
    return 0
