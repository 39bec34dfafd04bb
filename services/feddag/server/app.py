"""The ServerApp: one attempt at one run."""

import logging
import threading
from functools import partial
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from feddag import pipeline
from feddag.cohort.agreement import with_knowledge_file
from feddag.compiling import announce_compilation
from feddag.diagrams import with_diagram_file
from feddag.discovery import with_study
from feddag.errors import InputError, RunError
from feddag.federation.rounds import RunLog
from feddag.flower.run_config import RunConfig
from feddag.flower.trial import trial_inputs
from feddag.results.folder import check_folder, write_folder
from feddag.server.api_store import open_store
from feddag.server.courier import Cancelled, Courier
from feddag.server.link import FlowerLink
from feddag.server.reports import unexpected
from feddag.server.store import FolderStore, RunStore
from feddag.site import protocol
from feddag.spec.run import RunSpec

HEARTBEAT_SECONDS = 1.0
FAREWELL_SECONDS = 10.0  # a site that misses the farewell tidies up by itself later

log = logging.getLogger(__name__)
app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    config = RunConfig.read(context.run_config)
    name = config.control_run or config.resume or str(context.run_id)
    log.info("run %s begins, as Flower's run %d", name, context.run_id)
    try:
        conduct(grid, config, _open_store(config, str(context.run_id)))
    except Exception as error:
        failure = _explained(error, name)
        log.warning("run %s has failed: %s", name, failure)
        # Flower logs the traceback of what is raised, and only the message helps the user.
        raise failure.with_traceback(None) from None
    log.info("run %s has ended", name)


def conduct(grid: Grid, config: RunConfig, store: RunStore) -> None:
    """Run to the end, and tell the store and the sites how it went."""
    cancelled, over = threading.Event(), threading.Event()
    threading.Thread(target=_beat, args=(store, cancelled, over), daemon=True).start()
    link = None
    try:
        announce_compilation(partial(store.passing, "compiler"))
        run_log = RunLog(store.round, store.notice)
        spec = with_diagram_file(with_knowledge_file(with_study(config.spec(), run_log)))
        copy = Path(spec.output_dir, store.key) if config.control_run and spec.output_dir else None
        if copy:
            check_folder(copy, spec.analysis)
        courier = Courier(grid, cancelled, store.passing, lambda: store.revoked)
        link = FlowerLink(courier, spec, config.registered, store, run_log)
        files = pipeline.run(_with_truth(spec, link, run_log), link, run_log, store).files()
        courier.pause(0)
        if copy:
            write_folder(copy, files)
        store.succeed(files)
        _farewell(grid, link, store, resumable=False)
    except Cancelled:
        _farewell(grid, link, store, resumable=True)
        store.cancelled()
    except Exception as error:
        failure = _explained(error, store.key)
        try:
            store.fail(str(failure), failure.files if isinstance(failure, RunError) else {})
        finally:
            _farewell(grid, link, store, resumable=True)
        raise failure from None
    finally:
        over.set()


def _explained(error: Exception, run: str) -> InputError | RunError:
    if isinstance(error, InputError | RunError):
        return error
    log.error("run %s failed unexpectedly", run, exc_info=error)
    return RunError(unexpected(error, "executor", run))


def _open_store(config: RunConfig, flower_run: str) -> RunStore:
    if config.control_run:
        return open_store(config.control_run, config.attempt, flower_run)
    key = config.resume or flower_run
    spec = config.spec()
    check_folder(folder := Path(spec.output_dir or f"results/{key}"), spec.analysis)
    return FolderStore(folder, key, bool(config.resume))


def _with_truth(spec: RunSpec, link: FlowerLink, run_log: RunLog) -> RunSpec:
    """Where the sites generated their rows, the hub can generate the true graph."""
    if link.roster.trial:
        generated = not (spec.centralized_data_path or spec.data_dir)
        return trial_inputs(spec, len(link.roster.nodes)).spec if generated else spec
    if spec.names_data:
        run_log.notice("The sites answered from their own files, not from the data that was named.")
    return spec


def _beat(store: RunStore, cancelled: threading.Event, over: threading.Event) -> None:
    while not over.is_set():
        try:
            if not store.heartbeat():
                cancelled.set()
        except Exception:
            log.exception("run %s: a heartbeat failed", store.key)
        over.wait(HEARTBEAT_SECONDS)


def _farewell(grid: Grid, link: FlowerLink | None, store: RunStore, resumable: bool) -> None:
    """Let the sites free their memory, and after a success their disk. The outcome stands."""
    if link is not None:
        payload = protocol.pack(protocol.Close(run=store.key, resumable=resumable))
        courier = Courier(grid, threading.Event(), store.passing, lambda: store.revoked)
        try:
            list(courier.exchange(payload, link.involved, 0, FAREWELL_SECONDS))
        except Exception:
            log.exception("run %s: the sites were not told that it has ended", store.key)
