import numpy as np
import pytest
from scipy import optimize

from ted_bench.analysis.stats.threshold_matching import assign_labels


@pytest.fixture(params=range(24))
def problem(request):
    """Scores of 150 rows, often tied, and the label counts to reach."""
    rng, label_count = np.random.default_rng(request.param), 2 + request.param % 5
    distinct = rng.normal(size=(rng.choice([4, 150]), label_count)).round(rng.choice([0, 3]))
    scores = distinct[rng.integers(0, len(distinct), 150)]
    return scores, rng.multinomial(150, rng.dirichlet(np.full(label_count, 0.5)))


def test_assignment_reaches_the_counts_at_the_maximum_total_score(problem):
    scores, counts = problem
    assignment, expanded = assign_labels(scores, counts), scores.repeat(counts, axis=1)
    assert assignment.sum(axis=0) == pytest.approx(counts)
    assert assignment.sum(axis=1) == pytest.approx(1)
    expected = expanded[optimize.linear_sum_assignment(expanded, maximize=True)].sum()
    assert (assignment * scores).sum() == pytest.approx(expected)


def test_tied_rows_get_equal_assignments(problem):
    scores, counts = problem
    is_tied = (scores == scores[0]).all(axis=1)
    assert np.ptp(assign_labels(scores, counts)[is_tied], axis=0).max() == 0
