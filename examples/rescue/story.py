"""The demo: the paper's Examples 1 and 2, then its rescue mission.

The events are the paper's, and are told to the KB as they happen. Every decision is an answer.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from textwrap import indent

from crewlog import KnowledgeBase

from . import town

Say = Callable[[str], None]

_JOINT_GRASP = "equal(ugv1, grasping, R, grasping)"
EXAMPLE_1 = (
    f"best(S, (process(R, grasping), {_JOINT_GRASP},\n            score({_JOINT_GRASP}, S)))"
)
EXAMPLE_2 = f"best(S, (process(R, grasping), score({_JOINT_GRASP}, S)))"


def play(path: Path | None, say: Say) -> None:
    """Tell the story, and leave its KB at `path` if there is one."""
    with KnowledgeBase(path) as kb:
        learn(kb, say)
        choose_a_partner(kb, say)
        ask_for_help(kb, say)
        lose_contact(kb, say)


def learn(kb: KnowledgeBase, say: Say) -> None:
    kb.learn(town.REPORTS, town.MAP, town.RULES)
    lines = town.REPORTS.read_text(encoding="utf-8").splitlines()
    reports = [line for line in lines if not line.startswith("#")]
    say(f"Learned a town's map, the team's rules and {len(reports):,} reports of simulated rescue")
    say("missions, such as:\n")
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


def ask_for_help(kb: KnowledgeBase, say: Say) -> None:
    say("\n== The mission: explore nine buildings with ugv1, ugv2 and uav1\n")
    say("The operator sends ugv1 to building B, ugv2 to H and uav1 to D.\n")
    _tell(
        kb,
        say,
        "Robot uav1 completed exploring building D",
        "Robot ugv1 completed moving to square 1",
        "Robot ugv1 failed climbing the stairs of building B",
    )
    say("Who should map the way in, before ugv1 climbs again?\n")
    ranked = kb.fiber("before", None, "mapping", "ugv1", "climbing")
    helpers = [(robot, share) for robot, share in ranked if robot in ("ugv2", "uav1")]
    for robot, share in helpers:
        say(f"  {robot}  {share:.2f}  its share of before(_, mapping, ugv1, climbing)")
    helper = helpers[0][0]
    say(f"\nSo ugv1 asks {helper} for a map.\n")
    _tell(
        kb,
        say,
        f"Robot ugv1 requested map m2 of building B from robot {helper}",
        f"Robot {helper} sent map m2 of building B to robot ugv1",
        "Robot ugv1 completed exploring building B",
        "Robot ugv2 completed exploring building H",
    )


def lose_contact(kb: KnowledgeBase, say: Say) -> None:
    say("On its way to building F, ugv2 goes silent. What is it doing?\n")
    silence = kb.silent("ugv2", doing="moving")
    say(indent(str(silence), "  "))
    for fact in ("at(ugv1, buildingB)", "at(uav1, square1)", "at(ugv2, buildingH)"):
        kb.tell(fact)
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


def _tell(kb: KnowledgeBase, say: Say, *reports: str) -> None:
    for report in reports:
        kb.tell(report)
        say(f"  > {report}")
    say("")
