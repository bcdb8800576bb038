"""Rejects, before any fit, the combinations of estimator, balancing and method that cannot work."""

from sklearn.base import clone
from sklearn.utils import get_tags

from ted_bench.core.errors import UnsupportedError, UserError
from ted_bench.core.settings import Balancing, Weighting
from ted_bench.learning.adaptation import set_multiclass_objectives
from ted_bench.learning.estimator import (
    Estimator,
    Need,
    find_params,
    find_weight_keyword,
    has_predict_proba,
    is_multi_output,
    unwrap_classifier,
)

# Each library's class weight parameters, with the values that disable them.
NEUTRAL_CLASS_WEIGHTS: dict[str, tuple[object, ...]] = {
    "class_weight": (None,),
    "class_weights": (None,),
    "auto_class_weights": (None, "None"),
    "scale_pos_weight": (None, 1),
    "is_unbalance": (None, False),
    "unbalance": (None, False),
    "unbalanced_sets": (None, False),
    "pos_bagging_fraction": (None, 1),
    "neg_bagging_fraction": (None, 1),
    "priors": (None,),
    "class_prior": (None,),
}


def _has_capability(classifier: Estimator, need: Need) -> bool:
    if need == Need.PROBABILITIES:
        return has_predict_proba(classifier)
    return hasattr(classifier, "__sklearn_tags__") and (
        is_multi_output(classifier)
        or getattr(get_tags(classifier).classifier_tags, "multi_label", False)
    )


def find_class_weight_params(estimator: Estimator) -> dict[str, object]:
    return {
        key: value
        for key, value in estimator.get_params(deep=True).items()
        if (neutral_values := NEUTRAL_CLASS_WEIGHTS.get(key.rpartition("__")[2]))
        and (hasattr(value, "shape") or value not in neutral_values)
    }


def check_support(
    estimator: Estimator, balancing: Balancing, method: str = "", needs: tuple[Need, ...] = ()
) -> None:
    """`method` is the name of the TED method, and is empty without TED."""
    classifier, weighting = unwrap_classifier(estimator), balancing.weighting
    name = type(classifier).__name__
    for key, value in find_class_weight_params(estimator).items():
        # "balanced" with weighting=none is equivalent to weighting=balanced.
        if not (isinstance(value, str) and weighting == Weighting.NONE):
            raise UserError(
                f"{key}={value!r} would weight YE classes and multiply with the weighting. "
                "Remove it, and set weighting=balanced or weighting=label."
            )
    if weighting != Weighting.NONE and find_weight_keyword(estimator) is None:
        subject = "A pipeline that resamples" if find_weight_keyword(classifier) else name
        raise UnsupportedError(
            f"{subject} takes no sample weights, so it runs only with weighting=none."
        )
    if balancing.prior_correction and not has_predict_proba(classifier):
        raise UnsupportedError(
            f"{name} {Need.PROBABILITIES.value}, so it runs only with prior_correction=false."
        )
    if method:
        _check_multiclass_support(estimator)
    for need in needs:
        if not _has_capability(classifier, need):
            raise UnsupportedError(
                f"{name} {need.value}, which method={method} needs; choose another method."
            )


def _check_multiclass_support(estimator: Estimator) -> None:
    for key, value in find_params(estimator, "sampling_strategy").items():
        if isinstance(value, float | dict):
            raise UnsupportedError(
                f"{key}={value!r} refers to labels, and TED resamples YE classes. "
                "Use a named strategy, such as auto."
            )
    classifier = clone(unwrap_classifier(estimator))
    set_multiclass_objectives(classifier)
    tags = get_tags(classifier).classifier_tags if hasattr(classifier, "__sklearn_tags__") else None
    if tags and not tags.multi_class:
        raise UnsupportedError(
            f"{type(classifier).__name__} supports only two classes with these parameters, and "
            "TED has one for each YE pair. Choose a multiclass solver or loss."
        )
