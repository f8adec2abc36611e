"""The search on plain data, against exhaustive search and against BehaviorTree.CPP."""

import json
import math
from functools import cache
from itertools import product
from random import Random
from statistics import NormalDist, fmean
from xml.etree import ElementTree

import behaviortreepy as bt
import pytest

from crewlog.errors import InputError, LimitError
from crewlog.planning.missions import plan as plans
from crewlog.planning.missions.bounds import CHANCE_GAP
from crewlog.planning.missions.formulas import FALSE, Formulas
from crewlog.planning.missions.model import LONGEST, Action, LogNormal, MissionModel, Situation
from crewlog.planning.missions.plan import MissionPlan
from crewlog.planning.missions.search import EFFORT, StateGraph

PLACES = {None: 0, "a": 1, "b": 4, "c": 9}


def trip(robot, origin, place):
    return abs(PLACES[origin] - PLACES[place]) * (1 + (robot == "r1"))


def lasting(seconds, spread=0):
    return [LogNormal(seconds, spread)] * 2


def planned(actions, jobs, goal, deadline=None, effort=EFFORT, waits=()):
    """`goal` is an action's number, a list of steps, or a tuple of alternatives."""
    model = MissionModel(actions, jobs, trip)

    def formula(part):
        if isinstance(part, int):
            return model.formulas.actions[part]
        join = model.formulas.all_of if isinstance(part, list) else model.formulas.any_of
        return join(map(formula, part))

    start = Situation(formula(goal), waits=waits)
    return MissionPlan(StateGraph(model, start, deadline, effort), start, "mission")


def random_mission(seed, size=4, most_tries=2):
    rng = Random(seed)
    jobs = [[1.0], [0.7, 0.3], [0.5, 0.3, 0.2]]
    actions = []
    for n in range(size):
        job, place = rng.randrange(3), rng.choice(list(PLACES))
        actions.append(
            Action(
                f"r{rng.randrange(2)}",
                f"p{n}",
                {"n": n},
                job,
                [rng.uniform(0.05, 0.95) for _ in jobs[job]],
                tries=rng.randint(1, most_tries),
                success=LogNormal(rng.randint(1, 20)),
                failure=LogNormal(rng.randint(1, 20)),
                place=place,
                dropoff=place and rng.choice(list(PLACES)),
            )
        )

    def part(depth, kind):
        if depth == 0 or (depth == 1 and rng.random() < 0.3):
            return rng.randrange(size)
        return kind(part(depth - 1, tuple if kind is list else list) for _ in range(2))

    return actions, jobs, part(rng.randint(2, 3), rng.choice([list, tuple]))


def exhaustive(actions, jobs, goal, deadline, free_at):
    """The best (chance, seconds) of all plans, by trying each action after each whole history."""
    worlds = [
        (math.prod(job[c] for job, c in zip(jobs, classes, strict=True)), classes)
        for classes in product(*(range(len(job)) for job in jobs))
    ]

    @cache
    def likelihood(won, lost):
        def given(classes):
            chances = [action.chances[classes[action.job]] for action in actions]
            return math.prod(
                p**w * (1 - p) ** f for p, w, f in zip(chances, won, lost, strict=True)
            )

        return sum(weight * given(classes) for weight, classes in worlds)

    def state_of(part, won, lost):
        """True, False, or the actions that are open."""
        if isinstance(part, int):
            return bool(won[part]) or (lost[part] < actions[part].tries and {part})
        states = [state_of(each, won, lost) for each in part]
        undecided = [state for state in states if isinstance(state, set)]
        if isinstance(part, list):
            return False not in states and (undecided[0] if undecided else True)
        return True in states or (set().union(*undecided) or False)

    def plus(counts, n):
        return (*counts[:n], counts[n] + 1, *counts[n + 1 :])

    @cache
    def best(won, lost, places, now):
        if deadline is not None and now > deadline:
            return 0, 0
        if not isinstance(state := state_of(goal, won, lost), set):
            return float(state), 0
        options = [(0, 0)]
        for n in state:
            action, at = actions[n], dict(places)
            robot = action.robot
            way = max(free_at.get(robot, 0) - now, 0)
            way += trip(robot, at.get(robot), action.place) if action.place else 0
            drive = trip(robot, action.place, action.dropoff) if action.dropoff else 0
            chance = seconds = 0
            for counts, taken, end in (
                (
                    (plus(won, n), lost),
                    way + action.success.median + drive,
                    action.dropoff or action.place,
                ),
                ((won, plus(lost, n)), way + action.failure.median, action.place),
            ):
                share = likelihood(*counts) / likelihood(won, lost)
                moved = frozenset((at | {robot: end or at.get(robot)}).items())
                later = best(*counts, moved, now + taken)
                chance, seconds = chance + share * later[0], seconds + share * (taken + later[1])
            options.append((chance, seconds))
        return max(options, key=lambda option: (round(option[0], 11), -option[1]))

    return best((0,) * len(actions), (0,) * len(actions), frozenset(), 0)


def followed(plan):
    """The chance and seconds of doing as `next` says, over all outcomes."""
    if plan.next is None:
        return plan.chance, plan.elapsed
    ends = zip(followed(plan.after(True)), followed(plan.after(False)), strict=True)
    return tuple(plan.next.chance * good + (1 - plan.next.chance) * bad for good, bad in ends)


@pytest.mark.parametrize("deadline", [None, 35, 70])
def test_small_missions_are_optimal(deadline):
    for seed in range(40):
        mission, free_at = random_mission(seed), {"r0": 12} if seed % 3 == 0 else {}
        plan = planned(*mission, deadline, waits=tuple(free_at.items()))
        assert plan.optimal
        best = pytest.approx(exhaustive(*mission, deadline, free_at), abs=1e-6)
        assert (plan.chance, plan.seconds) == best
        assert followed(plan) == best


def test_a_search_that_is_cut_short_says_so_and_loses_little():
    regrets = {True: [], False: []}
    for seed, effort in [*product(range(30), [20]), *product(range(10), [3])]:
        mission = random_mission(seed, size=6)
        whole, short = (planned(*mission, 80, each) for each in (EFFORT, effort))
        if not short._graph.is_whole:
            assert ("cut short" in str(short)) != short.optimal
            regrets[short.optimal].append((effort, whole.chance - followed(short)[0]))
    usual = [regret for effort, regret in [*regrets[True], *regrets[False]] if effort == 20]
    assert len(usual) > 10
    assert min(usual) > -1e-9
    assert fmean(usual) < 0.01
    most = {optimal: max(regret for _, regret in each) for optimal, each in regrets.items()}
    assert most[True] <= CHANCE_GAP < most[False]


def test_with_no_deadline_the_chance_is_exact_however_short_the_search():
    for seed in range(20):
        mission = random_mission(seed, size=6)
        whole, short = (planned(*mission, None, effort) for effort in (EFFORT, 3))
        assert short.chance == pytest.approx(whole.chance)
        assert followed(short)[0] == pytest.approx(whole.chance)


def test_a_failure_makes_a_retry_less_likely_so_another_robot_goes():
    actions = [
        Action("quick", "grasping", {}, 0, [0.95, 0.05], 3, *lasting(10)),
        Action("strong", "grasping", {}, 0, [0.7, 0.7], 3, *lasting(20)),
    ]
    plan = planned(actions, [[0.8, 0.2]], (0, 1))
    assert (plan.next.robot, plan.after("failed").next.robot) == ("quick", "strong")


def test_it_gives_up_once_the_deadline_cannot_be_met():
    actions = [Action("r", name, {}, 0, [0.5], 3, *lasting(10)) for name in ("picking", "towing")]
    plan = planned(actions, [[1]], [0, 1], deadline=30)
    assert plan.after(False).next.number == 2
    assert plan.after(False, seconds=15).next is None
    assert not plan.after(False).after(False).done
    with pytest.raises(InputError, match="has ended"):
        plan.after(False).after(False).after(True)
    with pytest.raises(InputError, match="succeeded or failed"):
        plan.after("maybe")


def test_a_steady_robot_is_taken_with_time_in_hand_and_an_erratic_one_without():
    actions = [
        Action("steady", "towing", {}, 0, [1.0], 1, *lasting(100, 0.05)),
        Action("erratic", "towing", {}, 0, [1.0], 1, *lasting(70, 0.6)),
    ]
    calm, rushed = (planned(actions, [[1]], (0, 1), deadline) for deadline in (120, 90))
    assert (calm.next.robot, rushed.next.robot) == ("steady", "erratic")
    assert rushed.chance == pytest.approx(NormalDist(math.log(70), 0.6).cdf(math.log(90)), abs=0.01)


def test_cycles_unfold_into_the_proofs_that_do_not_rest_on_themselves():
    formulas = Formulas([1.0] * 3)
    there, back, out = formulas.actions
    leaves = {1: there, 2: back, 3: out}
    assert formulas.unfold({4: [[1, 5]], 5: [[2, 4], [3]]}, leaves, 4).parts == (there, out)
    assert formulas.unfold({4: [[1, 4]]}, leaves, 4) is FALSE


def test_rules_may_be_deep_but_alternatives_only_so_deep():
    formulas = Formulas([1.0] * 2000)
    leaves = dict(enumerate(formulas.actions, 1))
    chain = {5000 + n: [[n, 5001 + n]] for n in range(1, 2000)} | {7000: [[]]}
    assert len(formulas.unfold(chain, leaves, 5001).parts) == 1999
    with pytest.raises(LimitError, match="nested"):
        formulas.unfold({head: [*chain[head], [2000]] for head in chain}, leaves, 6800)


def test_common_parts_are_taken_out_of_alternatives():
    formulas = Formulas([1.0] * 4)
    a, b, c, d = formulas.actions
    both = formulas.unfold({5: [[1, 3], [1, 4], [2, 3], [2, 4]]}, {1: a, 2: b, 3: c, 4: d}, 5)
    assert both.parts == (formulas.any_of([a, b]), formulas.any_of([c, d]))


def long_mission(steps=8, robots=4):
    rng = Random(0)
    actions = [
        Action(
            f"r{robot}",
            f"p{step}",
            {"n": step},
            step,
            [p, p / 3],
            3,
            *lasting(s, 0.2),
            "abc"[step % 3],
        )
        for step in range(steps)
        for robot in range(robots)
        for p, s in [(rng.uniform(0.6, 0.95), rng.uniform(10, 30))]
    ]
    goal = [tuple(range(step * robots, (step + 1) * robots)) for step in range(steps)]
    return actions, [[0.85, 0.15]] * steps, goal


def test_the_estimates_of_a_long_mission_hold_when_it_is_played():
    plan, rng = planned(*long_mission(), deadline=260, effort=1500), Random(1)
    assert not plan.optimal
    wins = 0
    for _ in range(150):
        now = plan
        while attempt := now.next:
            succeeded = rng.random() < attempt.chance
            now = now.after(succeeded, attempt.seconds * rng.lognormvariate(-0.02, 0.18))
        wins += now.chance
    assert 0.3 < plan.chance < 0.9
    assert wins / 150 == pytest.approx(plan.chance, abs=0.1)


def hard_job(robots, steps, tries):
    """One job in ten is nearly impossible, for all of the robots and at every step."""
    actions = [
        Action(f"r{robot}", f"p{step}", {}, 0, [0.9, 0.04], tries, *lasting(10 + robot % 3))
        for step in range(steps)
        for robot in range(robots)
    ]
    return actions, [[0.9, 0.1]], [range(n, n + robots) for n in range(0, len(actions), robots)]


def test_the_chance_by_a_deadline_does_not_forget_that_a_job_is_hard():
    actions, jobs, steps = hard_job(robots=20, steps=6, tries=3)
    plan = planned(actions, jobs, list(map(tuple, steps)), deadline=300)
    assert plan.chance == pytest.approx(0.9, abs=0.01)


def test_a_robot_that_starts_over_is_not_taken_to_have_caught_up():
    actions, jobs, steps = hard_job(robots=12, steps=3, tries=1)
    plan = planned(actions, jobs, tuple(map(list, zip(*steps, strict=True))), deadline=2000)
    exact = 0.9 * (1 - (1 - 0.9**3) ** 12) + 0.1 * (1 - (1 - 0.04**3) ** 12)
    assert plan.chance <= exact + 1e-9
    assert plan._decision.chance == pytest.approx(exact, abs=0.01)


def run_tree(xml, outcomes):
    """Tick the XML in BehaviorTree.CPP: the attempts that it makes, and whether it succeeds."""
    made, factory = [], bt.BehaviorTreeFactory()

    def perform(node):
        ports = map(node.config().blackboard.get_string, ("robot", "process", "context"))
        robot, process, context = ports
        made.append((robot, process, json.loads(context.removeprefix("json:"))))
        return bt.NodeStatus.SUCCESS if outcomes[len(made) - 1] else bt.NodeStatus.FAILURE

    factory.register_simple_action("Perform", perform)
    status = factory.create_tree_from_text(xml).tick_while_running()
    return made, status == bt.NodeStatus.SUCCESS


def run_plan(plan, outcomes):
    made = []
    while plan.next:
        made.append(plan.next[:3])
        plan = plan.after(outcomes[len(made) - 1])
    return made, plan.done


def test_the_behaviour_tree_does_what_the_plan_does():
    kinds = set()
    for seed in range(30):
        plan = planned(*random_mission(seed, size=5), deadline=[None, 70][seed % 2])
        xml, rng = plan.behaviour_tree(), Random(seed)
        kinds |= {node.tag for node in ElementTree.fromstring(xml).iter()}
        for _ in range(6):
            outcomes = [rng.random() < 0.55 for _ in range(20)]
            assert run_tree(xml, outcomes) == run_plan(plan, outcomes)
    assert {"Sequence", "Fallback", "RetryUntilSuccessful", "IfThenElse", "Script"} <= kinds


def test_a_plan_with_too_many_branches_gives_a_tree_of_the_likely_ones(monkeypatch):
    monkeypatch.setattr(plans, "MAX_TREE_ATTEMPTS", 100)
    plan = planned(*long_mission(), deadline=400, effort=500)
    xml = plan.behaviour_tree()
    assert "too many branches" in xml
    assert run_tree(xml, [True] * 8) == run_plan(plan, [True] * 8)
    assert run_tree(xml, [True, False, False, True, True, False, *[True] * 8])[1]


def test_names_stay_text_in_the_tree_and_the_picture():
    plan = planned([Action("7", 'a"<b>&', {"k": "{x}"}, 0, [0.5], 1, *lasting(1))], [[1]], 0)
    assert run_tree(plan.behaviour_tree(), [True]) == ([("7", 'a"<b>&', {"k": "{x}"})], True)
    assert '7 a"<b>& (k={x})' in ElementTree.fromstring(plan._repr_svg_()).itertext()


@pytest.mark.parametrize("spread", [0.3, 3])
def test_a_durations_mean_is_that_of_its_distribution(spread):
    rng = Random(0)
    drawn = [2 * min(rng.lognormvariate(0, spread), LONGEST) for _ in range(50_000)]
    assert LogNormal(2, spread).mean == pytest.approx(fmean(drawn), rel=0.04)
