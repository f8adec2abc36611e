"""What a robot out of contact is probably doing, from the switch and inhibition tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...mdrs.signature import Floats, Pattern
from ..tabulation import counted, tabulated
from ..world import World
from .team import expected_counts, known, reported_counts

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


def judge_silence(world: World, robot: str, doing: str, stimuli: Iterable[str]) -> Silence:
    names = world.names
    if not names["stimulus"]:
        raise InputError("no robot was reported to switch or to inhibit, so a silence says nothing")
    who = names["robot"].add(known("robot", robot, names["robot"]))
    what = names["process"].add(known("process", doing, names["process"]))
    causes = [known("stimulus", stimulus, names["stimulus"]) for stimulus in stimuli]

    chosen = [names["stimulus"].add(cause) for cause in dict.fromkeys(causes or names["stimulus"])]
    weights, reports = (
        np.array([_responses(world, counts, who, what, cause) for cause in chosen])
        for counts in (expected_counts, reported_counts)
    )
    weights /= weights.sum()
    hypotheses = [
        Hypothesis(
            names["stimulus"][chosen[cause]],
            "continued" if process == what else "switched",
            names["process"][process],
            float(weights[cause, process]),
            bool(reports[cause, process]),
            int(reports[cause, process]),
        )
        for cause, process in np.argwhere(weights).tolist()
    ]
    hypotheses.sort(key=lambda hypothesis: -hypothesis.probability)
    return Silence(float(weights[:, what].sum()), hypotheses)


def _responses(
    world: World, counts: Callable[[World, str, Pattern], Floats], who: int, what: int, cause: int
) -> Floats:
    """How often a stimulus leads to each process. Carrying on counts as leading to the same one."""
    switching = who, what, None, cause
    responses = counts(world, "switch", switching)
    responses[what] = reported_counts(world, "switch", switching)[what]
    responses[what] += counts(world, "inhibition", (who, cause, None))[what]
    return responses
