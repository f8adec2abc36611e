"""The manual's way between machines: a server and two sites, each in a network namespace.

The key's restrictions and the tunnel's command are read from the manual.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest

from crewlog.federation.local import federate
from crewlog.federation.settings import Settings

pytest.importorskip("crewlog.federation.flower")

MANUAL = (Path(__file__).parents[2] / "docs/federation.md").read_text()
FEDERATE = sys.executable, "-m", "crewlog", "federate"
SUBNETS = {"north": "10.77.1", "south": "10.77.2"}


class Hosts:
    """Namespaces with one cable from each site to the server, and no other way out."""

    def __init__(self, folder):
        self._folder = folder

    def namespace(self, host):
        return f"crewlog-{os.getpid()}-{host}"

    def on(self, host):
        return "ip", "netns", "exec", self.namespace(host)

    def ip(self, host, command):
        subprocess.run(["ip", "-n", self.namespace(host), *command.split()], check=True)

    def ssh(self, site, *arguments):
        return *self.on(site), "ssh", "-F", self._folder / f"{site}.config", *arguments

    def remove(self, host):
        """With what still runs there, such as the SSH session of a link that was cut."""
        for pid in subprocess.check_output(["ip", "netns", "pids", self.namespace(host)]).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        subprocess.run(["ip", "netns", "delete", self.namespace(host)], check=True)

    def wait_for_port(self, host, port):
        listening = *self.on(host), "ss", "-Hltn", f"sport = {port}"
        deadline = time.monotonic() + 60
        while not subprocess.run(listening, capture_output=True, check=True).stdout:
            assert time.monotonic() < deadline, f"nothing listens on {host}:{port}"
            time.sleep(0.05)


@pytest.fixture
def hosts(tmp_path):
    if not all(map(shutil.which, ["ip", "ssh", "sshd"])) or os.geteuid():
        pytest.skip("it needs root, iproute2 and OpenSSH's client and server")
    hosts = Hosts(tmp_path)
    with ExitStack() as stack:
        for host in ("server", *SUBNETS):
            if subprocess.run(["ip", "netns", "add", hosts.namespace(host)]).returncode:
                pytest.skip("network namespaces cannot be made here")
            stack.callback(hosts.remove, host)
            hosts.ip(host, "link set lo up")
        for site, subnet in SUBNETS.items():
            hosts.ip(
                "server", f"link add {site} type veth peer cable netns {hosts.namespace(site)}"
            )
            for host, device, number in (("server", site, 1), (site, "cable", 2)):
                hosts.ip(host, f"address add {subnet}.{number}/24 dev {device}")
                hosts.ip(host, f"link set {device} up")
        yield hosts


@pytest.fixture
def sshd(hosts, start, tmp_path):
    keys = {}
    for host in ("server", *SUBNETS):
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / host], check=True
        )
        keys[host] = (tmp_path / f"{host}.pub").read_text()
    [restrictions] = re.findall(r"^restrict,\S+", MANUAL, re.MULTILINE)
    (tmp_path / "authorized").write_text("".join(f"{restrictions} {keys[s]}" for s in SUBNETS))
    (tmp_path / "known").write_text(f"10.77.* {keys['server']}")
    for site, subnet in SUBNETS.items():
        (tmp_path / f"{site}.config").write_text(
            f"HostName {subnet}.1\nIdentityFile {tmp_path / site}\nIdentityAgent none\n"
            f"UserKnownHostsFile {tmp_path / 'known'}\nBatchMode yes\n"
        )
    (tmp_path / "sshd.config").write_text(
        f"HostKey {tmp_path / 'server'}\nAuthorizedKeysFile {tmp_path / 'authorized'}\n"
        "StrictModes no\nPidFile none\nPasswordAuthentication no\n"
    )
    # `ip netns exec` has mounts of its own, so sshd gets its folder and the machine is left alone.
    script = 'mount -t tmpfs none /run && mkdir /run/sshd && exec "$0" -De -f sshd.config'
    start(*hosts.on("server"), "sh", "-c", script, shutil.which("sshd"))
    hosts.wait_for_port("server", 22)


def tunnel(hosts, start, site):
    """The manual's, but it gives up on a dead link in seconds."""
    [arguments] = re.findall(r"ssh (-N -L .* server)", MANUAL)
    process = start(*hosts.ssh(site, "-o", "ServerAliveInterval=1", *arguments.split()))
    hosts.wait_for_port(site, 9092)
    return process


@pytest.mark.usefixtures("sshd")
def test_a_run_outlasts_a_link_that_is_cut_in_mid_round(hosts, start, copies, answers):
    paths = dict(zip(SUBNETS, copies(), strict=False))
    server = start(*hosts.on("server"), *FEDERATE, "serve", "--rounds", 20, "--json")
    tunnels = {site: tunnel(hosts, start, site) for site in SUBNETS}
    sites = {
        site: start(*hosts.on(site), *FEDERATE, "join", paths[site], "--share-policies")
        for site in SUBNETS
    }

    sites["south"].wait_for("round 3")
    hosts.ip("server", "link set south down")
    assert tunnels["south"].wait(60) != 0
    sites["south"].wait_for("Lost the server")
    assert server.poll() is None
    hosts.ip("server", "link set south up")
    tunnel(hosts, start, "south")

    output, news = server.communicate(timeout=200)
    assert [process.wait(60) for process in (server, *sites.values())] == [0, 0, 0], news
    assert news.count("south joined") == 2
    assert json.loads(output)["absences"] == []
    twins = copies("twins")[:2]
    federate(twins, Settings(rounds=20), share_policies=True)
    for path, twin in zip(paths.values(), twins, strict=True):
        np.testing.assert_array_equal(answers(path), answers(twin))


@pytest.mark.usefixtures("sshd")
def test_the_restricted_key_gives_no_shell_and_no_other_tunnel(hosts):
    def tried(*arguments):
        command = hosts.ssh("north", "-o", "ExitOnForwardFailure=yes", *arguments)
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=60)

    shell = tried("server", "echo", "hello")
    assert (shell.returncode, shell.stdout) == (1, "")
    assert "administratively prohibited" in tried("-W", "127.0.0.1:22", "server").stderr
    assert "forwarding failed" in tried("-N", "-R", "9092:127.0.0.1:9092", "server").stderr
