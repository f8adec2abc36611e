"""What sites and teachers gain from each other.

python benchmarks/federation.py [allocation] [outcomes] [oracle] [wisdm] [schemes]

OpenDP's noise has no seed, so the figures for logs differ a little from run to run.
"""

import csv
import logging
import os
import random
from collections import Counter, defaultdict
from functools import cache, partial

import numpy as np
from allocation import REFERENCE, simulate
from harness import DATA, chosen, interval, spread, table
from scipy.optimize import linear_sum_assignment

from crewlog import KnowledgeBase
from crewlog.examples.recycling.plant import TASKS, Teacher, lessons
from crewlog.federation.local import federate
from crewlog.federation.platforms import Platform
from crewlog.federation.policy_server import PolicyServer
from crewlog.federation.policy_site import PolicySite, favourite, networks_of
from crewlog.federation.settings import Settings
from crewlog.imitation.demonstrations import Demonstrations
from crewlog.imitation.training import train

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
logging.disable(logging.INFO)

OUTCOME = "failure", "success"
SITES, SEEDS = 4, range(5)
FEWER_SEEDS = range(3)
"""For the costliest trials: the real outcomes, and single schemes on WISDM."""
GAP = ["Alone", "Federated", "Pooled", "Federated less alone", "Gap recovered"]


def learned(rows, **options):
    kb = KnowledgeBase(**options)
    kb.learn(rows)
    return kb


def gap_row(trials, better=1):
    """The share is a ratio of means, with a bootstrap interval over seeds."""
    trials = np.array(trials)
    drawn = np.random.default_rng(0).integers(len(trials), size=(2000, len(trials)))
    alone, federated, pooled = np.vstack([trials.mean(0), trials[drawn].mean(1)]).T
    shares = (federated - alone) / (pooled - alone)
    low, high = np.quantile(shares[1:], [0.025, 0.975])
    has_gap = np.mean(np.sign(pooled - alone) == better) > 0.975
    share = f"{shares[0]:.0%} ({low:.0%} to {high:.0%})" if has_gap else "no gap"
    return [*map(interval, trials.T), interval(trials[:, 1] - trials[:, 0]), share]


def team_log(seed, changes):
    rates, _, wins, losses = simulate(1000 + seed, **REFERENCE | changes)
    rows = [
        {"robot": f"r{robot}", "process": f"p{process}", "outcome": outcome}
        for outcome, counts in (("success", wins), ("failure", losses))
        for (robot, process), count in np.ndenumerate(counts)
        for _ in range(count)
    ]
    random.Random(seed).shuffle(rows)
    return rates, rows


TEAMS = {"5 types": ({}, {3: 20, 1: 5, 6: 5}), "No structure": ({"structure": "none"}, {3: 8})}
"""How each differs from the reference team, and the number of seeds at each epsilon."""


def team_trial(team, seed):
    """By epsilon: alone, federated and pooled."""
    changes, seeds = TEAMS[team]
    rates, rows = team_log(seed, changes)

    def quality(kb):
        scores = np.zeros(rates.shape)
        for found in kb.query("success(R, P, S)"):
            scores[int(found["R"][1:]), int(found["P"][1:])] = found["S"]
        return rates[linear_sum_assignment(scores, maximize=True)].mean()

    def sites(**options):
        return [learned(rows[site::SITES], **options) for site in range(SITES)]

    def federated(epsilon):
        federate(kbs := sites(auto_refit=False), epsilon=epsilon)
        for kb in kbs:
            kb.learn()
        return np.mean([quality(kb) for kb in kbs])

    alone, pooled = np.mean([quality(kb) for kb in sites()]), quality(learned(rows))
    return {
        epsilon: (alone, federated(epsilon), pooled)
        for epsilon, count in seeds.items()
        if seed < count
    }


def allocation():
    def rows():
        for team, (_, seeds) in TEAMS.items():
            trials = spread(partial(team_trial, team), range(max(seeds.values())))
            for epsilon, count in seeds.items():
                yield [team, epsilon, count, *gap_row([each[epsilon] for each in trials[:count]])]

    table("True success of the assignment (simulated)", ["Team", "Epsilon", "Seeds", *GAP], rows())


OUTCOMES = [
    ("strands", "case"),
    ("frc2017", "case"),
    ("frc2017", "event"),
    ("graspa", "case"),
    ("mapf", "case"),
    ("Production", "case"),
]
"""Each set, and the column by which its rows are dealt to the sites."""


def outcome_rows(name):
    """In order of time, or of shuffled cases where there is none."""
    if name == "Production":
        return log_rows(name, outcomes=True)
    with (DATA / "outcomes" / f"{name}.csv").open(encoding="utf-8") as stream:
        rows = [row | {"outcome": OUTCOME[row["outcome"] == "1"]} for row in csv.DictReader(stream)]
    places = defaultdict(random.Random(0).random)
    return sorted(rows, key=lambda row: float(row.get("start") or places[row["case"]]))


def log_loss(kb, test):
    chances = {pair: kb.success(*pair) for pair in {atom[:2] for atom in test}}
    fits = [chances[r, p] if outcome == "success" else 1 - chances[r, p] for r, p, outcome in test]
    return -np.average(np.log(fits), weights=list(test.values()))


def outcome_row(name, column):
    rows = outcome_rows(name)
    cut = int(0.7 * len(rows))
    future = Counter((row["robot"], row["process"], row["outcome"]) for row in rows[cut:])

    def fitted(rows):
        kept = "robot", "process", "outcome", "start", "time"
        return learned([{key: row[key] for key in kept if key in row} for row in rows])

    pooled, trials = fitted(rows[:cut]), []
    for seed in FEWER_SEEDS:
        kbs = [fitted(share) for share in dealt(rows[:cut], seed, column) if share]
        tests = [nameable(kb, future, also=OUTCOME) for kb in kbs]
        alone = np.mean(list(map(log_loss, kbs, tests)))
        federate(kbs)
        together = np.mean(list(map(log_loss, kbs, tests)))
        trials.append((alone, together, np.mean([log_loss(pooled, test) for test in tests])))
    return [name, column, *gap_row(trials, better=-1)]


def outcomes():
    rows = spread(outcome_row, *zip(*OUTCOMES, strict=True))
    table("Log loss of later outcomes, on real sets", ["Set", "Dealt by", *GAP], rows)


LOGS = {
    "Production": ("Case ID", "Resource", "Activity", "Start Timestamp"),
    "receipt": ("case:concept:name", "org:resource", "concept:name", "time:timestamp"),
}


def log_rows(name, outcomes=False):
    with (DATA / "logs" / f"{name}.csv").open(encoding="utf-8") as stream:
        rows = [
            dict(zip(("case", "robot", "process", "time"), map(row.get, LOGS[name]), strict=True))
            | ({"outcome": OUTCOME[row["Qty_Rejected"] == "0"]} if outcomes else {})
            for row in csv.DictReader(stream)
        ]
    rows = [row for row in rows if row["process"] not in ("Start", "End")]
    return sorted(rows, key=lambda row: row["time"])


def handovers(rows, first=0):
    last, found = {}, Counter()
    for number, row in enumerate(rows):
        step = row["robot"], row["process"]
        if row["case"] in last and number >= first:
            found[*last[row["case"]], *step] += 1
        last[row["case"]] = step
    return found


def dealt(rows, seed, column="case"):
    rng = random.Random(seed)
    homes = defaultdict(lambda: rng.randrange(SITES))
    return [[row for row in rows if homes[row[column]] == site] for site in range(SITES)]


def nameable(kb, test, also=()):
    names = {*also, *(found["X"] for found in kb.query("sort_of(X, robot) ; sort_of(X, process)"))}
    return Counter({atom: count for atom, count in test.items() if set(atom) <= names})


def next_robot_mrr(kb, test):
    """Ties share their ranks. A hand-over with a name that the KB lacks scores 0."""
    total = 0.0
    for (robot, process, successor, then), count in nameable(kb, test).items():
        fiber = dict(kb.fiber("handover", robot, process, None, then))
        scores, own = np.array(list(fiber.values())), fiber[successor]
        total += count / ((scores > own).sum() + ((scores == own).sum() + 1) / 2)
    return total / test.total()


def oracle_rows(name):
    rows = log_rows(name)
    past = rows[: int(0.8 * len(rows))]
    future = handovers(rows, len(past))
    pooled, trials = learned(past), defaultdict(list)
    for seed in SEEDS:
        kbs = [learned(share) for share in dealt(past, seed)]
        tests = [(kb, future, "all") for kb in kbs]
        for kb in kbs:
            known = nameable(kb, future)
            tests.append((kb, known, "with names that the site knows"))
        alone = [next_robot_mrr(kb, test) for kb, test, _ in tests]
        federate(kbs)
        scores = defaultdict(list)
        for before, (kb, test, kind) in zip(alone, tests, strict=True):
            scores[kind].append((before, next_robot_mrr(kb, test), next_robot_mrr(pooled, test)))
        for kind, of_sites in scores.items():
            trials[kind].append(np.mean(of_sites, axis=0))
    return [[name, kind, *gap_row(found)] for kind, found in trials.items()]


def oracle():
    rows = (row for of_log in spread(oracle_rows, LOGS) for row in of_log)
    table("MRR of who takes over next", ["Log", "Hand-overs", *GAP], rows)


class FlowerAverage(PolicyServer):
    """The same local training, aggregated by the function that Flower's FedAvg calls."""

    def absorb(self, replies, number):
        from flwr.app import ArrayRecord, MetricRecord, RecordDict
        from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords

        for index, task in enumerate(self.tasks):
            records, start = [], self.state["centres"][index][0]
            for site, reply in replies.items():
                if updates := reply["updates"].get(str(index)):
                    _, sizes = np.unique(self.shown[site][task.name].teachers, return_counts=True)
                    for teacher, size in zip(updates, sizes.tolist(), strict=True):
                        arrays = ArrayRecord([start + teacher["update"]])
                        metrics = MetricRecord({"num-examples": size})
                        records.append(RecordDict({"arrays": arrays, "metrics": metrics}))
            arrays = aggregate_arrayrecords(records, "num-examples")
            self.state["centres"][index] = np.array(arrays.to_numpy_ndarrays())
            self.state["trust"][index] = dict.fromkeys(replies, ())


class Federation:
    """Policies alone, learned by sites that are given as {task: demonstrations}."""

    def __init__(self, shown, schemes, seed):
        self.settings = Settings(schemes=schemes or (), seed=seed)
        self.sites = {n: PolicySite(own, Platform([], [], [], [])) for n, own in enumerate(shown)}
        offers = {n: site.offer() for n, site in self.sites.items()}
        self.server = (FlowerAverage if schemes is None else PolicyServer)(offers, self.settings)
        self.server.shown = shown
        for number in range(self.settings.rounds):
            asked = {n: self.server.request(n, number) for n in self.sites}
            self.server.absorb({n: self.sites[n].update(r) for n, r in asked.items() if r}, number)

    def shared(self, site, task):
        """The global model, or with clustering the one that suits the site, with no tuning."""
        [described] = [t for t in self.server.result(site)["tasks"] if t["name"] == task]
        networks, shown = networks_of(described), self.server.shown[site][task]
        return networks[favourite(networks, shown, shown.emphasis)]

    def tuned(self, site, task):
        """The global model tuned to the site's demonstrations."""
        return self.learned(site, task).policy

    def learned(self, site, task):
        learned = self.sites[site].learned(self.server.result(site))
        return next(each for each in learned if each.name == task)


DEFAULTS = {"Flower's FedAvg": None, "The default": Settings.schemes}
SINGLE = "average", "teacher-weighting", "parameter-weighting", "clustering", "meta"


@cache
def wisdm_people():
    text = (DATA / "demonstrations/wisdm/WISDM_ar_v1.1_transformed.arff").read_text()
    rows = np.array([row for row in csv.reader(text.split("@data")[1].split()) if row])
    states = np.where(rows[:, 2:-1] == "?", "nan", rows[:, 2:-1])
    features = [f"f{n:02}" for n in range(states.shape[1])]
    shown = Demonstrations.of(features, states, rows[:, -1], rows[:, 1])
    return [shown[shown.teachers == person] for person in np.unique(shown.teachers)]


def folds(person, seed):
    """Each activity is cut into five runs in time: three to learn, one to choose, one to test."""
    fifth = np.zeros(len(person), int)
    for activity in person.behaviours:
        rows = np.flatnonzero(person.labels == activity)
        fifth[rows] = (np.arange(len(rows)) * 5 // len(rows) + seed) % 5
    return person[fifth < 3], person[fifth == 3], person[fifth == 4]


def wisdm_errors(seed, method):
    """By row of the table, the mean error on the validation and on the test rows."""
    shown, *held_out = zip(*(folds(person, seed) for person in wisdm_people()), strict=True)

    def errors(policies):
        return [
            1 - np.mean(list(map(Demonstrations.accuracy, part, policies))) for part in held_out
        ]

    @cache
    def alone(site):
        return train(shown[site], seed=seed)

    sites = range(len(shown))
    if method == "Alone":
        pooled = train(Demonstrations.joined(shown), seed=seed)
        return {"Alone": errors(list(map(alone, sites))), "Pooled": errors([pooled] * len(shown))}
    schemes = DEFAULTS.get(method, [method])
    run = Federation([{"activity": own} for own in shown], schemes, seed)
    found = {method: errors([run.shared(site, "activity") for site in sites])}
    if schemes is not None:  # A site that declines the shared policy keeps its own.
        learned = [run.learned(site, "activity") for site in sites]
        stored = [of.policy if of.suits else alone(site) for site, of in enumerate(learned)]
        found[f"{method}, as stored"] = errors(stored)
    return found


def wisdm():
    jobs = [(seed, method) for method in ("Alone", *DEFAULTS) for seed in SEEDS]
    jobs += [(seed, method) for method in SINGLE for seed in FEWER_SEEDS]
    errors = defaultdict(list)
    for found in spread(wisdm_errors, *zip(*jobs, strict=True)):
        for name, of_seed in found.items():
            errors[name].append(of_seed)
    leads = np.subtract(errors["Alone"], errors["The default, as stored"])
    errors["Alone less the default, as stored"] = leads
    rows = ([name, len(of), *map(interval, np.transpose(of))] for name, of in errors.items())
    table("WISDM: mean error over 36 people", ["Method", "Seeds", "Validation", "Test"], rows)
    # The second seed's test rows are the validation rows on which the defaults were set.
    print(f"\nWithout the second seed, that lead is {interval(np.delete(leads[:, 1], 1))}.")


def careless_teachers(rng):
    teachers = [Teacher(f"t{n}", lapses=0.7 if n % 3 == 0 else 0.03) for n in range(12)]
    sites = [{"sorting": lessons(teachers[n::4], "sorting", 80, rng)} for n in range(4)]
    return sites, [(0, "sorting", Teacher("", 0).shows("sorting", 2000, rng))]


def conflicting_styles(rng):
    teachers = [Teacher(f"t{n}", caution=1.2 * (n % 2)) for n in range(12)]
    sites = [{"sorting": teacher.shows("sorting", 80, rng)} for teacher in teachers]
    tests = [teacher._replace(lapses=0).shows("sorting", 1000, rng) for teacher in teachers[:4]]
    return sites, [(site, "sorting", test) for site, test in enumerate(tests)]


def uneven_work(rng):
    """Each teacher sees only some of the behaviours."""
    sites, behaviours = [], list(TASKS["sorting"])
    for n in range(8):
        shown = Teacher(f"t{n}").shows("sorting", 300, rng)
        seen = np.isin(shown.labels, [behaviours[n % 4], behaviours[(n + 1 + n // 4) % 4]])
        sites.append({"sorting": shown[seen][:80]})
    return sites, [(0, "sorting", Teacher("", 0).shows("sorting", 2000, rng))]


def little_data(rng):
    sites = [
        {
            "routing": Teacher("t").shows("routing", 1000, rng),
            "sorting": Teacher("t").shows("sorting", 1000, rng),
            "dismantling": Teacher("t").shows("dismantling", 20, rng),
        }
        for _ in range(2)
    ]
    return sites, [(0, "dismantling", Teacher("", 0).shows("dismantling", 2000, rng))]


def related_tasks(rng):
    """Six waste streams, each sorted by its own variant of the rule."""
    streams = {f"stream{n}": n for n in range(1, 7)}
    sites = [
        {name: Teacher("t").shows("sorting", 40, rng, n) for name, n in streams.items()}
        for _ in range(2)
    ]
    return sites, [(0, k, Teacher("", 0).shows("sorting", 500, rng, n)) for k, n in streams.items()]


def newcomer(rng):
    """Teachers differ in caution. The last eight have shown ten demonstrations each."""
    teachers = [Teacher(f"t{n}", caution=rng.uniform(-1.5, 1.5)) for n in range(20)]
    sites = [
        {"sorting": teacher.shows("sorting", 150 if n < 12 else 10, rng)}
        for n, teacher in enumerate(teachers)
    ]
    tests = [teacher._replace(lapses=0).shows("sorting", 500, rng) for teacher in teachers]
    return sites, [(site, "sorting", tests[site]) for site in range(12, 20)]


CASES = [
    ("A third of the teachers careless", careless_teachers, Settings.schemes, "shared"),
    ("A third of the teachers careless", careless_teachers, ["teacher-weighting"], "shared"),
    ("A third of the teachers careless", careless_teachers, ["parameter-weighting"], "shared"),
    ("Each teacher sees half the behaviours", uneven_work, ["parameter-weighting"], "shared"),
    ("Two styles", conflicting_styles, ["clustering"], "shared"),
    ("Two styles", conflicting_styles, ["personal"], "tuned"),
    ("A task with 40 demonstrations", little_data, ["transfer"], "shared"),
    ("Six related tasks", related_tasks, ["multi-task"], "shared"),
    ("A newcomer with 10 demonstrations", newcomer, ["personal"], "tuned"),
    ("A newcomer with 10 demonstrations", newcomer, ["meta", "personal"], "tuned"),
]


@cache
def case_error(build, schemes, model, seed):
    sites, tests = build(np.random.default_rng(100 + seed))
    policy = getattr(Federation(sites, schemes, seed), model)
    return np.mean([1 - test.accuracy(policy(site, task)) for site, task, test in tests])


def case_row(title, build, schemes, model):
    stock = np.array([case_error(build, None, "shared", seed) for seed in SEEDS])
    ours = np.array([case_error(build, tuple(schemes), model, seed) for seed in SEEDS])
    return [title, " + ".join(schemes), interval(stock), interval(ours), interval(stock - ours)]


def schemes():
    header = ["Case", "Scheme", "Flower's FedAvg", "With the scheme", "Gain"]
    table("Error in the simulated plant", header, spread(case_row, *zip(*CASES, strict=True)))


if __name__ == "__main__":
    for part in chosen(allocation, outcomes, oracle, wisdm, schemes):
        part()
