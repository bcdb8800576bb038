from aix360.algorithms.ted import TED_CartesianExplainer
from benchopt import BaseSolver
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


class Solver(BaseSolver):
    name = "classifier"
    sampling_strategy = "run_once"
    parameters = {  # noqa: RUF012
        "family": ["svm", "tree", "dummy"],
        "ted": [False, True],
        "class_weight": [None, "balanced"],
    }

    def set_objective(self, X, y, e, seed):
        self.X, self.y, self.e, self.split_seed = X, y, e, seed

    def run(self, _):
        weight_params, seed_params = (
            {"class_weight": self.class_weight},
            {"random_state": self.split_seed},
        )
        self.model = {
            "svm": SVC(gamma="auto", **weight_params),
            "tree": DecisionTreeClassifier(max_depth=2, **weight_params, **seed_params),
            "dummy": DummyClassifier(strategy="stratified", **seed_params),
        }[self.family]
        if self.ted:
            self.model = TED_CartesianExplainer(self.model)
            self.model.fit(self.X, self.y, self.e)
        else:
            self.model.fit(self.X, self.y)

    def get_result(self):
        return {"model": self.model, "ted": self.ted}
