"""The service, measured from a second process on a simulated fleet of 30 robots.

python benchmarks/service.py [questions] [refit] [records] [following] [vehicles] [memory]
"""

import asyncio
import atexit
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from executions import HEADER, lines
from harness import chosen, duration, table
from paho.mqtt.client import CallbackAPIVersion
from paho.mqtt.client import Client as MqttClient

from crewlog import KnowledgeBase

EXECUTIONS = 200_000
rows_of_log = cache(partial(lines, EXECUTIONS + 100, robots=30))


class Client:
    """One kept-alive connection, light enough to leave the processors to the server."""

    def __init__(self, port):
        self.port, self.streams = port, None

    async def call(self, name, body=None):
        self.streams = reader, writer = self.streams or await asyncio.open_connection(
            "127.0.0.1", self.port
        )
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{'POST' if content else 'GET'} /{name} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Authorization: Bearer token\r\nContent-Length: {len(content)}\r\n\r\n"
        writer.write(head.encode() + content)
        reply = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))
        assert reply[9:12] == b"200", answer
        return answer


@cache
def learned(executions):
    """A folder with log.csv, and a KB that has learned it."""
    folder = Path((kept := TemporaryDirectory()).name)
    atexit.register(kept.cleanup)
    (folder / "log.csv").write_text(HEADER + "".join(rows_of_log()[:executions]))
    with KnowledgeBase(folder / "team.db") as kb:
        kb.learn(folder / "log.csv")
    return folder


def fleet(folder, executions=EXECUTIONS):
    return shutil.copytree(learned(executions), folder, dirs_exist_ok=True) / "team.db"


@contextmanager
def running(*command, **how):
    with subprocess.Popen(command, **how) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(path, *options):
    """The port and the process id of a service."""
    command = [sys.executable, "-m", "crewlog", "serve", path.name, "--port", "0", *options]
    env = {**os.environ, "CREWLOG_TOKEN": "token"}
    with running(*command, cwd=path.parent, env=env, stderr=subprocess.PIPE, text=True) as server:
        greeting = next(filter(None, map(re.compile(r"Serving.*:(\d+)$").search, server.stderr)))
        yield int(greeting[1]), server.pid


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_for(port):
    while True:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)


EMPTY_APPLICATION = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/empty")
async def empty() -> dict[str, str]:
    return {"status": "ok"}
uvicorn.run(app, port=int(sys.argv[1]), log_level="error")
"""


async def load(port, clients, name, body, goes_on):
    """The seconds of each request, and how many were answered a second."""
    seconds, numbers = [], count()

    async def keep_calling(client):
        while goes_on(number := next(numbers)):
            started = time.perf_counter()
            await client.call(name, body(number))
            seconds.append(time.perf_counter() - started)

    started = time.perf_counter()
    await asyncio.gather(*(keep_calling(Client(port)) for _ in range(clients)))
    return seconds, len(seconds) / (time.perf_counter() - started)


def measured(label, port, clients, name, body, goes_on):
    seconds, rate = asyncio.run(load(port, clients, name, body, goes_on))
    return [label, clients, *map(duration, np.quantile(seconds, [0.5, 0.99, 1])), f"{rate:,.0f}"]


def for_(seconds):
    end = time.monotonic() + seconds
    return lambda _: time.monotonic() < end


def who(number):
    return {"process": f"p{number % 20}"}


def who_given(number):
    return {**who(number), "given": {"place": f"bay{number % 37}", "load": number % 59}}


def record(number):
    start = 1.78e9 + number
    pair = {"robot": f"r{number % 30}", "process": f"p{number % 19}"}
    return {
        **pair,
        "outcome": number % 9 > 0,
        "start": start,
        "end": start + 2,
        "id": number,
        "load": 3,
    }


COLUMNS = ["Route", "Clients", "Median", "99%", "Slowest", "A second"]


def questions(folder):
    empty = free_port()
    peer = running(sys.executable, "-c", EMPTY_APPLICATION, str(empty))
    with peer, serving(fleet(folder)) as (port, _):
        wait_for(empty)
        asyncio.run(load(port, 1, "who", who_given, (200).__gt__))
        rows = [
            measured(label, at, clients, name, body, for_(2))
            for clients in (1, 16)
            for label, at, name, body in (
                ("An empty route of FastAPI", empty, "empty", lambda _: None),
                ("`/health`", port, "health", lambda _: None),
                ("`who`, the same for all clients", port, "who", lambda _: who(0)),
                ("`who`, for 20 processes in turn", port, "who", who),
                ("`who`, with a new context each time", port, "who", who_given),
            )
        ]
    table("Questions, with 200,000 executions", COLUMNS, rows)
    empty_rate, *_, in_turn, given = (float(row[-1].replace(",", "")) for row in rows[5:])
    print(
        f"\nWith 16 clients, `who` for 20 processes has {in_turn / empty_rate:.0%} of the empty "
        f"route's throughput, and with a new context each time {given / empty_rate:.0%}."
    )


def refit(folder):
    with serving(fleet(folder)) as (port, _):
        command = ["nice", "-n", "10", sys.executable, "-m", "crewlog", "learn", folder / "team.db"]
        with running(*command, stdout=subprocess.DEVNULL) as fit:
            row = measured("`who`", port, 1, "who", who, lambda _: fit.poll() is None)
    table("Questions, through a refit", COLUMNS, [row])


def records(folder):
    with serving(fleet(folder)) as (port, _):
        asyncio.run(Client(port).call("record", record(-1)))
        rows = [
            measured(
                "`record`",
                port,
                clients,
                "record",
                lambda n, k=clients: record(n + k * 10**5),
                for_(4),
            )
            for clients in (1, 16)
        ]
    table("Records, with 200,000 executions", COLUMNS, rows)


def following(folder):
    async def delays(port):
        client, found = Client(port), []
        for number, row in enumerate(rows_of_log()[EXECUTIONS : EXECUTIONS + 21]):
            await asyncio.sleep(number * 0.013)
            with (folder / "log.csv").open("a") as log:
                log.write(row)
            started = time.perf_counter()
            while row.split(",")[-1].strip().encode() not in await client.call(
                "executions", {"since": "1m"}
            ):
                await asyncio.sleep(0.01)
            found.append(time.perf_counter() - started)
        return found[1:]

    with serving(fleet(folder), "--follow", "log.csv") as (port, _):
        seconds = asyncio.run(delays(port))
    row = map(duration, np.quantile(seconds, [0.5, 1]))
    table(
        "From a row in a followed log of 200,000 to the answers", ["Median", "Slowest of 20"], [row]
    )


def vehicle_state(number, second, **fields):
    """A simulated vehicle. Every 80 s it gets an order, which has a node every 10 s."""
    order, elapsed = divmod(second + number * 7, 80)
    passed = min(elapsed // 10, 6)
    nodes = [{"nodeId": f"n{(order * 6 + n) % 50}", "sequenceId": 2 * n} for n in range(7)]

    def action(kind, begins):
        status = ["WAITING", "RUNNING", "FINISHED"][(elapsed >= begins) + (elapsed >= begins + 5)]
        return {"actionId": f"{kind}{order}", "actionType": kind, "actionStatus": status}

    return {
        "headerId": second,
        "timestamp": datetime.now(UTC).isoformat(),
        "version": "2.0.0",
        "manufacturer": "acme",
        "serialNumber": f"r{number}",
        "orderId": f"o{number}-{order}",
        "orderUpdateId": 0,
        "lastNodeId": nodes[passed]["nodeId"],
        "lastNodeSequenceId": 2 * passed,
        "nodeStates": [{**node, "released": True} for node in nodes[passed + 1 :]],
        "edgeStates": [],
        "actionStates": [action("pick", 1), action("drop", 60)],
        "driving": passed < 6,
        "agvPosition": {"x": elapsed, "y": number, "theta": 0, "mapId": "site"},
        "batteryState": {"batteryCharge": 95 - (second + number) / 60, "charging": False},
        "operatingMode": "AUTOMATIC",
        "errors": [],
        "safetyState": {"eStop": "NONE", "fieldViolation": False},
        **fields,
    }


def vehicles(folder, size=200, seconds=12):
    """Vehicles that each send a state a second through mosquitto, beside 30,000 executions."""
    broker, publisher = free_port(), MqttClient(CallbackAPIVersion.VERSION2)
    (folder / "broker.conf").write_text(f"listener {broker} 127.0.0.1\nallow_anonymous true\n")
    env, is_over = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}, threading.Event()

    def publish(number, second, **fields):
        state = vehicle_state(number, second, **fields)
        publisher.publish(f"uagv/v2/acme/r{number}/state", json.dumps(state))

    def keep_publishing():
        started = time.monotonic()
        for sent in count():
            if is_over.wait(started + sent / size - time.monotonic()):
                return
            publish(sent % size + 1, sent // size)

    async def delays(port):
        """From the moment at which r0 is switched to manual or back, until `who` shows it."""
        client, found = Client(port), []
        for turn in range(41):
            await asyncio.sleep(0.05 + turn * 0.003)
            started, mode = time.perf_counter(), ["MANUAL", "AUTOMATIC"][turn % 2]
            publish(0, 70, operatingMode=mode)
            while (b'"r0"' in await client.call("who", who(0))) != turn % 2:
                await asyncio.sleep(0.005)
            found.append(time.perf_counter() - started)
        return found[1:]

    path, url = fleet(folder, 30_000), f"mqtt://127.0.0.1:{broker}"
    mosquitto = running(
        "mosquitto", "-c", "broker.conf", cwd=folder, env=env, stderr=subprocess.DEVNULL
    )
    with mosquitto, serving(path, "--mqtt", url) as (port, pid), ThreadPoolExecutor() as threads:
        publisher.connect("127.0.0.1", broker)
        publisher.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        publisher.loop_start()
        threads.submit(keep_publishing)
        try:
            time.sleep(7)
            used, bytes_before = processor_seconds(pid), path.stat().st_size
            time.sleep(seconds)
            used, grown = processor_seconds(pid) - used, path.stat().st_size - bytes_before
            found = asyncio.run(delays(port))
        finally:
            is_over.set()
        publisher.disconnect()
    row = [f"{used / seconds:.0%}", f"{grown / seconds / 1000:.1f} kB"]
    row += map(duration, np.quantile(found, [0.5, 0.95, 1]))
    header = ["Of a core", "KB's growth a second", "To an answer: median", "95%", "Slowest of 40"]
    table(f"{size} vehicles, each with a state a second", header, [row])


def family(pid):
    """A process and its children."""
    return [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def processor_seconds(pid):
    """Of a process and its children, those that have ended included."""
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2] for each in family(pid))
    ticks = sum(int(field) for stat in stats for field in stat.split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    pages = sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in family(pid))
    return pages * os.sysconf("SC_PAGESIZE") / 2**20


def memory(folder):
    """A million requests take some minutes, so this part runs only when it is named."""

    def rows(port, pid):
        for done in range(200_000, 1_000_001, 200_000):
            for name, body, requests in (
                ("who", who_given, 20_000),
                ("success", lambda n: {"robot": f"r{n % 30}", **who(n)}, 160_000),
                (
                    "query",
                    lambda n: {"goal": f"X is {n % 5000} + 1, process(R, P)", "limit": 1},
                    20_000,
                ),
            ):
                asyncio.run(load(port, 16, name, body, requests.__gt__))
            yield f"{done:,}", f"{megabytes(pid):.0f} MB"

    with serving(fleet(folder, 5000)) as served:
        table("Memory of the server and its workers", ["Requests", "Resident"], rows(*served))


if __name__ == "__main__":
    for part in chosen(questions, refit, records, following, vehicles, only_if_named=[memory]):
        with TemporaryDirectory() as place:
            part(Path(place))
