"""Sets a comparison's threshold on the exact values: the likeliest one, or a round one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ted_bench.datasets.io.column_format import ColumnKind
from ted_bench.learning.rules.conditions import Comparison
from ted_bench.learning.rules.likelihood import RuleLikelihood
from ted_bench.learning.rules.terms import DIFFERENCE, RATIO, VALUE, Term, TermTable

INTERVAL_QUANTILES = (0.05, 0.95)  # of the threshold's posterior distribution
DATE_STEP_DAYS = {"Y": 365, "M": 30, "D": 1, "s": 1 / 86_400}
TIME_STEP_SECONDS = (3600, 1800, 900, 300, 60, 1)
FLOATING_POINT_NATS = 0.5
ORIENTATION_NATS = 1.5  # for each sign that a ratio is written the way that people write it


class _GainProfile:
    """The gain of each threshold on one term, among the rows of `mask`."""

    def __init__(
        self, condition: Comparison, table: TermTable, mask: np.ndarray, likelihood: RuleLikelihood
    ) -> None:
        values = table.get_values(condition.term)
        mask = mask & ~np.isnan(values)
        self.positives = np.sort(values[mask & likelihood.positives])
        self.negatives = np.sort(values[mask & likelihood.negatives])
        self.is_lower_bound, self.likelihood = condition.is_lower_bound, likelihood
        distinct = np.unique(np.concatenate([self.positives, self.negatives]))
        # Gap `i` lies between values `i` and `i + 1`. Infinite values continue the finite range.
        finite_limit = 2 * np.abs(distinct[np.isfinite(distinct)]).max(initial=0) + 1
        self.values = np.clip(distinct, -finite_limit, finite_limit)
        self.gap_gains = self.compute_gains(self.values[:-1], counts_equal_as_below=True)

    def compute_gains(self, thresholds: np.ndarray, *, counts_equal_as_below: bool) -> np.ndarray:
        counts = []
        for values in (self.positives, self.negatives):
            below = values.searchsorted(thresholds, "right" if counts_equal_as_below else "left")
            counts.append(len(values) - below if self.is_lower_bound else below)
        return self.likelihood.compute_gains(*counts)

    @property
    def has_threshold(self) -> bool:
        return bool(np.isfinite(self.gap_gains).any())

    def find_best_threshold(self) -> float:
        index = self.gap_gains.argmax()
        return float(self.values[index] + self.values[index + 1]) / 2

    def find_interval(self) -> tuple[float, float]:
        posterior = np.exp(self.gap_gains - self.gap_gains.max()).cumsum()
        first, last = posterior.searchsorted(np.multiply(INTERVAL_QUANTILES, posterior[-1]))
        return float(self.values[first]), float(self.values[last + 1])


def optimize_threshold(
    condition: Comparison, table: TermTable, mask: np.ndarray, likelihood: RuleLikelihood
) -> Comparison:
    """Move the threshold to the middle of the best gap. `mask` is where the rule's rest holds."""
    profile = _GainProfile(condition, table, mask, likelihood)
    if not profile.has_threshold:
        return condition
    return replace(condition, threshold=profile.find_best_threshold())


def round_threshold(
    condition: Comparison, table: TermTable, mask: np.ndarray, likelihood: RuleLikelihood
) -> Comparison:
    """Return the most probable way to write `condition`, under a prior for round numbers."""
    candidates = []
    for variant, orientation_score in _list_variants(condition, table):
        profile = _GainProfile(variant, table, mask, likelihood)
        if not profile.has_threshold:
            continue
        center, interval = profile.find_best_threshold(), profile.find_interval()
        thresholds, roundness = np.array(list(_propose_thresholds(variant.term, center))).T
        # Ties go to the threshold nearest the center, and then to the strict comparison.
        distances = np.abs(thresholds - center) / (interval[1] - interval[0])
        # No step is rounder than one that spans the term's whole range.
        roundness = np.minimum(roundness, np.ptp(profile.values) / (abs(center) or 1))
        prior = np.log(roundness) + orientation_score - 0.01 * np.minimum(distances, 1)
        for operator in (">", ">=") if variant.is_lower_bound else ("<", "<="):
            is_below = operator in (">", "<=")
            scores = profile.compute_gains(thresholds, counts_equal_as_below=is_below) + prior
            threshold = float(thresholds[scores.argmax()]) + 0.0  # which turns -0.0 into 0.0
            candidates.append(
                (scores.max(), Comparison(variant.term, operator, threshold, interval))
            )
    return max(candidates, key=lambda item: item[0], default=(0, condition))[1]


def _list_variants(condition: Comparison, table: TermTable) -> list[tuple[Comparison, float]]:
    """Return the equivalent forms of `condition`, each with its log prior."""
    term = condition.term
    inverse = Comparison(term.swap_columns(), "<" if condition.is_lower_bound else ">", np.nan)
    if term.operator == DIFFERENCE:
        # A program that applied the rule may have found 308.7 - 300.1 to be less than 8.6.
        decimal = condition if condition.threshold >= 0 else inverse
        binary = replace(decimal, term=replace(decimal.term, is_rounded=False))
        return [(decimal, 0), (binary, -FLOATING_POINT_NATS)]
    if term.operator != RATIO or np.nanquantile(table.get_column(term.columns[0]), 0.05) <= 0:
        return [(condition, 0)]
    # People tend to divide a part by its whole, which is larger and varies less, and to name an
    # excess rather than a shortfall.
    numerator, denominator = (
        np.log(values[values > 0]) for values in map(table.get_column, term.columns)
    )
    signs = [
        np.median(numerator) < np.median(denominator),
        numerator.std() > denominator.std(),
        condition.is_lower_bound,
    ]
    return [
        (condition, ORIENTATION_NATS * sum(signs)),
        (inverse, ORIENTATION_NATS * (3 - sum(signs))),
    ]


def _propose_thresholds(term: Term, center: float) -> Iterator[tuple[float, float]]:
    """Yield the round numbers on both sides of `center`, each with its prior weight."""
    column_format = term.columns[0].format
    if term.operator == VALUE and column_format.kind is ColumnKind.DATE:
        for unit, step in DATE_STEP_DAYS.items():
            start = np.datetime64(round(center * 86_400), "s").astype(f"datetime64[{unit}]")
            for date in (start, start + 1):
                yield date.astype("datetime64[s]").astype(np.int64) / 86_400, step / 1e6
        return
    magnitude = 10 ** np.ceil(np.log10(abs(center) or 1))
    # A final digit of 5 is rounder than any but 0.
    steps = {
        magnitude * factor / 10**digits: weight
        for digits in range(10)
        for factor, weight in ((1, 1), (0.5, 0.7))
    }
    if column_format.is_time_of_day:
        steps = dict.fromkeys(TIME_STEP_SECONDS, 1)
    for step, weight in steps.items():
        for multiple in (np.floor(center / step), np.ceil(center / step)):
            yield float(f"{multiple * step:.12g}"), weight / max(abs(multiple), 1)
