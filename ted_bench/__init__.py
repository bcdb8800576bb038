"""A benchmark harness for TED, where a classifier learns a label and its explanation together."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ted_bench.api.reports import compare, write_report
    from ted_bench.api.sweeps import load_runs, sweep
    from ted_bench.api.tables import audit, fit
    from ted_bench.core.errors import StoreError, SweepFailed, UserError
    from ted_bench.datasets.dataset import Dataset
    from ted_bench.learning.classifier import TEDClassifier
    from ted_bench.learning.estimator import Need
    from ted_bench.learning.methods.method import Method
    from ted_bench.models.storage import load_model

__version__ = "0.4.0"
__all__ = [
    "Dataset",
    "Method",
    "Need",
    "StoreError",
    "SweepFailed",
    "TEDClassifier",
    "UserError",
    "audit",
    "compare",
    "fit",
    "load_model",
    "load_runs",
    "sweep",
    "write_report",
]

_DEFINING_MODULES = {
    "Dataset": "datasets.dataset",
    "Method": "learning.methods.method",
    "Need": "learning.estimator",
    "StoreError": "core.errors",
    "SweepFailed": "core.errors",
    "TEDClassifier": "learning.classifier",
    "UserError": "core.errors",
    "audit": "api.tables",
    "compare": "api.reports",
    "fit": "api.tables",
    "load_model": "models.storage",
    "load_runs": "api.sweeps",
    "sweep": "api.sweeps",
    "write_report": "api.reports",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that `--help` does not wait for scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'ted_bench' has no attribute {name!r}")
    return getattr(import_module(f"ted_bench.{_DEFINING_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
