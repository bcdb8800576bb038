"""The stored classes and objects of a fitted `TedModel`. See `schema` for the rules."""

from ted_bench.core.settings import Balancing, OnMissing, Resampling, Weighting
from ted_bench.learning import fitting, learner, submodels, training_rows
from ted_bench.learning.auto_depth_tree import AutoDepthTree
from ted_bench.learning.estimator import Need
from ted_bench.learning.methods import builtin
from ted_bench.learning.methods.method import Method
from ted_bench.learning.model import ModelSpec, TedModel
from ted_bench.learning.reasons import ClassMapping, ReasonMembership

STORED_TYPES: dict[str, tuple[type, str]] = {
    "ted_model": (
        TedModel,
        "spec tuned_params class_mapping predictor class_codes pair_counts label_weight_share "
        "reason_classifiers label_reason_mask membership",
    ),
    # Older models have a Weighting in the position of `balancing`, which only a fit reads.
    "model_spec": (
        ModelSpec,
        "estimator method balancing on_missing label_count reason_sets predicts_reasons "
        "adjacent_rows_correlated encoder formats seed",
    ),
    "balancing": (Balancing, "weighting weight_power prior_correction resampling"),
    "class_mapping": (ClassMapping, "primary_reasons class_codes"),
    "reason_membership": (ReasonMembership, "reasons matrix"),
    "code_classifier": (fitting.CodeClassifier, "codes fitted_estimator prior_ratios"),
    "auto_depth_tree": (AutoDepthTree, "estimator depth_ tree_ classes_"),
    "learner": (
        learner.Learner,
        "fitter estimator balancing label_weight_shares seed label_count training_labels",
    ),
    "training_rows": (training_rows.TrainingRows, "X y e explained labels explanations source"),
    "table_source": (
        training_rows.TableSource,
        "recorded_e reason_matrix encoder formats adjacent_rows_correlated",
    ),
    "label_model": (submodels.LabelModel, "classifier label_count"),
    "pair_model": (
        submodels.PairModel,
        "classifier label_count explanation_count explainer class_labels class_explanations",
    ),
    "explanation_models": (submodels.ExplanationModels, "classifiers_by_label explanation_count"),
    "multi_output_model": (
        submodels.MultiOutputModel,
        "class_counts codes has_output_columns fitted_estimator prior_ratios",
    ),
    "method": (Method, ""),
    "cartesian": (builtin.Cartesian, "pair_model"),
    "marginal": (builtin.Marginal, "pair_model"),
    "blend": (builtin.Blend, "label_model pair_model"),
    "hierarchical": (builtin.Hierarchical, "label_model explanation_models"),
    "multitask": (builtin.Multitask, "output_model"),
}
STORED_REFERENCES: dict[str, object] = {
    **{f"weighting.{member.value}": member for member in Weighting},
    **{f"resampling.{member.value}": member for member in Resampling},
    **{f"on_missing.{member.value}": member for member in OnMissing},
    "need.probabilities": Need.PROBABILITIES,
    "need.several_outputs": Need.SEVERAL_OUTPUTS,
    "fit_estimator": fitting.fit_estimator,
}
