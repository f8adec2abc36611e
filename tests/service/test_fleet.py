"""Live state: from a real broker and third-party vehicles, and from a followed file."""

import json
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from paho.mqtt.publish import single

from crewlog import CrewlogWarning, KnowledgeBase

EXAMPLES = Path(__file__).parents[2] / "examples" / "service"
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{os.environ['PATH']}:/usr/sbin",
    "NODE_PATH": str(Path(sys.prefix, "node_modules")),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def start(tmp_path):
    """Starts a program, which is ended with the test."""

    def started(*command):
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield started


def start_broker(start, port):
    broker = start("mosquitto", "-c", "broker.conf")
    while broker.poll() is None:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return broker
        time.sleep(0.02)
    raise AssertionError("mosquitto did not start")


def configure_broker(folder, plain_port, tls_port):
    """Anybody may use the one port. The other wants a client certificate and an account."""
    for command in (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
        "mosquitto_passwd -c -b accounts crewlog sesame",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "broker.conf").write_text(
        "user root\nper_listener_settings true\nlog_dest none\n"
        f"listener {plain_port} 127.0.0.1\nallow_anonymous true\n"
        f"listener {tls_port} 127.0.0.1\npassword_file accounts\n"
        "certfile cert.pem\nkeyfile key.pem\ncafile cert.pem\nrequire_certificate true\n"
    )


def test_virtual_vehicles_are_dispatched_through_a_restart_of_the_broker(serve, start, tmp_path):
    plain_port, tls_port = free_port(), free_port()
    configure_broker(tmp_path, plain_port, tls_port)
    with KnowledgeBase(tmp_path / "team.db") as kb:
        kb.learn(EXAMPLES / "site.csv")
        kb.tell("can(agv1, transport). can(agv2, transport).")
    account = {"CREWLOG_MQTT_USERNAME": "crewlog", "CREWLOG_MQTT_PASSWORD": "sesame"}
    account |= {"CREWLOG_MQTT_CERT": "cert.pem", "CREWLOG_MQTT_KEY": "key.pem"}
    service = serve(
        "--mqtt", f"mqtts://127.0.0.1:{tls_port}", CREWLOG_MQTT_CA="cert.pem", **account
    )
    service.eventually(lambda: "cannot connect" in service.trouble())
    broker, url = start_broker(start, tls_port), f"mqtt://127.0.0.1:{plain_port}"
    vehicles = [start("node", EXAMPLES / "vehicles.cjs", url, name) for name in ("agv1", "agv2")]

    def holds(goal):
        return service.eventually(lambda: service("query", goal=goal))

    def dispatch(*loads):
        command = ["node", EXAMPLES / "master.cjs", url, service.url, *loads]
        env = {**ENVIRONMENT, "CREWLOG_TOKEN": service.token}
        subprocess.run(command, env=env, check=True, timeout=120)

    holds("at(agv1, dock), at(agv2, dock), battery(agv1, 100)")
    dispatch("dock:ward", "dock:hall")
    [answer] = holds("at(Near, hall), at(Far, ward), \\+ free_at(_, _)")
    broker.kill()
    service.eventually(service.trouble)
    broker.wait()
    start_broker(start, tls_port)
    service.eventually(lambda: not service.trouble())
    service("update_robots", robots=[{"robot": name, "at": "dock"} for name in answer.values()])
    holds("\\+ at(_, dock)")  # The feed has the last word, once both have connected again.
    dispatch("ward:hall")

    service.eventually(lambda: len(service("executions", process="transport")) == 3)
    done = service("executions", process="transport")
    assert (done[-1]["robot"], done[-1]["place"]) == (answer["Far"], "ward")
    assert sorted(e["dropoff"] for e in done) == ["hall", "hall", "ward"]
    assert [e["outcome"] for e in service.has(9)] == ["succeeded"] * 9
    vehicles[0].kill()
    holds("offline(agv1)")
    assert [each["robot"] for each in service("who", process="transport")] == ["agv2"]


def test_a_refused_account_is_the_reason_that_is_given(serve, start, tmp_path):
    port = free_port()
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nlog_dest none\n")
    start_broker(start, port)
    assert "refused the connection" in serve("--mqtt", f"mqtt://127.0.0.1:{port}").trouble()


def test_the_example_is_short():
    assert len((EXAMPLES / "master.cjs").read_text().splitlines()) < 40


def state(robot, charge=80, **fields):
    return {
        "timestamp": "2026-03-02T09:00:00Z",
        "manufacturer": "acme",
        "serialNumber": robot,
        "orderId": "",
        "lastNodeId": "dock",
        "nodeStates": [],
        "actionStates": [],
        "errors": [],
        "operatingMode": "AUTOMATIC",
        "batteryState": {"batteryCharge": charge},
        "safetyState": {"eStop": "NONE"},
        **fields,
    }


def test_state_follows_a_log_and_the_kb_grows_only_with_changes(serve, tmp_path):
    service = serve("--follow", "fleet.jsonl", "--stale", "3600")

    def report(*states):
        with (tmp_path / "fleet.jsonl").open("a") as log:
            log.writelines(json.dumps(each) + "\n" for each in states)

    def holds(goal):
        return service.eventually(lambda: service("query", goal=goal))

    on_its_way = {"orderId": "o1", "nodeStates": [{"nodeId": "ward", "released": True}]}
    report(
        state("idle"),
        state("stopped", safetyState={"eStop": "MANUAL"}),
        state("by_hand", operatingMode="MANUAL"),
        state("working", driving=True, **on_its_way),
    )
    [answer] = holds("faulted(stopped), manual(by_hand), free_at(working, T), battery(idle, 80)")
    assert answer["T"] > time.time()  # Though the vehicle's own clock is months behind.

    for charge in (80.4, 80.6, 79.4, 80.6):
        report(state("idle", charge))
        time.sleep(0.03)
    report(state("stopped"), state("working", orderId="o1", lastNodeId="ward"))
    holds("\\+ faulted(_), \\+ free_at(_, _), at(working, ward), battery(idle, 80)")
    assert not service("query", goal="offline(_)")

    service.process.terminate()
    service.process.wait()
    (tmp_path / "fleet.jsonl").unlink()
    service = serve("--follow", "fleet.jsonl", "--stale", "0.5")
    holds("aggregate_all(count, offline(_), 4)")
    service.eventually(lambda: report(state("idle")) or service("query", goal="\\+ offline(idle)"))


@pytest.fixture
def broker(start, tmp_path):
    """Its URL, and a function that publishes to it."""
    port = free_port()
    settings = f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
    (tmp_path / "broker.conf").write_text(settings)
    start_broker(start, port)

    def publish(topic, message, **how):
        payload = message if isinstance(message, str) else json.dumps(message)
        single(topic, payload, qos=1, hostname="127.0.0.1", port=port, **how)

    return f"mqtt://127.0.0.1:{port}", publish


def test_a_restart_does_not_count_again_what_vehicles_still_list(serve, broker):
    url, publish = broker

    def report(robot, order, minute, **statuses):
        actions = [
            {"actionId": kind, "actionType": kind, "actionStatus": status}
            for kind, status in statuses.items()
        ]
        stamp = f"2026-03-02T09:{minute:02}:00Z"
        message = state(robot, orderId=order, actionStates=actions, timestamp=stamp)
        publish(f"vda5050/v3/acme/{robot}/state", message)

    service = serve("--mqtt", url)
    for robot in ("done", "midway", "unseen"):
        report(robot, "o1", 0, scan="RUNNING", weigh="WAITING")
    report("done", "o1", 1, scan="FINISHED", weigh="FINISHED")
    report("midway", "o1", 1, scan="FINISHED", weigh="WAITING")
    service.has(3)
    service.process.terminate()
    service.process.wait()

    service = serve("--mqtt", url)
    report("done", "o1", 5, scan="FINISHED", weigh="FINISHED")
    report("midway", "o1", 5, scan="FINISHED", weigh="WAITING")
    report("midway", "o1", 6, scan="FINISHED", weigh="FINISHED")
    report("unseen", "o1", 5, scan="FAILED", weigh="FINISHED")
    report("done", "o2", 7, weigh="WAITING")  # The next order has an action of the same id.
    report("done", "o2", 8, weigh="FINISHED")
    service.eventually(lambda: service("query", goal="context(_, case, o2)"))
    found = Counter((e["robot"], e["process"]) for e in service("executions"))
    assert found.pop(("done", "weigh")) == 2
    assert list(found.values()) == [1] * 5

    report("new", "", 9)
    publish("vda5050/v3/acme/new/state", "hello")
    publish("vda5050/v3/acme/new/state", {"greeting": "hello"})
    service.said("skipped: the payload on vda5050/v3/acme/new/state")
    service.said("neither VDA 5050 nor Open-RMF on vda5050/v3/acme/new/state")
    service.eventually(lambda: service("query", goal="live_robot(new, _)"))
    assert service("tell", text="busy(new).")["notes"] == []


def test_a_restart_loses_no_row_and_counts_a_retained_one_once(serve, broker):
    url, publish = broker
    job = {"robot": "r1", "process": "tow", "outcome": "failed"}
    publish("jobs/r1", {**job, "id": 1}, retain=True)

    def count_at_a_start(robot):
        service = serve("--mqtt", url, "--topic", "jobs/#", "--topic", "+/r1")
        publish("jobs/last", {**job, "robot": robot})
        service.eventually(lambda: robot in {e["robot"] for e in service("executions")})
        count = len(service("executions"))
        service.process.terminate()
        service.process.wait()
        return count

    assert count_at_a_start("r2") == 2
    publish("jobs/next", {**job, "id": 2}, retain=True)
    for _ in range(50):
        publish("jobs/away", job)
    assert count_at_a_start("r3") == 54


def test_a_node_that_two_layouts_have_is_the_one_where_the_vehicle_is(tmp_path):
    def places():
        return {answer["R"]: answer["P"] for answer in kb.query("at(R, P)")}

    with KnowledgeBase() as kb:
        for vendor, y in (("tuggers", 0), ("forklifts", 50)):
            nodes = [{"nodeId": f"N{x}", "nodePosition": {"x": x, "y": y}} for x in (1, 2)]
            edges = [{"startNodeId": "N1", "endNodeId": "N2"}]
            file = tmp_path / f"{vendor}.lif"
            file.write_text(json.dumps({"layouts": [{"nodes": nodes, "edges": edges}]}))
            kb.learn(file)
        robots = {"tug": (1, 0.2), "fork": (1, 49.8), "blind": None}
        with pytest.warns(CrewlogWarning, match="may be N1 or forklifts/N1"):
            kb.update_robots({"robot": r, "at": "N1", "position": at} for r, at in robots.items())
        assert places() == {"tug": "N1", "fork": "forklifts/N1"}
        kb.update_robots({"robot": r, "at": "N2", "position": None} for r in ("tug", "fork"))
        assert places() == {"tug": "N2", "fork": "forklifts/N2"}
