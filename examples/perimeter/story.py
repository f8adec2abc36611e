"""Watch an expert defend a perimeter, learn its policy from positions alone, and take over."""

from __future__ import annotations

import csv
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ... import KnowledgeBase
from ...extras import require
from .arena import BEHAVIOURS, DEFENDERS, Recording, always, expert, imitator, simulate
from .picture import draw

NOISE = 0.01
EPISODES, ATTACKS = 40, 200


def write_trajectories(path: Path, episodes: Sequence[Recording], noise: float, seed: int) -> None:
    """What an onlooker records: the defenders with noise, the intruders exactly, no behaviours."""
    rng = np.random.default_rng(seed)
    agents = [(f"defender{n + 1}", "robot") for n in range(DEFENDERS)]
    agents += [("intruder1", "environment"), ("intruder2", "environment")]
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["episode", "time", "robot", "role", "x", "y"])
        for number, episode in enumerate(episodes, 1):
            seen = rng.normal(episode.defenders, noise)
            frames = np.concatenate([seen, episode.intruders], 1).round(4).tolist()
            for time, frame in zip(episode.times.round(3).tolist(), frames, strict=True):
                rows = zip(agents, frame, strict=True)
                writer.writerows([number, time, *agent, *point] for agent, point in rows)


def play(path: Path | None, say: Callable[[str], None]) -> None:
    """Tell the story. A KB that is kept gets the positions and the picture beside it."""
    require("learn")
    say(f"A simulated expert with five robots guards a zone against {EPISODES} attacks.")
    say(f"We see only positions, with {NOISE * 100:g} cm of noise.\n")
    episodes = simulate(expert, EPISODES // 2, 2, seed=0, record=True).episodes
    with TemporaryDirectory() as scratch, KnowledgeBase(path) as kb:
        positions = _unused((path.parent if path else Path(scratch)) / "perimeter.csv")
        write_trajectories(positions, episodes, NOISE, seed=0)
        say(f"{kb.observe(positions)}\n")

        goal = "count(meet(defender1, cyclic_pursuit, defender1, Next), Times)"
        say(f"What does the team do after cyclic pursuit?\n?- {goal}.")
        for answer in kb.query(goal):
            say(f"Next = {answer['Next']}, Times = {answer['Times']}")

        say(f"\n{kb.imitate(name='defend')}\n")
        say("Both intruders are 0.8 m from the centre. The policy chooses")
        say(f"{kb.decide('defend', [0.7, 0.4, 0.7, -0.4])}\n")
        learned = imitator(kb.policy("defend"))

    say(f"Breaches in {ATTACKS} new attacks:")
    defences = {"expert": expert, "imitator": learned}
    defences |= {f"always {behaviour}": always(behaviour) for behaviour in BEHAVIOURS}
    for name, defence in defences.items():
        say(f"  {name:<24}{simulate(defence, ATTACKS // 2, 2, seed=1).breached.mean():6.1%}")

    panels = {}
    for name in ("expert", "imitator"):
        attacks = simulate(defences[name], 8, 1, seed=2, record=True)
        panels[f"The {name} against one intruder"] = attacks.episodes[attacks.duo.argmin()]
        panels[f"The {name} against both"] = attacks.episodes[attacks.duo.argmax()]
    picture = _unused((path.parent if path else Path()) / "perimeter.svg")
    picture.write_text(draw(panels), encoding="utf-8")
    say(f"\nThe picture is in {picture}")


def _unused(path: Path) -> Path:
    """The path, numbered if need be so that no file is overwritten."""
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in names if not name.exists())
