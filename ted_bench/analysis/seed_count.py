"""The number of seeds at which the confidence interval of a mean reaches a given width."""

from bisect import bisect_left

from scipy import special

SEED_COUNTS = range(3, 10**9)  # No test is run on fewer than three splits.


def count_seeds_needed(
    standard_deviation: float,
    half_width: float,
    *,
    min_standard_error: float = 0.0,
    alpha: float = 0.05,
) -> int | None:
    """Return the smallest seed count whose t interval is within `half_width`, or None if none is.

    `min_standard_error` is the part of the standard error that additional seeds do not reduce.
    """

    def is_sufficient(seed_count: int) -> bool:
        variance = standard_deviation**2 / seed_count + min_standard_error**2
        return bool(special.stdtrit(seed_count - 1, 1 - alpha / 2) * variance**0.5 <= half_width)

    index = bisect_left(SEED_COUNTS, True, key=is_sufficient)
    return SEED_COUNTS[index] if index < len(SEED_COUNTS) else None
