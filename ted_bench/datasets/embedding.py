"""Sentence embeddings through fastembed, which is the optional extra `embedding`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ted_bench.core.errors import UserError
from ted_bench.core.text import get_first_line

MODEL_FILES = ("onnx/model.onnx", "model.onnx")
POOLING_FILE = "1_Pooling/config.json"  # written by sentence-transformers
BATCH_SIZE = 32


@dataclass(frozen=True)
class Embedder:
    model_name: str  # on the Hugging Face hub, or the absolute path of a directory

    @cached_property
    def vectors(self) -> dict[str, np.ndarray]:
        """By text. Workers receive them, but a saved model omits every cached property."""
        return {}

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        computed = self.embed_uncached(texts)
        return np.array([computed.get(text, self.vectors.get(text)) for text in texts], np.float32)

    def embed_uncached(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        # Texts of similar length need the least padding in a batch.
        pending = sorted(
            (text for text in dict.fromkeys(texts) if text not in self.vectors), key=len
        )
        if not pending:
            return {}
        vectors = _load_model(self.model_name).embed(pending, BATCH_SIZE)
        progress = tqdm(vectors, "Embedding", len(pending), leave=False, unit="text", disable=None)
        return dict(zip(pending, progress, strict=True))


def embed_text_columns(features: pd.DataFrame, model_name: str) -> Embedder:
    """Return the embedder that all datasets of this process share, with these texts cached."""
    columns = [column for _, column in features.items() if column.dtype == "str"]
    if not columns:
        raise UserError("dataset.embedding needs a text feature. Select one with dataset.text.")
    directory = Path(model_name).expanduser()
    embedder = _get_embedder(str(directory.resolve()) if directory.is_dir() else model_name)
    embedder.vectors.update(embedder.embed_uncached(pd.concat(columns)))
    return embedder


_get_embedder = cache(Embedder)


@cache
def _load_model(name: str) -> Any:
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError:
        raise UserError(
            f"The embedding model {name} needs fastembed. Run pip install 'ted-bench[embedding]'."
        ) from None
    directory = Path(name) if Path(name).is_absolute() else _download_model(name)
    model_files = [file for file in MODEL_FILES if (directory / file).is_file()]
    if not model_files or not (directory / "tokenizer.json").is_file():
        raise UserError(
            f"The embedding model {name} lacks {MODEL_FILES[0]} or tokenizer.json. "
            "Use an ONNX export, such as Xenova/all-MiniLM-L6-v2."
        )
    pooling_path = directory / POOLING_FILE
    pooling = json.loads(pooling_path.read_bytes()) if pooling_path.is_file() else {}
    alias = f"ted-bench/{name}"  # fastembed rejects a name that it already knows
    TextEmbedding.add_custom_model(
        alias,
        PoolingType.CLS if pooling.get("pooling_mode_cls_token") else PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=0,  # only descriptive
        model_file=model_files[0],
    )
    return TextEmbedding(alias, specific_model_path=str(directory))


def _download_model(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        # Only one file is large, so one connection is enough.
        return Path(snapshot_download(name, allow_patterns=[*MODEL_FILES, "*.json"], max_workers=1))
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise UserError(
            f"Cannot download the embedding model {name} ({get_first_line(error)[:80]}). Check the "
            "name and the network, or set dataset.embedding to a directory with the model."
        ) from None
