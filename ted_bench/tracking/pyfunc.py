"""Adapt a model to `mlflow.pyfunc` and to MLflow's scoring server.

Saved models import the two classes by this path: format 0 `TedModel`, and later `PyfuncModel`.
"""

import io
import sys
from typing import Any, TextIO

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc.model import PythonModel

from ted_bench.core.errors import UserError
from ted_bench.datasets.io.delimited import DelimitedReader
from ted_bench.datasets.io.layout import FileLayout
from ted_bench.models.migrations import load_format_0

SERVER_MODULE = "mlflow.pyfunc.scoring_server"


class RequestError(MlflowException, UserError):
    """Invalid rows. The server sends the client the message of an MlflowException only."""


class PyfuncModel:
    def __init__(self, model: Any) -> None:
        self.model = model
        # A process that imports the server's `app` serves this model and no other.
        if f"{SERVER_MODULE}.app" in sys.modules:
            vars(sys.modules[SERVER_MODULE])["parse_csv_input"] = self.read_csv_request

    def predict(self, rows: Any) -> pd.DataFrame:
        """Return missing values as NA, which the server sends as null. NaN is not JSON."""
        try:
            predictions = self.model.predict(_unwrap_arrays(rows))
        except UserError as error:
            raise RequestError(str(error), BAD_REQUEST) from None
        for name in predictions.columns[predictions.isna().any()]:
            column = predictions[name]
            is_float = column.dtype.kind == "f"
            predictions[name] = column.astype("Float64") if is_float else column.convert_dtypes()
        return predictions

    def read_csv_request(self, csv_input: TextIO, schema: object = None) -> pd.DataFrame:
        """Read as `predict` does. MLflow's reader turns None into NaN, and 007 into 7."""
        file = io.StringIO(csv_input.read().removeprefix("\ufeff"), newline="")
        try:
            reader = DelimitedReader(file, FileLayout(), self.model.row_parser.columns[0])
            return pd.concat(reader.iterate_chunks(), ignore_index=True)
        except (UserError, UnicodeError) as error:
            raise RequestError(str(error), BAD_REQUEST) from None


def _unwrap_arrays(value: Any) -> Any:
    """The server turns each value of the JSON keys `inputs` and `instances` into an array."""
    if isinstance(value, dict):
        return {key: _unwrap_arrays(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return list(map(_unwrap_arrays, value))
    return value


class TedModel(PythonModel):
    pickled: bytes

    def load_context(self, context: Any) -> None:
        self.model = load_format_0(self.pickled)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.model.predict(model_input, reasons=0).filter(["label", "explanation"])
