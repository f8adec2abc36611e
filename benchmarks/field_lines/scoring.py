"""Compares what is read from a labelled line with its label.

A line is `TEXT => LABEL; LABEL`, with no label if it reports nothing that a robot did or met. A
label is a robot, then `+`, `-` or `?` and a process that succeeded, failed or has no known outcome,
or `!` and an event; `!` alone is any event. `t=`, `p=` and `c=` give words of an execution's
target, place and cause.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

from crewlog.grammar.classes import VERB_OF_NOUN
from crewlog.grammar.words import process_key
from crewlog.readers.reports.lines import read_reports
from crewlog.spellings import name_key

KEYS = {"t": "target", "p": "place", "c": "cause"}
SIGNS = {-1: "-", 0: "+", 1: "+", 2: "?"}  # The paper's "Robot r1 docked" marks no outcome.


def labelled(name: str) -> Iterator[tuple[str, list[dict]]]:
    for line in Path(__file__).with_name(f"{name}.txt").read_text().splitlines():
        if not line.startswith("#"):
            text, _, labels = line.partition(" =>")
            yield text, [_label(*label.split()) for label in labels.split(";") if label]


def _label(robot: str, what: str, *context: str) -> dict:
    pairs = {KEYS[pair[0]]: pair[2:] for pair in context}
    return {"robot": robot, "sign": what[0], "what": what[1:], **pairs}


def read(text: str, keys: Collection[str]) -> list[dict]:
    """What a line gives when it is read alone, into a KB that knows no robot and no process."""
    reports = read_reports([text], "")
    executions = reports.executions
    context = {k: c.values() for k, c in executions.context.items() if k in keys}
    found = [
        {
            "robot": executions.robots[row["robot"]],
            "sign": SIGNS[row["outcome"]],
            "what": executions.processes[row["process"]],
            **{key: values[at] for key, values in context.items() if values[at]},
        }
        for at, row in enumerate(executions.rows)
    ]
    if "happened_to" in reports.evidence.atoms:
        events = reports.evidence.spelled("happened_to")
        found += [{"robot": robot, "sign": "!", "what": event} for robot, event in events]
    return found


def _agrees(found: dict, label: dict) -> bool:
    """Whether all that was found is in the label. A verb's particle is not compared."""
    names = (VERB_OF_NOUN.get(one["what"], one["what"]) for one in (found, label))
    verbs = {process_key(name).split("_")[0] for name in names}
    return (
        (found["robot"], found["sign"]) == (label["robot"], label["sign"])
        and (label["what"] in ("", found["what"]) if label["sign"] == "!" else len(verbs) == 1)
        and all(
            key in label and name_key(label[key]) in name_key(found[key])
            for key in KEYS.values()
            if key in found
        )
    )


def verdict(text: str, labels: list[dict], keys: Collection[str]) -> str:
    """`right`; `misread` if anything found is not in the labels; or else `skipped` or `partly`.

    `keys` are those of the context that is labelled.
    """
    found, unmatched, is_whole = read(text, keys), list(labels), True
    for one in found:
        label = next((label for label in unmatched if _agrees(one, label)), None)
        if label is None:
            return "misread"
        unmatched.remove(label)
        is_whole &= label.keys() == one.keys()
    if is_whole and not unmatched:
        return "right"
    return "partly" if found else "skipped"
