from dataclasses import replace

import numpy as np
import pytest

from crewlog import KnowledgeBase
from crewlog.errors import InputError
from crewlog.examples.recycling.plant import SENSORS, Teacher, lessons
from crewlog.federation import schemes
from crewlog.federation.catalogue import catalogue
from crewlog.federation.local import federate
from crewlog.federation.platforms import Platform
from crewlog.federation.policy_server import PolicyServer
from crewlog.federation.policy_site import PolicySite
from crewlog.federation.settings import SCHEMES, Settings
from crewlog.imitation import training
from crewlog.imitation.network import NetworkPolicy, random_vector

ANY = Platform([], [], [], [])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def learn(shown, *chosen):
    """What each site, given as {task: demonstrations}, gets for each of its tasks."""
    sites = {str(n): PolicySite(own, ANY) for n, own in enumerate(shown)}
    server = PolicyServer({n: site.offer() for n, site in sites.items()}, Settings(schemes=chosen))
    for number in range(6):
        requests = {n: server.request(n, number) for n in sites}
        replies = {n: sites[n].update(request) for n, request in requests.items() if request}
        for n, reply in replies.items():
            server.check(requests[n], reply)
        server.absorb(replies, number)
    return [{got.name: got for got in site.learned(server.result(n))} for n, site in sites.items()]


def error(policy, task="sorting", caution=0.0):
    return 1 - Teacher("", 0, caution).shows(task, 3000, np.random.default_rng(1)).accuracy(policy)


def test_the_global_update_is_the_mean_of_equation_7_or_the_weighted_one_of_10():
    model, updates = np.ones(2), np.array([[2.0, 0], [0, 4]])
    assert schemes.updated(model, updates, np.ones((2, 1))).tolist() == [2, 3]
    assert schemes.updated(model, updates, np.array([[3.0, 1], [1, 3]])).tolist() == [2.5, 4]
    assert schemes.updated(model, updates, np.zeros((2, 1))).tolist() == [1, 1]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_teachers_with_the_global_profile_get_equal_finite_weights(count):
    assert schemes.trust(np.tile(np.eye(3), (count, 1, 1))).tolist() == [1] * count


def test_one_long_update_cannot_outweigh_the_rest():
    lengths = np.linalg.norm(schemes.bounded(np.array([[1.0, 0], [0, 1], [60, 80]])), axis=1)
    np.testing.assert_allclose(lengths, [1, 1, 3])


def test_the_pulls_have_the_gradients_of_equations_13_and_15(rng):
    models, everyone = rng.normal(size=(3, 7)), np.ones(3, bool)
    covariance = schemes.task_covariance(models)
    assert np.trace(covariance) == pytest.approx(1)
    assert np.linalg.eigvalsh(covariance).min() > 0
    stiffness, force = schemes.multi_task(models, 1, everyone)
    gradient = schemes.MULTI_TASK * np.linalg.inv(covariance) @ models
    np.testing.assert_allclose(stiffness * models[1] - force, gradient[1])

    models[2, 0] = np.nan
    stiffness, force = schemes.transfer(models, 0, np.array([False, True, True]))
    gradient = schemes.TRANSFER * np.nansum(models[0] - models[1:], axis=0)
    np.testing.assert_allclose(stiffness * models[0] - force, gradient)


def test_teacher_weighting_discounts_the_careless(rng):
    crew = [Teacher("a"), Teacher("b"), Teacher("careless", lapses=0.8)]
    shown = [{"sorting": lessons(crew, "sorting", 80, rng)} for _ in range(2)]
    plain, weighted = (learn(shown, *s)[0]["sorting"] for s in ([], ["teacher-weighting"]))
    assert weighted.trust["careless"] < min(weighted.trust["a"], weighted.trust["b"]) / 2
    assert error(weighted.policy) < error(plain.policy)


def test_clustering_and_personal_policies_keep_styles_apart(rng):
    crew = [Teacher("bold1"), Teacher("bold2"), Teacher("wary", caution=1.5)]
    shown = [{"sorting": lessons(crew, "sorting", 100, rng)} for _ in range(3)]
    plain, apart = (learn(shown, *s)[0]["sorting"] for s in ([], ["clustering", "personal"]))
    assert error(apart.policy) < error(plain.policy)
    assert error(apart.personal["wary"], caution=1.5) < error(plain.policy, caution=1.5) / 2


@pytest.mark.parametrize("scheme", ["transfer", "multi-task"])
def test_a_task_with_little_data_gains_from_a_related_one(rng, scheme):
    def site():
        plenty, few = (Teacher("t").shows("sorting", count, rng) for count in (800, 20))
        return {"plenty": plenty, "few": few}

    shown = [site(), site()]
    plain, helped = (error(learn(shown, *s)[0]["few"].policy) for s in ([], [scheme]))
    assert helped < plain - 0.03


def test_meta_learning_finds_a_start_that_adapts_better(rng):
    def lesson(caution, count):
        return Teacher("t", 0, caution).shows("sorting", count, rng)

    taught, cautions = [lesson(-1.5, 600), lesson(1.5, 600)], [-1.5, 1.5] * 10
    trials = [(lesson(caution, training.SHOTS), lesson(caution, 200)) for caution in cautions]
    terms = SENSORS, ("batteries", "boards", "metals", "plastics"), np.zeros(8), np.ones(8)
    rates, accuracy = np.linspace(schemes.RATE, 0, 150, endpoint=False), {}
    for meta in (False, True):
        model = NetworkPolicy(*terms, random_vector((8, 32, 32, 4), 0))
        how = training.Descent(rates, 48, 0.03, training.prior_strength(1200), meta=meta)
        for _ in range(8):
            ends = [training.descend(model, each, np.ones(600), how, rng) for each in taught]
            model = replace(model, vector=np.mean([end.vector for end in ends], axis=0))
        adapted = [test.accuracy(training.after_few_shots(model, few)) for few, test in trials]
        accuracy[meta] = np.mean(adapted)
    assert accuracy[True] > accuracy[False]


def test_all_schemes_combine(rng):
    crew = [Teacher("a"), Teacher("b")]
    shown = [
        {"sorting": lessons(crew, "sorting", 150, rng), "other": lessons(crew, "sorting", 30, rng)}
        for _ in range(2)
    ]
    assert error(learn(shown, *SCHEMES)[0]["sorting"].policy) < 0.25


def test_order_spelling_units_and_missing_behaviours_do_not_matter(rng):
    first, second = (Teacher("t").shows("sorting", 300, rng) for _ in range(2))
    first = replace(first, states=first.states * 1000 + 5e4)
    second = second[second.labels != "batteries"]
    second = replace(
        second,
        features=tuple(name.upper() for name in SENSORS[::-1]),
        states=second.states[:, ::-1] * 1000 + 5e4,
        labels=np.char.title(second.labels),
    )
    policy = learn([{"sorting": first}, {"Sorting": second}])[1]["Sorting"].policy
    assert policy.features == second.features
    assert set(policy.behaviours) == {"batteries", "Boards", "Metals", "Plastics"}
    test = Teacher("", 0).shows("sorting", 1000, rng)
    chosen = np.char.lower(policy.choose(test.states[:, ::-1] * 1000 + 5e4))
    assert (chosen == test.labels).mean() > 0.7


def test_sites_take_part_in_the_models_that_match_their_platforms(rng):
    shown = Teacher("t").shows("sorting", 40, rng)
    platforms = {
        "arm": Platform([], ["arm"], [], ["robot"]),
        "inferred arm": Platform([], ["agv", "arm"], [], []),
        "drone": Platform([], ["uav"], [], []),
        "other task": Platform([], [], ["routing"], ["task"]),
        "few sensors": Platform(["mass"], [], [], ["sensor"]),
    }
    offers = {n: PolicySite({"sorting": shown}, of).offer() for n, of in platforms.items()}
    offers["other features"] = PolicySite(
        {"sorting": replace(shown, features=tuple("abcdefgh"))}, ANY
    ).offer()
    groups = [task.sites for task in catalogue(offers)]
    assert groups == [["other features"], ["arm", "inferred arm"], ["drone"]]


def test_a_declared_task_brings_its_policy_to_a_site_with_none(copies):
    with KnowledgeBase() as newcomer:
        newcomer.tell("platform(task, sorting)")
        summary = federate([copies()[1], newcomer], share_policies=True)
        assert [model for model, _ in summary.models] == ["policy sorting"]
        assert error(newcomer.policy("sorting")) < 0.35


def test_a_mistyped_layer_is_an_error():
    with KnowledgeBase() as kb, KnowledgeBase() as other:
        kb.tell("platform(tasks, sorting)")
        with pytest.raises(InputError, match="sensor, robot or task"):
            federate([kb, other])
