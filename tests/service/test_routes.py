"""The routes give what the library gives, and refuse what they must."""

import inspect
import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import schemathesis
import yaml
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from crewlog import CrewlogError, KnowledgeBase
from crewlog.cli.main import main
from crewlog.plain import plain
from crewlog.service.operations import OPERATIONS
from crewlog.service.routes import MAX_BODY

ROOT = Path(__file__).parents[2]
EXAMPLES = int(os.environ.get("CREWLOG_EXAMPLES", 25))
CALLS = {
    "who": {"process": "grasp", "with_": ["ugv1", "grasping"], "given": {"load": 3}, "why": True},
    "roles": {"robot": "UGV1"},
    "success": {"robot": "ugv1", "process": "grasping", "load": 6},
    "duration": {"robot": "ugv1", "process": "grasping", "quantile": 0.9},
    "silent": {"robot": "ugv1", "doing": "grasping"},
    "allocate": {"tasks": [{"task": "t", "process": "grasping", "place": "hall"}], "now": 1.9e9},
    "explore": {"goals": ["hall", "roof"]},
    "plan": {"goal": "attempt(R, grasping)", "R": "ugv1", "after": ["failed", [False, 20]]},
    "executions": {"robot": "ugv2", "since": "10m", "load": 3},
    "review": {"since": "30m"},
    "info": {},
    "replay": {"since": "10m"},
}


@pytest.mark.parametrize("name", CALLS)
def test_a_route_gives_what_its_method_gives(service, name):
    with KnowledgeBase(service.path) as kb:
        method = getattr(kb, name)
        try:
            expected = plain(method(**CALLS[name]))
        except CrewlogError as error:
            expected = {"error": str(error), "kind": type(error).__name__}
    assert service.client.post(f"/{name}", json=CALLS[name]).json() == expected


def test_a_plan_comes_as_a_behaviour_tree_too(service):
    body = {"goal": "attempt(_, grasping)", "format": "btcpp"}
    assert service.client.post("/plan", json=body).json().startswith('<root BTCPP_format="4"')


def test_context_may_have_any_name(service):
    body = {"robot": "ugv1", "process": "grasping", "self": 1}
    assert all(
        service.client.post(f"/{name}", json=body).status_code < 500
        for name in ("success", "duration", "executions")
    )


def test_the_json_is_the_command_lines(service):
    printed = CliRunner().invoke(main, ["who", str(service.path), "grasping", "--json"]).stdout
    assert service.client.post("/who", json={"process": "grasping"}).json() == json.loads(printed)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_request_has_its_methods_arguments(name):
    parameters = inspect.signature(getattr(KnowledgeBase, name)).parameters.values()
    named = {p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    fields = set(OPERATIONS[name].request.model_fields)
    if name != "learn":
        assert named - {"self", "progress", "rules"} == fields - {"id", "format"}


def test_changes_are_in_the_next_answer_and_on_the_disk(service):
    call = {"robot": "new", "process": "towing", "outcome": "failed", "id": 7, "load": 2.5}
    assert service("record", **call) == service("record", **call)
    assert service("learn", rows=[{"robot": "new", "process": "towing", "outcome": "ok"}])[
        "sources"
    ]
    assert service("tell", text="busy(new)")["facts"] == ["busy(new)."]
    assert service("query", goal="busy(R), count(process(R, P), N)", P="tow") == [
        {"R": "new", "N": 2}
    ]
    service("forget", what="busy(new)")
    assert service("who", process="towing")[0]["attempts"] == 2
    with KnowledgeBase(shutil.copy(service.path, service.path.with_name("copy.db"))) as kb:
        assert len(kb.executions("new")) == 2
    assert service("forget", what="process(new, towing)")["count"] == 2
    service.eventually(lambda: not service("info")["fit_is_due"])


@pytest.mark.parametrize(
    ("name", "body", "status", "message"),
    [
        ("who", {"process": "graspng"}, 400, "did you mean 'grasping'"),
        ("who", {"proces": "grasping"}, 422, "proces: no such field.*under given"),
        ("success", {"robot": "a", "process": "b", "given": {}}, 422, "^given: [^:]*as a field$"),
        ("query", {"goal": "shell('true')"}, 400, "shell"),
        ("query", {"goal": "open('log.csv', read, S)"}, 400, "open"),
        ("query", {"goal": "true", "seconds": 1e6}, 422, "seconds"),
        ("query", {"goal": "true", "sandbox": False, "self": 1}, 400, "sandbox|self"),
        ("tell", {"text": "cannot(R, P) :- busy(R)."}, 400, "rules"),
        ("tell", {"text": "p(1). ':-'(p, q)."}, 400, "rules"),
        ("tell", {"text": ":- use_module(library(clpfd))."}, 400, "rules"),
        ("forget", {"what": "log.csv"}, 400, "cannot name a file"),
        ("forget", {"what": "./x/../map.csv"}, 400, "cannot name a file"),
        ("allocate", {"tasks": "log.csv"}, 422, "tasks"),
        ("allocate", {"tasks": [], "previous": "log.csv"}, 422, "previous"),
        ("learn", {"rows": "log.csv"}, 422, "rows"),
        ("query", {"goal": "format(atom(A), '~*c', [40000000, 120])"}, 413, ""),
        ("nothing", {}, 404, "Not Found"),
    ],
)
def test_refusals(service, name, body, status, message):
    reply = service.client.post(f"/{name}", json=body)
    assert (reply.status_code, bool(re.search(message, reply.json()["error"]))) == (status, True)


@pytest.mark.parametrize(
    "content", [b"{", b"[" * 100_000, b"\xff", b'{"process": "\\ud800"}', b'{"patience": NaN}']
)
def test_a_broken_body_is_refused(service, content):
    assert service.client.post("/who", content=content).status_code in (400, 422)


def test_a_long_body_is_refused_whether_or_not_it_says_its_length(service):
    body = b" " * (MAX_BODY + 1)
    for content in (body, iter([body])):
        assert service.client.post("/who", content=content).status_code == 413


def test_only_health_is_open(service):
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        assert stranger.get("/health").json()["status"] == "ok"
        key = {"key": service.said(r"key=(\w+)")[1]}
        for path in ("/", "/openapi.json", "/who"):
            assert stranger.get(path, headers={"Authorization": "Bearer x"}).status_code == 401
        assert stranger.post("/info", params=key).status_code == 401
        assert "ugv1" in stranger.get("/", params=key).text
    for header in ({"Origin": "https://example.org"}, {"Host": "example.org"}, {"Origin": "null"}):
        assert service.client.post("/info", headers=header).status_code == 403


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_lesser_tokens_change_nothing(service, name):
    def is_let_in(token):
        headers = {"Authorization": f"Bearer {token}"}
        return service.client.post(f"/{name}", content="[]", headers=headers).status_code == 422

    changes = {"record", "tell", "update_robots", "forget", "learn"}
    assert is_let_in("to-read") == (name not in changes)
    assert is_let_in(service.said(r"key=(\w+)")[1]) == (name in ("who", "why_not", "replay"))


def test_the_report_says_in_a_page_why_it_cannot_be_shown(service):
    reply = service.client.get("/", params={"since": "<b>soon"})
    assert (reply.status_code, reply.headers["content-type"][:9]) == (400, "text/html")
    assert "&lt;b&gt;soon" in reply.text


def test_metrics_and_the_request_log(service):
    service("who", process="grasping")
    service.client.get("/", params={"key": "a-secret", "since": "never"})
    service.eventually(lambda: "failure_ratio" in service.client.get("/metrics").text)
    text = service.client.get("/metrics", headers={"Authorization": "Bearer to-read"}).text
    families = list(text_string_to_metric_families(text))
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["crewlog_requests_total", "/who", "200"] >= 1
    assert values["crewlog_failure_ratio", "ugv0"] == 1
    manual = (ROOT / "docs" / "service.md").read_text()
    [rules] = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])["groups"]
    for name in re.findall(r"crewlog_\w+", " ".join(rule["expr"] for rule in rules["rules"])):
        assert f"# TYPE {name} " in text

    logged = service.path.with_name("requests.log").read_text()
    asked = [(e["role"], e["path"], e["status"]) for e in map(json.loads, logged.splitlines())]
    assert {("writer", "/who", 200), ("reader", "/metrics", 200)} <= set(asked)
    assert "a-secret" not in logged
    assert service.token not in logged


def test_each_schema_has_a_name_of_its_own(service):
    schemas = service.client.get("/openapi.json").json()["components"]["schemas"]
    assert len({schema.get("title") for schema in schemas.values()}) == len(schemas)


def test_each_learn_is_a_source_of_its_own(service):
    for _ in range(3):
        service("learn", rows=[{"robot": "once", "process": "waving", "outcome": "ok"}])
    assert service("forget", what="process(once, waving)")["count"] == 3


def test_robots_are_updated_by_what_changes(service):
    state = {"robot": "UGV2", "at": "hall", "battery": 40, "faulted": True, "busy": False}
    assert [service("update_robots", robots=[state]) for _ in range(2)] == [2, 0]
    assert "ugv2" not in [each["robot"] for each in service("who", process="grasping")]
    for wrong in ({"battery": 140}, {"faulted": "no"}, {"colour": "red"}, {"at": 3}):
        body = {"robots": [{"robot": "ugv2", "faulted": False}, {"robot": "ugv2", **wrong}]}
        assert service.client.post("/update_robots", json=body).status_code == 400
    assert service("update_robots", robots=[{**state, "battery": None, "faulted": False}]) == 2
    assert service("query", goal="battery(_, _) ; faulted(_)") == []


def test_a_goal_that_runs_away_or_dies_costs_only_its_own_answer(service):
    def ask(goal, **more):
        return service.client.post("/query", json={"goal": goal, **more})

    assert ask("repeat, fail", seconds=0.2).json()["kind"] == "TimeLimitError"
    with ThreadPoolExecutor(2) as threads:
        runaway = threads.submit(ask, "repeat, fail", seconds=60)
        assert service("who", process="grasping")
        stat = {pid: Path(f"/proc/{pid}/stat") for pid in service.workers()}

        def busy():
            seen = [{pid for pid in stat if ") R " in stat[pid].read_text()} for _ in range(200)]
            return set.intersection(*seen)

        waiting = threads.submit(lambda: service.eventually(busy) and ask("X = 1"))
        for pid in service.eventually(busy):
            os.kill(pid, signal.SIGKILL)
        assert runaway.result().status_code == 503
        waiting.cancel()
    assert ask("X = 1").json() == [{"X": 1}]


def test_the_clients_in_the_manual(service):
    env = {**os.environ, "CREWLOG_TOKEN": service.token, "URL": service.url, "no_proxy": "*"}
    [loop] = re.findall(r"```bash\n(.*?)```", (ROOT / "docs" / "service.md").read_text(), re.S)
    client = ["node", ROOT / "examples" / "service" / "dispatch.mjs", service.url, "grasping"]
    for command in [["bash", "-e", "-c", loop]] * 3 + [client] * 2:
        before = len(service("executions"))
        subprocess.run(command, env=env, check=True, capture_output=True)
        assert len(service("executions")) == before + 3


@pytest.fixture(scope="module")
def description(service):
    config = schemathesis.Config.from_dict({"phases": {"coverage": {"enabled": False}}})
    return schemathesis.openapi.from_dict(service.client.get("/openapi.json").json(), config=config)


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_input_breaks_a_route(service, description, name):
    modes = schemathesis.GenerationMode
    operation = description[f"/{name}"]["POST"]
    cases = operation.as_strategy(modes.POSITIVE) | operation.as_strategy(modes.NEGATIVE)
    known = {**CALLS.get(name, {}), "robot": "ugv1", "process": "grasping"}
    required = [
        key for key, field in OPERATIONS[name].request.model_fields.items() if field.is_required()
    ]

    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def check(case, has_known_names):
        body = case.body if isinstance(case.body, dict | list | str | int | float) else None
        if has_known_names and isinstance(body, dict):
            body = body | {key: known[key] for key in required if key in known}
        reply = service.client.post(f"/{name}", content=json.dumps(body))
        assert reply.status_code < 500, body
        operation.validate_response(reply)

    check()
