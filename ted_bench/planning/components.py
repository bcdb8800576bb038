"""Build, validate and pickle the components of a cell: its classifier, method and metrics."""

import inspect
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import ParameterGrid
from sklearn.tree import DecisionTreeClassifier

from ted_bench.core.errors import UserError, build_unknown_name_error, check_boolean, check_choice
from ted_bench.core.hashing import compute_digest
from ted_bench.core.metrics import METRICS, PRECISION, RECALL, CustomMetric
from ted_bench.core.settings import MethodSpec
from ted_bench.core.text import format_list, format_value, get_first_line
from ted_bench.core.trial import SEED_PLACEHOLDER, pickle_with_seed_placeholder
from ted_bench.learning.auto_depth_tree import AutoDepthTree
from ted_bench.learning.estimator import (
    Estimator,
    Need,
    clone_estimator,
    get_final_step,
    is_search,
)
from ted_bench.learning.evaluation.custom_metrics import (
    METRIC_ARGUMENTS,
    FunctionMetric,
    ScorerMetric,
)
from ted_bench.learning.methods.method import Method
from ted_bench.learning.support import find_class_weight_params
from ted_bench.learning.tuning import build_grid_search, check_search
from ted_bench.planning.dependency_tracing import Dependencies
from ted_bench.planning.instantiation import (
    get_default_params,
    get_parameters,
    import_target,
    instantiate_config,
    trace_config,
)
from ted_bench.planning.settings import Settings, is_scalar, load_default_settings, to_list


@dataclass(frozen=True)
class BuiltComponent:
    pickled: bytes
    dependencies: Dependencies


@dataclass(frozen=True)
class BuiltEstimator(BuiltComponent):
    estimator: Estimator
    hyperparameters: Settings
    default_hyperparameters: Settings
    tuning_candidates: tuple[Mapping[str, object], ...]


@dataclass(frozen=True)
class BuiltMethod(BuiltComponent):
    spec: MethodSpec
    needs: tuple[Need, ...]


@dataclass(frozen=True)
class BuiltMetric(BuiltComponent):
    definition: CustomMetric
    scorer: ScorerMetric | FunctionMetric

    def check_label_count(self, label_count: int, dataset_name: str) -> None:
        """Reject a scikit-learn scorer that supports only binary labels, if there are more."""
        if isinstance(self.scorer, ScorerMetric):
            y = np.arange(label_count)
            try:
                self.scorer.score_codes(y, y, label_count, np.eye(label_count))
            except ValueError as error:
                raise UserError(
                    f"The metric {self.definition.name} cannot score the {label_count} labels of "
                    f"{dataset_name}. Use a multiclass variant, such as f1_macro or roc_auc_ovr."
                ) from error


def build_estimator(
    name: str, config: Settings, tune: bool, fixed_params: Collection[str]
) -> BuiltEstimator:
    """If `tune` is true, search the hyperparameters that are not in `fixed_params`."""
    dependencies = trace_config(f"classifier {name}", config, "a class, such as sklearn.svm.SVC")
    with dependencies.activate():
        is_tree = import_target(config["_target_"]) is DecisionTreeClassifier
        auto_params = {"max_depth"} if is_tree and config.get("max_depth") == "auto" else set()
        estimator, defaults = _instantiate_estimator(name, config | dict.fromkeys(auto_params))
        candidates: tuple[Mapping[str, object], ...] = ()
        if tune and not is_search(get_final_step(estimator)):
            estimator = build_grid_search(estimator, set(fixed_params) - auto_params)
            candidates = tuple(ParameterGrid(estimator.param_grid))
        elif auto_params:
            estimator = AutoDepthTree(estimator)
        check_search(estimator)
        pickled = pickle_with_seed_placeholder(estimator)
    # scikit-learn's estimators always receive the seed, so setting it must not change the cell id.
    implicit = (None, SEED_PLACEHOLDER) if config["_target_"].startswith("sklearn.") else (None,)
    hyperparameters = {k: v for k, v in config.items() if k != "random_state" or v not in implicit}
    return BuiltEstimator(pickled, dependencies, estimator, hyperparameters, defaults, candidates)


def _instantiate_estimator(name: str, config: Settings) -> tuple[Estimator, Settings]:
    """Also return the value that each scalar parameter has if `config` omits it."""
    estimator = instantiate_config(
        f"classifier {name}", {key: value for key, value in config.items() if "__" not in key}
    )
    if not hasattr(estimator, "predict") or (
        hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
    ):
        raise UserError(f"{name} is not a classifier. Use a class with fit and predict methods.")
    try:
        defaults = get_default_params(import_target(config["_target_"])) | {
            k: v for k, v in estimator.get_params(deep=True).items() if "__" in k and is_scalar(v)
        }
        estimator = clone_estimator(estimator).set_params(
            **{k: v for k, v in config.items() if "__" in k}
        )
    except Exception as error:  # raised by the user's class
        raise UserError(f"Cannot instantiate classifier {name}: {get_first_line(error)}") from error
    _restore_tuples(estimator)
    grid = ParameterGrid(getattr(get_final_step(estimator), "param_grid", {}))
    searched_weights = [key for candidate in grid for key in candidate if "class_weight" in key]
    if weight_params := [*find_class_weight_params(estimator), *searched_weights]:
        raise UserError(
            f"{name} sets {weight_params[0]}, which would weight the arms differently without "
            "being reported. Remove it, and use weighting=balanced or weighting=label."
        )
    for step in (estimator, *estimator.get_params(deep=True).values()):
        if type(step).__module__.startswith("sklearn.") and hasattr(step, "fit"):
            _check_param_values(name, step)
    return estimator, {k: v for k, v in defaults.items() if not k.endswith("random_state")}


def _restore_tuples(estimator: Estimator) -> None:
    """YAML and overrides have only lists. Convert them wherever a parameter expects a tuple."""
    estimator.set_params(
        **{
            key: tuple(value)
            for key, value in estimator.get_params(deep=True).items()
            if isinstance(value, list) and _expects_tuple(estimator, key)
        }
    )
    search = get_final_step(estimator)
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None)
    for grid in to_list(grids):
        for key, values in grid.items():
            if isinstance(values, list) and _expects_tuple(search, f"estimator__{key}"):
                grid[key] = [tuple(v) if isinstance(v, list) else v for v in values]


def _expects_tuple(estimator: Estimator, key: str) -> bool:
    """Return whether the default or the annotation of the parameter `key` is a tuple."""
    path, _, name = key.rpartition("__")
    owner = estimator.get_params(deep=True).get(path, estimator)
    parameter = inspect.signature(type(owner)).parameters.get(name)
    return parameter is not None and (
        isinstance(parameter.default, tuple)
        or inspect.formatannotation(parameter.annotation).lower().lstrip("'").startswith("tuple")
    )


def _check_param_values(name: str, estimator: Estimator) -> None:
    try:
        # scikit-learn validates the parameters before it reads the data.
        with warnings.catch_warnings(action="ignore"):
            clone(estimator).fit(None, None)
    except Exception as error:
        if type(error).__name__ == "InvalidParameterError":
            raise UserError(f"Classifier {name}: {error}") from error


def build_method(name: str, config: Settings, nonce: str) -> BuiltMethod:
    dependencies = trace_config(f"method {name}", config, "a subclass of ted_bench.Method")
    with dependencies.activate():
        method = instantiate_config(f"method {name}", config)
        if not isinstance(method, Method):
            raise UserError(f"The method {name} must be a subclass of ted_bench.Method.")
        pickled = pickle_with_seed_placeholder(method)
    target = config["_target_"]
    is_builtin = target.startswith("ted_bench.") and name == type(method).__name__.lower()
    spec = MethodSpec(
        name=name,
        options=tuple((k, format_value(v)) for k, v in config.items() if k != "_target_"),
        version="" if is_builtin else compute_digest(target, dependencies.get_versions(nonce)),
        keeps_label_model=method.keeps_label_model,
    )
    return BuiltMethod(pickled, dependencies, spec, tuple(method.needs))


def build_metrics(setting: object, nonce: str) -> list[BuiltMetric]:
    metrics = [_build_metric(entry, nonce) for entry in to_list(setting)]
    reserved_names = {*METRICS, *load_default_settings()} - {RECALL, PRECISION}
    for name in (metric.definition.name for metric in metrics):
        if name in reserved_names or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UserError(
                f"A metric cannot be named {name!r}. Use an unused identifier, as in "
                "metrics=[{_target_:my_module.function,name:my_cost}], or from Python "
                "metrics={'my_cost': function}."
            )
        reserved_names.add(name)
    return metrics


def _build_metric(entry: object, nonce: str) -> BuiltMetric:
    if isinstance(entry, str) and "." not in entry:
        if entry not in get_scorer_names():
            raise build_unknown_name_error("scikit-learn scorer", entry, get_scorer_names())
        scorer = ScorerMetric(get_scorer(entry))
        return BuiltMetric(
            pickled=pickle_with_seed_placeholder(scorer),
            dependencies=Dependencies(),
            definition=CustomMetric(entry, "scikit-learn"),
            scorer=scorer,
        )
    config = entry if isinstance(entry, dict) else {"_target_": str(entry)}
    for key in config:
        check_choice("key of a metric", key, ("_target_", "name", "higher_is_better"))
    dependencies = trace_config("custom metric", config, "the dotted name of its function")
    target = config["_target_"]
    with dependencies.activate():
        function = import_target(target)
        is_scorer = hasattr(function, "_score_func")  # from scikit-learn's make_scorer
        metric = ScorerMetric(function) if is_scorer else FunctionMetric(function)
        pickled = pickle_with_seed_placeholder(metric)
    name = str(config.get("name") or target.rpartition(".")[2])
    for parameter, is_required in get_parameters(function).items():
        if is_required and not is_scorer and parameter not in METRIC_ARGUMENTS:
            raise UserError(
                f"{name} takes {parameter!r}; a metric may take {format_list(METRIC_ARGUMENTS)}."
            )
    definition = CustomMetric(
        name=name,
        version=compute_digest(target, dependencies.get_versions(nonce)),
        higher_is_better=check_boolean("higher_is_better", config.get("higher_is_better", True)),
    )
    return BuiltMetric(pickled, dependencies, definition, metric)
