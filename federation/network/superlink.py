"""Starts Flower's SuperLink, and takes the one run on it into this process.

The SuperLink gets no executor, and hands runs only to the holder of a secret. So no app that
anybody submits to it is ever run.
"""

from __future__ import annotations

import hashlib
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from flwr.cli.build import build_fab_from_files
from flwr.common.serde import fab_to_proto, run_from_proto
from flwr.proto.control_pb2 import StartRunRequest
from flwr.proto.runtime_pb2 import AcquireTaskRequest, PullTaskInputRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.control.control_http_client import ControlHttpClient
from flwr.supercore.fab import Fab
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid

from ...errors import CrewlogError, InputError
from .address import Address
from .records import POLL_SECONDS

START_SECONDS = 120
FREEING_SECONDS = 5
"""How long the SuperLink of a server that was just killed may hold on to its port."""

_PROGRAM = """
import sys
from flwr.supercore.app_utils import start_parent_process_monitor
from flwr.superlink.cli import flower_superlink
start_parent_process_monitor(int(sys.argv.pop(1)))
flower_superlink()
"""
_APP = b"""
[project]
name = "crewlog"
version = "1.0.0"
[tool.flwr.app]
publisher = "crewlog"
components = { serverapp = "never:loaded", clientapp = "never:loaded" }
"""
"""Flower has no run without an app. This one holds no code."""


@contextmanager
def superlink(address: Address) -> Iterator[HttpGrid]:
    """The grid of a new run. The SuperLink ends with the block, or with this process."""
    _check_free(address)
    secret = secrets.token_bytes(32)
    with TemporaryDirectory() as home, _started(address, Path(home), secret):
        token = _new_run(address, secret)
        with ExitStack() as stack:
            client = RuntimeHttpClient(
                f"http://{address}", interceptors=[RuntimeTokenHttpInterceptor(token)]
            )
            task = stack.enter_context(client).PullTaskInput(PullTaskInputRequest())
            TaskIdentity.task_id, TaskIdentity.run_id = task.task_id, task.run.run_id
            TaskIdentity.node_id = task.context.node_id
            heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(client))
            heartbeat.start()
            stack.callback(lambda: heartbeat.stop() if heartbeat.is_running else None)
            grid = stack.enter_context(closing(HttpGrid(str(address), insecure=True, token=token)))
            grid.set_run(run_from_proto(task.run))
            grid._retry_invoker.max_tries = 3  # It would wait for ever for a SuperLink that died.
            try:
                yield grid
            except httpx.HTTPError as error:
                raise CrewlogError(f"Flower's SuperLink failed ({error}); serve again") from error


def _check_free(address: Address) -> None:
    deadline = time.monotonic() + FREEING_SECONDS
    while _listens(address) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server(tuple(address), family=family).close()
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {os.strerror(error.errno or 0)}") from None


@contextmanager
def _started(address: Address, home: Path, secret: bytes) -> Iterator[None]:
    (home / "secret").write_bytes(secret)
    command = [sys.executable, "-c", _PROGRAM, str(os.getpid()), "--insecure"]
    command += ["--host", address.host, "--port", str(address.port), "--isolation", "process"]
    command += ["--superexec-auth-secret-file", str(home / "secret")]
    command += ["--disable-runtime-dependency-installation"]
    # Flower's other switches could open further ports, on all interfaces.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("FLWR_") or name.startswith(("FLWR_DISABLE", "FLWR_TELEMETRY_EN"))
    }
    environment |= {"FLWR_HOME": str(home), "FLWR_LOG_LEVEL": "ERROR"}
    with (home / "log").open("w+") as log:
        process = subprocess.Popen(
            command, cwd=home, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listens(address):
                if process.poll() is not None or time.monotonic() > deadline:
                    said = (home / "log").read_text()[-500:]
                    raise CrewlogError(f"Flower's SuperLink did not start. {said}")
                time.sleep(POLL_SECONDS)
            yield
        finally:
            process.kill()
            process.wait()


def _listens(address: Address) -> bool:
    try:
        socket.create_connection(address, timeout=1).close()
    except OSError:
        return False
    return True


def _new_run(address: Address, secret: bytes) -> str:
    """The token with which a process may act as the run's ServerApp."""
    app, _ = build_fab_from_files({"pyproject.toml": _APP})
    fab = fab_to_proto(Fab(hashlib.sha256(app).hexdigest(), app, {}))
    with ControlHttpClient(f"http://{address}") as control:
        control.StartRun(StartRunRequest(fab=fab))
    signer = SuperExecAuthHttpInterceptor(
        master_secret=secret, protected_methods={"/flwr.proto.Runtime/AcquireTask"}
    )
    with RuntimeHttpClient(f"http://{address}", interceptors=[signer]) as executor:
        wanted = AcquireTaskRequest(supported_task_types=[TaskType.SERVER_APP])
        return str(executor.AcquireTask(wanted).token)
