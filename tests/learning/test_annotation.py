from collections import Counter

import pytest

from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.settings import Perturbation
from ted_bench.learning.preprocessing.perturbation import perturb_explanations
from tests.learning.factories import make_split

SEEDS = range(5)


@pytest.fixture(scope="module")
def split(retention):
    return make_split(retention)


@pytest.fixture(scope="module")
def clusters(split):
    return perturb(split, clusters=True)


def perturb(split, seed=0, **settings):
    return perturb_explanations(split, Perturbation(**settings), seed).e


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffle_preserves_class_counts(split, seed):
    e = perturb(split, seed, shuffle=True)
    expected = Counter(zip(split.y_train, split.e_train, strict=True))
    assert Counter(zip(split.y_train, e, strict=True)) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffle_changes_most_explanations(split, seed):
    is_unchanged = perturb(split, seed, shuffle=True) == split.e_train
    assert is_unchanged[split.y_train == 1].mean() < 0.1


@pytest.mark.parametrize("seed", SEEDS)
def test_noise_changes_requested_fraction(split, seed):
    is_changed = perturb(split, seed, noise=0.3) != split.e_train
    assert is_changed[split.y_train == 1].mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_noise_draws_from_explanations_of_same_label(split, seed):
    e = perturb(split, seed, noise=0.3)
    is_changed = e != split.e_train
    assert not is_changed[split.y_train == 0].any()  # this label has only one explanation
    assert set(e[is_changed]) <= set(split.e_train[split.y_train == 1])


@pytest.mark.parametrize("seed", SEEDS)
def test_less_noise_changes_subset_of_rows(split, seed):
    is_changed = perturb(split, seed, noise=0.3) != split.e_train
    assert is_changed[perturb(split, seed, noise=0.1) != split.e_train].all()


def test_cluster_count_equals_explanation_count_of_each_label(split, clusters):
    assert [len(set(clusters[split.y_train == label])) for label in (0, 1)] == [1, 25]


def test_clusters_are_independent_of_explanations(split, clusters):
    assert (perturb(split, clusters=True, shuffle=True) == clusters).all()


def test_missing_removes_exact_fraction(split):
    assert (perturb(split, missing=0.25) == UNKNOWN).sum() == 2000
