"""The subsections on one dataset, one for each question that its runs can answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure

from ted_bench.analysis import class_statistics, threshold_curves
from ted_bench.analysis.analysis import (
    Analysis,
    find_sensitivity_pairs,
    select_deciding_comparisons,
)
from ted_bench.analysis.arm import Arm, select_most_replicated, select_unperturbed
from ted_bench.analysis.class_statistics import select_histogram_arm
from ted_bench.analysis.comparisons import rank_seed
from ted_bench.analysis.published import find_published_scores
from ted_bench.core import metrics
from ted_bench.core.grouping import group_by
from ted_bench.core.settings import ExplanationOrigin
from ted_bench.core.text import format_count
from ted_bench.reporting.figures import effects
from ted_bench.reporting.figures.classes import (
    plot_class_histogram,
    plot_iris_tree,
    plot_label_shares,
)
from ted_bench.reporting.figures.thresholds import plot_precision_recall
from ted_bench.reporting.html.blocks import (
    Block,
    FigureBlock,
    Subsection,
    TableBlock,
    paginate_figure,
)
from ted_bench.reporting.tables import balance, classes, comparisons, results
from ted_bench.reporting.tables.csv_files import CsvName
from ted_bench.reporting.tables.table import TextTable
from ted_bench.reporting.tables.variance import build_variance_table
from ted_bench.summaries import attribution, data_description, glossary


class DatasetSectionBuilder:
    def __init__(
        self, analysis: Analysis, dataset_id: str, title: str, seed: int, arms_on_curves: set[Arm]
    ) -> None:
        self.arms_on_curves = arms_on_curves
        self.analysis, self.dataset_id, self.title, self.seed = analysis, dataset_id, title, seed
        self.arms = analysis.arms_by_dataset[dataset_id]
        self.primary = analysis.get_primary_comparisons(dataset_id)
        self.recommendation = analysis.get_recommendation(dataset_id)
        self.controlled = list(filter(None, map(analysis.controlled_effects.get, self.arms)))

    def build_subsections(self) -> list[Subsection]:
        accuracies = results.build_accuracy_table(select_unperturbed(self.arms))
        blocks: dict[str, Iterable[Block]] = {
            "data": self._build_data(),
            "verdicts": self._build_verdicts(),
            "thresholds": self._build_thresholds(),
            "errors": self._build_errors(),
            "balance": self._build_balance(),
            "seeds": self._build_seeds(),
            "unseen": self._build_unseen(),
            "scores": [self._wrap_table("accuracy", accuracies)],
            "published": self._build_published(),
        }
        subsections = []
        for topic, topic_blocks in blocks.items():
            question, definitions = glossary.QUESTIONS[topic]
            subsections.append(
                Subsection(
                    f"{topic} {self.title}",
                    question,
                    definitions.format(margin=100 * self.analysis.margin),
                    list(filter(None, topic_blocks)),
                )
            )
        return [subsection for subsection in subsections if subsection.blocks]

    def _wrap_table(self, kind: str, table: TextTable) -> TableBlock:
        return TableBlock(f"{kind} {self.title}", table)

    def _wrap_figure(
        self, kind: str, source: CsvName, caption: str, plot: Callable[[], Figure]
    ) -> FigureBlock:
        return FigureBlock(f"{kind} {self.title}", source, f"{self.title}: {caption}", plot)

    def _paginate_figure(
        self,
        kind: str,
        source: CsvName,
        caption: str,
        plot: Callable[..., Figure],
        items: Sequence[object],
    ) -> Iterator[FigureBlock]:
        name = f"{kind} {self.title}"
        return paginate_figure(name, source, f"{self.title}: {caption}", plot, items)

    def _build_data(self) -> list[Block]:
        pairs = find_sensitivity_pairs(self.analysis, self.dataset_id)
        return [
            *data_description.describe_dataset(self.arms),
            self._wrap_table("conditions", comparisons.build_sensitivity_table(self.title, pairs)),
        ]

    def _build_verdicts(self) -> Iterator[Block]:
        if self.primary:
            yield self._wrap_table(
                "verdicts", comparisons.build_detailed_verdict_table(self.primary)
            )
        yield attribution.describe_unannotated_rows(self.primary)
        yield self._wrap_table(
            "controls", comparisons.build_control_table(self.title, self.controlled)
        )
        listed = set(self.primary).union(*(effect.controls for effect in self.controlled))
        perturbed = [
            comparison
            for comparison in self.analysis.get_comparisons(self.arms)
            if comparison not in listed
            and comparison.arm not in self.arms_on_curves
            and metrics.UNSEEN_LABEL_RECALL not in comparison.effects
        ]
        yield self._wrap_table(
            "changed training", comparisons.build_perturbation_table(self.title, perturbed)
        )
        yield self._wrap_table(
            "reference", comparisons.build_reference_table(self.title, self.analysis, self.arms)
        )
        yield self._wrap_table(
            "own metrics", results.build_custom_metric_table(self.analysis, self.arms)
        )

    def _build_thresholds(self) -> Iterator[Block]:
        changes = [comparison for comparison in self.primary if comparison.arm.can_change_labels]
        if not changes:
            return
        yield from attribution.describe_shifts(changes)
        yield attribution.describe_masked_recall_loss(changes)
        if not any(metrics.ACCURACY_SHIFT in comparison.effects for comparison in changes):
            yield "These runs stored no scores of single rows, so their changes cannot be split."
        for kind, metric in (
            ("effects", metrics.ACCURACY),
            ("effects balanced", metrics.BALANCED_ACCURACY),
        ):
            yield from self._paginate_figure(
                kind,
                "effects",
                "TED's effect and its parts. Lines are intervals, and hollow dots are untested.",
                partial(effects.plot_decomposition, metric=metric),
                changes,
            )
        if curves := threshold_curves.compute_threshold_curves(self.analysis, self.dataset_id):
            yield self._wrap_figure(
                "thresholds",
                "thresholds",
                "the label that is missed most, with the seeds pooled. Lines show every threshold, "
                "and dots what each model predicts.",
                partial(plot_precision_recall, curves),
            )
        for kind, metric in (
            ("shift", metrics.ACCURACY),
            ("shift balanced", metrics.BALANCED_ACCURACY),
        ):
            yield self._wrap_table(
                kind, comparisons.build_decomposition_table(self.title, changes, metric)
            )
        listed = select_deciding_comparisons(self.analysis, self.dataset_id) + [
            comparison for comparison in changes if comparison.arm is self.recommendation.best
        ]
        yield self._wrap_table(
            "labels",
            comparisons.build_label_effect_table(self.title, list(dict.fromkeys(listed))),
        )

    def _build_errors(self) -> Iterator[Block]:
        arm = self.recommendation.explainer
        if arm is None:
            return
        predictions = class_statistics.load_prediction_frame(arm)
        if predictions.empty:
            yield self._wrap_table(
                "wrong explanations", classes.build_class_error_table(self.title, arm)
            )
        else:
            for target in ("explanation", "label"):
                yield self._wrap_table(
                    f"wrong {target}s",
                    classes.build_confusion_table(self.title, arm, predictions, target),
                )
        if metrics.REASON_RECALL in arm.scores:
            yield self._wrap_table("reasons", classes.build_reason_table(self.title, arm))

    def _build_balance(self) -> Iterator[Block]:
        unperturbed = select_unperturbed(self.arms)
        arms, arm = select_most_replicated(unperturbed), select_histogram_arm(self.arms)
        yield from attribution.describe_class_balance(arm)
        scope = (
            f"seed {min(arm.runs)} alone, as derived leaves differ between splits"
            if arm.cell.origin == ExplanationOrigin.DERIVED
            else f"means over {format_count(len(arm.runs), 'seed')}"
        )
        yield self._wrap_figure(
            "histogram",
            "classes",
            f"the training rows of each YE class, coloured by label; {scope}.",
            partial(plot_class_histogram, arm),
        )
        ted_arms = [arm for arm in unperturbed if arm.can_change_labels]
        by_seed_count = sorted(ted_arms, key=lambda arm: -len(arm.runs))
        excess_weight = next(
            filter(None, map(attribution.describe_excess_weight, by_seed_count)), ""
        )
        if excess_weight or any(arm.treatment.balancing.is_active for arm in arms):
            seeds = format_count(len(arms[0].runs), "seed")
            yield from self._paginate_figure(
                "shares",
                "labels",
                f"each label's share of the weight and the predictions; models with {seeds}.",
                plot_label_shares,
                arms,
            )
        yield excess_weight
        yield self._wrap_table("dummy", balance.build_dummy_table(self.title, unperturbed))

    def _build_seeds(self) -> list[Block]:
        ranks = list(rank_seed(self.primary, self.seed))
        return [
            *attribution.describe_atypical_seed(ranks, self.seed),
            *self._paginate_figure(
                "seeds",
                "runs",
                "range, quartiles and median over seeds.",
                partial(effects.plot_seed_distribution, seed=self.seed),
                [rank.comparison for rank in ranks],
            ),
            self._wrap_table(
                "seeds", comparisons.build_seed_rank_table(self.title, ranks, self.seed)
            ),
            self._wrap_table(
                "variance",
                build_variance_table(
                    self.title, select_unperturbed(self.arms), self.analysis.margin
                ),
            ),
        ]

    def _build_unseen(self) -> Iterator[Block]:
        arms = [arm for arm in self.arms if metrics.UNSEEN_LABEL_RECALL in arm.scores]
        yield self._wrap_table(
            "unseen",
            comparisons.build_unseen_table(self.title, self.analysis.get_comparisons(arms)),
        )
        allowed_keys = {"unseen_explanation", "explanations.on_missing"}
        only_unseen = [
            arm for arm in arms if arm.treatment.get_non_default_settings().keys() <= allowed_keys
        ]
        for group in group_by(
            only_unseen, lambda arm: (arm.setup_id, arm.treatment.weighting)
        ).values():
            yield self._wrap_table(
                "unseen classes", comparisons.build_held_out_class_table(self.title, group)
            )

    def _build_published(self) -> Iterator[Block]:
        published = {arm: scores for arm in self.arms if (scores := find_published_scores(arm))}
        if published:
            yield self._wrap_table(
                "published", comparisons.build_published_table(self.title, published)
            )
        if self.arms[0].cell.dataset == "iris":
            caption = (
                "The paper's Figure 1: the tree whose leaves explain Iris. A box has its number, "
                "its rows, and their counts by label."
            )
            yield FigureBlock("iris tree", None, caption, plot_iris_tree)
