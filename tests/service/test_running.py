"""Starting, stopping, being killed, and keeping up with a live fleet."""

import json
import os
import random
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.service.pipes import Pipe
from crewlog.service.worker import Calls, replies

KILLS = int(os.environ.get("CREWLOG_KILLS", 3))
HEADER = "robot,process,time,outcome\n"


def rows(*numbers):
    return "".join(f"r{n},lift,2026-03-02 09:{n:02},ok\n" for n in numbers)


def append(file, text):
    with file.open("a") as stream:
        stream.write(text)


def test_it_needs_nothing_else_and_stops_cleanly(serve):
    service = serve(token="")
    assert service("info")["executions"] == 0
    service.process.send_signal(signal.SIGTERM)
    assert service.process.wait(60) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "unencrypted"),
        (["--behind-tls-proxy"], "16 characters"),
        (["--follow", "no/such.csv"], "no/such.csv"),
        (["--robot", "Unit"], "go with --follow"),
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


def test_a_log_is_followed_through_rotation_and_a_restart(serve, tmp_path):
    log = tmp_path / "log.csv"
    service = serve("--follow", "log.csv")
    log.write_text(HEADER + rows(0) + rows(1)[:5])
    service.has(1)
    append(log, rows(1)[5:] + rows(2))
    service.has(3)
    log.rename(tmp_path / "log.csv.1")
    log.write_text(HEADER + rows(4))
    service.has(4)
    append(tmp_path / "log.csv.1", rows(3))
    service.has(5)
    service.process.terminate()
    service.process.wait()

    append(log, rows(5))
    for number in (6, 7):
        for old in sorted(tmp_path.glob("log.csv.?"), reverse=True):
            old.rename(old.with_suffix(f".{int(old.suffix[1:]) + 1}"))
        log.rename(tmp_path / "log.csv.1")
        time.sleep(0.02)
        log.write_text(HEADER + rows(number))
    service = serve("--follow", "log.csv")
    assert [(e["robot"], e["process"]) for e in service.has(8)] == [
        (f"r{n}", "lift") for n in range(8)
    ]
    assert service.client.get("/health").status_code == 200


def test_a_log_that_cannot_be_read_is_named(serve, tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n1,2\n")
    service = serve("--follow", "log.csv")
    service.said("log.csv: no robot column")
    assert service.client.get("/health").status_code == 503


def test_a_pipe_of_rows_loses_only_its_bad_lines(serve):
    service = serve("--follow", "-", "--robot", "unit", stdin=subprocess.PIPE)
    pipe, sent = service.process.stdin, 0
    pipe.write(b"unit,process,outcome\n")
    for size in (1, 150, 2):
        pipe.write(b"r1,lift,ok\n" * size + b"r1,too,many,cells\n")
        pipe.flush()
        service.has(sent := sent + size)
    pipe.write(b"r2,lift,failed")
    pipe.close()
    assert service.has(154)[-1]["outcome"] == "failed"
    service.said("stdin: skipped: ")


def state(robot, second, *actions):
    states = [
        {"actionId": f"{robot}-{n}", "actionType": "pick", "actionStatus": s} for n, s in actions
    ]
    message = {"serialNumber": robot, "manufacturer": "acme", "orderId": "o1", "headerId": second}
    return json.dumps(
        {**message, "timestamp": f"2026-03-02T09:00:{second:02}Z", "actionStates": states}
    )


@pytest.mark.parametrize("verbose", [[], ["-v"]])
def test_a_vda_5050_fleet_is_followed_through_mosquitto(serve, tmp_path, verbose):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    path = f"{os.environ['PATH']}:/usr/sbin"
    broker = subprocess.Popen(["mosquitto", "-c", "broker.conf"], cwd=tmp_path, env={"PATH": path})
    address = ["-h", "127.0.0.1", "-p", port, "-q", "1"]

    def publish(robot, message, *more):
        command = ["mosquitto_pub", *address, "-t", f"uagv/v2/acme/{robot}/state", "-m", message]
        return subprocess.run([*command, *more], capture_output=True).returncode == 0

    listener = None
    try:
        while not publish("a0", state("a0", 0, (0, "FINISHED")), "-r"):
            assert broker.poll() is None
        command = ["mosquitto_sub", *address, *verbose, "-t", "uagv/#"]
        listener = subprocess.Popen(command, stdout=subprocess.PIPE)
        service = serve("--follow", "-", stdin=listener.stdout)
        service.has(1)
        for second, status in enumerate(
            ["WAITING", "RUNNING", "RUNNING", "FINISHED", "FINISHED"], 1
        ):
            publish("a1", state("a1", second, (1, status)))
            publish("a2", state("a2", second, (1, status.replace("FINISHED", "FAILED"))))
            time.sleep(0.25)
        publish("a1", state("a1", 9, (1, "FINISHED"), (2, "FINISHED")))
        found = [
            (e["robot"], e["outcome"], e["end"] and e["start"] and e["end"] - e["start"])
            for e in service.has(4)
        ]
        assert found[1:3] == [("a1", "succeeded", 2), ("a2", "failed", 2)]
    finally:
        for process in filter(None, (listener, broker)):
            process.terminate()
            process.communicate()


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
            children = Path(f"/proc/{service.process.pid}/task").glob("*/children")
            for pid in [
                service.process.pid,
                *(int(p) for f in children for p in f.read_text().split()),
            ]:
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


def test_rows_of_a_pipe_that_share_an_id_are_separate():
    with KnowledgeBase() as kb:
        Pipe(kb, {}).take(b"id,robot,process,duration\n7,r1,tow,5\n7,r1,tow,6\n", is_last=True)
        assert len(kb.executions()) == 2


def test_records_that_are_written_together_keep_their_warnings():
    calls = [("record", {"robot": robot, "process": "tow"}) for robot in ("r1", "R1")]
    with KnowledgeBase() as kb:
        assert b"'R1' is taken for" in b"".join(replies(Calls(kb), calls))
