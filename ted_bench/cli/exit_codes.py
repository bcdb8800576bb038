"""Turn an exception into a message on standard error and an exit code."""

import errno
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ted_bench.core.errors import ExecutorError, StoreError, SweepFailed, UserError
from ted_bench.core.secrets import redact_secrets
from ted_bench.core.text import make_printable

EXIT_TRIALS_FAILED = 1
EXIT_INVALID_INPUT = 2
EXIT_BUG = 70  # EX_SOFTWARE in sysexits.h
# Writes to an open file, and pyarrow, raise these without a `filename`.
FILE_SYSTEM_ERRNOS = (
    *(errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR),
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS),
)


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that a sweep stops as cleanly as on Ctrl-C."""


def raise_terminated(*_: object) -> NoReturn:
    raise Terminated


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt as interrupt:
        signal_number = signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT
        _exit(
            128 + signal_number,
            "\nStopped.",
            *getattr(interrupt, "__notes__", ()),
        )
    except SweepFailed as error:
        _exit(EXIT_TRIALS_FAILED, f"error: {error}")
    except Exception as error:
        is_path_error = isinstance(error, OSError) and (
            error.filename is not None or error.errno in FILE_SYSTEM_ERRNOS
        )
        if is_path_error or isinstance(error, UserError | StoreError | ExecutorError):
            _exit(EXIT_INVALID_INPUT, f"error: {error}")
        _exit(
            EXIT_BUG,
            traceback.format_exc().rstrip(),
            "error: This is a bug in ted-bench. Please report it with the traceback above.",
        )


def _exit(exit_code: int, *messages: str) -> NoReturn:
    sys.stdout.flush()
    lines = redact_secrets("\n".join(messages)).split("\n")
    print(*map(make_printable, lines), sep="\n", file=sys.stderr)
    sys.exit(exit_code)
