"""A run's predictions for its test rows, and their schema in `predictions.arrow`.

No feature values are stored.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

NOT_ANNOTATED = "not annotated"  # the name of the explanation code UNKNOWN
PROBABILITY_PREFIX, DECISION_PREFIX = "probability/", "decision/"


@dataclass(frozen=True, eq=False)
class Predictions:
    row_numbers: np.ndarray  # in the input table, from 1
    group_ids: np.ndarray  # equal for dependent rows: one group, duplicates, or adjacent rows
    label_names: tuple[str, ...]
    y: np.ndarray
    predicted_y: np.ndarray
    scores: np.ndarray | None  # (rows, labels)
    are_probabilities: bool  # False if `scores` come from a decision function
    explanation_names: tuple[str, ...]
    e: np.ndarray
    predicted_e: np.ndarray | None

    def to_bytes(self) -> bytes:
        columns = {
            "row": pa.array(self.row_numbers.astype(np.int32)),
            "source": pa.array(self.group_ids.astype(np.int32)),
            "label": _to_dictionary(self.y, self.label_names),
            "predicted_label": _to_dictionary(self.predicted_y, self.label_names),
            "explanation": _to_dictionary(self.e, self.explanation_names),
        }
        if self.predicted_e is not None:
            columns["predicted_explanation"] = _to_dictionary(
                self.predicted_e, self.explanation_names
            )
        if self.scores is not None:
            prefix = PROBABILITY_PREFIX if self.are_probabilities else DECISION_PREFIX
            for label, scores in zip(self.label_names, self.scores.T, strict=True):
                columns[prefix + label] = pa.array(scores.astype(np.float32))
        batch, stream = pa.record_batch(columns), pa.BufferOutputStream()
        with pa.ipc.new_file(
            stream,
            batch.schema,
            options=pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False),
        ) as writer:
            writer.write_batch(batch)
        return stream.getvalue().to_pybytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Predictions":
        reader = pa.ipc.open_file(stored, options=pa.ipc.IpcReadOptions(use_threads=False))
        batch, names = reader.get_batch(0), reader.schema.names
        scores = [
            batch[name].to_numpy()
            for name in names
            if name.startswith((PROBABILITY_PREFIX, DECISION_PREFIX))
        ]
        return cls(
            row_numbers=batch["row"].to_numpy(),
            group_ids=batch["source"].to_numpy(),
            label_names=tuple(batch["label"].dictionary.to_pylist()),
            y=batch["label"].indices.to_numpy(),
            predicted_y=batch["predicted_label"].indices.to_numpy(),
            scores=np.column_stack(scores) if scores else None,
            are_probabilities=any(name.startswith(PROBABILITY_PREFIX) for name in names),
            explanation_names=tuple(batch["explanation"].dictionary.to_pylist()),
            e=batch["explanation"].indices.to_numpy(),
            predicted_e=(
                batch["predicted_explanation"].indices.to_numpy()
                if "predicted_explanation" in names
                else None
            ),
        )


def is_complete_arrow_file(stored: bytes) -> bool:
    # An Arrow file starts and ends with this magic string, unless it is truncated.
    return len(stored) > len(b"ARROW1") * 2 and stored.endswith(b"ARROW1")


def _to_dictionary(codes: np.ndarray, names: tuple[str, ...]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(names, pa.string()))
