"""The demo: the paper's Examples 1 and 2, then its rescue mission.

Every decision is an answer of the KB. The simulated town decides how each attempt ends.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from random import Random
from textwrap import indent

from crewlog import KnowledgeBase
from crewlog.planning.missions.plan import MissionPlan

from . import town

Say = Callable[[str], None]

_JOINT_GRASP = "equal(ugv1, grasping, R, grasping)"
EXAMPLE_1 = (
    f"best(S, (process(R, grasping), {_JOINT_GRASP},\n            score({_JOINT_GRASP}, S)))"
)
EXAMPLE_2 = f"best(S, (process(R, grasping), score({_JOINT_GRASP}, S)))"
CHANCES = "searched(R, buildingB)"
ORDERS = {"ugv1": "buildingB", "ugv2": "buildingH", "uav1": "buildingD"}


def play(path: Path | None, say: Say) -> None:
    """Tell the story, and leave its KB at `path` if there is one."""
    with KnowledgeBase(path) as kb:
        learn(kb, say)
        choose_a_partner(kb, say)
        search(kb, say)
        lose_contact(kb, say)


def learn(kb: KnowledgeBase, say: Say) -> None:
    kb.learn(town.REPORTS, town.MAP, town.RULES, list(town.drills()))
    lines = town.REPORTS.read_text(encoding="utf-8").splitlines()
    reports = [line for line in lines if not line.startswith("#")]
    say(f"Learned a town's map, the team's rules, a log of drills and {len(reports):,} reports of")
    say("simulated rescue missions, such as:\n")
    for word in ("grasping", "failed", "switched"):
        say(f"  {next(report for report in reports if word in report)}")


def choose_a_partner(kb: KnowledgeBase, say: Say) -> None:
    say("\n== Example 1: who should grasp an object together with ugv1?\n")
    known = _rank(kb, say, EXAMPLE_1)
    say(f"Logic finds who has done it, and the tensor ranks them: {known[0]} comes first.")

    say("\n== Example 2: and those who never tried?\n")
    for robot in _rank(kb, say, EXAMPLE_2):
        if robot not in known:
            partners = kb.query("equal(R, grasping, Other, grasping)", R=robot)
            others = " and ".join(sorted(answer["Other"] for answer in partners))
            say(f"Logic alone misses {robot}: no report has it grasp with ugv1, so equal/4 fails.")
            say(f"It has grasped with {others}, and from that the tensor predicts a score.")


def search(kb: KnowledgeBase, say: Say, seed: int = 0) -> None:
    say("\n== The mission: explore nine buildings with ugv1, ugv2 and uav1\n")
    say("A building is searched if a robot gets in, with or without a map, and explores it. The")
    say("rule's chances are learned. With one try of each attempt:\n")
    say(f"?- prob({CHANCES}, P).\n")
    for answer in kb.prob(CHANCES):
        say(f"  R = {answer['R']}, P = {answer['probability']:.3f}")
    say("\nThe operator sends ugv1 to building B, ugv2 to H and uav1 to D. Each follows a plan.")
    dice = Random(seed)
    kb.tell("at(ugv1, base0). at(ugv2, base0). at(uav1, square1).")
    for robot, building in ORDERS.items():
        plan = kb.plan(f"searched({robot}, {building})", tries=2)
        say(f"\n{plan}\n" if robot == "ugv1" else f"\n{plan.heading}")
        if _follow(kb, say, plan, dice):
            kb.tell(f"Robot {robot} completed exploring building {building[-1]}")
    say("")


def _follow(kb: KnowledgeBase, say: Say, plan: MissionPlan, dice: Random) -> bool:
    """Make the plan's attempts in the town. True if it reaches its goal."""
    helper = None
    while (attempt := plan.next) and (robot := attempt.robot):
        is_mapped = attempt.context.get("mapped") == "yes"
        succeeded, _ = town.attempt(robot, attempt.process, helper if is_mapped else None, dice)
        helper = robot if attempt.process == "mapping" and succeeded else helper
        say(f"  > {attempt}: {'succeeded' if succeeded else 'failed'}")
        kb.tell(f"at({robot}, {attempt.context['place']})")
        plan = plan.after(succeeded)
    return plan.done


def lose_contact(kb: KnowledgeBase, say: Say) -> None:
    say("On its way to building F, ugv2 goes silent. What is it doing?\n")
    silence = kb.silent("ugv2", doing="moving")
    say(indent(str(silence), "  "))
    goals = [answer["B"] for answer in kb.query("building(B), unexplored(B)")]
    if silence.continuing >= 0.5:
        say("\nIt has most likely carried on, so building F stays its own: nothing is reallocated.")
        [work] = kb.query(
            "route(ugv2, buildingH, buildingF, _, Travel), visit_time(ugv2, buildingF, Visit)"
        )
        goals.remove("buildingF")
        plan = kb.explore({"ugv2": "buildingF"}, goals, ready={"ugv2": sum(work.values())})
    else:
        say("\nIt has most likely turned back, so building F is reallocated.")
        kb.tell("busy(ugv2)")
        plan = kb.explore(goals=goals)
    say("The quickest way to explore the rest, in seconds:\n")
    say(indent(str(plan), "  "))


def _rank(kb: KnowledgeBase, say: Say, goal: str) -> list[str]:
    say(f"?- {goal}.\n")
    answers = kb.query(goal)
    for answer in answers:
        times = kb.count("equal", "ugv1", "grasping", answer["R"], "grasping")
        say(f"  R = {answer['R']}, S = {answer['S']:.4f}   (reported {times} times)")
    say("")
    return [answer["R"] for answer in answers]
