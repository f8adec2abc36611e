import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import InputError
from crewlog.federation.local import in_process
from crewlog.federation.network.address import Address
from crewlog.federation.network.remote import serve
from crewlog.federation.rounds import Run
from crewlog.federation.settings import Settings
from crewlog.federation.site import Site

pytest.importorskip("crewlog.federation.network.superlink")


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def start(tmp_path, address):
    """Starts `crewlog federate ...`. A SuperLink ends with its server, however that ends."""
    with ExitStack() as stack:

        def started(*args):
            command = [sys.executable, "-m", "crewlog", "federate", *map(str, args)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen([*command, "--address", address], cwd=tmp_path, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


def wait_for(process, text):
    heard = []
    for line in process.stderr:
        if text in line:
            return
        heard.append(line)
    pytest.fail(f"it ended without saying {text!r}:\n{''.join(heard)}")


def test_a_node_killed_mid_round_leaves_the_model_of_a_local_run(start, copies, answers):
    north, south, _ = copies()
    server = start("serve", "--rounds", 4, "--timeout", 20, "--json")
    survivor, victim = (start("join", path, "--patience", 60) for path in (north, south))
    wait_for(victim, "round 3")
    victim.kill()
    output, complaints = server.communicate(timeout=180)
    assert (server.returncode, survivor.wait(60)) == (0, 0), complaints
    summary = json.loads(output)
    absent = {(each["step"], each["site"]) for each in summary["absences"]}
    assert {("round 4", "south"), ("the end", "south")} <= absent
    assert ("round 2", "south") not in absent
    assert summary["stored"] == ["north"]

    twin, other, _ = copies("twins")
    untouched = answers(twin)
    with KnowledgeBase(twin) as first, KnowledgeBase(other) as second:
        exchange = in_process({"north": Site(first), "south": Site(second)})

        def same_participants(requests):
            return exchange(
                {
                    site: request
                    for site, request in requests.items()
                    if (f"round {request.get('round', -1) + 1}", site) not in absent
                }
            )

        Run(Settings(rounds=4)).play(["north", "south"], same_participants)
    np.testing.assert_array_equal(answers(north), answers(twin))
    assert not np.allclose(answers(north), untouched)


def test_a_killed_server_resumes_and_its_sites_come_back(start, copies, tmp_path):
    nodes = [start("join", path, "--patience", 120) for path in copies()[:2]]
    first = start("serve", "--rounds", 3)
    wait_for(first, "round 2")
    first.kill()
    first.wait()
    second = start("serve", "--rounds", 3)
    output, news = second.communicate(timeout=180)
    assert "2 sites stored" in output, news
    assert "to resume" in news
    assert "round 1" not in news
    assert [node.wait(60) for node in nodes] == [0, 0]
    assert not (tmp_path / "federation.state").exists()


@pytest.mark.parametrize(
    "host", ["0.0.0.0", "[::]", "192.0.2.1", "server.invalid", "127.0.0.1.invalid"]
)
@pytest.mark.parametrize("command", ["serve", "join"])
def test_anything_but_loopback_is_refused_before_a_socket_opens(command, host, copies, monkeypatch):
    def forbidden(*args, **options):
        pytest.fail("it went on")

    for name in ("socket.socket", "socket.getaddrinfo", "subprocess.Popen"):
        monkeypatch.setattr(name, forbidden)
    kb = copies()[:1] if command == "join" else []
    result = CliRunner().invoke(main, ["federate", command, *kb, "--address", f"{host}:9092"])
    assert result.exit_code == 1
    assert "ssh -N -L 9092:127.0.0.1:9092" in result.stderr


@pytest.mark.parametrize("text", ["localhost", "localhost:0", "127.0.0.1:70000", ""])
def test_an_address_needs_a_port(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.of(text)


def test_a_port_in_use_is_named(address, monkeypatch):
    monkeypatch.setattr("crewlog.federation.network.superlink.FREEING_SECONDS", 0)
    with (
        socket.create_server(Address.of(address)),
        pytest.raises(InputError, match="cannot listen"),
    ):
        serve(2, address=address)


def test_flower_is_told_not_to_phone_home_before_it_is_imported(monkeypatch):
    monkeypatch.setenv("FLWR_TELEMETRY_ENABLED", "1")
    program = (
        "import crewlog.federation.network.superlink, flwr.supercore.telemetry as telemetry\n"
        "assert telemetry.FLWR_TELEMETRY_ENABLED == '0'"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_superlink_hands_no_run_to_an_executor_without_the_secret(address):
    import httpx
    from flwr.proto.runtime_pb2 import AcquireTaskRequest
    from flwr.supercore.runtime import RuntimeHttpClient

    from crewlog.federation.network.superlink import superlink

    with (
        superlink(Address.of(address)),
        RuntimeHttpClient(f"http://{address}") as keyless,
        pytest.raises(httpx.HTTPStatusError, match="401"),
    ):
        keyless.AcquireTask(AcquireTaskRequest(supported_task_types=["flwr-serverapp"]))
    socket.create_server(Address.of(address)).close()
