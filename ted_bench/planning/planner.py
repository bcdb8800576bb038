"""The entry points of planning, which every interface calls with a Hydra config.

They start a worker, or MLflow's process if the store needs it, before their own slow imports.
"""

from typing import TYPE_CHECKING

from omegaconf import DictConfig, OmegaConf

from ted_bench.core import processes
from ted_bench.planning.compose import ComposedCell, compose_sweep, resolve_job
from ted_bench.planning.hydra_internals import HydraSession, to_container
from ted_bench.planning.overrides import format_run_command, get_override_keys
from ted_bench.tracking.backends.proxy import SERVICE_MODULE, needs_service
from ted_bench.tracking.uri import TrackingUri

if TYPE_CHECKING:
    from ted_bench.planning.dataset_loading import DatasetCache
    from ted_bench.planning.plan import Plan


def plan_sweep(
    session: HydraSession, dataset_cache: "DatasetCache | None" = None, *, nonce: str | None = None
) -> list["Plan"]:
    return _plan_cells(
        compose_sweep(session), session, dataset_cache, nonce, multirun=True, is_whole=True
    )


def plan_job(
    config: DictConfig, hydra: DictConfig, *, nonce: str, is_single_run: bool
) -> list["Plan"]:
    """Plan a run without -m, or one job of Hydra's basic sweeper."""
    session = HydraSession.from_running_app(OmegaConf.create({"hydra": to_container(hydra)}))
    cells = list(resolve_job(config, hydra, session, {}))
    return _plan_cells(cells, session, None, nonce, multirun=False, is_whole=is_single_run)


def _plan_cells(
    cells: list[ComposedCell],
    session: HydraSession,
    dataset_cache: "DatasetCache | None",
    nonce: str | None,
    *,
    multirun: bool,
    is_whole: bool,
) -> list["Plan"]:
    settings = cells[0].settings if cells else {}
    if isinstance(settings.get("tracking"), dict) and not settings.get("dry_run"):
        # Start only the slower of the two, which a third process would delay on two cores.
        uses_mlflow = needs_service(TrackingUri.parse(settings["tracking"].get("uri")))
        processes.prestart_worker(SERVICE_MODULE if uses_mlflow else processes.TRIAL_WORKER_MODULE)
    from ted_bench.planning.plan import build_plans

    hydra = session.master_config.hydra
    flags = [] if hydra.job.config_name == "config" else ["--config-name", hydra.job.config_name]
    command = format_run_command(
        [*flags, *session.task_overrides],
        multirun=multirun,
        config_dirs=[s.path for s in hydra.runtime.config_sources if "command-line" in s.provider],
    )
    return build_plans(
        cells,
        command,
        dataset_cache,
        nonce,
        is_whole=is_whole,
        user_keys=get_override_keys(session.task_overrides),
    )


def has_custom_launcher(hydra: DictConfig) -> bool:
    """Return whether the config node `hydra` selects a launcher explicitly."""
    is_overridden = "hydra/launcher" in get_override_keys(to_container(hydra.overrides.hydra))
    return is_overridden or hydra.runtime.choices["hydra/launcher"] != "basic"
