"""Starting, stopping and being killed."""

import asyncio
import os
import random
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx
import pytest
import uvicorn
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.service.server import configuration
from crewlog.service.worker_process import Calls, replies

KILLS = int(os.environ.get("CREWLOG_KILLS", 3))


def test_it_needs_nothing_else_and_stops_cleanly(serve):
    service = serve("--timezone", "Asia/Tokyo", token="")
    service("record", robot="r1", process="lift", start="2026-01-01T09:00")
    assert service("executions")[-1]["start"] % 86400 == 0
    service.process.send_signal(signal.SIGTERM)
    assert service.process.wait(60) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "unencrypted"),
        (["--behind-tls-proxy"], "16 characters"),
        (["--follow", "no/such.csv"], "no/such.csv"),
        (["--robot", "Unit"], "go with --follow"),
        (["--topic", "fleet/#"], "goes with --mqtt"),
        (["--mqtt", "127.0.0.1"], "write mqtt://HOST"),
        (["--mqtt", "mqtt://me:secret@127.0.0.1"], "CREWLOG_MQTT_PASSWORD"),
        (["--mqtt", "mqtt://127.0.0.1", "--topic", "a/#/b"], "no topic filter"),
        (["--timezone", "Mars/Olympus"], "Mars/Olympus"),
    ],
)
def test_an_unsafe_or_useless_start_is_refused(tmp_path, options, message):
    command = ["serve", str(tmp_path / "team.db"), *options]
    assert message in CliRunner().invoke(main, command, env={"CREWLOG_TOKEN": "short"}).output
    assert not (tmp_path / "team.db").exists()


def test_tls(serve, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
    make += "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    url = serve("--tls-cert", "cert.pem", "--tls-key", "key.pem").url
    trusted = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    assert url.startswith("https:")
    assert httpx.get(f"{url}/health", verify=trusted, trust_env=False).status_code == 200


def test_idle_connections_are_closed_and_a_slow_answer_is_waited_for():
    async def slow(_scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        await asyncio.sleep(0.3)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def until_closed(port, sent):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        with closing(writer):
            return await asyncio.wait_for(reader.read(), 60)

    async def replies(listener):
        server = uvicorn.Server(configuration(slow))
        server.config.timeout_keep_alive = 0.2
        head = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n"
        serving, port = asyncio.create_task(server.serve([listener])), listener.getsockname()[1]
        found = [await until_closed(port, sent) for sent in (b"", head[:9], head, head + b"{}")]
        server.should_exit = True
        await serving
        return found

    with socket.create_server(("127.0.0.1", 0)) as listener:
        found = asyncio.run(replies(listener))
    assert [reply[9:12] for reply in found] == [b"", b"", b"", b"204"]


def test_kills_under_load_lose_no_acknowledged_record_and_count_none_twice(serve, tmp_path):
    rng, numbers, acknowledged, unanswered = random.Random(0), count(), [], []

    def keep_recording(service):
        with suppress(httpx.TransportError):
            while True:
                try:
                    number = unanswered.pop()
                except IndexError:
                    number = next(numbers)
                call = {"robot": f"r{number % 5}", "process": "lift", "outcome": True, "id": number}
                is_kept = False
                try:
                    is_kept = service.client.post("/record", json=call).status_code == 200
                finally:
                    (acknowledged if is_kept else unanswered).append(number)

    for _ in range(KILLS):
        service, before = serve(), len(acknowledged)
        with ThreadPoolExecutor(8) as clients:
            for _ in range(8):
                clients.submit(keep_recording, service)
            service.eventually(lambda: len(acknowledged) > before + 20)  # noqa: B023
            time.sleep(rng.uniform(0, 0.2))
            for pid in [service.process.pid, *service.workers()]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
    with KnowledgeBase(tmp_path / "team.db") as kb:
        stored = [e["id_"] for e in kb.executions()]
    assert len(stored) == len(set(stored))
    assert set(acknowledged) <= set(stored) <= {*acknowledged, *unanswered}


@pytest.mark.skipif("CREWLOG_ROS" not in os.environ, reason="make ros-test runs it, with rclpy")
def test_ros_action_goals_become_executions(serve):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run it in its own namespace"
    service = serve("--ros")
    fleet = [sys.executable, Path(__file__).with_name("ros_fleet.py")]
    with subprocess.Popen(fleet, stdin=subprocess.PIPE) as robots:
        for robot in ("ugv1", "ugv2"):
            service.said(f"Following the action /{robot}/count")
        time.sleep(2)  # For the new subscriptions to meet their publishers.
        robots.communicate(b"go\n", timeout=60)
    found = [(e["robot"], e["process"], e["outcome"]) for e in service.has(3)]
    assert found == [
        ("ugv1", "count", "succeeded"),
        ("ugv2", "count", "failed"),
        ("ugv1", "count", "succeeded"),
    ]
    assert all(e["end"] - e["start"] > 0.1 for e in service("executions"))


def test_records_that_are_written_together_keep_their_warnings():
    calls = [("record", {"robot": robot, "process": "tow"}) for robot in ("r1", "R1")]
    with KnowledgeBase() as kb:
        assert b"'R1' is taken for" in b"".join(replies(Calls(kb), calls))
