"""The stock script's Iris sweep as a benchopt benchmark. It writes no MLflow runs."""

from benchopt import BaseObjective


class Objective(BaseObjective):
    name = "TED"

    def set_data(self, split, seed):
        self.X, self.X_test, self.y, self.y_test, self.e, self.e_test = split
        self.split_seed = seed

    def get_objective(self):
        return {"X": self.X, "y": self.y, "e": self.e, "seed": self.split_seed}

    def evaluate_result(self, model, ted):
        if not ted:
            return {"label_accuracy": model.score(self.X_test, self.y_test)}
        _, label_accuracy, explanation_accuracy = model.score(self.X_test, self.y_test, self.e_test)
        return {"label_accuracy": label_accuracy, "explanation_accuracy": explanation_accuracy}
