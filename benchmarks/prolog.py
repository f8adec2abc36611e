"""Prolog through crewlog, beside stock pyswip, on simulated hand-overs.

    python benchmarks/prolog.py [peers|alone]

crewlog is timed through its public methods, with the sandbox and the time limit on.
"""

import itertools
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import duration, median_seconds, table, timed

from crewlog import KnowledgeBase

FIRST = "passed(r0, p0, R, P)"
RANKED = "best(S, (passed(r0, p0, R, P), score(passed(r0, p0, R, P), S)))"


def simulated(count, robots, processes):
    """Distinct facts, of which the first hundred answer the ranked query."""
    rng = random.Random(0)
    facts = dict.fromkeys(("r0", "p0", f"r{n // 4}", f"p{n % 4}") for n in range(100))
    while len(facts) < count:
        giver, taker = f"r{rng.randrange(1, robots)}", f"r{rng.randrange(robots)}"
        facts[giver, f"p{rng.randrange(processes)}", taker, f"p{rng.randrange(processes)}"] = None
    return list(facts)


def stored(folder, facts):
    source, path = folder / f"{len(facts)}.pl", folder / f"{len(facts)}.db"
    lines = (f"passed({', '.join(fact)}).\n" for fact in facts)
    source.write_text(":- relation(passed(robot, process, robot, process)).\n" + "".join(lines))
    with KnowledgeBase(path) as kb:
        kb.learn(source, rank=8)
    return path


def stock_prolog():
    from pyswip import Prolog

    return Prolog


def load_stock(facts):
    for fact in facts:
        stock_prolog().assertz(f"passed({', '.join(fact)})")
    list(stock_prolog().query(FIRST, maxresult=1))


def clear_stock():
    list(stock_prolog().query("retractall(passed(_, _, _, _)), garbage_collect_clauses"))


def per_call(work, calls):
    return median_seconds(lambda: [work() for _ in range(calls)], repeats=9) / calls


def compared(name, ours, theirs, target):
    return name, duration(ours), duration(theirs), f"{theirs / ours:.1f}x", target


def bulk(path, facts):
    def load():
        with KnowledgeBase(path) as kb:
            kb.query("true")
            return timed(lambda: kb.query(FIRST, limit=1))[1]

    ours = sorted(load() for _ in range(3))[1]
    yield compared(
        "Load 100,000 facts and find one", ours, timed(lambda: load_stock(facts))[1], "10x"
    )

    goal = "passed(A, B, C, D)"
    with KnowledgeBase(path) as kb:
        ours = median_seconds(lambda: kb.query(goal), repeats=3)
        answers, theirs = timed(lambda: list(stock_prolog().query(goal)))
        assert sorted(map(str, answers)) == sorted(map(str, kb.query(goal)))
    yield compared("Fetch 100,000 answers", ours, theirs, "20x")
    clear_stock()


def small(kb, facts):
    prolog = stock_prolog()
    load_stock(facts)
    robots = itertools.cycle(f"r{n}" for n in range(25))

    goal = "passed(r0, p0, r3, P), !"
    assert kb.query(goal) == list(prolog.query(goal))
    theirs = per_call(lambda: list(prolog.query(goal)), 500)
    yield compared("One answer", per_call(lambda: kb.query(goal), 500), theirs, "1x")

    ours = per_call(lambda: kb.query("passed(r0, p0, R, P), !", R=next(robots)), 500)
    theirs = per_call(lambda: list(prolog.query(f"passed(r0, p0, {next(robots)}, P), !")), 500)
    yield compared("One answer, another robot each time", ours, theirs, "1x")

    goals = map(f"{goal}, {{}} > 0".format, itertools.count(1))
    ours = per_call(lambda: kb.query(next(goals)), 200)
    theirs = per_call(lambda: list(prolog.query(next(goals))), 200)
    yield compared("One answer, a goal never seen before", ours, theirs, "0.5x")

    # Stock pyswip's oracle is a look-up in a ready table, which costs it next to nothing.
    scores = {(a["R"], a["P"]): a["S"] for a in kb.query(RANKED)}

    def stock_score(robot, process, score):
        score.unify(scores[str(robot), str(process)])
        return True

    prolog.register_foreign(stock_score, arity=3)
    stock = "order_by([desc(S)], (passed(r0, p0, R, P), stock_score(R, P, S)))"
    assert [a["S"] for a in prolog.query(stock)] == [a["S"] for a in kb.query(RANKED)]
    theirs = per_call(lambda: list(prolog.query(stock)), 10)
    yield compared(
        "Rank 100 answers by score", per_call(lambda: kb.query(RANKED), 10), theirs, "2x"
    )

    def after_telling(text):
        kb.tell(text)
        return timed(lambda: kb.query(RANKED))[1]

    for name, text in [("state", "at(r1, place{})"), ("a report", "passed(r1, p1, r{}, p2)")]:
        ours = sorted(after_telling(text.format(n)) for n in range(21))[10]
        yield compared(f"The same, just after telling {name}", ours, theirs, "2x")
    clear_stock()


def with_ontology(folder, classes):
    """A KB of a tree of classes, each with a label, a comment and one member."""
    lines = ["@prefix : <urn:x#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."]
    lines += (
        f':C{n} rdfs:subClassOf :C{n // 3} ; rdfs:label "Class {n}" ; rdfs:comment "About {n}" . '
        f":i{n} a :C{n} ."
        for n in range(1, classes + 1)
    )
    (folder / "classes.ttl").write_text("\n".join(lines))
    with KnowledgeBase(folder / "classes.db") as kb:
        kb.learn(folder / "classes.ttl")
    return folder / "classes.db"


def alone(kb, folder):
    top = "score(passed(r1, P, R, Next), S)"
    numbers = itertools.count()

    def told_then_asked(text, goal):
        kb.tell(text.format(next(numbers)))
        return kb.query(goal, limit=10)

    for name, text, goal in [
        ("Tell state, then ask", "at(r2, place{})", "at(r2, Place)"),
        ("Tell a new robot's report, then ask", "Robot new{} completed docking", "process(R, P)"),
        ("Tell state, then the top 10 scores with 3 unbound", "at(r2, place{})", top),
    ]:
        yield name, duration(median_seconds(lambda t=text, g=goal: told_then_asked(t, g), 21))

    for name, path, goal in [
        ("1,000,000 distinct stored facts", stored(folder, simulated(1_000_000, 200, 30)), FIRST),
        ("an ontology of 20,000 triples", with_ontology(folder, 5000), "instance_of(i4000, C)"),
    ]:
        command = [Path(sys.executable).with_name("crewlog"), "query", path, goal]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        yield f"`crewlog query` on {name}, whole process", duration(median_seconds(run, 3))


def main():
    header, parts = (
        ["", "crewlog", "Peer", "Speed-up", "Target"],
        sys.argv[1:] or ["peers", "alone"],
    )
    with tempfile.TemporaryDirectory() as name:
        folder, few = Path(name), simulated(10_000, 50, 10)
        with KnowledgeBase(stored(folder, few)) as kb:
            if "peers" in parts:
                many = simulated(100_000, 100, 20)
                rows = itertools.chain(bulk(stored(folder, many), many), small(kb, few))
                table("Beside stock pyswip", header, rows)
            if "alone" in parts:
                table("On its own", ["", "Time"], alone(kb, folder))


if __name__ == "__main__":
    main()
