"""The pairs of arms that a study compares by default."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.comparisons import ArmPair
from ted_bench.analysis.study import Study
from ted_bench.core.grouping import group_by
from ted_bench.core.settings import Balancing, MethodSpec, OnMissing, Perturbation, Treatment


def pair_with_baselines(study: Study) -> list[ArmPair]:
    return [(arm, arm.baseline) for arm in study.arms if arm.baseline]


def pair_balancings(study: Study) -> Iterator[ArmPair]:
    """Pair each remedy for imbalance with no remedy, and with those that differ in one setting."""
    for pair in _pair_variants(study.arms, lambda item: item.replace_balancing(Balancing())):
        later, earlier = (arm.treatment.balancing for arm in pair)
        if not later.is_active:
            yield pair[1], pair[0]
        elif not earlier.is_active or len(vars(later).items() - vars(earlier).items()) == 1:
            yield pair


def pair_methods(study: Study) -> list[ArmPair]:
    return _pair_variants(
        [arm for arm in study.arms if arm.treatment.ted],
        lambda treatment: replace(treatment, method=MethodSpec()),
    )


def _pair_variants(arms: list[Arm], reset: Callable[[Treatment], Treatment]) -> list[ArmPair]:
    """Pair the unperturbed arms that differ only in the settings that `reset` clears."""
    unperturbed = [arm for arm in arms if arm.is_unperturbed]
    groups = group_by(unperturbed, lambda arm: (arm.setup_id, reset(arm.treatment))).values()
    return [(later, earlier) for group in groups for earlier, later in combinations(group, 2)]


def pair_with_controls(study: Study) -> Iterator[ArmPair]:
    for arm in study.arms:
        perturbation = arm.treatment.perturbation
        if perturbation.is_control or not arm.can_change_labels:
            continue
        for control in (
            replace(perturbation, shuffle=True),
            # Clusters have no missing values, so they also control for filled explanations.
            replace(perturbation, clusters=True, on_missing=OnMissing.DROP),
            Perturbation(pool=True),
        ):
            treatment = replace(arm.treatment, perturbation=control)
            if control_arm := study.find_arm(arm.setup_id, treatment):
                yield arm, control_arm
