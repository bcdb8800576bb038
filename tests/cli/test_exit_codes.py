import errno
import subprocess
import sys

import pytest

from ted_bench.cli.exit_codes import Terminated, exit_on_error
from ted_bench.core.errors import ExecutorError, StoreError, SweepFailed, UserError

# Runs the command with a bug in the planning of every sweep and job.
COMMAND_WITH_BUG = """# forked
import sys
from ted_bench.cli import main, sweeping

def raise_bug(*args, **kwargs):
    raise ZeroDivisionError("postgresql://me:s3cret@db/runs")

sweeping.plan_sweep = sweeping.plan_job = raise_bug
main.main(sys.argv[1:])
"""


def get_exit_code(error):
    with pytest.raises(SystemExit) as exit_info, exit_on_error():
        raise error
    return exit_info.value.code


@pytest.mark.parametrize(
    ("error", "expected_code"),
    [
        (SweepFailed("cause"), 1),
        (UserError("cause"), 2),
        (StoreError("cause"), 2),
        (ExecutorError("cause"), 2),
        (PermissionError(errno.EPERM, "cause", "scored.csv"), 2),
        (OSError(errno.ENOSPC, "cause"), 2),
    ],
    ids=repr,
)
def test_expected_error_prints_one_line(capsys, error, expected_code):
    assert get_exit_code(error) == expected_code
    assert capsys.readouterr().err == f"error: {error}\n"


@pytest.mark.parametrize("error", [ValueError("cause"), OSError(errno.EBADF, "cause")], ids=repr)
def test_unexpected_error_prints_traceback_and_exits_70(capsys, error):
    assert get_exit_code(error) == 70
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].startswith("Traceback")
    assert "bug in ted-bench" in lines[-1]


@pytest.mark.parametrize("error_type", [UserError, ValueError])
def test_secrets_are_redacted(capsys, error_type):
    get_exit_code(error_type("postgresql://me:s3cret@db/runs"))
    assert "s3cret" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("interrupt", "expected_code"), [(KeyboardInterrupt(), 130), (Terminated(), 143)]
)
def test_interrupt_prints_its_notes(capsys, interrupt, expected_code):
    interrupt.add_note("Running: iris tree seed=3")
    assert get_exit_code(interrupt) == expected_code
    assert capsys.readouterr().err.splitlines()[-1] == "Running: iris tree seed=3"


@pytest.mark.parametrize("arguments", [[], ["-m"], ["-m", "hydra/sweeper=basic"]], ids=str)
def test_bug_under_hydra_prints_one_traceback_and_exits_70(tmp_path, arguments):
    command = [sys.executable, "-c", COMMAND_WITH_BUG, "run", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 70, result.stderr
    assert result.stderr.count("Traceback") == 1
    assert "ZeroDivisionError: postgresql://***@db/runs" in result.stderr
