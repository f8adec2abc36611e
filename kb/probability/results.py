"""What `likeliest` and `prob(why=True)` give."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...prolog.terms import shown
from ..query.proofs import Step


class Likeliest(NamedTuple):
    """The most probable values of some uncertain facts."""

    facts: list[Any]
    r"""Each as a term, within `\+` if it is false."""
    probability: float
    """That the facts have just these values, before anything is given."""

    def __str__(self) -> str:
        return "\n".join([*map(shown, self.facts), f"% probability {self.probability:.6g}"])


class Influence(NamedTuple):
    """How much an answer rests on one uncertain fact."""

    fact: str
    probability: float
    """The fact's own."""
    if_true: float
    """The answer's probability were the fact true."""
    if_false: float
    place: str | None
    """The file and line of its clause."""
    raised_by: list[Step]
    """For a guess, the reported atoms that raise it most."""

    def __str__(self) -> str:
        place = f", {self.place}" if self.place else ""
        line = f"{self.probability:.3g}::{self.fact}"
        line += f"  % {self.if_true:.3g} if true, {self.if_false:.3g} if not{place}"
        return "\n  ".join([line, *(each for step in self.raised_by for each in step.lines())])
