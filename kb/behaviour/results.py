"""What observing and imitating answer."""

from __future__ import annotations

from typing import NamedTuple

from ...imitation.segments import UNKNOWN
from ...tabulation import counted, tabulated


class Segment(NamedTuple):
    """A stretch in which a team ran one controller. Times are seconds on the log's clock."""

    source: str
    episode: str
    robots: list[str]
    behaviour: str
    start: float
    end: float
    line: int
    confidence: float
    """The mean chance that the filter gave to this behaviour."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Observed(NamedTuple):
    """What was found in a file of positions."""

    source: str
    status: str
    """`new`, `replaced` or `unchanged`."""
    robots: list[str]
    environment: list[str]
    noise: float
    measured: dict[str, dict[str, float | list[float]]]
    """By controller, the parameters that were taken from the log."""
    segments: list[Segment]

    def __str__(self) -> str:
        spans: dict[str, list[float]] = {}
        for segment in self.segments:
            spans.setdefault(segment.behaviour, []).append(segment.seconds)
        episodes = counted(len({segment.episode for segment in self.segments}), "episode")
        rows = [(name, len(of), round(sum(of))) for name, of in sorted(spans.items())]
        lines = [
            f"{self.source} ({self.status}): {counted(len(self.segments), 'segment')} in "
            f"{episodes}, with {self.noise * 100:.1f} cm of noise",
            f"Team, in order: {', '.join(self.robots)}",
            f"Environment: {', '.join(self.environment) or 'none'}",
            *(
                f"Measured for {name}: {_settings(parameters)}"
                for name, parameters in self.measured.items()
                if name in spans
            ),
            tabulated(["behaviour", "segments", "seconds"], rows),
        ]
        if sum(spans.get(UNKNOWN, [])) > sum(map(sum, spans.values())) / 2:
            lines.append(
                "No controller fits most of it. Check the units (metres and seconds), "
                "--environment, --order and the controllers' parameters (--set)."
            )
        return "\n".join(lines)


def _settings(parameters: dict[str, float | list[float]]) -> str:
    """As `--set` takes them."""
    points = {key: of if isinstance(of, list) else [of] for key, of in parameters.items()}
    return " ".join(f"{key}={','.join(f'{n:g}' for n in of)}" for key, of in points.items())


class HeldOut(NamedTuple):
    """How a policy trained on the earlier demonstrations did on the later ones.

    One with a memory is fed its own choices.
    """

    split: str
    """`episode` or `time`."""
    rows: int
    accuracy: float
    baseline: float
    """The accuracy of always choosing the behaviour that was commonest in training."""
    switches: int = 0
    at_switches: float | None = None
    """The accuracy on the rows at which the teacher changed behaviour."""


class PolicySummary(NamedTuple):
    """A stored policy."""

    name: str
    features: list[str]
    behaviours: list[str]
    teachers: list[str]
    demonstrations: int
    corrections: int
    shared: bool
    held_out: HeldOut | None
    model: str
    """What it is, in words."""
    rules: str | None
    """If it is a decision tree, the same as Prolog clauses."""

    def __str__(self) -> str:
        lines = [
            f"Policy {self.name}{' (shared)' * self.shared}: "
            f"{counted(self.demonstrations, 'demonstration')} and "
            f"{counted(self.corrections, 'correction')} "
            f"by {counted(len(self.teachers), 'teacher')}",
            f"Features: {', '.join(self.features)}",
            f"Behaviours: {', '.join(self.behaviours)}",
            f"Model: {self.model}",
        ]
        if test := self.held_out:
            lines.append(
                f"Held-out accuracy: {test.accuracy:.1%} on {counted(test.rows, 'row')}, split by "
                f"{test.split} (the commonest behaviour gets {test.baseline:.1%})"
            )
            if test.at_switches is not None:
                lines.append(
                    f"Where the teacher switched: {test.at_switches:.1%} of {test.switches:,}"
                )
        return "\n".join(lines)


class Driver(NamedTuple):
    """A feature, and what it adds to the log odds of the choice against not knowing it."""

    feature: str
    value: float | str | None
    effect: float


class Decision(NamedTuple):
    """A policy's choice in one state. A missing value is None."""

    behaviour: str
    state: dict[str, float | str | None]
    ranked: list[tuple[str, float]]
    doubt: str | None
    """Why the policy is unsure, if it is."""
    drivers: list[Driver]
    """Every feature, the most telling first."""
    where: str = ""
    """The row that the state came from."""

    def __str__(self) -> str:
        choice = f"{self.behaviour} ({self.ranked[0][1]:.1%})"
        heading = f"{self.where}: {choice}" if self.where else choice
        verdict = f", but unsure: {self.doubt}" if self.doubt else ""
        return f"{heading}{verdict}\n{tabulated(Driver._fields, self.drivers[:5])}"
