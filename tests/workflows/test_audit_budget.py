import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ted_bench.datasets.table import load
from ted_bench.workflows import audit_budget
from ted_bench.workflows.audit_budget import choose_budget
from ted_bench.workflows.audit_planner import AuditBudget
from tests.workflows.tables import make_spec


def make_table(row_count, column_count, class_count):
    rng = np.random.default_rng(0)
    classes = np.arange(row_count) % class_count
    frame = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    dataset = load(frame.assign(decision=classes > 0, reason=classes + 1), "decision", "reason")
    return SimpleNamespace(dataset=dataset, config={"workers": 2})


@pytest.mark.parametrize(
    ("shape", "expected_row_count", "expected_seed_count"),
    [
        pytest.param((2_126, 26, 16), 2_126, 10, id="ctg"),
        pytest.param((10_000, 8, 13), 10_000, 10, id="ai4i"),
        pytest.param((50_000, 12, 10), 50_000, 5, id="medium"),
        pytest.param((80_000, 79, 9), 70_000, 5, id="large"),
        pytest.param((50_000, 5, 100), 25_000, 5, id="many classes"),
    ],
)
def test_size_sets_sample_and_seeds(shape, expected_row_count, expected_seed_count):
    budget = choose_budget(make_spec(None), make_table(*shape), 0)
    assert budget == AuditBudget(expected_row_count, expected_seed_count, shape[0])


def test_user_sample_and_seeds_override_size_rule():
    spec = make_spec(None, "dataset.sample=null", seed_count=7)
    budget = choose_budget(spec, make_table(50_000, 5, 100), 0)
    assert budget == AuditBudget(50_000, 7, 50_000)


@pytest.fixture
def choose_timed_budget(monkeypatch):
    """Chooses the budget for 50,000 rows, where a fold takes a millisecond per row."""
    monkeypatch.setattr(audit_budget, "_time_fold", lambda _, __, count, ___: [count / 1000])
    table = make_table(50_000, 2, 2)
    return lambda minutes: choose_budget(make_spec(None, minutes=minutes), table, time.monotonic())


@pytest.mark.parametrize(
    ("minutes", "field", "expected"),
    [
        (60, "study_row_count", 50_000),
        (60, "seed_count", 10),
        (1, "study_row_count", 7_200),
        (1, "seed_count", 5),
        (1, "model_row_count", 20_000),
        (1, "has_follow_ups", True),
        (0.2, "study_row_count", 2_000),
        (0.2, "has_follow_ups", False),
    ],
)
def test_minutes_scales_budget(choose_timed_budget, minutes, field, expected):
    assert getattr(choose_timed_budget(minutes), field) == expected


def test_deadline_reserves_time_for_final_model_and_report(choose_timed_budget):
    assert choose_timed_budget(1).deadline - time.monotonic() == pytest.approx(60 - 20 - 4, abs=1)
