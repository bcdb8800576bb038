"""The table of runs: its types, its order, and the names by which users group it."""

import pandas as pd
import pytest

from tests.helpers import StoreFixture, make_applications

TREE = {"dataset": "iris", "classifier": "tree", "ted": True}


@pytest.fixture(scope="module")
def store(database):
    return StoreFixture(database, "dataframe")


def test_swept_numbers_are_typed_and_sorted_and_a_default_value_is_resumed(store):
    (default_id,) = store.sweep(**TREE)["run_id"]
    runs = store.sweep(**TREE, classifier__min_samples_leaf=[16, 1, 4], classifier__max_depth=2)
    assert runs["classifier.min_samples_leaf"].tolist() == [1, 4, 16]
    assert runs["run_id"][0] == default_id
    assert runs["dataset.scale"].dtype == bool
    loaded = store.load_runs(sweep=runs["sweep"][1])
    pd.testing.assert_frame_equal(loaded, runs)
    single = store.sweep(**TREE, classifier__min_samples_split=2)
    assert single[["run_id", "classifier.min_samples_split"]].values.tolist() == [[default_id, 2]]


def test_column_of_numbers_and_names_can_be_saved(store, tmp_path):
    store.sweep(**TREE, classifier__max_depth=[16, None, 3, "auto"]).to_parquet(tmp_path / "runs")
    depths = pd.read_parquet(tmp_path / "runs")["classifier.max_depth"]
    assert depths.tolist() == ["3", "16", "auto", "null"]


def test_corrected_table_has_another_cell_name(store):
    table = make_applications().rename(columns={"decision": "1"})
    options = {"label": "1", "explanation": "reason", "classifier": "dummy", "ted": True}
    runs = pd.concat(store.sweep(data=data, **options) for data in (table, table[1:]))
    assert runs["cell_name"].nunique() == 2
    assert runs["dataset.label"].tolist() == ["1", "1"]


def test_model_seeds_are_resumed_replicates_of_one_cell(store):
    grid = {"dataset": "policy", "dataset__rows": 200, "classifier": "dummy", "ted": True}
    default_runs = store.sweep(**grid, seed=[0, 1])
    runs = store.sweep(**grid, seed=[0, 1], model_seed=[0, 1])
    assert runs[["seed", "model_seed"]].values.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert runs["run_id"][[0, 3]].tolist() == default_runs["run_id"].tolist()
    assert runs["cell_name"].nunique() == 1
    # The training rows depend on `seed` alone, and the dummy's draws on `model_seed` too.
    assert runs.groupby("seed")["weight_share/decline"].nunique().tolist() == [1, 1]
    assert runs.groupby("seed")["prediction_share/decline"].nunique().tolist() == [2, 2]
    (cell,) = {run.cell for run in store.load_selection(runs["sweep"][1]).runs}
    assert cell.has_independent_samples
