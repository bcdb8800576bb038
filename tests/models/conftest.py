import pytest

from ted_bench.models.export import fit_on_all_rows
from ted_bench.models.storage import load_model_files
from ted_bench.models.table_model import Threshold
from ted_bench.planning.compose import open_hydra_session
from ted_bench.planning.planner import plan_sweep
from tests.helpers import ROOT, make_applications


@pytest.fixture(scope="package")
def saved_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "applications.csv"
    make_applications().to_csv(path, index=False)
    overrides = ["dataset=file", f"dataset.path={path}", "dataset.label=decision"]
    overrides += ["dataset.explanation=reason", "classifier=lightgbm", "ted=true"]
    with open_hydra_session(overrides, ROOT / "tests/plugins") as session:
        (plan,) = plan_sweep(session)
    (trial,), (dataset,) = plan.trials.values(), plan.datasets.values()
    return fit_on_all_rows(trial, dataset, Threshold(1, 0.4))


@pytest.fixture(scope="package")
def model_directory(saved_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved") / "model"
    load_model_files(saved_model.to_files("fit db://u:s3cret@h", {"auc": 0.9})).save(directory)
    return directory
