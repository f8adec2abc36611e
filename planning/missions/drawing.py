"""The likeliest part of a plan as a tree: in text, and in SVG."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

_ROW, _INDENT, _LETTER = 22, 26, 7.3
_COLOURS = {True: "#2b6cb0", False: "#c53030"}


class NextAttempt(NamedTuple):
    """What a plan does next. With no robot, it checks whether the fact in `process` holds."""

    robot: str | None
    process: str
    context: dict[str, Any]
    chance: float
    """Given the outcomes so far."""
    seconds: float | None
    """Expected, if it succeeds, with the way there."""
    number: int
    """1 for the first try of this attempt, 2 for the second."""

    def __str__(self) -> str:
        if self.robot is None:
            return f"check {self.process}"
        again = f", try {self.number}" if self.number > 1 else ""
        return f"{self.robot} {work_text(self.process, self.context)}{again}"


@dataclass
class Fork:
    """An attempt and what follows each outcome, where that is shown; or an end of the plan."""

    attempt: NextAttempt | None
    done: bool
    late: bool
    """The deadline has passed, if the attempts so far took as long as expected."""
    succeeded: Fork | None = None
    failed: Fork | None = None


class _Row(NamedTuple):
    path: tuple[bool, ...]
    """The outcomes that lead to it."""
    chance: float
    text: str


def work_text(process: str, context: Mapping[str, Any]) -> str:
    pairs = ", ".join(f"{key}={value}" for key, value in context.items())
    return f"{process} ({pairs})" if pairs else process


def chance_text(chance: float) -> str:
    """Two decimals, or as many more as tell it from 0 and 1."""
    for digits in (2, 3, 4):
        if 0 < round(chance, digits) < 1 or chance in (0, 1):
            return f"{chance:.{digits}f}"
    return ">0.9999" if chance > 0.5 else "<0.0001"


def lines(root: Fork) -> Iterator[str]:
    for path, _, text in _rows(root):
        trunks = "".join("│  " if outcome else "   " for outcome in path[:-1])
        yield f"{trunks}{'├─' if path[-1] else '└─'} {text}" if path else text


def picture(heading: Sequence[str], root: Fork) -> str:
    """A branch is blue for success and red for failure, and as thick as it is likely."""
    shapes = [_text(8, _ROW * n + 16, line, "bold") for n, line in enumerate(heading)]
    width, heights = max(map(len, heading)) * _LETTER * 1.1, {}
    for n, (path, chance, text) in enumerate(_rows(root), len(heading)):
        x, y = 8 + _INDENT * len(path), _ROW * n + 16
        width, heights[path] = max(width, x + len(text) * _LETTER), y
        shapes.append(_text(x, y, text, "normal"))
        if path:
            shapes.append(
                f'<path d="M{x - _INDENT + 6} {heights[path[:-1]] + 5}V{y - 4}H{x - 4}" fill="none"'
                f' stroke="{_COLOURS[path[-1]]}" stroke-width="{0.5 + 3.5 * chance:.1f}"/>'
            )
    size = f'width="{width + 16:.0f}" height="{_ROW * (len(heading) + len(heights)) + 6}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="12"'
        ' role="img" aria-label="Mission plan"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(reversed(shapes))}</svg>"
    )


def _text(x: float, y: float, text: str, weight: str) -> str:
    return f'<text x="{x}" y="{y}" font-weight="{weight}">{escape(text)}</text>'


def _rows(
    fork: Fork, path: tuple[bool, ...] = (), chance: float = 1.0, outcome: str = ""
) -> Iterator[_Row]:
    text = str(fork.attempt or ("done" if fork.done else "give up"))
    if fork.late:
        text += ", but likely late" if fork.done else ", out of time"
    if fork.attempt and not fork.succeeded:
        text += " ..."
    yield _Row(path, chance, f"{chance_text(chance)} {outcome}: {text}" if path else text)
    if fork.attempt and fork.succeeded and fork.failed:
        good, bad = ("yes", "no") if fork.attempt.robot is None else ("succeeds", "fails")
        yield from _rows(fork.succeeded, (*path, True), fork.attempt.chance, good)
        yield from _rows(fork.failed, (*path, False), 1 - fork.attempt.chance, bad)
