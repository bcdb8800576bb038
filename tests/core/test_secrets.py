"""No password is printed or stored, wherever it appears in the input."""

import gc
import random
import signal
import socket
import string
import sys

import pytest

from ted_bench.cli.main import main
from ted_bench.core.secrets import redact_secrets
from ted_bench.planning.overrides import format_run_command, quote_override
from ted_bench.tracking.uri import TrackingUri
from tests.helpers import run_command

POSTGRES_URI = "postgresql://postgres:postgres@db/x?password=other&sslmode=require"


@pytest.fixture(scope="module")
def authority():
    """A login and a local port that is reserved, and accepts no connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"ada:s3cret@127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def isolated_process_state(monkeypatch, tmp_path):
    """Restores the process-wide state that `main` changes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setenv("TED_BENCH_TRACKING_URI", "")
    handler, thresholds = signal.getsignal(signal.SIGTERM), gc.get_threshold()
    yield
    signal.signal(signal.SIGTERM, handler)
    gc.set_threshold(*thresholds)


def test_random_password_is_redacted_in_any_context():
    rng = random.Random(0)
    uris = ["postgresql+psycopg://ada:{}@db:5432/x", "ada:{}@db/x", "mysql://a@b:{}@db"]
    contexts = ["{}", "cannot open '{}'.", 'tracking={{experiment:a,uri:"{}"}}', "--uri={}"]
    for _ in range(500):
        middle = "".join(rng.choices(string.punctuation + "\u00e9a1", k=rng.randrange(5)))
        text = rng.choice(contexts).format(rng.choice(uris).format(f"QQ{middle}ZZ"))
        redacted = redact_secrets(text)
        assert "QQ" not in redacted and "ZZ" not in redacted and "@db" in redacted, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://token@host/x", "https://***@host/x"),
        ("postgresql://ada:two words@db/x", "postgresql://***@db/x"),
        ("postgresql://db/x?password=abc&port=1", "postgresql://db/x?password=***&port=1"),
        ("host=db password='a b' port=1", "host=db password=*** port=1"),
        ("mssql://?odbc_connect=UID%3Da%3BPWD%3Db", "mssql://?odbc_connect=UID%3Da%3BPWD%3D***"),
    ],
)
def test_secret_is_redacted(text, expected):
    assert redact_secrets(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "sqlite:////home/ada@corp/mlflow.db",
        "http://host:5000 is down; ask ada@example.org",
        "https://host/@ada/table.csv",
        "classifier@inner=tree classifier.token_pattern=a",
    ],
)
def test_text_without_secret_is_unchanged(text):
    assert redact_secrets(text) == text


def test_tracking_uri_string_omits_credentials():
    assert str(TrackingUri.parse(POSTGRES_URI)) == "postgresql://db/x?sslmode=require"


def test_tracking_uri_redacts_password_but_not_scheme_that_contains_it():
    redacted = TrackingUri.parse(POSTGRES_URI).redact("postgresql://db rejected 'other'")
    assert redacted == "postgresql://db rejected '***'"


@pytest.mark.parametrize(
    "template",
    [
        "tracking.uri=http://LOGIN",
        '++tracking={experiment:a, uri: "http://LOGIN"}',
        "tracking={uri:http://LOGIN}",
    ],
)
def test_hydra_override_and_command_tag_omit_password(template, authority, monkeypatch):
    monkeypatch.setenv("TED_BENCH_TRACKING_URI", "")
    override = template.replace("LOGIN", authority)
    assert "s3cret" not in quote_override(override)
    assert format_run_command([override], multirun=False, config_dirs=[]) == "ted-bench run"


@pytest.mark.parametrize(
    "command",
    [
        "run --uri=http://LOGIN",
        "run http://LOGIN",
        "report http://LOGIN",
        "report --uri LOGIN",
        "audit table.csv --label y http://LOGIN",
        "http://LOGIN",
    ],
)
@pytest.mark.usefixtures("isolated_process_state")
def test_usage_error_redacts_password(command, authority, tmp_path, capsys):
    (tmp_path / "table.csv").write_text("x,y\n1,a\n")
    with pytest.raises(SystemExit) as raised:
        main(command.replace("LOGIN", authority).split())
    output = "".join(capsys.readouterr())
    assert raised.value.code == 2
    assert "s3cret" not in output
    assert "***@127.0.0.1" in output


@pytest.mark.parametrize("template", ["tracking.uri=http://LOGIN", 'tracking={uri:"http://LOGIN"}'])
def test_printed_configuration_redacts_password(template, authority, tmp_path):
    override = template.replace("LOGIN", authority)
    process = run_command("run", override, "--cfg", "job", "--resolve", cwd=tmp_path)
    assert "s3cret" not in process.stdout + process.stderr
    assert "***@127.0.0.1" in process.stdout + process.stderr
