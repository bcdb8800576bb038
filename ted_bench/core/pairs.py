"""Integer codes for YE classes, which are (label, explanation) pairs."""

from dataclasses import dataclass

import numpy as np

UNKNOWN = -1  # the explanation code of a row that is not annotated


@dataclass(frozen=True)
class PairCodec:
    """Pair codes sort by label, then by explanation, with UNKNOWN last."""

    explanation_count: int

    def encode(self, y: np.ndarray, e: np.ndarray) -> np.ndarray:
        width = self.explanation_count + 1
        return np.asarray(y, dtype=np.int64) * width + np.asarray(e, dtype=np.int64) % width

    def decode(self, pair_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y, e = np.divmod(pair_codes, self.explanation_count + 1)
        return y, np.where(e == self.explanation_count, UNKNOWN, e)


def encode_pairs(y: np.ndarray, e: np.ndarray) -> np.ndarray:
    return PairCodec(int(e.max()) + 1).encode(y, e)
