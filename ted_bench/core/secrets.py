"""Redaction of passwords and tokens from all text that is printed or stored."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO, cast

REDACTED = "***"
# An unescaped password may contain @, / or a space. A port number is not a password.
LOGIN_AFTER_SCHEME = re.compile(r"(?<=://)[^\s/:]*(?::\S*|:(?!\d+\b)[^\n@]*)?@")
LOGIN_WITHOUT_SCHEME = re.compile(r"(?<![\w.%+-])[\w.%+-]+:(?![\"']|//|\S*://)\S+@(?=[\w\[])")
NAMED_SECRET = re.compile(
    r"""((?:password|passwd|(?:[?&;]|%3B)(?:pwd|sig|\w*token|\w*secret|api_?key))(?:=|%3D))
        ("[^"]*"|'[^']*'|[^&;\s"']+)""",
    re.IGNORECASE | re.VERBOSE,
)


def redact_secrets(text: str) -> str:
    if "@" in text:
        text = LOGIN_AFTER_SCHEME.sub(f"{REDACTED}@", text)
        text = LOGIN_WITHOUT_SCHEME.sub(f"{REDACTED}@", text)
    return NAMED_SECRET.sub(rf"\1{REDACTED}", text)


class _RedactingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(redact_secrets(text))

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


@contextmanager
def redact_standard_streams() -> Iterator[None]:
    """Redact stdout and stderr, for libraries that echo their arguments: argparse and Hydra."""
    with (
        redirect_stdout(cast(TextIO, _RedactingStream(sys.stdout))),
        redirect_stderr(cast(TextIO, _RedactingStream(sys.stderr))),
    ):
        yield
