"""Estimators, methods, metrics and datasets that `sweep` receives as objects."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import ted_bench
from ted_bench import Dataset, UserError
from ted_bench.planning.instantiation import OBJECT_TARGETS
from ted_bench.planning.object_hashing import ObjectHasher
from ted_bench.planning.objects import register_objects
from ted_bench.workflows.spec import flatten_keywords, render_override
from tests.helpers import make_applications
from tests.planning.helpers import build_plan

NOTEBOOK = """
import numpy as np
from sklearn.tree import DecisionTreeClassifier
from ted_bench import Method

DEPTH, UNUSED = 1, 0

def get_depth(offset=0):
    return max(DEPTH + offset for name in {"a", "b", "c"})

class Stump(DecisionTreeClassifier):
    def fit(self, X, y):
        self.max_depth = get_depth()
        return super().fit(X, y)

class Mixture(Method):
    def __init__(self, weight):
        self.weights, self.weight = np.array([1 - weight, weight]), weight

    def fit(self, learner, rows):
        self.models = learner.labels(rows), learner.pairs(rows)

    def label_proba(self, X):
        return np.average([model.label_proba(X) for model in self.models], 0, self.weights)

    def explanation_proba(self, X, y):
        return self.models[1].explanation_proba(X, y)

def errors(y_true, y_pred):
    return (y_true != y_pred).sum()
"""


def run_notebook(source=NOTEBOOK, file_name="cell"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file_name, "exec"), namespace)
    return namespace


def plan_objects(**settings):
    with register_objects({"dataset": "iris", "ted": True} | settings) as named:
        return build_plan(" ".join(render_override(*item) for item in flatten_keywords(named)))


def test_sweep_runs_and_resumes_objects(store):
    table = make_applications()
    dataset = Dataset(table[["income", "debt"]], table["decision"], e=table["reason"])

    def run_sweep(notebook):
        return store.sweep(
            dataset={"loans": dataset},
            classifier=notebook["Stump"](),
            method=[notebook["Mixture"](0.25), "marginal"],
            metrics=[notebook["errors"], make_scorer(fbeta_score, beta=2)],
        )

    notebook = run_notebook()
    runs = run_sweep(notebook)
    assert runs["method"].tolist() == ["cartesian", "Mixture", "marginal"]
    assert {*runs["dataset"], *runs["classifier"]} == {"loans", "Stump"}
    assert runs["method.weight"].dropna().tolist() == [0.25]
    assert runs["errors"].tolist() == pytest.approx((24 - 24 * runs["label_accuracy"]).tolist())
    precision, recall = runs["precision/refuse"], runs["recall/refuse"]
    expected = 5 * precision * recall / (4 * precision + recall)
    assert runs["fbeta_score"].tolist() == pytest.approx(expected.tolist())
    assert len(ted_bench.compare(runs).query("headline")) == 2
    assert run_sweep(run_notebook())["run_id"].tolist() == runs["run_id"].tolist()

    notebook["DEPTH"] = 3
    assert run_sweep(notebook)["errors"].max() < runs["errors"].min()
    assert not OBJECT_TARGETS


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("DEPTH, UNUSED = 1, 0", "\n\nDEPTH, UNUSED = 1, 5  # A comment.", True),
        ("DEPTH, UNUSED = 1, 0", "DEPTH, UNUSED = 2, 0", False),
        ("offset=0", "offset=1", False),
        ("DEPTH + offset", "DEPTH - offset", False),
        ("fit(X, y)", "fit(X, y, None)", False),
    ],
)
def test_hash_covers_exactly_the_code_that_an_object_uses(old, new, is_same):
    original, edited = run_notebook(), run_notebook(NOTEBOOK.replace(old, new), "other cell")
    digests = {ObjectHasher(notebook["Stump"]()).digest for notebook in (original, edited)}
    assert (len(digests) == 1) == is_same


def test_hash_is_the_same_in_another_process():
    source = "def check(x, names={'a', 'b', 'c'}): return x in {'d', 'e', 'f'}\n"
    script = "from ted_bench.planning.object_hashing import *; print(ObjectHasher(check).digest)"
    output = subprocess.check_output(
        [sys.executable, "-c", source + script], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True
    )
    assert output.strip() == ObjectHasher(run_notebook(source)["check"]).digest


def test_module_that_an_object_imports_is_traced(write_file):
    notebook = run_notebook("def score():\n    from metric_values import VALUE\n    return VALUE")
    versions = set()
    for value in (1, 2):
        write_file("metric_values.py", f"VALUE = {value}")
        (trial,) = plan_objects(classifier="tree", metrics=notebook["score"]).trials.values()
        versions.update(trial.cell.custom_metrics)
    assert len(versions) == 2


def test_object_that_runs_unknown_code_is_untraceable():
    assert not ObjectHasher(run_notebook("def score(): return eval('x')")["score"]).is_traceable


def test_scalar_parameters_of_an_estimator_are_its_settings():
    pipelines = [
        make_pipeline(StandardScaler(), LogisticRegression(C=C)) for C in np.logspace(0, 1, 2)
    ]
    plan = plan_objects(classifier=pipelines)
    swept = plan_objects(classifier=pipelines[0], classifier__logisticregression__C=[1.0, 10])
    assert plan.trials.keys() == swept.trials.keys()
    assert [trial.cell.name for trial in plan.trials.values()] == [
        "iris Pipeline TED cartesian weighting=none",
        "iris Pipeline TED cartesian weighting=none logisticregression__C=10.0",
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"classifier": DecisionTreeClassifier}, "classifier.*class"),
        ({"classifier": {"a/b": DecisionTreeClassifier()}}, "'a/b'"),
        ({"classifier": DecisionTreeClassifier(class_weight={0: 2})}, "class_weight"),
        ({"classifier": DecisionTreeClassifier(), "classifier__max_dept": 2}, "'max_depth'"),
        ({"dataset": make_applications()}, "data="),
        ({"metrics": lambda y_true: 0}, "<lambda>.*my_cost"),
        ({"metrics": {"cost": lambda lock=threading.Lock(): 0}}, "_thread.lock"),  # noqa: B008
        ({"method": run_notebook()["Mixture"](0.5), "method__weight": 1}, r"method\.\*"),
    ],
)
def test_invalid_object_is_rejected(settings, expected):
    with pytest.raises(UserError, match=expected):
        plan_objects(**{"classifier": "tree"} | settings)
