"""Detect a column whose missingness follows the label, as if filled in after the outcome."""

import numpy as np
from scipy.special import gammaln

from ted_bench.datasets.screening.column import MAX_LOG_P_VALUE, FactorizedColumn

# Categories that mean "missing". "None" and "unknown" are omitted: they are often real values.
NOT_APPLICABLE_PATTERN = r"|na|n/a|n\.a\.|nan|null|not applicable|#n/a"
SENTINELS = (0, -1, -9, -99, -999, -9999, 99, 999, 9999, 99999)
MAX_EXCEPTION_FRACTION = 0.05


def mask_present_rows(column: FactorizedColumn) -> np.ndarray:
    return ~_mask_missing_levels(column)[column.codes]


def find_label_dependent_presence(column: FactorizedColumn, y: np.ndarray) -> np.ndarray | None:
    """Return the mask of the rows that have a value if it follows the label, and otherwise None."""
    is_present = mask_present_rows(column)
    # Only some grants may have a fee, but no denial has one. The reverse needs more evidence,
    # because a few applications are denied for being incomplete.
    if 0 < is_present.sum() < len(y) and (
        _is_correlated_with_label(is_present, y, min_correlation=0.8)
        or _is_false_for_some_label(is_present, y)
        or _is_false_for_some_label(~is_present, y, min_rate=0.7)
    ):
        return is_present
    sentinel = _find_sentinel_code(column)
    if sentinel is None:
        return None
    is_present &= column.codes != sentinel
    # A sentinel needs a higher correlation, because 0 may be a measurement.
    return is_present if _is_correlated_with_label(is_present, y, min_correlation=0.94) else None


def _mask_missing_levels(column: FactorizedColumn) -> np.ndarray:
    if column.is_category:
        return column.levels.str.fullmatch(NOT_APPLICABLE_PATTERN, case=False).to_numpy()
    if column.levels.dtype.kind == "M":  # Databases store a missing date as 1900 or 9999.
        return ~column.levels.dt.year.between(1901, 2200).to_numpy()
    return column.missing_levels


def _find_sentinel_code(column: FactorizedColumn) -> int | None:
    """Return the mode's code if it may mean "missing": 0, -1, or the first or last date."""
    levels = column.levels
    if column.is_category or len(levels) <= 20:
        return None
    code = int(np.where(column.missing_levels, 0, column.counts).argmax())
    sentinels = (levels.min(), levels.max()) if levels.dtype.kind == "M" else SENTINELS
    return code if levels[code] in sentinels else None


def _is_correlated_with_label(mask: np.ndarray, y: np.ndarray, min_correlation: float) -> bool:
    """Test the phi coefficient of `mask` and the labels for which it is mostly true."""
    label_counts, true_counts = np.bincount(y), np.bincount(y, mask)
    is_high = true_counts > label_counts / 2
    overlap, size = true_counts[is_high].sum(), label_counts[is_high].sum()
    row_count, true_count = float(len(mask)), float(mask.sum())
    scale = np.sqrt(size * (row_count - size) * true_count * (row_count - true_count))
    # `scale` is 0 only if the numerator is, and is otherwise at least 1.
    phi = (overlap * row_count - size * true_count) / max(scale, 1)
    return bool(phi >= min_correlation and _is_significant(mask, overlap, size))


def _is_false_for_some_label(mask: np.ndarray, y: np.ndarray, min_rate: float = 0) -> bool:
    """Return whether `mask` is almost never true for a label, but at `min_rate` for the others."""
    label_counts, true_counts = np.bincount(y), np.bincount(y, mask)
    rates = true_counts / np.maximum(label_counts, 1)
    is_low = rates <= MAX_EXCEPTION_FRACTION * rates.max()
    low_size, high_size = label_counts[is_low].sum(), label_counts[~is_low].sum()
    min_size = 0.1 * len(y) if len(label_counts) > 2 else 1
    if min(low_size, high_size) < min_size:
        return False
    overlap = true_counts[~is_low].sum()
    rate = overlap / high_size
    # The lower the rate for the other labels, the more an exception counts against a rule.
    return bool(
        rate >= min_rate
        and true_counts[is_low].sum() / low_size <= MAX_EXCEPTION_FRACTION * rate**2
        and _is_significant(mask, overlap, high_size)
    )


def _is_significant(mask: np.ndarray, overlap: float, size: float) -> bool:
    """Test the hypergeometric probability that `overlap` of `size` rows are true in `mask`."""
    n = np.array([size, len(mask) - size, len(mask)])
    k = np.array([overlap, mask.sum() - overlap, mask.sum()])
    inside, outside, total = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return bool(inside + outside - total < MAX_LOG_P_VALUE)
