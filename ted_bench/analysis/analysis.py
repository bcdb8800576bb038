"""All comparisons of a selection of runs, computed lazily and cached."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial

from ted_bench.analysis import pairing, references
from ted_bench.analysis.arm import Arm, select_unperturbed
from ted_bench.analysis.comparisons import ArmPair, Comparison, compare_arms
from ted_bench.analysis.model_selection import Recommendation, recommend_model
from ted_bench.analysis.stats.paired_tests import DEFAULT_MARGIN, Verdict
from ted_bench.analysis.study import Study
from ted_bench.core.grouping import group_by
from ted_bench.core.run import RunSelection


class GainSource(Enum):
    NO_GAIN = auto()
    UNDETERMINED = auto()
    CONTROL = auto()  # A control is significantly better than the real explanations.
    CONTENT = auto()  # The real explanations are significantly better than every control.


@dataclass(frozen=True)
class ControlledEffect:
    """The effect of TED, with the effects of its controls: shuffled, clustered, pooled."""

    total: Comparison  # Real explanations minus the baseline.
    controls: list[Comparison]  # Each control minus the baseline.
    contrasts: list[Comparison]  # Real explanations minus each control.

    @property
    def metric(self) -> str:
        return self.total.gain_metric or self.total.headline_metric

    @property
    def strongest_contrast(self) -> Comparison:
        """The contrast with the control that scores best in `metric`."""
        sign = 1 if self.total.effects[self.metric].definition.higher_is_better else -1
        return min(self.contrasts, key=lambda contrast: sign * contrast.effects[self.metric].mean)

    @property
    def pooled_contrast(self) -> Comparison | None:
        pooled = (item for item in self.contrasts if item.reference.treatment.perturbation.pool)
        return next(pooled, None)

    def compute_control_share(self) -> float:
        """Return the fraction of the gain that the strongest control achieves."""
        added = self.strongest_contrast.effects[self.metric].mean
        return min(1.0, max(0.0, 1 - added / self.total.effects[self.metric].mean))

    @property
    def gain_source(self) -> GainSource:
        if self.total.gain_metric is None:
            return GainSource.NO_GAIN
        verdicts = {contrast.effects[self.metric].verdict for contrast in self.contrasts}
        if Verdict.HURTS in verdicts:
            return GainSource.CONTROL
        return GainSource.CONTENT if verdicts == {Verdict.HELPS} else GainSource.UNDETERMINED


class Analysis:
    def __init__(
        self,
        selection: RunSelection,
        margin: float = DEFAULT_MARGIN,
        reference: references.Settings | None = None,
    ) -> None:
        self.selection, self.margin = selection, margin
        self.study = Study(selection.runs)
        self.reference = references.parse_reference(reference or {})
        if self.reference:
            references.check_reference(self.study, self.reference)
        # The arms that verdicts are based on: a split by group or time supersedes a random one.
        self.arms_by_dataset = {
            dataset_id: [arm for arm in arms if arm not in self.study.random_split_arms.values()]
            for dataset_id, arms in self.study.arms_by_dataset.items()
        }
        self._recommendations: dict[str, Recommendation] = {}

    @cached_property
    def ted_comparisons(self) -> dict[Arm, Comparison]:
        """Each TED arm against its baseline."""
        return {item.arm: item for item in self._compare(pairing.pair_with_baselines)}

    @cached_property
    def control_contrasts(self) -> list[Comparison]:
        return self._compare(pairing.pair_with_controls)

    @cached_property
    def reference_comparisons(self) -> list[Comparison]:
        """Each arm against its counterpart with the `reference` settings; empty without any."""
        return self._compare(partial(references.pair_with_references, reference=self.reference))

    def compute_contrasts(self) -> list[Comparison]:
        return self.reference_comparisons or [
            *self._compare(pairing.pair_balancings),
            *self._compare(pairing.pair_methods),
            *self.control_contrasts,
        ]

    @cached_property
    def controlled_effects(self) -> dict[Arm, ControlledEffect]:
        """Keyed by the arm with the real explanations."""
        totals = self.ted_comparisons
        usable = [
            contrast
            for contrast in self.control_contrasts
            if contrast.arm in totals
            and contrast.reference in totals
            and totals[contrast.arm].headline_metric in contrast.effects
        ]
        return {
            arm: ControlledEffect(
                totals[arm], [totals[contrast.reference] for contrast in contrasts], contrasts
            )
            for arm, contrasts in group_by(usable, lambda contrast: contrast.arm).items()
        }

    def is_outperformed_by_control(self, arm: Arm) -> bool:
        effect = self.controlled_effects.get(arm)
        return effect is not None and effect.gain_source == GainSource.CONTROL

    def get_comparisons(self, arms: list[Arm]) -> list[Comparison]:
        return [self.ted_comparisons[arm] for arm in arms if arm in self.ted_comparisons]

    def get_primary_comparisons(self, dataset_id: str) -> list[Comparison]:
        """Return the main and the unperturbed comparisons, or all of them if there is none."""
        comparisons = self.get_comparisons(self.arms_by_dataset[dataset_id])
        return [
            item for item in comparisons if item.arm.is_unperturbed or item.family
        ] or comparisons

    def get_main_comparisons(self, dataset_id: str) -> list[Comparison]:
        """Return the comparisons that were declared in advance with the `main` setting."""
        return [item for item in self.get_primary_comparisons(dataset_id) if item.family]

    def get_recommendation(self, dataset_id: str) -> Recommendation:
        if dataset_id not in self._recommendations:
            self._recommendations[dataset_id] = recommend_model(
                self.arms_by_dataset[dataset_id], self.margin
            )
        return self._recommendations[dataset_id]

    @cached_property
    def _unfiltered_study(self) -> Study:
        """The study with the unselected runs too, so that no filter shrinks a Holm family."""
        unselected = self.selection.unselected_runs
        return Study(self.selection.runs + unselected) if unselected else self.study

    def _compare(self, build_pairs: Callable[[Study], Iterable[ArmPair]]) -> list[Comparison]:
        pairs = list(build_pairs(self.study))
        cell_ids = {(arm.cell.id, reference.cell.id) for arm, reference in pairs}
        unselected_pairs = [
            (arm, reference)
            for arm, reference in build_pairs(self._unfiltered_study)
            if (arm.cell.id, reference.cell.id) not in cell_ids
        ]
        return compare_arms(pairs, self.margin, unselected_pairs)


def select_deciding_comparisons(analysis: Analysis, dataset_id: str) -> list[Comparison]:
    """Return the main comparisons, or else the primary ones; only the tested ones if any is."""
    main = analysis.get_main_comparisons(dataset_id)
    comparisons = main or analysis.get_primary_comparisons(dataset_id)
    return [item for item in comparisons if item.headline.is_tested] or comparisons


def select_reported_datasets(analysis: Analysis) -> dict[str, list[str]]:
    """Map the id of each dataset that gets conclusions to the ids of its auxiliary variants.

    A variant is the same table loaded with other options. It is auxiliary if it has no main
    comparisons while another variant does.
    """
    reported: dict[str, list[str]] = {}
    arms = analysis.arms_by_dataset
    for variants in group_by(arms, lambda dataset_id: arms[dataset_id][0].cell.table_name).values():
        primary = list(filter(analysis.get_main_comparisons, variants)) or variants
        reported |= {dataset_id: [] for dataset_id in primary}
        reported[primary[0]] = [dataset_id for dataset_id in variants if dataset_id not in primary]
    return reported


def find_sensitivity_pairs(analysis: Analysis, dataset_id: str) -> list[ArmPair]:
    """Return (variant, arm) pairs: `variant` has a random split or an auxiliary dataset variant."""
    arms = select_unperturbed(analysis.arms_by_dataset[dataset_id])
    random_split_arms = analysis.study.random_split_arms
    by_model = {(arm.cell.classifier, arm.treatment): arm for arm in arms}
    return [(random_split_arms[arm], arm) for arm in arms if arm in random_split_arms] + [
        (variant, by_model[variant.cell.classifier, variant.treatment])
        for variant_id in select_reported_datasets(analysis).get(dataset_id, [])
        for variant in analysis.arms_by_dataset[variant_id]
        if (variant.cell.classifier, variant.treatment) in by_model
    ]
