"""MLflow's loader module. Every saved model carries a copy, so what it imports cannot move."""

import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(directory: str) -> Any:
    """Load with the installed ted_bench, or with the model's own copy if none is installed."""
    try:
        import ted_bench
    except ImportError:
        sys.path.insert(0, str(Path(directory, "code/ted_bench.zip").resolve()))
        import ted_bench
    from ted_bench.tracking.pyfunc import PyfuncModel

    return PyfuncModel(ted_bench.load_model(directory))
