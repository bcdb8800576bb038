"""A dataset of which every seed draws an independent sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from ted_bench.core.hashing import compute_digest
from ted_bench.datasets.dataset import Dataset


class SampleGenerator(Protocol):
    """Its `repr` must show every parameter that affects a sample."""

    def draw_sample(self, seed: int) -> Dataset: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneratedDataset(Dataset):
    """Its own rows are those of seed 0, against which planning validates the settings."""

    generator: SampleGenerator

    @cached_property
    def fingerprint(self) -> str:
        return compute_digest(super().fingerprint, repr(self.generator))


def draw_sample(dataset: Dataset, seed: int) -> Dataset:
    """Return the rows that a trial with `seed` splits."""
    return dataset.generator.draw_sample(seed) if isinstance(dataset, GeneratedDataset) else dataset
