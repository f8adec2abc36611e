"""Reads every message that leaves a site, and checks that it has only the documented fields."""

import shutil

import numpy as np
import pytest

from crewlog import KnowledgeBase
from crewlog.examples.recycling.plant import PROCESSES, ROBOTS, SENSORS, TASKS, Teacher, lessons
from crewlog.federation.local import in_process
from crewlog.federation.messages import encode
from crewlog.federation.platforms import Platform
from crewlog.federation.policy_site import PolicySite
from crewlog.federation.rounds import Run
from crewlog.federation.settings import SCHEMES, Settings
from crewlog.federation.site import Site

LEAVES = {
    "processes",
    *(f"tallies.{name}" for name in ("robots", "processes", "epsilon", "counts")),
    "platform.robots",
    *(
        f"policies.{name}"
        for name in ["name", "features", "behaviours", "rows", "centre", "spread", "known"]
    ),
    *(f"updates.0.{name}" for name in ("cluster", "update", "profile", "sensitivity")),
}
"""The table in docs/federation.md, field by field."""


@pytest.fixture(scope="module")
def talk(originals, tmp_path_factory):
    """North's requests and replies in a run with every scheme, up to the results."""
    sites, said = {}, []
    folder = tmp_path_factory.mktemp("talk")
    for path in originals:
        with KnowledgeBase(shutil.copy(path, folder)) as kb:
            sites[path.stem] = Site(kb, share_policies=True)
            sites[path.stem].answer({"step": "offer"})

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
        yield path, value


def sent(talk, path):
    return [value for _, reply in talk for found, value in leaves(reply) if found == path]


def test_only_the_documented_fields_and_names_leave(talk):
    found = [leaf for _, reply in talk for leaf in leaves(reply)]
    assert {path for path, _ in found} == LEAVES
    words = {value for _, value in found if isinstance(value, str)}
    known = {*ROBOTS, *PROCESSES, *SENSORS, *TASKS["sorting"], "sorting", "agv", "arm", "cell"}
    assert words <= known
    assert not any(b"secret" in encode(reply) for _, reply in talk)


def test_no_reading_of_a_demonstration_is_in_any_array(talk, originals):
    with KnowledgeBase(originals[0]) as kb:
        states = kb.demonstrations("sorting").states
    arrays = [v.ravel() for _, reply in talk for _, v in leaves(reply) if isinstance(v, np.ndarray)]
    numbers = np.concatenate(arrays).astype(np.float32)
    assert np.isin(states.astype(np.float32), numbers).sum(1).max() <= 1  # One may be chance.
    np.testing.assert_array_less(1e-3, abs(sent(talk, "policies.centre") - states.mean(0)))


def test_few_demonstrations_give_no_statistic_and_no_update_of_their_own(talk):
    request = talk[1][0]

    def site(teachers):
        shown = lessons(list(map(Teacher, teachers)), "sorting", 8, np.random.default_rng(0))
        return PolicySite({"sorting": shown}, Platform([], [], [], []))

    [offer] = site("ab").offer()["policies"]
    assert not any(np.any(offer[n]) for n in ("behaviours", "rows", "centre", "spread", "known"))
    assert [len(site(teachers).update(request)["updates"]["0"]) for teachers in ("ab", "abc")] == [
        0,
        1,
    ]


def test_a_declared_platform_keeps_other_tasks_at_home(copies):
    with KnowledgeBase(copies()[0]) as kb:
        kb.tell("platform(task, cutting)")
        text = str(Site(kb, share_policies=True).answer({"step": "offer"}))
    assert "cutting" in text
    assert not any(word in text for word in ("lifting", "sorting", "gloss"))


def test_nothing_of_a_policy_leaves_unless_the_site_asks_for_that(talk, copies):
    news = []
    with KnowledgeBase(copies()[0]) as kb:
        site = Site(kb, say=news.append)
        text = str(site.answer({"step": "offer"}))
        assert site.answer(talk[1][0]) == {"updates": {"0": []}}
    assert not any(word in text for word in ("sorting", "gloss", "batteries"))
    assert "Policies stay here: sorting. --share-policies" in news[0]


def test_a_policy_that_stays_at_home_is_not_replaced(copies):
    with KnowledgeBase(copies()[0]) as north, KnowledgeBase(copies("more")[1]) as south:
        north.tell("platform(task, sorting)")
        sites = {"north": Site(north), "south": Site(south, share_policies=True)}
        Run(Settings(rounds=1, steps=20)).play(sites, in_process(sites))
        assert not north.policies()["sorting"].shared
        assert "declined: the one here took no part" in str(north.info())
