"""Who takes over next: `handover(R1, P1, ?, P2)` on real logs, learned from the first 80% by time.

    python benchmarks/handover.py [test] [newcomers] [validation]

The hand-overs and the back-off baseline are counted here from the executions, with none of the
oracle's code. The baseline's MRR is printed in brackets. `validation` stays within the first 80%.
"""

import sys
from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from harness import DATA, table

from crewlog import KnowledgeBase

LOGS = {
    "Production": ("Production.csv", {"leave_out": ["Activity=Start", "Activity=End"]}),
    "receipt": ("receipt.csv", {}),
    "BPIC 2012": ("bpic2012.xes.gz", {}),
}
HEADER = ["Log", "Later hand-overs", "Never seen", "All", "Never seen, against all robots"]
HEADER += ["Never seen, against the untried"]


class Handover(NamedTuple):
    atom: tuple[str, str, str, str]
    time: float
    """When the second execution began."""
    case: str


@cache
def read(log):
    """The executions, oldest first, and the hand-overs between them."""
    file, options = LOGS[log]
    with KnowledgeBase(auto_refit=False) as kb:
        kb.learn(DATA / "logs" / file, **options)
        fields = "robot", "process", "start", "end", "case"
        executions = [{field: one.get(field) for field in fields} for one in kb.executions()]
    for one in executions:
        one["start"] = one["start"] or one["end"]
    cases = defaultdict(list)
    for one in sorted(executions, key=lambda one: (one["start"], one["end"] or one["start"])):
        cases[one["case"]].append(one)
    return executions, [
        Handover((a["robot"], a["process"], b["robot"], b["process"]), b["start"], case)
        for case, of_case in cases.items()
        for a, b in pairwise(of_case)
    ]


def back_off(earlier, robots):
    """Counts given (R1, P1, P2), with ties broken by (R1, P2) and then by P2."""
    counts = defaultdict(Counter)
    for (r1, p1, r2, p2), n in earlier.items():
        for given in ((r1, p1, p2), (r1, p2), (p2,)):
            counts[given][r2] += n

    @cache
    def scores(r1, p1, p2):
        return {r: (counts[r1, p1, p2][r], counts[r1, p2][r], counts[(p2,)][r]) for r in robots}

    return scores


def reciprocal_ranks(scores, atom, earlier):
    """Against all robots; and for a new atom, that again and against the untried alone."""
    r1, p1, r2, p2 = atom
    ahead = {r: (s > scores[r2]) + (s == scores[r2]) / 2 for r, s in scores.items() if r != r2}
    of_all = 1 / (1 + sum(ahead.values()))
    if atom in earlier:
        return of_all, np.nan, np.nan
    return of_all, of_all, 1 / (1 + sum(ahead[r] for r in ahead if (r1, p1, r, p2) not in earlier))


@cache
def judged(log, first, last, newcomers=False):
    """Shape (hand-overs, 3, 3): the reciprocal ranks by each way of ranking.

    Those are back-off counts, the oracle, and the oracle given the time and the case.
    """
    executions, handovers = read(log)
    cut, end = np.quantile([handover.time for handover in handovers], [first, last])
    earlier = Counter(handover.atom for handover in handovers if handover.time < cut)
    named = executions if newcomers else [one for one in executions if one["start"] < cut]
    robots, processes = ({one[sort] for one in named} for sort in ("robot", "process"))
    with KnowledgeBase() as kb:
        kb.learn([one for one in executions if one["start"] < cut])
        if newcomers:  # These facts give their names, and nothing else.
            pairs = {(one["robot"], one["process"]) for one in executions}
            kb.tell("\n".join(f"target({r!r}, {p!r}, roster)." for r, p in sorted(pairs)))
        baseline, found = back_off(earlier, robots), []
        oracle = cache(lambda r1, p1, p2: dict(kb.fiber("handover", r1, p1, None, p2)))
        for atom, time, case in handovers:
            r1, p1, r2, p2 = atom
            if cut <= time <= end and {r1, r2} <= robots and {p1, p2} <= processes:
                given = dict(kb.fiber("handover", r1, p1, None, p2, time=time, case=case))
                rankings = baseline(r1, p1, p2), oracle(r1, p1, p2), given
                found.append([reciprocal_ranks(scores, atom, earlier) for scores in rankings])
    return np.array(found)


def tables(title, logs, periods, newcomers=False):
    def rows(way):
        for log in logs:
            found = np.vstack([judged(log, *period, newcomers) for period in periods])
            means, new = np.nanmean(found, axis=0), np.count_nonzero(~np.isnan(found[:, 0, 1]))
            pairs = (f"{a:.3f} ({b:.3f})" for a, b in zip(means[way], means[0], strict=True))
            yield log, f"{len(found):,}", f"{new:,}", *pairs

    table(title, HEADER, rows(1))
    table(f"{title}, given the time and the case", HEADER, rows(2))


PARTS = {
    "test": lambda: tables("The last fifth", LOGS, [(0.8, 1)]),
    "newcomers": lambda: tables("With newcomers named", ["BPIC 2012"], [(0.8, 1)], newcomers=True),
    "validation": lambda: tables(
        "Three earlier periods", list(LOGS)[:2], [(0.35, 0.5), (0.5, 0.65), (0.65, 0.8)]
    ),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
