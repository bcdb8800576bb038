"""Content hashes that serve as ids. A resumed sweep has the same trials, and so the same id."""

import hashlib
import json
from collections.abc import Iterable


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def compute_sweep_id(trial_ids: Iterable[str]) -> str:
    return compute_digest(sorted(trial_ids))[:8]
