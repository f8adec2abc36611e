"""Reads every message that leaves a site, as a curious server would."""

import re

import numpy as np
import pytest

from crewlog import KnowledgeBase
from crewlog.examples.recycling.plant import PROCESSES, ROBOTS, SENSORS, TASKS, Teacher, lessons
from crewlog.federation.local import in_process
from crewlog.federation.messages import pack
from crewlog.federation.platforms import Platform
from crewlog.federation.policies.site import PolicySite
from crewlog.federation.rounds import Run
from crewlog.federation.settings import SCHEMES, Settings
from crewlog.federation.site import Site
from crewlog.federation.success import FEWEST_ROBOTS

LEAVES = {
    *("oracle.names.robot", "oracle.names.process", "oracle.relations"),
    *("oracle.R.masses", "oracle.R.factors"),
    *(
        f"success.{name}"
        for name in ["robots", "processes", "members", "tallies", "sketch", "experience"]
    ),
    *(f"policies.platform.{name}" for name in ("sensors", "robots", "tasks")),
    *(
        f"policies.policies.{n}"
        for n in ["name", "features", "behaviours", "rows", "centre", "spread", "known"]
    ),
    *(f"policies.0.{name}" for name in ("cluster", "update", "profile", "sensitivity")),
}
"""The table in docs/federation.md, field by field."""


@pytest.fixture(scope="module")
def talk(originals):
    """North's requests and replies in a run with every scheme, up to the results."""
    sites, said = {}, []
    for path in originals:
        with KnowledgeBase(path) as kb:
            sites[path.stem] = Site(kb)

    def exchange(requests):
        if requests["north"]["step"] == "keep":
            return {site: {} for site in requests}
        replies = in_process(sites)(requests)
        said.append((requests["north"], replies["north"]))
        return replies

    Run(Settings(schemes=SCHEMES, steps=20)).play(sites, exchange)
    return said


def leaves(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    else:
        yield re.sub(r"^oracle\.(?!names)\w+\.", "oracle.R.", path), value


def sent(talk, path):
    return [value for _, reply in talk for found, value in leaves(reply) if found == path]


def test_only_the_documented_fields_and_names_leave(talk):
    found = [leaf for _, reply in talk for leaf in leaves(reply)]
    assert {path for path, _ in found} == LEAVES
    words = {value for _, value in found if isinstance(value, str)}
    known = {*ROBOTS, *PROCESSES, *SENSORS, *TASKS["sorting"], "sorting", "agv", "arm", "cell"}
    assert words - known <= {"process", "before", "meet", "handover"}
    assert not any("secret" in pack(reply)[0] for _, reply in talk)


def test_no_reading_of_a_demonstration_is_in_any_array(talk, originals):
    with KnowledgeBase(originals[0]) as kb:
        states = kb.demonstrations("sorting").states
    arrays = [array.ravel() for _, reply in talk for array in pack(reply)[1].values()]
    numbers = np.concatenate(arrays).astype(np.float32)
    assert np.isin(states.astype(np.float32), numbers).sum(1).max() <= 1  # One may be chance.
    np.testing.assert_array_less(1e-3, abs(sent(talk, "policies.policies.centre") - states.mean(0)))


def test_the_oracle_is_released_once_and_its_counts_cannot_be_read_off(talk, log):
    [release] = [reply["oracle"] for _, reply in talk[1:] if "oracle" in reply]
    names = talk[0][1]["oracle"]["names"]
    counts = np.zeros((len(ROBOTS), len(PROCESSES)))
    for row in log(0):
        counts[names["robot"].index(row["robot"]), names["process"].index(row["process"])] += 1

    def powers(relation):
        arrays = release[relation]["masses"], *release[relation]["factors"]
        assert {array.dtype for array in arrays} == {np.dtype(np.int8)}
        return [np.exp2(array.astype(float)) for array in arrays]

    masses, robots, processes = powers("process")
    assert len(masses) <= min(counts.shape) / 4
    read = np.rint(np.expm1(robots * masses @ processes.T))
    commonest = np.bincount(counts.astype(int).ravel()).max() / counts.size
    assert (read == counts).mean() < commonest + 0.25

    _, *factors = powers("handover")
    assert np.prod([factor.max(0) / factor.sum(0) for factor in factors], axis=0).max() < 0.75


def test_a_robot_is_sketched_once_in_too_few_numbers_to_solve_for_its_record(talk, log):
    [(request, reply)] = [
        (request["topics"]["success"], reply["success"])
        for request, reply in talk[1:]
        if "sketch" in reply["success"]
    ]
    surplus = np.zeros((len(ROBOTS), len(PROCESSES)))
    for row in log(0):
        column = request["processes"].index(row["process"])
        won = row["outcome"] == "success"
        surplus[request["robots"].index(row["robot"]), column] += won - request["usual"][column]
    assert reply["sketch"].shape[1] <= len(PROCESSES) / 4
    solved = reply["sketch"] @ np.linalg.pinv(request["basis"])
    assert ((solved - surplus) ** 2).sum() > 0.5 * (surplus**2).sum()


def test_a_server_that_asks_again_gets_the_same_sketch(talk, originals):
    request = next(r for r, reply in talk if "sketch" in reply["success"])["topics"]["success"]
    with KnowledgeBase(originals[0]) as kb:
        site = Site(kb)
    first, second = (
        site.answer({"step": "update", "topics": {"success": request | {"basis": basis}}})
        for basis in (request["basis"], np.eye(*request["basis"].shape))
    )
    np.testing.assert_array_equal(first["success"]["sketch"], second["success"]["sketch"])


def test_types_are_noisy_and_never_of_one_or_two_robots(talk):
    members, tallies = (np.array(sent(talk, f"success.{name}")) for name in ("members", "tallies"))
    assert members[members > 0].min() >= FEWEST_ROBOTS
    assert not tallies[members == 0].any()
    assert (tallies[members > 0] < 0).mean() > 0.03


def test_a_tiny_site_sends_no_model():
    with KnowledgeBase() as kb:
        for process in PROCESSES[:3]:
            kb.tell(f"Robot r1 completed {process}")
            kb.tell(f"Robot r2 failed {process}")
        offer = Site(kb).answer({"step": "offer"})
    assert offer["success"] == {"robots": [], "processes": []}
    assert offer["oracle"]["relations"] == []


def test_few_demonstrations_give_no_statistic_and_no_update_of_their_own(talk):
    request = talk[1][0]["topics"]["policies"]

    def site(teachers):
        shown = lessons(list(map(Teacher, teachers)), "sorting", 8, np.random.default_rng(0))
        return PolicySite({"sorting": shown}, Platform([], [], [], []))

    [offer] = site("ab").offer()["policies"]
    assert not any(np.any(offer[n]) for n in ("behaviours", "rows", "centre", "spread", "known"))
    assert [len(site(teachers).update(request)["0"]) for teachers in ("ab", "abc")] == [0, 1]


def test_a_declared_platform_keeps_other_tasks_at_home(copies):
    with KnowledgeBase(copies()[0]) as kb:
        kb.tell("platform(task, cutting)")
        text, _ = pack(Site(kb).answer({"step": "offer"}))
    assert "cutting" in text
    assert not any(word in text for word in ("lifting", "sorting", "gloss"))
