"""Reading statements: how fast, beside lark parsing each one, and how well on labelled lines.

Run it with `speed` or `accuracy` for that part alone.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable

from field_lines.scoring import KEYS, labelled, verdict
from harness import duration, median_seconds, table

from crewlog.grammar import parsing
from crewlog.grammar.vocabulary import Vocabulary
from crewlog.readers.reports.lines import read_reports

VERBS = [
    ("grasped", "grasping"),
    ("picked up", "picking up"),
    ("mapped", "mapping"),
    ("inspected", "inspecting"),
    ("sent", "sending"),
    ("flew", "flying"),
    ("teleoperated", "teleoperating"),
]
NOUNS = ["object", "area", "door", "valve", "building", "map", "light"]
RELATIONS = ["inside", "on", "on top of", "in front of", "along", "in", "behind"]
STIMULI = ["smoke", "low battery", "wifi connection lost"]
OPERATORS = ["before", "after", "during", "equal", "meets", "overlaps"]


def simulated(count: int) -> list[str]:
    """Statements of every kind, in which no object is named twice."""
    rng = random.Random(0)
    identifiers = iter(range(10**9))

    def robot() -> str:
        return f"robot r{rng.randrange(50)}"

    def thing() -> str:
        return f"{rng.choice(NOUNS)} o{next(identifiers)}"

    def target() -> str:
        template = rng.choice(
            ["", "T", "T", "T of T", "T P T", "T P T P T", "from T to T", "to T", "T to R", "R P T"]
        )
        fill = {"T": thing, "R": robot, "P": lambda: rng.choice(RELATIONS)}
        return " ".join(fill[word]() if word in fill else word for word in template.split())

    def doing() -> str:
        return f"{rng.choice(VERBS)[1]} {target()}"

    def execution() -> str:
        if rng.random() < 0.4:
            return f"{robot()} {rng.choice(['completed', 'failed'])} {doing()}"
        return f"{robot()} {rng.choice(VERBS)[0]} {target()}"

    def statement() -> str:
        kind = rng.random()
        if kind < 0.05:
            return f"{robot()} switched from {doing()} to {doing()} due to {rng.choice(STIMULI)}"
        if kind < 0.1:
            return f"{robot()} inhibited {rng.choice(STIMULI)} while {doing()}"
        text = execution()
        while rng.random() < 0.2 and len(text) < 400:
            text += f" {rng.choice(OPERATORS)} {execution()}"
        return text

    return [f"{statement().capitalize().strip()}.\n" for _ in range(count)]


def stamped(lines: list[str]) -> list[str]:
    return [time.strftime("%Y-%m-%d %H:%M:%S ", time.gmtime(n)) + s for n, s in enumerate(lines)]


def cpu_seconds(work: Callable[[], object]) -> float:
    parsing._parse_formal.cache_clear()
    parsing.everyday_tree.cache_clear()
    started = time.process_time()
    work()
    return time.process_time() - started


def uncached(shape: str) -> object:
    parsing._parse_formal.cache_clear()
    return parsing.formal_tree(shape)


def accuracy():
    for name in ("development", "kept_aside", "second_development", "second_kept_aside"):
        lines = list(labelled(name))
        keys = ["cause"] if name.startswith("second") else KEYS.values()
        for kind, is_report in (("reports", True), ("other lines", False)):
            verdicts = Counter(verdict(*line, keys) for line in lines if bool(line[1]) == is_report)
            counts = [verdicts[v] for v in ("right", "partly", "skipped", "misread")]
            cells = [f"{count} ({count / verdicts.total():.1%})" for count in counts]
            yield f"{name.replace('_', ' ')}, {kind}", verdicts.total(), *cells


def speed():
    lines = simulated(1_000_000)
    one = median_seconds(lambda: read_reports(lines[:1], "told"), repeats=101)
    yield "crewlog, one statement", "1", duration(one), duration(one)
    vocabulary = Vocabulary()
    field = [text for text, labels in labelled("development") if labels]
    for name, some, work in [
        ("crewlog", lines[:100_000], lambda some: read_reports(some, "", strict=True)),
        ("crewlog", lines, lambda some: read_reports(some, "", strict=True)),
        (
            "crewlog, with timestamps",
            stamped(lines),
            lambda some: read_reports(some, "", strict=True),
        ),
        (
            "lark LALR on each statement, trees only",
            lines[:20_000],
            lambda some: [uncached(vocabulary.read(line.strip())[1]) for line in some],
        ),
        ("crewlog, everyday English, each line new", field, lambda some: read_reports(some, "")),
        ("crewlog, those lines repeated", field * 500, lambda some: read_reports(some, "")),
    ]:
        seconds = cpu_seconds(lambda work=work, some=some: work(some))
        yield name, f"{len(some):,}", duration(seconds), duration(seconds / len(some))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["accuracy", "speed"]
    if "accuracy" in parts:
        headings = ["Lines", "Count", "Right", "Partly read", "Skipped", "Misread"]
        table("Reading field logs", headings, accuracy())
    if "speed" in parts:
        table("Reading statements", ["Reader", "Statements", "CPU time", "Each"], speed())
