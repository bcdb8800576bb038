"""The location of a store and the name of an experiment. Credentials are never displayed."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from ted_bench.core.errors import UserError
from ted_bench.core.secrets import LOGIN_AFTER_SCHEME, NAMED_SECRET, REDACTED, redact_secrets

DEFAULT_EXPERIMENT = "ted-bench"
# MLflow's own retry defaults take minutes to time out.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def build_mlflow_environment() -> dict[str, str]:
    """Return the environment for a process that imports MLflow. Existing variables are kept."""
    return MLFLOW_DEFAULTS | dict(os.environ)


def build_sqlite_uri(path: Path) -> str:
    """Quote `path`, since a `?` or `%` in a directory's name would open another database."""
    return f"sqlite:///{quote(str(path))}"


@dataclass(frozen=True)
class TrackingUri:
    uri: str = field(repr=False)
    experiment: str
    database: Path | None  # of a SQLite store

    @classmethod
    def parse(cls, uri: object = None, experiment: object = None) -> "TrackingUri":
        """Each argument defaults to MLflow's environment variable, and then to ours."""
        if experiment is None:
            experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
        if not str(experiment).strip():
            raise UserError("tracking.experiment is empty. Give a name.")
        text = str(uri or os.environ.get("MLFLOW_TRACKING_URI") or "mlflow.db")
        has_scheme = "://" in text or text.startswith("databricks")
        if has_scheme and not text.startswith(("sqlite", "file:")):
            return cls(text, str(experiment), None)
        path = _parse_sqlite_path(text).resolve()
        return cls(build_sqlite_uri(path), str(experiment), path)

    @property
    def is_default(self) -> bool:
        """Whether a command uses this store without `--uri`."""
        with suppress(UserError):
            return self.uri == TrackingUri.parse().uri
        return False

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_database_server(self) -> bool:
        return self.uri.startswith(("postgresql", "mysql", "mssql"))

    @property
    def local_directory(self) -> Path:
        """The directory that holds mlruns/, and a local server's mlartifacts/."""
        return self.database.parent if self.database else Path.cwd()

    def __str__(self) -> str:
        """Return a location without secrets that `--uri` accepts."""
        if self.database:
            return str(self.database)
        location, _, query = LOGIN_AFTER_SCHEME.sub("", self.uri).partition("?")
        query = "&".join(item for item in query.split("&") if not NAMED_SECRET.search(f"?{item}"))
        return redact_secrets(f"{location}?{query}" if query else location)

    def redact(self, text: str) -> str:
        """Remove this URI's secrets from `text`, however a library has quoted them."""
        secrets = [value for _, value in NAMED_SECRET.findall(self.uri)]
        for login in LOGIN_AFTER_SCHEME.findall(self.uri):
            user, _, password = login.removesuffix("@").partition(":")
            secrets.append(password or (user if self.is_server else ""))  # a token as the user
        # A library may parse the end of an unescaped password as a host, and name that host.
        secrets += [part for secret in secrets for part in re.split("[@/?#:]", secret)]
        variants = {encode(item) for item in secrets if item for encode in (str, quote, unquote)}
        text = redact_secrets(text)
        for secret in sorted(variants, key=len, reverse=True):
            # Whole words only: the password "postgres" is not part of "postgresql".
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", REDACTED, text)
        return text


def _parse_sqlite_path(text: str) -> Path:
    scheme = re.match(r"sqlite(\+\w+)?:///", text)
    location = text[scheme.end() :] if scheme else text
    path = Path(location).expanduser()
    if scheme and (not path.parent.is_dir() or "?" in path.name):
        path = Path(unquote(location.partition("?")[0]))
    is_database = scheme or path.suffix in (".db", ".sqlite", ".sqlite3")
    if not is_database or path.is_dir() or path.name == ":memory:" or text.startswith("file:"):
        raise UserError(
            f"Cannot store runs in {redact_secrets(text)}. Give a database, such as "
            "sqlite:///mlflow.db, or a server, such as http://localhost:5000."
        )
    return path
