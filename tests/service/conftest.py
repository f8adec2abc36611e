import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from crewlog import KnowledgeBase

TOKEN = "a-token-for-the-tests"


class Service:
    """A running `crewlog serve`."""

    def __init__(self, process, log, token):
        self.process, self.log = process, log
        self.url = self.said(r"Serving .* at (\S+)")[1]
        self.token = token or self.said(r"Token: (\S+)")[1]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __call__(self, name, /, **body):
        reply = self.client.post(f"/{name}", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def said(self, pattern):
        return self.eventually(lambda: re.search(pattern, self.log.read_text()))

    def eventually(self, find):
        deadline = time.monotonic() + 90
        while not (found := find()):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)
        return found

    def workers(self):
        children = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for file in children for pid in file.read_text().split()]

    def trouble(self):
        """Why it is degraded, if it is."""
        reply = self.client.get("/health")
        assert (reply.status_code == 503) == bool(reply.json()["reasons"])
        return "; ".join(reply.json()["reasons"])

    def has(self, count):
        """Wait until the KB has just so many executions, and give them."""
        self.eventually(lambda: len(self("executions")) == count)
        return self("executions")


@contextmanager
def serving(kb, *options, stdin=subprocess.DEVNULL, token=TOKEN, **variables):
    log = kb.with_name("service.log")
    command = [sys.executable, "-m", "crewlog", "serve", kb.name, "--port", "0", *options]
    env = {**os.environ, "CREWLOG_TOKEN": token, **variables}
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=kb.parent, env=env, stdin=stdin, stderr=errors) as process,
    ):
        try:
            service = Service(process, log, token)
            with service.client:
                yield service
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def serve(tmp_path):
    """Starts the service on team.db in the test's folder."""
    with ExitStack() as stack:
        yield lambda *args, **how: stack.enter_context(serving(tmp_path / "team.db", *args, **how))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A service on a team of three with a map, shared by a module's tests."""
    folder = tmp_path_factory.mktemp("service")
    rows = [
        f"ugv{n % 3},grasping,{1.8e9 + 60 * n},{1.8e9 + 60 * n + 30},{n % 3 * n % 5 > 0},{n % 7}"
        for n in range(60)
    ]
    (folder / "log.csv").write_text("\n".join(["robot,process,start,end,success,load", *rows]))
    (folder / "map.csv").write_text("from,to,cost\ndock,hall,5\nhall,roof,7")
    with KnowledgeBase(folder / "team.db") as kb:
        kb.learn(folder / "log.csv", folder / "map.csv")
        kb.tell("at(ugv0, dock). at(ugv1, roof). at(ugv2, hall).")
    options = "--request-log", "requests.log"
    with serving(folder / "team.db", *options, CREWLOG_READ_TOKEN="to-read") as running:
        running.path = folder / "team.db"
        yield running
