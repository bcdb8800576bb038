"""An arm: the runs of one cell, pooled over seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ted_bench.analysis.stats.decomposition import (
    TERM_KEYS,
    Term,
    average_row_terms,
    compute_row_terms,
)
from ted_bench.analysis.stats.influences import compute_influences
from ted_bench.core import metrics
from ted_bench.core.histogram import Histogram
from ted_bench.core.predictions import Predictions
from ted_bench.core.run import Run, StoredCell
from ted_bench.core.settings import ExplanationOrigin, Perturbation, Treatment, format_settings

NO_TED = "no TED"  # The method name of a baseline.
# With one explanation per label, these built-in methods fit exactly the baseline's model.
SELF_CONTROLLED_METHODS = ("cartesian", "marginal", "blend")
Influences = tuple[np.ndarray, dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Arm:
    replicates: dict[int, list[Run]]  # By ascending seed: the runs that differ only in model_seed.
    # Each of these names ends with the settings that distinguish it within the study.
    dataset_name: str
    model: str
    method: str
    baseline: "Arm | None" = None  # The same setup without TED, for a TED arm.
    _influences: dict[int, Influences] = field(default_factory=dict)

    @cached_property
    def runs(self) -> dict[int, Run]:
        """The first replicate of each seed."""
        return {seed: runs[0] for seed, runs in self.replicates.items()}

    @cached_property
    def all_runs(self) -> list[Run]:
        return [run for runs in self.replicates.values() for run in runs]

    @cached_property
    def cell(self) -> StoredCell:
        return max(self.all_runs, key=lambda run: run.end_time).cell

    @property
    def dataset_id(self) -> str:
        return f"{self.cell.dataset}-{self.cell.fingerprint}"

    @property
    def setup_id(self) -> str:
        return self.cell.setup_id

    @property
    def treatment(self) -> Treatment:
        return self.cell.treatment

    @cached_property
    def main_family(self) -> str | None:
        """The family of main comparisons that the arm was most recently declared in."""
        runs = [run for run in self.all_runs if run.main_family]
        return max(runs, key=lambda run: run.end_time).main_family if runs else None

    @cached_property
    def variant(self) -> str:
        return " ".join([self.method, *format_settings(self.treatment.get_non_default_settings())])

    @property
    def name(self) -> str:
        return f"{self.model}, {self.treatment.weighting}, {self.variant}"

    @cached_property
    def is_unperturbed(self) -> bool:
        return self.treatment.train_fraction == 1 and self.has_original_explanations

    @property
    def has_original_explanations(self) -> bool:
        original = Perturbation(on_missing=self.treatment.perturbation.on_missing)
        return self.treatment.perturbation == original and not self.treatment.unseen_explanation

    @property
    def can_change_labels(self) -> bool:
        """Whether the explanations take part in training the label model."""
        return self.treatment.ted and not self.treatment.method.keeps_label_model

    @property
    def needs_pooled_control(self) -> bool:
        """Whether the method can differ from its baseline even if explanations add nothing."""
        method = self.treatment.method
        is_self_controlled = method.name in SELF_CONTROLLED_METHODS and not method.version
        return self.can_change_labels and not is_self_controlled

    @cached_property
    def histograms(self) -> dict[int, Histogram]:
        return {seed: run.histogram for seed, run in self.runs.items() if run.histogram}

    @property
    def poolable_seeds(self) -> list[int]:
        """The seeds whose explanations can be pooled. Derived explanations differ by split."""
        return [min(self.runs)] if self.cell.origin == ExplanationOrigin.DERIVED else [*self.runs]

    @property
    def labels(self) -> tuple[str, ...]:
        return next(iter(self.histograms.values())).labels

    @cached_property
    def custom_metrics(self) -> dict[str, metrics.CustomMetric]:
        """The newest version of each custom metric."""
        runs = sorted(self.all_runs, key=lambda run: run.end_time)
        return {metric.name: metric for run in runs for metric in run.custom_metrics}

    @cached_property
    def definitions(self) -> dict[str, metrics.MetricDefinition]:
        """The definition of every logged key that is a score, and of each `Term`."""
        keys = set(TERM_KEYS).union(*(run.metrics for run in self.all_runs))
        names = {key: metrics.split_key(key)[0] for key in keys}
        builtin = {
            key: metrics.METRICS[name] for key, name in names.items() if name in metrics.METRICS
        }
        return builtin | {name: metric.definition for name, metric in self.custom_metrics.items()}

    @cached_property
    def replicate_scores(self) -> pd.DataFrame:
        """One row per (seed, model_seed) and one column per metric, without outdated metrics."""
        rows = []
        for run in self.all_runs:
            outdated = set(run.custom_metrics).difference(self.custom_metrics.values())
            keys = self.definitions.keys() - {metric.name for metric in outdated}
            logged = {key: value for key, value in run.metrics.items() if key in keys}
            rows.append(logged | self._decompose_accuracies(run))
        seeds = [(run.seed, run.model_seed) for run in self.all_runs]
        return pd.DataFrame(rows, pd.MultiIndex.from_tuples(seeds, names=["seed", "model_seed"]))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per seed. Replicates share a split, so their mean is one observation."""
        return self.replicate_scores.groupby("seed").mean().rename_axis(None)

    def compute_mean(self, metric: str) -> float | None:
        return float(self.scores[metric].mean()) if metric in self.scores else None

    def count_rows(self, partition: str) -> float:
        """Return the mean number of rows in the "train" or "test" `partition`."""
        return float(
            np.mean([split.get_label_counts(partition).sum() for split in self.histograms.values()])
        )

    def load_predictions(self, seed: int) -> Predictions | None:
        return _load_predictions(self.runs[seed])

    def load_influences(self, seed: int) -> Influences:
        """Return the group id of each test row, and its mean contribution to each metric."""
        if seed not in self._influences:
            group_ids, replicates = np.empty(0), []
            for run in self.replicates[seed]:
                if predictions := _load_predictions(run):
                    group_ids, terms = predictions.group_ids, self._compute_terms(run, predictions)
                    replicates.append(compute_influences(predictions, terms))
            means = {
                key: np.mean([influences[key] for influences in replicates if key in influences], 0)
                for key in set().union(*replicates)
            }
            self._influences[seed] = group_ids, means
        return self._influences[seed]

    def _compute_terms(self, run: Run, predictions: Predictions) -> dict[Term, np.ndarray]:
        """Match `run` with the baseline's run of the same model_seed, or else with its first."""
        if not self.treatment.ted:
            return dict.fromkeys(Term, np.zeros(len(predictions.y)))
        if self.baseline is None or run.seed not in self.baseline.runs:
            return {}
        candidates = self.baseline.replicates[run.seed]
        baseline = _load_predictions(
            max(candidates, key=lambda candidate: candidate.model_seed == run.model_seed)
        )
        return compute_row_terms(predictions, baseline) if baseline else {}

    def _decompose_accuracies(self, run: Run) -> dict[str, float]:
        """Return the terms of each change in accuracy, which are 0 for a baseline."""
        if self.baseline is None:
            return dict.fromkeys(
                TERM_KEYS if run.predictions and not self.treatment.ted else (), 0.0
            )
        predictions = _load_predictions(run)
        if predictions is None:
            return {}
        terms = average_row_terms(self._compute_terms(run, predictions), predictions.y)
        # The stored rows may be a sample, and the shift and the rest must sum to the whole change.
        for metric, (shift, rest) in metrics.DECOMPOSITIONS.items():
            if rest in terms:
                total = run.metrics[metric] - self.baseline.scores.at[run.seed, metric]
                terms[shift] = total - terms[rest]
        return terms


def _load_predictions(run: Run) -> Predictions | None:
    return Predictions.from_bytes(run.predictions) if run.predictions else None


def select_most_replicated(arms: Sequence[Arm]) -> list[Arm]:
    """Return the arms with the highest seed count, so that a single run cannot dominate."""
    max_seed_count = max((len(arm.runs) for arm in arms), default=0)
    return [arm for arm in arms if len(arm.runs) == max_seed_count]


def select_unperturbed(arms: Sequence[Arm]) -> list[Arm]:
    """Return the unperturbed arms, or all `arms` if there is none."""
    return [arm for arm in arms if arm.is_unperturbed] or list(arms)


def find_shared_seeds(arms: Iterable[Arm]) -> list[int]:
    return sorted(set.intersection(*(set(arm.runs) for arm in arms)))
