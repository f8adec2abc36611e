"""`prob` beside ProbLog on generated programs, and `attempt` on real outcomes.

    python benchmarks/probability.py [fresh|again|agreement|jobs]

It needs `pip install problog pysdd`. A fresh program is timed from its text to its answers. For
crewlog that includes a new KB in memory and reading the file, with the sandbox on.
"""

import csv
import itertools
import os
import random
import signal
import statistics
from collections import Counter, defaultdict
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import DATA, chosen, duration, median_seconds, spread, table, timed

from crewlog import KnowledgeBase, QueryError
from crewlog.prolog.terms import fact_text, quote, shown

BACK_ENDS = ("sdd", "sddx", "ddnnf")
PATIENCE = 6


def grid(size, steps=((1, 0), (0, 1), (1, 1))):
    cells = list(itertools.product(range(size), repeat=2))
    links = [(x, y, x + a, y + b) for x, y in cells for a, b in steps if (x + a, y + b) in cells]
    lines = [f"0.5::link(n{x}_{y}, n{a}_{b})." for x, y, a, b in links]
    lines += ["path(X, Y) :- link(X, Y).", "path(X, Y) :- link(X, Z), path(Z, Y)."]
    return [*lines, f"query(path(n0_0, n{size - 1}_{size - 1}))."]


def two_way_grid(size):
    *links, _, _, query = grid(size, steps=((1, 0), (0, 1)))
    rules = ["way(X, Y) :- link(X, Y).", "way(X, Y) :- link(Y, X).", "path(X, X)."]
    return [*links, *rules, "path(X, Y) :- way(X, Z), path(Z, Y).", query]


def stages(count):
    lines = [f"0.95::resource({r})." for r in range(3)]
    lines += [f"0.{9 - r}::works({s}, {r})." for s in range(count) for r in range(3)]
    lines += ["stage(S) :- works(S, R), resource(R).", f"done({count})."]
    return [*lines, f"done(S) :- S < {count}, stage(S), T is S + 1, done(T).", "query(done(0))."]


def markov_chain(steps):
    return [
        "0.5::weather(sun, 0); 0.5::weather(rain, 0).",
        "0.6::weather(sun, T); 0.4::weather(rain, T) :- T > 0, S is T - 1, weather(sun, S).",
        "0.2::weather(sun, T); 0.8::weather(rain, T) :- T > 0, S is T - 1, weather(rain, S).",
        f"query(weather(sun, {steps})).",
    ]


def hidden_markov_chain(steps):
    rng = random.Random(0)
    seen = [f"evidence(wet({t}), {rng.choice(['true', 'false'])})." for t in range(steps)]
    rules = ["0.9::wet(T) :- weather(rain, T).", "0.2::wet(T) :- weather(sun, T)."]
    return [*markov_chain(steps), *rules, *seen]


def smokers(people):
    rng = random.Random(0)
    pairs = {(p, rng.randrange(p)) for p in range(1, people) for _ in range(2)}
    return [
        *(f"person({p})." for p in range(people)),
        *(f"friend({a}, {b}). friend({b}, {a})." for a, b in sorted(pairs)),
        "0.3::smokes(X) :- person(X).",
        "0.2::smokes(X) :- friend(X, Y), smokes(Y).",
        "0.4::asthma(X) :- smokes(X).",
        "evidence(asthma(1), true). query(smokes(X)) :- person(X).",
    ]


def bayesian_network(nodes):
    """Each node has up to three parents among the eight before it, and a full table."""
    rng, lines = random.Random(0), []
    for node in range(nodes):
        parents = rng.sample(range(max(node - 8, 0), node), min(node, rng.randint(1, 3)))
        for signs in itertools.product(["", "\\+ "], repeat=len(parents)):
            body = ", ".join(f"{sign}v{p}" for sign, p in zip(signs, parents, strict=True))
            lines.append(f"{rng.randint(5, 95) / 100}::v{node} :- {body or 'true'}.")
    lines += [f"evidence(v{node}, true)." for node in range(nodes - 3, nodes)]
    return [*lines, *(f"query(v{node})." for node in range(0, nodes, 10))]


def alarm():
    return [
        "0.1::burglary. 0.2::earthquake. person(john). person(mary).",
        "0.9::alarm :- burglary. 0.3::alarm :- earthquake. 0.7::calls(X) :- alarm, person(X).",
        "evidence(calls(john), true). query(burglary). query(earthquake).",
    ]


@cache
def folder():
    return TemporaryDirectory()


@cache
def saved(text):
    path = Path(folder().name, f"{abs(hash(text))}.pl")
    path.write_text(text)
    return path


def by_crewlog(text):
    with KnowledgeBase() as kb:
        kb.learn(saved(text))
        return {shown(a["query"]).replace(" ", ""): a["probability"] for a in kb.prob()}


def by_problog(text, back_end):
    from problog import get_evaluatable
    from problog.program import PrologString

    found = get_evaluatable(back_end).create_from(PrologString(text)).evaluate()
    return {str(query): probability for query, probability in found.items()}


def time_problog(text, back_end, pipe):
    os.setsid()
    by_problog("\n".join(alarm()), back_end)
    pipe.send("warm")
    answers, seconds = timed(lambda: by_problog(text, back_end))
    pipe.send((seconds, answers))
    if seconds < 0.2:
        pipe.send((median_seconds(lambda: by_problog(text, back_end), 3), answers))


def best_of_problog(text):
    """The seconds, name and answers of its fastest back end. Each runs in a process of its own."""
    context, best = get_context("spawn"), (PATIENCE, "none in time", None)
    for back_end in BACK_ENDS:
        ours, theirs = context.Pipe()
        process = context.Process(target=time_problog, args=(text, back_end, theirs))
        process.start()
        ours.recv()
        if ours.poll(min(1.5 * best[0] + 0.1, PATIENCE)):
            seconds, answers = ours.recv()
            best = min(best, (ours.recv()[0] if seconds < 0.2 else seconds, back_end, answers))
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return best


def compared(title, programs):
    """Prints a table, and gives its speed-ups."""
    ratios = []

    def rows():
        for name, lines in programs.items():
            text = "\n".join(lines)
            ours = median_seconds(lambda text=text: by_crewlog(text), 3)
            theirs, back_end, expected = best_of_problog(text)
            answers = by_crewlog(text)
            assert all(abs(answers[query] - p) < 1e-9 for query, p in (expected or {}).items())
            ratios.append(theirs / ours)
            over = "" if expected else "over "
            speed_up = f"{over}{ratios[-1]:.1f}x"
            yield name, duration(ours), over + duration(theirs), back_end, speed_up
        yield "Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.1f}x"

    table(title, ["Program", "crewlog", "ProbLog", "Its back end", "Speed-up"], rows())
    return ratios


PATHS = {
    "Across a 5 by 5 grid": grid(5),
    "Across a 6 by 6 grid": grid(6),
    "Across a 4 by 4 grid of two-way links": two_way_grid(4),
    "100 stages with three fallbacks on shared resources": stages(100),
    "A Markov chain of 400 steps": markov_chain(400),
}
NETWORKS = {
    "A burglar alarm, in 10 clauses": alarm(),
    "A hidden Markov chain with 50 observations": hidden_markov_chain(50),
    "A Bayesian network of 30 nodes": bayesian_network(30),
    "8 smokers who influence their friends": smokers(8),
    "12 smokers": smokers(12),
    "A Bayesian network of 60 nodes": bayesian_network(60),
}


def fresh():
    ratios = compared("Fresh programs: paths and chains", PATHS)
    ratios += compared("Fresh programs: networks with evidence", NETWORKS)
    print(f"\nThe geometric mean of all {len(ratios)} is {statistics.geometric_mean(ratios):.1f}.")


def fleet(robots, processes):
    rng = random.Random(0)
    kb = KnowledgeBase(auto_refit=False)
    work = itertools.product(range(robots), range(processes), range(12))
    kb.learn(
        {"robot": f"r{r}", "process": f"p{p}", "outcome": "ok" if rng.random() < 0.9 else "failed"}
        for r, p, _ in work
    )
    kb.learn()
    return kb


def mission(steps):
    """Each step has a robot of its own, and another to fall back on."""
    rules = [
        f"step{n} :- attempt(r{n % 5}, p{n % 20}, [try={n}]) ; attempt(r5, p{n % 20}, [try={n}])."
        for n in range(steps)
    ]
    return "\n".join([*rules, f"mission :- {', '.join(f'step{n}' for n in range(steps))}."])


def again():
    def rows():
        for steps in (20, 200):
            with fleet(6, 20) as kb:
                kb.tell(mission(steps))
                kb.prob("mission")
                times = []
                for n in range(41):
                    kb.record("r0", "p0", n % 5 > 0)
                    times.append(timed(lambda kb=kb: kb.prob("mission"))[1])
                yield steps, duration(statistics.median(times))

    table("A mission, asked again after each record", ["Steps", "Time"], rows())


def random_program(rng):
    """Recursion through cycles, negation of lower predicates, disjunctions and evidence."""
    names, constants = ["e", "p", "q", "r"], ["a", "b", "c"]
    lines = [f"d({c})." for c in constants]
    lines += [
        f"0.{rng.randint(1, 9)}::e({', '.join(rng.choices(constants, k=2))})." for _ in "1234"
    ]
    for level, name in enumerate(names[1:], 1):
        for first in (True, False):
            body = [f"{rng.choice(names[: level + (not first)])}(X, {rng.choice('YZ')})", "d(Y)"]
            if rng.random() < 0.5:
                body.append(f"{rng.choice(names[: level + (not first)])}(Z, Y)")
            if rng.random() < 0.4:
                body.append(f"\\+ {rng.choice(names[:level])}(Y, {rng.choice('X_')})")
            head = f"{name}(X, Y)"
            head = rng.choice([head, f"0.6::{head}", f"0.3::{head}; 0.5::{name}(Y, X)"])
            lines.append(f"{head} :- {', '.join(body)}.")
    lines.append(f"evidence({rng.choice(names)}(a, b), {rng.choice(['true', 'false', 'false'])}).")
    return "\n".join([*lines, *(f"query({name}({c}, b))." for name in names for c in constants)])


def out_of_time(*_):
    raise TimeoutError


def agreement():
    from problog.errors import InconsistentEvidenceError

    signal.signal(signal.SIGVTALRM, out_of_time)
    verdicts, worst = Counter({"Differ": 0}), 0
    for seed in range(200):
        text = random_program(random.Random(seed))
        try:
            ours = by_crewlog(text)
        except QueryError as error:
            ours = None if "cannot be true" in str(error) else {}
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.5, 5)
            theirs = by_problog(text, "sdd")
        except InconsistentEvidenceError:
            theirs = None
        except Exception as error:
            verdicts[f"ProbLog raises {type(error).__name__}"] += 1
            continue
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if ours is theirs is None:
            verdicts["Both find the evidence impossible"] += 1
        elif ours and theirs and (gap := max(abs(ours[q] - p) for q, p in theirs.items())) < 1e-9:
            verdicts["Same"] += 1
            worst = max(worst, gap)
        else:
            verdicts["Differ"] += 1
            print(f"seed {seed} differs", flush=True)
    table("Random programs", [*verdicts, "Largest gap"], [[*verdicts.values(), f"{worst:.0e}"]])


def three_failures(by_job, held_out):
    """For each three solvers of a held-out job: whether all failed, and two forecasts of it."""
    with KnowledgeBase() as kb:
        kb.learn(
            {"case": "/".join(job), **{key: row[key] for key in ("robot", "process", "outcome")}}
            for job, rows in by_job.items()
            if job[0] not in held_out
            for row in rows
        )
        # Nobody is eligible for a map that only held-out problems have, until `can/2` says so.
        pairs = {(row["robot"], row["process"]) for rows in by_job.values() for row in rows}
        kb.tell(" ".join(fact_text("can", pair) for pair in sorted(pairs)))

        @cache
        def all_fail(process, robots, context):
            goal = ", ".join(f"\\+ attempt({quote(robot)}, P, {context})" for robot in robots)
            return kb.prob(goal, P=process)[0]["probability"]

        found = []
        for rows in (rows for job, rows in by_job.items() if job[0] in held_out):
            for three in itertools.combinations(sorted(rows, key=lambda row: row["robot"]), 3):
                work = three[0]["process"], tuple(row["robot"] for row in three)
                truth = all(row["outcome"] == "0" for row in three)
                found.append((truth, all_fail(*work, "[case=new]"), all_fail(*work, "[]")))
        return found


def jobs():
    """A job is one problem with one number of agents. Each third of the problems is held out."""
    by_job = defaultdict(list)
    with (DATA / "outcomes" / "mapf.csv").open() as file:
        for row in csv.DictReader(file):
            by_job[row["case"], row["NumOfAgents"]].append(row)
    problems = sorted({problem for problem, _ in by_job})
    random.Random(0).shuffle(problems)
    held_out = [set(problems[n::3]) for n in range(3)]
    folds = dict(enumerate(spread(partial(three_failures, by_job), held_out), 1))
    folds["All"] = list(itertools.chain(*folds.values()))
    rows = (
        [name, f"{len(found):,}", *(f"{statistics.fmean(c):.3f}" for c in zip(*found, strict=True))]
        for name, found in folds.items()
    )
    header = ["Fold", "Threes", "True", "With one `case`", "With none"]
    table("Three solvers all fail on a held-out job", header, rows)


if __name__ == "__main__":
    for part in chosen(fresh, again, agreement, jobs):
        part()
