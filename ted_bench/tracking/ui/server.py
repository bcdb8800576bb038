"""MLflow's own server, with one script added to its page that chooses the columns and charts.

The UI keeps its columns only in the browser's storage: those of a shared view are lost on reload
or Back. This package holds all that depends on the server's and the page's internals.

Run as `python -m ted_bench.tracking.ui.server PORT EXPERIMENT`, with MLFLOW_TRACKING_URI set.
"""

import json
import os
import sys
from pathlib import Path

from ted_bench.tracking.backends.artifacts import SERVED_DIRECTORY
from ted_bench.tracking.store import Store
from ted_bench.tracking.ui.view import build_default_view
from ted_bench.tracking.uri import TrackingUri

HOST = "127.0.0.1"
NO_CACHE = {"Cache-Control": "no-store"}


def serve_ui(port: int, uri: TrackingUri) -> None:
    # The variables that `mlflow server` passes to its workers.
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=uri.uri,
        _MLFLOW_SERVER_SERVE_ARTIFACTS="true",
        _MLFLOW_SERVER_ARTIFACT_ROOT="mlflow-artifacts:/",
        _MLFLOW_SERVER_ARTIFACT_DESTINATION=(uri.local_directory / SERVED_DIRECTORY).as_uri(),
    )
    import flask
    import uvicorn
    from mlflow.server import app

    @app.before_request
    def inject_script() -> flask.Response | None:
        if flask.request.path != "/":
            return None
        page = Path(str(app.static_folder), "index.html").read_text()
        page = page.replace("<head>", '<head><script src="ted-bench.js"></script>')
        return flask.Response(page, headers=NO_CACHE)

    @app.get("/ted-bench.js")
    def render_script() -> flask.Response:
        with Store(uri) as store:
            experiments = store.find_experiments(uri.experiment)
            view = {
                "ids": sorted(experiment.id for experiment in experiments),
                "created": experiments[0].creation_time,
                **build_default_view(store),
            }
        script = Path(__file__).with_name("default_view.js").read_text()
        return flask.Response(
            f"{script}\napplyDefaultView({json.dumps(view)});",
            mimetype="text/javascript",
            headers=NO_CACHE,
        )

    # The start-up hooks serve only MLflow's assistant and job runner.
    uvicorn.run("mlflow.server.fastapi_app:app", host=HOST, port=port, lifespan="off")


if __name__ == "__main__":
    serve_ui(int(sys.argv[1]), TrackingUri.parse(experiment=sys.argv[2]))
