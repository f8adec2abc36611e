"""Draws episodes of the perimeter defence as SVG."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ...imitation.features import Floats
from .arena import BEHAVIOURS, CORNERS, FAR, NEAR, REACH, ZONE, Recording

_COLOURS = ("#0072b2", "#cc79a7", "#009e73", "#e69f00")
_INTRUDER = "#444444"
_SCALE = 130
"""Pixels to a metre."""
_WIDTH, _HEIGHT = _SCALE * (CORNERS[1] - CORNERS[0])
_MARGIN = 30


def draw(episodes: Mapping[str, Recording]) -> str:
    """A panel for each title, two to a row, with a legend above."""
    across, down = _WIDTH + _MARGIN, _HEIGHT + 2 * _MARGIN
    width, height = 2 * across + _MARGIN, (len(episodes) + 1) // 2 * down + 2 * _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height:g}" '
        'font-family="sans-serif" font-size="13"><title>Perimeter defence, simulated</title>',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    legend = zip((*BEHAVIOURS, "intruder"), (*_COLOURS, _INTRUDER), strict=True)
    for at, (name, colour) in enumerate(legend):
        x = _MARGIN + 170 * at
        lines.append(f'<rect x="{x}" y="20" width="12" height="12" fill="{colour}"/>')
        lines.append(f'<text x="{x + 18}" y="31">{name}</text>')
    for at, (title, episode) in enumerate(episodes.items()):
        x, y = _MARGIN + at % 2 * across, 2.5 * _MARGIN + at // 2 * down
        lines += [f'<g transform="translate({x:g} {y:g})">', f'<text y="-8">{title}</text>']
        lines += [*_arena(episode), *_timeline(episode), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _arena(episode: Recording) -> Iterator[str]:
    """The paths up to the moment when an intruder came closest to the zone."""
    closest = np.linalg.norm(episode.intruders, axis=-1).min(1).argmin()
    yield f'<svg width="{_WIDTH:g}" height="{_HEIGHT:g}" fill="none">'
    yield f'<rect width="{_WIDTH:g}" height="{_HEIGHT:g}" fill="#f7f7f7"/>'
    for radius in (FAR, NEAR, ZONE):
        yield _circle(np.zeros(2), radius, 'fill="#0072b2" fill-opacity="0.08"')
    for first, last, colour in _runs(episode):
        for path in episode.defenders[first : min(last, closest) + 1].swapaxes(0, 1):
            yield _line(path, colour)
    for path in episode.intruders[: closest + 1].swapaxes(0, 1):
        yield _line(path, _INTRUDER)
        yield _circle(path[-1], 0.055, f'fill="{_INTRUDER}"')
        yield _circle(path[-1], REACH, f'stroke="{_INTRUDER}" stroke-dasharray="3"')
    for defender in episode.defenders[closest]:
        yield _circle(defender, 0.055, f'fill="{_COLOURS[episode.behaviours[closest]]}"')
    yield "</svg>"


def _timeline(episode: Recording) -> Iterator[str]:
    tick = (_WIDTH - 40) / len(episode.behaviours)
    for first, last, colour in _runs(episode):
        yield (
            f'<rect x="{first * tick:.1f}" y="{_HEIGHT + 6:g}" width="{(last - first) * tick:.1f}" '
            f'height="12" fill="{colour}"/>'
        )
    yield f'<text x="{_WIDTH - 34:g}" y="{_HEIGHT + 17:g}">{episode.times[-1]:.0f} s</text>'


def _runs(episode: Recording) -> Iterator[tuple[int, int, str]]:
    starts = np.flatnonzero(np.diff(episode.behaviours, prepend=-1)).tolist()
    for first, last in zip(starts, [*starts[1:], len(episode.behaviours)], strict=True):
        yield first, last, _COLOURS[episode.behaviours[first]]


def _pixels(points: Floats) -> Floats:
    pixels: Floats = (points - [CORNERS[0, 0], CORNERS[1, 1]]) * [_SCALE, -_SCALE]
    return pixels


def _circle(centre: Floats, radius: float, style: str) -> str:
    x, y = _pixels(centre)
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius * _SCALE:.1f}" {style}/>'


def _line(path: Floats, colour: str) -> str:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in _pixels(path))
    return f'<polyline points="{points}" stroke="{colour}" stroke-width="1.5"/>'
