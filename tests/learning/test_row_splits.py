from dataclasses import replace

import numpy as np
import pytest

from ted_bench import Dataset, UserError
from ted_bench.core.settings import Preprocessing, SplitKind
from ted_bench.learning.preprocessing.row_splits import split_rows

ROW_COUNT = 600
SEEDS = range(5)


def make_dataset(seed, *field_names):
    rng = np.random.default_rng(seed)
    fields = {
        "groups": rng.integers(0, 60, ROW_COUNT),
        "times": rng.integers(0, 40, ROW_COUNT),
        "duplicate_groups": rng.permutation(ROW_COUNT) % 550,
    }
    X, y = rng.normal(size=(ROW_COUNT, 2)), np.resize([0] * 11 + [1], ROW_COUNT)
    return Dataset(X, y, **{name: fields[name] for name in field_names})


def make_row_split(dataset, kind, seed, folds=None):
    test_size = 1 / folds if folds else 0.2
    return split_rows(dataset, Preprocessing(SplitKind(kind), test_size, folds=folds), seed)


@pytest.mark.parametrize("kind", ["random", "stratified", "group", "order"])
def test_consecutive_seeds_are_folds_of_one_repeat(kind):
    dataset = make_dataset(0, "groups") if kind == "group" else make_dataset(0)
    splits = [make_row_split(dataset, kind, seed, folds=5) for seed in range(10)]
    all_rows = list(range(ROW_COUNT))
    for repeat in (splits[:5], splits[5:]):
        assert sorted(np.concatenate([fold.test for fold in repeat])) == all_rows
        assert all(sorted([*fold.train, *fold.test]) == all_rows for fold in repeat)
    assert set(splits[0].test) not in [set(fold.test) for fold in splits[5:]]


def test_stratified_folds_have_equal_label_counts():
    dataset = make_dataset(0)
    splits = [make_row_split(dataset, "stratified", seed, folds=5) for seed in range(5)]
    assert [dataset.y[fold.test].sum() for fold in splits] == [10] * 5


@pytest.mark.parametrize("folds", [None, 4])
@pytest.mark.parametrize(
    ("field_name", "kind"),
    [("duplicate_groups", kind) for kind in ("random", "stratified", "order", "forward")]
    + [("groups", kind) for kind in ("group", "order", "forward")],
)
def test_dependent_rows_stay_on_one_side(field_name, kind, folds):
    for seed in range(4):
        dataset = make_dataset(seed, "times", field_name)
        rows, ids = make_row_split(dataset, kind, seed, folds), getattr(dataset, field_name)
        assert set(ids[rows.train]).isdisjoint(ids[rows.test])
        assert min(len(rows.train), len(rows.test)) > 15


def test_duplicate_in_another_group_merges_the_groups():
    groups, duplicates = np.arange(ROW_COUNT) // 10, np.arange(ROW_COUNT)
    duplicates[10::20] = duplicates[::20]
    dataset = replace(make_dataset(0), groups=groups, duplicate_groups=duplicates)
    rows = make_row_split(dataset, "group", 0)
    assert set(groups[rows.train] // 2).isdisjoint(groups[rows.test] // 2)
    assert rows.design.group_count == 30


@pytest.mark.parametrize("field_names", [["times"], ["times", "groups"]])
@pytest.mark.parametrize(("folds", "block_count"), [(None, 3), (6, 6)])
def test_forward_split_trains_only_on_earlier_rows(field_names, folds, block_count):
    dataset = make_dataset(1, *field_names)
    splits = [make_row_split(dataset, "forward", seed, folds) for seed in range(8)]
    for seed, rows in enumerate(splits):
        assert dataset.times[rows.train].max() < dataset.times[rows.test].min()
        assert rows.design.test_block_index == seed % block_count
    assert dataset.times[splits[0].test].max() == dataset.times.max()


@pytest.mark.parametrize("kind", ["group", "order", "forward"])
def test_split_rejects_duplicates_that_connect_all_groups(kind):
    indices = np.arange(ROW_COUNT)
    duplicates = np.where(indices % 10, indices, 0)
    dataset = replace(make_dataset(0), groups=indices // 10, duplicate_groups=duplicates)
    with pytest.raises(UserError, match=r"dataset\.group"):
        make_row_split(dataset, kind, 0)


def test_split_rejects_more_folds_than_rows():
    with pytest.raises(UserError, match=r"dataset\.folds"):
        make_row_split(make_dataset(0), "order", 0, folds=2 * ROW_COUNT)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["group", "stratified", "order"])
def test_split_partitions_rows_at_test_size(retention, kind, seed):
    groups = np.random.default_rng(seed).integers(0, 90, 10_000)
    dataset = replace(retention, groups=groups) if kind == "group" else retention
    rows = make_row_split(dataset, kind, seed)
    assert sorted([*rows.train, *rows.test]) == list(range(10_000))
    assert len(rows.test) == pytest.approx(2000, abs=100)


@pytest.mark.parametrize("seed", SEEDS)
def test_order_split_tests_one_contiguous_block(seed):
    dataset = replace(make_dataset(0), times=np.random.default_rng(seed).permutation(ROW_COUNT))
    is_test = np.isin(np.argsort(dataset.times), make_row_split(dataset, "order", seed).test)
    assert (is_test != np.roll(is_test, 1)).sum() == 2


@pytest.mark.parametrize("seed", SEEDS)
def test_stratified_split_preserves_label_proportions(retention, seed):
    assert retention.y[make_row_split(retention, "stratified", seed).test].sum() == 676


@pytest.mark.parametrize("seed", SEEDS)
def test_stratified_split_supports_labels_of_one_or_two_rows(seed):
    y = np.array([0] * (ROW_COUNT - 3) + [1, 1, 2])
    rows = make_row_split(Dataset(np.arange(ROW_COUNT)[:, None], y), "stratified", seed)
    assert np.bincount(y[rows.train])[1:].tolist() == [1, 1]
    assert np.bincount(y[rows.test])[1:].tolist() == [1]
