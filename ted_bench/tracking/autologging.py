"""Keep our internal fits out of a caller's `mlflow.autolog`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext


@contextmanager
def suspend_autologging() -> Iterator[None]:
    """Autologging can be on only if the caller has imported MLflow, so this does not import it."""
    module = sys.modules.get("mlflow.utils.autologging_utils")
    with module.disable_autologging() if module else nullcontext():
        yield
