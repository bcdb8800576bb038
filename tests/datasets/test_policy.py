import numpy as np
import pandas as pd
import pytest

from ted_bench.core.errors import UserError
from ted_bench.core.settings import Preprocessing
from ted_bench.core.trial import SplitKey
from ted_bench.datasets.builtin.policy import build_policy, load
from ted_bench.learning.preprocessing.splits import split_dataset


@pytest.mark.parametrize(
    ("reasons", "skew", "positive_rate"),
    [(1, 0, 0.02), (2, 0, 0.9), (8, 1, 0.3), (16, 2, 0.5), (62, 0, 0.9)],
)
def test_reason_shares_follow_the_settings(reasons, skew, positive_rate):
    sample = build_policy(40_000, reasons, skew, positive_rate).draw_sample(1)
    weights = np.array([rank**-skew for rank in range(1, reasons + 1)])
    expected = [*(positive_rate * weights / weights.sum()), 1 - positive_rate]
    assert np.bincount(sample.e) / 40_000 == pytest.approx(expected, rel=0.03, abs=0.006)


def test_recorded_reason_is_the_first_rule_whose_text_matches():
    policy = build_policy(reasons=12)
    sample = policy.draw_sample(3)
    matches = pd.DataFrame(
        {
            rule.reason: sample.features.eval(str(rule).replace("insured", "'insured'"))
            for rule in policy.rules
        }
    )
    assert policy.find_true_reasons(sample.features).equals(matches)
    assert matches.sum(axis=1).max() > 1
    expected = matches.idxmax(axis=1).where(matches.any(axis=1), "no rule applies")
    assert np.array(sample.explanation_names)[sample.e].tolist() == expected.tolist()
    assert sample.y.tolist() == matches.any(axis=1).tolist()


def test_noise_changes_its_share_of_the_records():
    clean = build_policy(20_000).draw_sample(0)
    noisy = build_policy(20_000, label_noise=0.1, reason_noise=0.25).draw_sample(0)
    assert noisy.features.equals(clean.features)
    assert np.mean(noisy.y != clean.y) == pytest.approx(0.1, abs=0.01)
    is_declined = (noisy.y & clean.y) == 1
    assert np.mean((noisy.e != clean.e)[is_declined]) == pytest.approx(0.25, abs=0.02)
    assert ((noisy.e == 8) == (noisy.y == 0)).all()


def test_each_seed_splits_its_own_sample():
    dataset = load(200, 2, 1, 0.3, 0, 0)

    def collect_rows(seed):
        split = split_dataset(dataset, SplitKey("", Preprocessing(), 1.0, False, seed))
        return set(map(tuple, [*split.X_train, *split.X_test]))

    assert len(collect_rows(0) | collect_rows(1)) == 400
    assert collect_rows(1) == collect_rows(1)


def test_fingerprint_covers_a_setting_that_leaves_the_first_sample_unchanged():
    first, second = (load(20, 2, 1, 0.3, noise, 0) for noise in (0, 1e-6))
    assert (first.y == second.y).all()
    assert first.fingerprint != second.fingerprint
    assert first.fingerprint == load(20, 2, 1.0, 0.3, 0.0, 0.0).fingerprint


@pytest.mark.parametrize(
    "setting", [{"rows": 5}, {"reasons": 63}, {"skew": -1}, {"skew": "a"}, {"positive_rate": 1}]
)
def test_invalid_setting_is_named(setting):
    with pytest.raises(UserError, match=f"dataset.{next(iter(setting))}="):
        build_policy(**setting)
