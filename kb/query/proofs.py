"""The proofs of `why/2`, as plain data that prints as a tree."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from ...prolog.terms import Term, shown
from ...tabulation import counted


class Step(NamedTuple):
    kind: Literal["reported", "fact", "rule", "scored", "predicted", "reason", "not", "computed"]
    goal: str
    """In Prolog. For a `reason`, in words."""
    places: list[str]
    """As `file:line`. Of many reports, the first few."""
    number: float | None
    """How often an atom was reported."""
    steps: list[Step]

    def lines(self) -> Iterator[str]:
        if self.kind == "reason":
            yield f"% {self.goal}"
        else:
            yield f"{self.goal}  % {self._reason()}" if self.kind != "computed" else self.goal
        for step in self.steps:
            yield from (f"  {line}" for line in step.lines())

    def _reason(self) -> str:
        places = self._places()
        match self.kind:
            case "reported":
                times = int(self.number or 0)
                more = ", ..." if times > len(self.places) else ""
                return f"{counted(times, 'report')}: {places}{more}"
            case "fact" | "rule":
                return f"{self.kind}, {places}"
            case "scored":
                return "from its reports" if self.steps else "never reported"
            case "predicted":
                return "never reported; it leans on" if self.steps else "never reported"
        return "nothing shows otherwise"

    def _places(self) -> str:
        """With each file named once, as in `reports.txt:3, 40, 90`."""
        runs = groupby(self.places, lambda place: place[: place.rfind(":") + 1])
        return "; ".join(file + ", ".join(p.removeprefix(file) for p in run) for file, run in runs)


class Proof(NamedTuple):
    """One answer to a goal, and how it follows."""

    answer: dict[str, Any]
    steps: list[Step]

    def __str__(self) -> str:
        lines = [line for step in self.steps for line in step.lines()]
        lines += (f"% provided that {text}" for text in self.answer.get("constraints", ()))
        if "truth" in self.answer:
            lines.append("% undefined: neither true nor false")
        return "\n".join(lines) or "true"


def steps_of(terms: list[Term]) -> list[Step]:
    return [_step(term) for term in terms]


def _step(term: Term) -> Step:
    match term:
        case Term("reported", (atom, times, places)):
            return Step("reported", shown(atom), [_place(place) for place in places], times, [])
        case Term("fact", (fact, place)):
            return Step("fact", shown(fact), [_place(place)], None, [])
        case Term("rule", (head, place, steps)):
            return Step("rule", shown(head), [_place(place)], None, steps_of(steps))
        case Term("scored" | "predicted" as kind, (goal, steps)):
            return Step(kind, shown(goal), [], None, steps_of(steps))
        case Term("reason", (text,)):
            return Step("reason", text, [], None, [])
        case Term("gathered", (goal, steps)):
            return Step("computed", shown(goal), [], None, steps_of(steps))
        case Term("not", (goal,)):
            return Step("not", f"\\+ {shown(goal)}", [], None, [])
    return Step("computed", shown(term.args[0]), [], None, [])


def _place(place: Term) -> str:
    source, line = place.args
    return f"{source}:{line}" if line else str(source)
