"""Missions with deadlines: `plan` beside up-aries with replanning, and beside simple rules.

python benchmarks/missions.py [fallback] [alike] [solvers] [speed]
"""

import csv
import itertools
import math
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import ClassVar, NamedTuple

from harness import DATA, chosen, duration, median_seconds, spread, table

from crewlog import KnowledgeBase

SEEDS = range(4)


class Option(NamedTuple):
    robot: str
    process: str


class Workshop:
    """A simulated site, drawn at random. None of its laws is in crewlog's model.

    A part's difficulty is continuous and heavy-tailed, and differs by tool. A robot succeeds if
    its skill exceeds that, give or take a knack for this very part, which a retry keeps, and a
    little luck. Hard parts take longer, a failure ends at any moment, and one attempt in twenty
    is held up.
    """

    TRIES, STEPS = 3, 4
    ROBOTS = ("amr1", "amr2", "amr3", "amr4")
    TOOLS: ClassVar = {"suction": (1.0, 20, 80), "gripping": (1.0, 20, 80)}
    """The robots' mean skill with each, and the least and most of their usual seconds."""

    def __init__(self, seed):
        self.seed, rng = seed, Random(seed)
        self.options = [Option(*pair) for pair in itertools.product(self.ROBOTS, self.TOOLS)]
        self.skill = {one: rng.gauss(self.TOOLS[one.process][0], 0.6) for one in self.options}
        self.seconds = {one: rng.uniform(*self.TOOLS[one.process][1:]) for one in self.options}
        self.stations = [f"station{n}" for n in range(self.STEPS)]
        self.points = {name: (rng.uniform(0, 60), rng.uniform(0, 60)) for name in self.stations}
        self.starts = {robot: rng.choice(self.stations) for robot in self.ROBOTS}
        self.attempt = cache(self.attempt)

    def trip(self, origin, place):
        return round(math.dist(self.points[origin], self.points[place]))

    def attempt(self, part, option, number):
        """Whether it succeeds, and its seconds. Every policy has the same luck."""

        def dice(*about):
            return Random(f"{self.seed} {part} {about}")

        difficulty = dice().expovariate(1) - 1 + dice(option.process).gauss(0, 0.6)
        luck = dice(option, number)
        succeeded = (
            self.skill[option] + dice(option).gauss(0, 0.4) + luck.gauss(0, 0.5) > difficulty
        )
        seconds = (
            self.seconds[option] * luck.gammavariate(25, 1 / 25) * (1 + max(difficulty, 0) / 5)
        )
        seconds *= 1 if succeeded else luck.uniform(0.4, 1.6)
        return succeeded, seconds + (luck.expovariate(1 / 40) if luck.random() < 0.05 else 0)

    def learn(self, kb, parts=600):
        """From a log in which robots are sent at random, until one succeeds or four have failed."""
        rng, rows = Random(self.seed), []
        for part in range(parts):
            for number in range(4):
                option = rng.choice(self.options)
                succeeded, seconds = self.attempt(f"old{part}", option, number)
                rows.append(row(option, f"old{part}", succeeded, seconds))
                if succeeded:
                    break
        edges = [f"{a},{b},{self.trip(a, b)}" for a, b in itertools.permutations(self.stations, 2)]
        learn_map(kb, edges)
        kb.learn(rows)
        kb.tell(" ".join(f"at({robot}, {at})." for robot, at in self.starts.items()))
        return rows

    def context(self, step):
        return {"case": f"new{step}", "place": self.stations[step]}

    def missions(self):
        return [[f"m{mission}p{step}" for step in range(self.STEPS)] for mission in range(100)]


class WithFallback(Workshop):
    """The same, where one tool is quick but often fails, and the other is slow but seldom does."""

    TOOLS: ClassVar = {"suction": (0.3, 15, 35), "gripping": (3.0, 70, 120)}


class Solvers:
    """Real runs of six path-finding solvers. A mission is to solve four problems, one by one.

    A solver gives the same result each time, so each has one try. A failure takes 300 s.
    """

    TRIES, STEPS = 1, 4

    def __init__(self, seed):
        with (DATA / "outcomes" / "mapf.csv").open() as file:
            self.runs = {
                (f"{run['case']}/{run['NumOfAgents']}", Option(run["robot"], "solving")): (
                    run["outcome"] == "1",
                    float(run["duration"]),
                )
                for run in csv.DictReader(file)
            }
        self.options = sorted({option for _, option in self.runs})
        problems = Counter(problem for problem, _ in self.runs)
        problems = sorted(name for name, runs in problems.items() if runs == len(self.options))
        scenarios = sorted({problem.split("/")[0] for problem in problems})
        held_out = set(Random(seed).sample(scenarios, len(scenarios) * 3 // 10))
        self.new = [problem for problem in problems if problem.split("/")[0] in held_out]
        self.old = sorted(set(problems) - set(self.new))
        self.starts, self.seed = {}, seed

    def trip(self, origin, place):
        return 0

    def attempt(self, problem, option, number):
        return self.runs[problem, option]

    def learn(self, kb):
        rows = [row(o, old, *self.runs[old, o]) for old in self.old for o in self.options]
        kb.learn(rows)
        return rows

    def context(self, step):
        return {"case": f"new{step}"}

    def missions(self):
        problems = Random(self.seed).sample(self.new, len(self.new))
        return list(zip(*[iter(problems)] * self.STEPS, strict=False))


def row(option, case, succeeded, seconds):
    return {**option._asdict(), "case": case, "outcome": succeeded, "duration": seconds}


def learn_map(kb, edges):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "map.csv").write_text("\n".join(["from,to,cost", *edges]))
        kb.learn(Path(folder, "map.csv"))


def listed(context):
    return f"[{', '.join(f'{key}={value}' for key, value in context.items())}]"


class Run:
    """One mission as far as it has come."""

    def __init__(self, site, jobs):
        self.site, self.jobs, self.places = site, jobs, dict(site.starts)
        self.step, self.failures, self.now = 0, Counter(), 0.0

    def open_options(self):
        return [one for one in self.site.options if self.failures[one] < self.site.TRIES]

    def do(self, option):
        place = self.site.context(self.step).get("place")
        succeeded, seconds = self.site.attempt(self.jobs[self.step], option, self.failures[option])
        seconds += self.site.trip(self.places.get(option.robot), place)
        self.now, self.places[option.robot] = self.now + seconds, place
        self.failures[option] += 1
        if succeeded:
            self.step, self.failures = self.step + 1, Counter()
        return succeeded, seconds

    def goes_on(self, deadline):
        return self.step < self.site.STEPS and self.now <= deadline and self.open_options()


class Planned:
    name = "crewlog `plan`"

    def __init__(self, kb, site, log):
        self.plan = cache(lambda deadline: kb.plan("mission", deadline, site.TRIES))
        processes = sorted({option.process for option in site.options})
        for step in range(site.STEPS):
            for process in processes:
                kb.tell(f"step({step}) :- attempt(_, {process}, {listed(site.context(step))}).")
        kb.tell(f"mission :- {', '.join(f'step({step})' for step in range(site.STEPS))}.")

    def play(self, run, deadline):
        plan = self.plan(deadline)
        while attempt := plan.next:
            plan = plan.after(*run.do(Option(attempt.robot, attempt.process)))


class Likeliest:
    name = "The likeliest robot at each step"

    def __init__(self, kb, site, log):
        self.site = site
        self.chance = {option: kb.success(*option) for option in site.options}
        self.seconds = {}
        for option, chance in self.chance.items():
            runs = [run for run in log if (run["robot"], run["process"]) == option]
            good, bad = (
                statistics.fmean(
                    [run["duration"] for run in runs if run["outcome"] == outcome] or [0]
                )
                for outcome in (True, False)
            )
            self.seconds[option] = good + bad * (1 - chance) / chance

    def cost(self, option, origin, step):
        """The expected seconds until success, from the mean times of successes and failures."""
        way = self.site.trip(origin, self.site.context(step).get("place"))
        return way + self.seconds[option]

    def cost_now(self, option, run):
        return self.cost(option, run.places.get(option.robot), run.step)

    def choose(self, run):
        return max(run.open_options(), key=self.chance.get)

    def play(self, run, deadline):
        while run.goes_on(deadline):
            run.do(self.choose(run))


class Quickest(Likeliest):
    name = "The quickest to succeed at each step"

    def choose(self, run):
        return min(run.open_options(), key=lambda one: self.cost_now(one, run))


class Rotating(Likeliest):
    name = "The quickest that has failed least at this step"

    def choose(self, run):
        return min(run.open_options(), key=lambda one: (run.failures[one], self.cost_now(one, run)))


class Aries(Likeliest):
    """The cheapest plan for the rest of the mission, made again after each failure."""

    name = "up-aries with learned costs, replanning"

    def __init__(self, kb, site, log):
        super().__init__(kb, site, log)
        self.solve = cache(self.solve)

    def play(self, run, deadline):
        plan = []
        while run.goes_on(deadline):
            state = run.step, tuple(sorted(run.places.items())), tuple(run.open_options())
            first, *plan = plan or self.solve(*state)
            if not run.do(first)[0]:
                plan = []

    def solve(self, first_step, places, open_options):
        """A hierarchy with no recursion, on which Aries proves its plan optimal."""
        import unified_planning.shortcuts as up
        from unified_planning.model.htn import HierarchicalProblem, Method
        from up_aries.solver import AriesOpt

        problem, costs, options, at = HierarchicalProblem(), {}, {}, dict(places)
        robots = {option.robot for option in self.site.options}
        origins = {robot: {at.get(robot)} for robot in robots}

        @cache
        def is_at(robot, place):
            fluent = up.Fluent(f"{robot}_at_{place}")
            return problem.add_fluent(fluent, default_initial_value=at.get(robot) == place)

        steps = []
        for step in range(first_step, self.site.STEPS):
            task, place = problem.add_task(f"step{step}"), self.site.context(step).get("place")
            for option in open_options if step == first_step else self.site.options:
                for origin in sorted(origins[option.robot]):
                    action = up.InstantaneousAction(f"{'_'.join(option)}_{step}_from_{origin}")
                    if origin != place:
                        action.add_effect(is_at(option.robot, origin), False)
                        action.add_effect(is_at(option.robot, place), True)
                    action.add_precondition(is_at(option.robot, origin))
                    problem.add_action(action)
                    costs[action] = up.Int(round(10 * self.cost(option, origin, step)))
                    options[action.name] = option
                    method = Method(f"by_{action.name}")
                    method.set_task(task)
                    method.add_subtask(action)
                    problem.add_method(method)
            origins = {robot: earlier | {place} for robot, earlier in origins.items()}
            steps.append(problem.task_network.add_subtask(task))
        problem.task_network.set_ordered(*steps)
        problem.add_quality_metric(up.MinimizeActionCosts(costs))
        with AriesOpt() as planner:
            result = planner.solve(problem)
        assert result.status.name == "SOLVED_OPTIMALLY"
        return [options[step.action.name] for step in result.plan.action_plan.actions]


class Clairvoyant:
    """It knows how each attempt will end, so what it misses no policy could have met."""

    name = "Knowing every outcome beforehand"

    def __init__(self, kb, site, log):
        self.site, self.quickest = site, cache(self.quickest)

    def play(self, run, deadline):
        run.step, run.now = self.site.STEPS, self.quickest(tuple(run.jobs))

    def quickest(self, jobs):
        runs = [Run(self.site, jobs)]
        for _ in jobs:
            further = (
                self.until_success(one, option) for one in runs for option in self.site.options
            )
            slowest_first = sorted(filter(None, further), key=lambda one: -one.now)
            runs = list({tuple(one.places.items()): one for one in slowest_first}.values())
        return min((one.now for one in runs), default=math.inf)

    def until_success(self, start, option):
        run = Run(self.site, start.jobs)
        run.step, run.now, run.places = start.step, start.now, dict(start.places)
        return run if any(run.do(option)[0] for _ in range(self.site.TRIES)) else None


POLICIES = Planned, Aries, Likeliest, Quickest, Rotating, Clairvoyant


def played(kind, deadlines, seed):
    """At one site: which missions each policy misses by each deadline, and each plan's chance."""
    site, missed = kind(seed), defaultdict(list)
    with KnowledgeBase() as kb:
        log = site.learn(kb)
        players = {policy: policy(kb, site, log) for policy in POLICIES}
        for policy, deadline, jobs in itertools.product(POLICIES, deadlines, site.missions()):
            players[policy].play(run := Run(site, jobs), deadline)
            missed[policy.name, deadline].append(run.step < site.STEPS or run.now > deadline)
        return missed, [players[Planned].plan(deadline).chance for deadline in deadlines]


def compare(title, kind, seeds, deadlines):
    sites, chances = zip(*spread(partial(played, kind, deadlines), seeds), strict=True)
    missed = {
        (policy, deadline): [miss for site in sites for miss in site[policy.name, deadline]]
        for policy, deadline in itertools.product(POLICIES, deadlines)
    }

    def cell(policy, deadline):
        theirs, ours = missed[policy, deadline], missed[Planned, deadline]
        if policy is Planned:
            return f"{statistics.fmean(ours):.1%}"
        more = [their - our for their, our in zip(theirs, ours, strict=True)]
        half = 196 * statistics.stdev(more) / math.sqrt(len(more))
        return f"{statistics.fmean(theirs):.1%} ({100 * statistics.fmean(more):+.1f} ± {half:.1f})"

    rows = [[policy.name, *(cell(policy, d) for d in deadlines)] for policy in POLICIES]
    forecasts = (f"{1 - statistics.fmean(each):.1%}" for each in zip(*chances, strict=True))
    rows.insert(1, ["Its own forecast", *forecasts])
    count = len(missed[Planned, deadlines[0]])
    table(
        f"{title}: missed deadlines in {count} missions", ["", *(f"{d} s" for d in deadlines)], rows
    )


def fallback():
    compare("A quick tool and a sure one", WithFallback, SEEDS, (250, 350, 450, 600))


def alike():
    compare("Two like tools", Workshop, SEEDS, (300, 450, 600, 900))


def solvers():
    compare("Real solver runs", Solvers, SEEDS[:1], (150, 450, 750, 1500))


def speed():
    """30 steps, each with three alternatives and 20 robots, on a map."""
    rng, steps = Random(0), 30
    robots, processes = [f"r{n}" for n in range(20)], ("lifting", "pushing", "towing")
    options = [Option(*pair) for pair in itertools.product(robots, processes)]
    truth, log = {one: (rng.uniform(0.6, 1), rng.uniform(30, 90)) for one in options}, []
    for job in range(1500):
        ease = rng.choice([0.95, 0.95, 0.95, 0.3])
        for option in rng.sample(options, 3):
            skill, seconds = truth[option]
            seconds *= rng.lognormvariate(0, 0.2)
            log.append(row(option, f"old{job}", rng.random() < ease * skill, seconds))
    with KnowledgeBase() as kb:
        kb.learn(log)
        learn_map(kb, [f"p{n},p{(n + way) % steps},10" for n in range(steps) for way in (1, -1)])
        kb.tell(" ".join(f"at({robot}, p{rng.randrange(steps)})." for robot in robots))
        for process in processes:
            kb.tell(f"step(Place) :- attempt(_, {process}, [case=Place, place=Place]).")
        kb.tell(f"mission :- {', '.join(f'step(p{n})' for n in range(steps))}.")

        def measured(deadline):
            def planned():
                plan = kb.plan("mission", deadline)
                return plan, plan.chance, plan.next

            seconds, (plan, _, _), afters = median_seconds(planned, 3), planned(), []
            for _ in range(10):
                now = plan
                while attempt := now.next:
                    started = time.perf_counter()
                    now = now.after(rng.random() < attempt.chance)
                    _ = now.next
                    afters.append(time.perf_counter() - started)
            hundredths = statistics.quantiles(afters, n=100)
            times = seconds, hundredths[49], hundredths[98]
            return [deadline or "None", f"{plan.chance:.3f}", *map(duration, times)]

        header = ["Deadline", "Chance", "`plan`", "`after`, median", "99th percentile"]
        table("30 steps, 3 alternatives, 20 robots", header, map(measured, (None, 3000)))


if __name__ == "__main__":
    for part in chosen(fallback, alike, solvers, speed):
        part()
