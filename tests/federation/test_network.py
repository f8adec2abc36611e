import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import CrewlogError, InputError
from crewlog.federation.link import SiteLink
from crewlog.federation.local import in_process
from crewlog.federation.remote import join, loopback, serve
from crewlog.federation.rounds import Run
from crewlog.federation.settings import Settings
from crewlog.federation.site import Site

pytest.importorskip("crewlog.federation.flower")

FEDERATE = sys.executable, "-m", "crewlog", "federate"


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class PowerCutError(Exception):
    pass


def test_a_site_that_dies_mid_round_leaves_the_model_of_a_local_run(
    address, copies, answers, monkeypatch
):
    north, south, _ = copies()
    absent = {("round 3", "south"), ("round 4", "south"), ("the end", "south")}
    twin, other, _ = copies("twins")
    untouched = answers(twin)
    with KnowledgeBase(twin) as first, KnowledgeBase(other) as second:
        exchange = in_process(
            {"north": Site(first, share_policies=True), "south": Site(second, share_policies=True)}
        )

        def same_participants(requests):
            return exchange(
                {
                    site: request
                    for site, request in requests.items()
                    if (f"round {request.get('round', -1) + 1}", site) not in absent
                }
            )

        Run(Settings(rounds=4, steps=20)).play(["north", "south"], same_participants)

    def impatient(link, requests, exchange=SiteLink.exchange):
        """Only the round that loses a site has a short timeout, so load does not matter."""
        link._timeout = 3 if requests["north"].get("round") == 2 else 60
        return exchange(link, requests)

    monkeypatch.setattr(SiteLink, "exchange", impatient)

    def die(news):
        if news == "round 3":
            raise PowerCutError

    with (
        KnowledgeBase(north) as first,
        KnowledgeBase(south) as second,
        ThreadPoolExecutor() as pool,
    ):
        survivor = pool.submit(join, first, address, patience=30, share_policies=True)
        victim = pool.submit(join, second, address, patience=30, say=die, share_policies=True)
        summary = serve(2, Settings(rounds=4, steps=20), address=address)
        assert survivor.result().sites == ["north", "south"]
        assert isinstance(victim.exception(), PowerCutError)
    assert {absence[:2] for absence in summary.absences} == absent
    assert "Left out of 3 steps, round 3 to the end: south" in str(summary)
    assert summary.stored == ["north"]
    np.testing.assert_array_equal(answers(north), answers(twin))
    assert not np.allclose(answers(north), untouched)


def test_a_killed_server_resumes_and_its_sites_come_back(start, address, copies, tmp_path):
    command = *FEDERATE, "serve", "--rounds", 12, "--steps", 20, "--address", address
    north, south, _ = copies()
    with KnowledgeBase(north) as one, KnowledgeBase(south) as two, ThreadPoolExecutor() as pool:
        sites = [
            pool.submit(join, kb, address, patience=60, share_policies=True) for kb in (one, two)
        ]
        first = start(*command)
        first.wait_for("round 2")
        first.kill()
        first.wait()
        output, news = start(*command).communicate(timeout=180)
        assert [site.result().rounds for site in sites] == [12, 12]
        assert one.info().privacy.releases == 1
    assert "2 sites stored" in output, news
    assert "to resume" in news
    assert "round 1\n" not in news
    assert not (tmp_path / "federation.state").exists()


def test_ctrl_c_ends_a_server_and_frees_its_port(address, request):
    # A shell's background job starts with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))

    def interrupt(_news):
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        serve(2, address=address, say=interrupt)
    with KnowledgeBase() as kb, pytest.raises(CrewlogError, match="no server at"):
        join(kb, address, patience=0)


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
        loopback(text)


def test_a_port_in_use_is_named(address):
    with (
        socket.create_server(("127.0.0.1", int(address.partition(":")[2]))),
        pytest.raises(InputError, match="cannot listen"),
    ):
        serve(2, address=address)


def test_flower_is_told_not_to_phone_home_before_it_is_imported(monkeypatch):
    monkeypatch.setenv("FLWR_TELEMETRY_ENABLED", "1")
    program = (
        "import crewlog.federation.flower, flwr.supercore.telemetry as telemetry\n"
        "assert telemetry.FLWR_TELEMETRY_ENABLED == '0'"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
