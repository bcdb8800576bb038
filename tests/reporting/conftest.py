import numpy as np
import pytest

from tests.helpers import StoreFixture, make_applications, run_command
from tests.reporting.helpers import MARKUP_LABELS


@pytest.fixture(scope="session")
def report(database, tmp_path_factory):
    """The directory of a report with every section, 300 classes, and markup in the labels."""
    store, directory = StoreFixture(database, "report"), tmp_path_factory.mktemp("report")
    frame = make_applications(1500).assign(
        decision=np.resize(MARKUP_LABELS, 1500),
        reason=np.resize([f"{number:03}" for number in range(75)], 1500),
    )
    store.sweep(
        data=frame, label="decision", explanation="reason", classifier="dummy", seed=range(3)
    )
    iris = {"dataset": "iris", "classifier": "tree", "seed": range(3)}
    store.sweep(**iris, weighting=["none", "balanced"], method=["cartesian", "hierarchical"])
    store.sweep(**iris, method=["cartesian", "marginal"], explanations__shuffle=[False, True])
    store.sweep(**iris, explanations__missing=0.3, explanations__on_missing=["drop", "fill"])
    store.sweep(**iris, unseen_explanation=True)
    store.sweep(**iris, train_fraction=0.5, metrics=["f1_macro"])
    run_command("report", *store.flags, cwd=directory)
    return directory / "report"
