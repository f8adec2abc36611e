"""How good and how quick the choice of robots is.

python benchmarks/allocation.py [teams] [more_teams] [eligibility] [production] [speed]
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import DATA, chosen, duration, interval, median_seconds, spread, table, timed
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from crewlog import KnowledgeBase
from crewlog.chances.fit import fit_outcomes
from crewlog.chances.model import Predictor
from crewlog.chances.repertoire import able_to_do, ruled_out

REFERENCE = {"robots": 40, "processes": 30, "types": 5, "attempts": 2500, "untried": 0.5}
TEAMS = {
    "Reference": ({}, 100),
    "Small: 15 robots, 10 processes, 3 types": (
        {"robots": 15, "processes": 10, "types": 3, "attempts": 320},
        60,
    ),
    "Large: 120 robots, 60 processes": ({"robots": 120, "processes": 60, "attempts": 15000}, 10),
    "2 types": ({"types": 2}, 20),
    "10 types": ({"types": 10}, 20),
    "800 attempts": ({"attempts": 800}, 20),
    "10,000 attempts": ({"attempts": 10000}, 20),
    "80% untried": ({"untried": 0.8}, 20),
    "Loose types": ({"scatter": 0.5}, 20),
    "Processes in 5 kinds, and a few pairs get most attempts": (
        {"structure": "blocks", "skew": 1.0, "untried": 0.3},
        40,
    ),
    "No types, rank 3": ({"structure": "factors"}, 20),
    "No types, additive": ({"structure": "additive"}, 20),
    "No structure": ({"structure": "none"}, 100),
    "No structure, 1,000 robots, 100 processes": (
        {"structure": "none", "robots": 1000, "processes": 100, "attempts": 100_000},
        20,
    ),
}


def simulate(
    seed, robots, processes, types, attempts, untried, scatter=0.1, structure="types", skew=0
):
    """A team's true rates, each robot's hidden type, and its wins and losses."""
    rng = np.random.default_rng(seed)
    kinds, shape = rng.integers(types, size=robots), (robots, processes)
    log_odds = {
        "types": rng.normal(0, 1.5, (types, processes))[kinds] + rng.normal(0, scatter, shape),
        "factors": rng.normal(0, 0.93, (robots, 3)) @ rng.normal(0, 0.93, (3, processes)),
        "additive": rng.normal(size=(robots, 1)) + rng.normal(size=processes),
        "none": rng.normal(0, 1.5, shape),
    }
    if structure == "blocks":
        blocks = rng.normal(0, 1.5, (types, 5))[kinds][:, rng.integers(5, size=processes)]
        log_odds["blocks"] = blocks + rng.normal(0, scatter, shape)
    rates = expit(0.45 + log_odds[structure])
    tried = rng.random(shape) >= untried
    if skew:
        tried = tried * rng.lognormal(0, skew, shape)
    trials = rng.multinomial(attempts, (tried / tried.sum()).ravel()).reshape(shape)
    wins = rng.binomial(trials, rates)
    return rates, kinds, wins, trials - wins


def true_success(rates, scores):
    """Of the best assignment by these scores, averaged over ways to break ties."""
    jitters = np.random.default_rng(0).uniform(0, 1e-9, (10, *rates.shape))
    return np.mean([rates[linear_sum_assignment(scores + j, True)].mean() for j in jitters])


def never_done(executions):
    return ruled_out(executions, able_to_do(executions))


def judge_team(seed, settings):
    rates, kinds, wins, losses = simulate(seed, **settings)
    trials, same = wins + losses, kinds[:, None] == kinds
    estimate = Predictor(fit_outcomes(wins, losses)).estimate(wins, losses)
    told = (100 * (same @ wins + 1) / (same @ trials + 2) + wins) / (100 + trials)
    able = able_to_do(trials)
    ours = np.where(ruled_out(trials, able), -100, estimate.mean * able)  # As who scores.
    rules = trials, (wins + 1) / (trials + 2), ours, told, rates
    low, high = estimate.interval()
    return *(true_success(rates, rule) for rule in rules), np.mean((low < rates) & (rates < high))


def teams(names=slice(7)):
    def rows():
        for name, (changes, seeds) in list(TEAMS.items())[names]:
            runs = np.array(spread(judge_team, range(seeds), [REFERENCE | changes] * seeds))
            frequency, smoothed, ours, told, best, covered = runs.T
            usual = (best - smoothed).mean()
            ratio = (best - ours).mean() / usual
            # The delta method: a ratio of means varies as these do.
            ratios = ratio + ((best - ours) - ratio * (best - smoothed)) / usual
            floor = "-" if "structure" in changes else f"{(best - told).mean() / usual:.2f}"
            means = (f"{rule.mean():.3f}" for rule in (frequency, smoothed, ours, best))
            yield name, seeds, *means, interval(ratios, 2), floor, f"{covered.mean():.0%}"

    header = ["Team", "Seeds", "Frequency rule", "Smoothed rates", "crewlog", "Optimum"]
    header += ["Shortfall ratio", "If told the types", "90% interval covers"]
    table("True success of the assignment, simulated teams", header, rows())


def more_teams():
    teams(slice(7, None))


def eligibility():
    def shares(seed, robots, processes, kinds, untried):
        rng = np.random.default_rng(seed)
        able = rng.random((kinds, processes)) < (0.5 if kinds > 1 else 1)
        able = able[np.arange(robots) % kinds]
        executions = able * rng.poisson(5, able.shape) * (rng.random(able.shape) >= untried)
        barred, known = never_done(executions), executions.any(0)
        groups = ~able & known, able & known & (executions == 0)
        return [(barred[group].sum(), group.sum()) for group in groups]

    def row(*team):
        counts = np.sum([shares(seed, *team) for seed in range(20)], 0)
        return *team[:3], f"{team[3]:.0%}", *(f"{n / of:.0%}" if of else "-" for n, of in counts)

    cases = [(40, 30, 1, 0.5), (40, 30, 1, 0.8), (40, 30, 2, 0.5), (40, 30, 5, 0.2)]
    cases += [(40, 30, 5, 0.5), (6, 6, 2, 0.2), (6, 6, 1, 0.4)]
    header = ["Robots", "Processes", "Kinds", "Untried", "Rightly ruled out", "Wrongly ruled out"]
    table("Work that a robot never does, simulated teams", header, (row(*case) for case in cases))

    def specialists(kinds, robots, processes, untried):
        """Each kind has its own processes, and all share one more."""
        counts = np.zeros((2, 2))
        for seed in range(20):
            rng = np.random.default_rng(seed)
            able = (np.arange(kinds * robots) % kinds)[:, None] == np.arange(
                kinds * processes
            ) % kinds
            executions = able * rng.poisson(20, able.shape) * (rng.random(able.shape) >= untried)
            executions = np.column_stack([executions, rng.poisson(10, len(able))])
            barred, known = never_done(executions)[:, :-1], executions.any(0)[:-1]
            groups = ~able & known, able & known & (executions[:, :-1] == 0)
            counts += [(barred[group].sum(), group.sum()) for group in groups]
        shares = (f"{n / of:.0%}" if of else "-" for n, of in counts)
        return kinds, robots, processes, f"{untried:.0%}", *shares

    cases = [(kinds, *team) for team in ((1, 1, 0), (3, 3, 0.2)) for kinds in (2, 3, 5, 8, 12)]
    header = ["Kinds", "Robots of each", "Processes of each", *header[3:]]
    table("Specialists, simulated", header, (specialists(*case) for case in cases))


def production():
    with (DATA / "logs" / "Production.csv").open(encoding="utf-8") as file:
        events = [row for row in csv.DictReader(file) if row["Qty_Rejected"].isdigit()]
    events.sort(key=lambda row: row["Start Timestamp"])
    log = [(row["Resource"], row["Activity"], row["Qty_Rejected"] == "0") for row in events]

    def row(share):
        cells = [np.unique(names, return_inverse=True)[1] for names in np.transpose(log)[:2]]
        earlier, later = counts = np.zeros((2, *np.max(cells, 1) + 1), int)
        np.add.at(counts, ((np.arange(len(log)) >= share * len(log)) * 1, *cells), 1)
        untried = (earlier == 0) & earlier.any(0) & earlier.any(1)[:, None]
        groups = (never_done(earlier)[untried & done] for done in (later > 0, later == 0))
        return f"{share:.0%}", *(f"{group.sum()} of {len(group)}" for group in groups)

    header = ["Learned from", "Of those done later", "Of those never done"]
    table("Untried pairs ruled out on Production.csv", header, map(row, (0.3, 0.5, 0.7)))


def execution_rows(executions):
    return [
        {"robot": robot, "process": process, "outcome": "success" if won else "failed"}
        for robot, process, won in executions
    ]


def learned_team(path, **changes):
    *_, wins, losses = simulate(0, **REFERENCE | changes)
    kb = KnowledgeBase(path)
    kb.learn(
        execution_rows(
            (f"r{robot}", f"p{process}", attempt < won)
            for (robot, process), won in np.ndenumerate(wins)
            for attempt in range(won + losses[robot, process])
        )
    )
    return kb


def speed():
    def process_seconds(*command):
        return median_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 11)

    def rows(folder):
        with learned_team(folder / "50.db", robots=50) as kb:
            tasks = [{"task": n, "process": f"p{n % 30}"} for n in range(200)]
            seconds = median_seconds(lambda: kb.allocate(tasks, max_tasks=10), 1)
            yield "`allocate`, 50 robots, 200 tasks, up to 10 each", duration(seconds)
        crewlog = Path(sys.executable).with_name("crewlog")
        who = process_seconds(crewlog, "who", folder / "50.db", "p1")
        numpy = process_seconds(sys.executable, "-c", "import numpy")
        yield (
            "`crewlog who` as a process",
            f"{duration(who)}, {who / numpy:.1f} times `import numpy`",
        )

        learned_team(folder / "200.db", robots=200, processes=200, attempts=40000).close()
        tasks = [{"task": n, "process": f"p{n}"} for n in range(200)]
        with KnowledgeBase(folder / "200.db") as kb:
            first = timed(lambda: kb.allocate(tasks))[1]
            yield "`allocate`, 200 robots, 200 tasks, KB just opened", duration(first)
            yield "The same again", duration(median_seconds(lambda: kb.allocate(tasks)))
            crews = [task | {"robots": 1 + (task["task"] % 10 == 0)} for task in tasks]
            yield (
                "With 20 tasks that need two",
                duration(median_seconds(lambda: kb.allocate(crews), 1)),
            )

        *_, wins, losses = simulate(0, 3000, 300, types=10, attempts=300_000, untried=0.8)
        fit = median_seconds(lambda: fit_outcomes(wins, losses), 1)
        yield "Fitting the success model, 3,000 robots, 300 processes", duration(fit)

    with tempfile.TemporaryDirectory() as folder:
        table("Speed", ["Question", "Time"], rows(Path(folder)))


if __name__ == "__main__":
    for part in chosen(teams, more_teams, eligibility, production, speed):
        part()
