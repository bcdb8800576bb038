"""Store objects as JSON in tags. Text that exceeds a tag's limit continues in further tags."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ted_bench.core.metrics import CustomMetric
from ted_bench.core.secrets import redact_secrets
from ted_bench.core.trial import DatasetDiagnostics, DatasetProfile

MAX_VALUE_LENGTH = 4_000  # of a param or a tag
PART_SEPARATOR = ".part"  # the tag KEY continues in KEY.part1, KEY.part2 and so on
JSON_STRING_PATTERN = re.compile(r'"(?:[^"\\]|\\.)*"')
# The JSON keys of the tags that hold objects, and the field that each key stores.
JSON_FIELDS: dict[type, dict[str, str]] = {
    DatasetProfile: {
        "rows": "row_count",
        "feature_count": "feature_count",
        "features": "feature_names",
        "left_out": "excluded_columns",
    },
    DatasetDiagnostics: {
        "dropped_rows": "dropped_rows",
        "copies": "duplicate_count",
        "telling": "single_feature_accuracy",
    },
    CustomMetric: {"name": "name", "version": "version", "higher_is_better": "higher_is_better"},
}


def encode_json_tags(values: Mapping[str, object]) -> dict[str, str]:
    """Return the tags that store the non-empty `values`."""
    texts = {key: _encode_json(value) for key, value in values.items() if value}
    return {
        f"{key}{PART_SEPARATOR}{index}" if index else key: text[start : start + MAX_VALUE_LENGTH]
        for key, text in texts.items()
        for index, start in enumerate(range(0, len(text), MAX_VALUE_LENGTH))
    }


def _encode_json(value: object) -> str:
    def convert_to_dict(item: object) -> dict[str, object]:
        return {key: getattr(item, field) for key, field in JSON_FIELDS[type(item)].items()}

    def redact_string(match: re.Match[str]) -> str:
        return json.dumps(redact_secrets(json.loads(match[0])), ensure_ascii=False)

    # Redacting the whole text could remove a closing quote.
    return JSON_STRING_PATTERN.sub(redact_string, json.dumps(value, default=convert_to_dict))


def join_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return `tags` with each continuation appended to its first part."""
    joined = dict(tags)
    for key in tags:
        index = 1
        while (part_key := f"{key}{PART_SEPARATOR}{index}") in tags:
            joined[key] += tags[part_key]
            index += 1
    return joined


def decode_object(cls: type, values: Mapping[str, object]) -> Any:
    return cls(**{JSON_FIELDS[cls][key]: value for key, value in values.items()})
