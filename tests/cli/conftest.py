import gc
import signal
import subprocess
import sys

import pytest

from ted_bench.cli.main import main


@pytest.fixture
def run_main(tmp_path, monkeypatch, capsys):
    """Runs a command in this process and in `tmp_path`, with the result of `run_command`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    sigterm_handler, gc_threshold = signal.getsignal(signal.SIGTERM), gc.get_threshold()

    def run(*arguments, code=0):
        exit_code = 0
        try:
            main(list(map(str, arguments)))
        except SystemExit as error:
            exit_code = error.code
        stdout, stderr = capsys.readouterr()
        assert exit_code == code, stdout + stderr
        return subprocess.CompletedProcess(arguments, exit_code, stdout, stderr)

    yield run
    signal.signal(signal.SIGTERM, sigterm_handler)
    gc.set_threshold(*gc_threshold)
