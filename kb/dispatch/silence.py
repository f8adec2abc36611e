"""What a robot out of contact is probably doing, from the switch and inhibition tensors.

The entries of two tensors cannot be compared, but their totals can. So totals say which stimulus it
was and whether the robot carried on: those of this robot in this process, backed by those of the
robot or the process, backed by the team's. The completed switch tensor says what it turned to.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...mdrs.signature import Floats
from ...mdrs.tensors.counts import COUNT
from ...tabulation import counted, tabulated
from ..estimates.team_estimates import NO_RECORD
from ..storage.world import World
from .team import Team, reported_counts

SHOWN = 8


class Hypothesis(NamedTuple):
    stimulus: str
    response: str
    """`continued` or `switched`."""
    process: str
    """What the robot is doing now."""
    probability: float
    seen: bool
    """Whether this robot was reported to respond so during this process. If not, predicted."""
    reports: int


class Silence(NamedTuple):
    continuing: float
    """The probability that the robot is still doing what it was."""
    hypotheses: list[Hypothesis]
    """Likeliest first. Their probabilities sum to 1."""

    def __str__(self) -> str:
        rows = [
            (
                one.stimulus,
                f"{'carried on' if one.response == 'continued' else 'switched to'} {one.process}",
                one.probability,
                counted(one.reports, "report") if one.seen else "predicted",
            )
            for one in self.hypotheses[:SHOWN]
        ]
        table = tabulated(["stimulus", "response", "probability", "evidence"], rows)
        rest = [hypothesis.probability for hypothesis in self.hypotheses[SHOWN:]]
        tail = f"\nand {len(rest):,} more, together {sum(rest):.3f}" if rest else ""
        return f"still at it with probability {self.continuing:.2f}\n{table}{tail}"


def judge_silence(team: Team, robot: str, doing: str, stimuli: Iterable[str]) -> Silence:
    world = team.world
    all_stimuli, processes = world.names["stimulus"], world.names["process"]
    who = team.record.row(team.robot(robot))
    what = processes.add(processes.known("process", doing))
    if not all_stimuli:
        raise InputError("no robot was reported to switch or to inhibit, so a silence says nothing")
    named = [all_stimuli.known("stimulus", stimulus) for stimulus in stimuli]
    causes = [all_stimuli.add(stimulus) for stimulus in dict.fromkeys(named or all_stimuli)]

    own = _totals(world, who, what)[causes]
    related = (_totals(world, who, None) + _totals(world, None, what))[causes] - 2 * own
    everyone = _totals(world, None, None)
    cause_shares = np.full(len(causes), 1 / len(causes))
    responses = _smoothed(everyone.sum(0), np.array([1.0, len(processes) > 1]), 0.5)
    for counts, weight in ((everyone[causes], 1), (related, 4), (own, 2)):
        cause_shares = _smoothed(counts.sum(1), cause_shares, weight)
        responses = _smoothed(counts, responses, weight)
    joint = cause_shares[:, None] * responses

    hypotheses = []
    for cause, (carries_on, switches), ignored in zip(causes, joint, own[:, 0], strict=True):
        shares = switches * _turns(team, who, what, cause)
        reports = reported_counts(world, "switch", (who, what, None, cause))
        shares[what], reports[what] = carries_on, ignored
        for now, (share, count) in enumerate(zip(shares.tolist(), map(int, reports), strict=True)):
            response = "continued" if now == what else "switched"
            hypotheses.append(
                Hypothesis(all_stimuli[cause], response, processes[now], share, count > 0, count)
            )
    hypotheses = [hypothesis for hypothesis in hypotheses if hypothesis.probability]
    hypotheses.sort(key=lambda hypothesis: -hypothesis.probability)
    return Silence(float(joint[:, 0].sum()), hypotheses)


def _turns(team: Team, robot: int, process: int, stimulus: int) -> Floats:
    """The shares of the other processes in a switch. A robot with no record is like the team."""
    switch = team.world.oracle["switch"]
    robots = range(switch.shape[0]) if robot == NO_RECORD else [robot]
    shares = np.sum([switch.fiber((one, process, None, stimulus)) for one in robots], axis=0)
    shares[process] = 0
    if (possible := shares * ~team.record.never_does[robot, :-1]).any():
        shares = possible
    return np.asarray(shares / (shares.sum() or 1))


def _totals(world: World, robot: int | None, process: int | None) -> Floats:
    """The totals of a slice of both tensors: by stimulus, how often it was ignored and obeyed."""
    totals = np.zeros((len(world.names["stimulus"]), 2))
    indices, values = world.oracle["inhibition"].counts.tensor.slice((robot, None, process))
    np.add.at(totals[:, 0], indices[:, 1], values[:, COUNT])
    indices, values = world.oracle["switch"].counts.tensor.slice((robot, process, None, None))
    np.add.at(totals, (indices[:, 3], (indices[:, 1] != indices[:, 2]) * 1), values[:, COUNT])
    return totals


def _smoothed(counts: Floats, prior: Floats, weight: float) -> Floats:
    total = counts + weight * prior
    return np.asarray(total / total.sum(-1, keepdims=True))
