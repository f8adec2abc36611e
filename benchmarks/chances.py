"""How good and how quick chances and durations are.

python benchmarks/chances.py [frozen] [online] [jobs] [durations] [drift] [learning] [speed]
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import chosen, duration, median_seconds, spread, table, timed
from outcome_sets import SETS, Split, load
from scipy.special import expit

from crewlog import CrewlogWarning, KnowledgeBase
from crewlog.kb.estimates.jobs import Attempt, job_chances

warnings.simplefilter("ignore", CrewlogWarning)  # Later rows have values that were never seen.


def learned(split, rows):
    """A KB with default settings that has learned some rows, and knows the names in all."""
    kb = KnowledgeBase(timezone="UTC")
    kb.learn(split.rows.iloc[rows])
    for robot, process in split.rows[["robot", "process"]].drop_duplicates().to_numpy():
        kb.tell(f"can({robot!r}, {process!r})")
    return kb


def questions(split):
    """Each row's robot, process and context."""
    context = split.rows[split.keys].to_dict("records")
    return list(zip(split.rows["robot"], split.rows["process"], context, strict=True))


def frozen_loss(split):
    asked, later = questions(split), np.arange(split.cut, len(split.rows))
    times = split.rows.get("start", [None] * len(asked))
    with learned(split, slice(split.cut)) as kb:
        chances = [kb.success(*asked[row][:2], times[row], **asked[row][2]) for row in later]
    return [split.log_loss(np.array(chances), later)]


def online_loss(split):
    asked, starts, cases = questions(split), split.rows["start"], split.rows["case"]
    is_learned, chances = split.known_at < starts[split.cut], []
    with learned(split, is_learned) as kb:
        for row, is_told in split.events():
            robot, process, context = asked[row]
            if is_told and not is_learned[row]:
                end = split.known_at[row] if "duration" in split.rows else None
                how = {"outcome": bool(split.won[row]), "start": starts[row], "end": end}
                kb.record(robot, process, **how, id=f"row{row}", case=cases[row], **context)
            elif not is_told and row >= split.cut:
                chances.append(kb.success(robot, process, starts[row], **context))
    return [split.log_loss(np.array(chances), np.arange(split.cut, len(asked)))]


def duration_error(split):
    """The error, and how many durations lie between the 5% and 95% quantiles."""
    asked, is_timed = questions(split), ~np.isnan(split.logs)
    later = split.cut + np.flatnonzero(is_timed[split.cut :])
    known = set(split.rows["process"][: split.cut][is_timed[: split.cut]])
    quantiles, usual = (
        (0.05, 0.5, 0.95),
        np.exp(np.nanquantile(split.logs[: split.cut], [0.05, 0.5, 0.95])),
    )
    with learned(split, slice(split.cut)) as kb:
        seconds = [
            [kb.duration(robot, process, q, **context) for q in quantiles]
            if process in known
            else usual
            for robot, process, context in map(asked.__getitem__, later)
        ]
    low, middle, high = np.log(np.maximum(seconds, 1e-6)).T
    covered = (low <= split.logs[later]) & (split.logs[later] <= high)
    return split.duration_error(middle, later), f"{covered.mean():.0%}"


def compared(title, peers, results, extra=()):
    """A table of each set's loss beside the peers', and the mean of each over the best peer's."""

    def rows():
        ratios = []
        for name, theirs, ours, *more in results:
            ratios.append(np.append(theirs, ours) / min(theirs))
            yield name, *(f"{loss:.3f}" for loss in (*theirs, ours, ratios[-1][-1])), *more
        means = (f"{ratio:.3f}" for ratio in np.mean(ratios, 0))
        yield "Mean, over the best peer", *means, *[""] * (1 + len(extra))

    table(title, ["Set", *peers, "crewlog", "Over the best peer", *extra], rows())


def judged_set(peers, own, name):
    split = Split(load(name))
    return name, peers(split), *own(split)


def on_sets(peers, own, *columns):
    """For each set that has some columns: its name, the peers' losses, and crewlog's figures."""
    names = [name for name in SETS if set(columns) <= set(load(name))]
    return spread(partial(judged_set, peers, own), names)


def frozen():
    results = on_sets(partial(Split.peer_log_losses, online=False), frozen_loss)
    compared("Log loss, frozen", ["Smoothed rates", "Logistic", "LightGBM"], results)


def online():
    results = on_sets(partial(Split.peer_log_losses, online=True), online_loss, "start")
    compared("Log loss, online", ["Fading counts", "Logistic", "LightGBM"], results)


def durations():
    results = on_sets(Split.peer_duration_errors, duration_error, "duration")
    peers = ["Pair medians", "Ridge", "LightGBM"]
    compared("Mean absolute error of log duration", peers, results, ["90% range covers"])


def job_results(name, seed=0):
    """Each held-out job is tried in a random order: asked with and without its case, then told."""
    split = Split(load(name))
    if name == "mapf":  # Its cases are scenarios, each of which holds many problems.
        split.rows["case"] += "-" + split.rows["NumOfAgents"].astype(str)
    later = split.rows[split.cut :].sample(frac=1, random_state=seed)
    results, all_fail = [], []
    with KnowledgeBase() as kb:
        kb.learn(split.rows[: split.cut].drop(columns=split.keys))
        for robot, process in later[["robot", "process"]].drop_duplicates().to_numpy():
            kb.tell(f"can({robot!r}, {process!r})")
        for case, job in later.groupby("case", sort=False):
            attempts = job[["robot", "process", "outcome"]].to_numpy().tolist()
            if len(first := attempts[:3]) == 3:
                with kb._session.reading() as world:
                    weights, chances = job_chances(world, case, [Attempt(*a[:2]) for a in first])
                all_fail.append(
                    (not any(won for *_, won in first), weights @ (1 - chances).prod(1))
                )
            for number, (robot, process, won) in enumerate(attempts):
                has_failed = not all(won for *_, won in attempts[:number])
                both = kb.success(robot, process), kb.success(robot, process, case=case)
                results.append((won, has_failed, *both))
                kb.record(robot, process, bool(won), case=case)
    won, has_failed, *chances = np.transpose(results)
    plain, given = (-np.log(np.where(won, of, 1 - of)).mean() for of in chances)
    retries = (of[has_failed > 0].mean() for of in (won, *chances))
    return (
        name,
        *(f"{loss:.3f}" for loss in (plain, given)),
        f"{1 - given / plain:.1%}",
        ", ".join(f"{chance:.2f}" for chance in retries),
        ", ".join(f"{chance:.3f}" for chance in np.mean(all_fail, 0)),
    )


def jobs():
    header = ["Set", "Log loss with no case", "With its case", "Less by"]
    header += ["After a failure: true, no case, with its case", "Three all fail: true, predicted"]
    table("Held-out jobs", header, spread(job_results, ("mapf", "graspa")))


def simulated(change, seed, robots=20, processes=3, count=6000):
    """The rows of a fleet whose log odds change in some way, and its true chances at the end."""
    rng = np.random.default_rng(seed)
    steps = 200
    offsets = np.zeros((steps, robots, 1))
    if change == "Random walks":
        offsets = rng.normal(0, 0.08, (steps, robots, processes)).cumsum(0)
    elif change == "Wear":
        offsets = -np.linspace(0, 1, steps)[:, None, None] * rng.exponential(1, (robots, 1))
    elif change == "Breakdowns and repairs":
        for step in range(1, steps):
            was = offsets[step - 1]
            flips = rng.random(was.shape) < np.where(was, 0.03, 0.005)
            offsets[step] = np.where(flips, -3 - was, was)
    chances = expit(rng.normal(1.5, 0.7, (robots, processes)) + offsets)
    robot, process = rng.integers(robots, size=count), rng.integers(processes, size=count)
    won = rng.random(count) < chances[np.arange(count) * steps // count, robot, process]
    rows = [
        {"robot": f"r{r}", "process": f"p{p}", "outcome": bool(w), "start": 1.7e9 + 60 * n}
        for n, (r, p, w) in enumerate(zip(robot, process, won, strict=True))
    ]
    return rows, chances[-1], (robot, process, won)


def judged_fleet(change, seed):
    """For each pair, the squared errors of its rate and of its chance, and if that covers."""
    rows, truth, (robot, process, won) = simulated(change, seed)
    wins, trials = np.zeros((2, *truth.shape))
    np.add.at(wins, (robot, process), won)
    np.add.at(trials, (robot, process), 1)
    rates, results = (wins + 1) / (trials + 2), []
    with KnowledgeBase() as kb:
        kb.learn(rows)
        for column in range(truth.shape[1]):
            for one in kb.who(f"p{column}"):
                true, rate = (of[int(one.robot[1:]), column] for of in (truth, rates))
                is_covered = one.interval[0] <= true <= one.interval[1]
                results.append(((rate - true) ** 2, (one.chance - true) ** 2, is_covered))
    return results


def drift():
    def row(change):
        rate, ours, covered = np.vstack(spread(partial(judged_fleet, change), range(8))).mean(0)
        return change, f"{rate**0.5:.3f}", f"{ours**0.5:.3f}", f"{covered:.0%}"

    changes = "None", "Random walks", "Wear", "Breakdowns and repairs"
    header = ["Change", "Error of all-time rates", "Error of crewlog", "90% interval covers"]
    table("The chance now, in simulated fleets", header, map(row, changes))

    def failures_to_fall(record):
        rng = np.random.default_rng(record)
        with KnowledgeBase() as kb:
            kb.learn(
                {
                    "robot": robot,
                    "process": "p",
                    "outcome": bool(rng.random() < rate),
                    "start": 1.7e9 + 60 * n,
                }
                for n in range(record)
                for robot, rate in (("ace", 0.99), ("spare", 0.9))
            )
            failures = 0
            while kb.who("p")[0].robot == "ace":
                failures += 1
                kb.record("ace", "p", outcome=False, start=1.7e9 + 60 * (record + failures))
        return f"{record:,}", failures

    header = ["Earlier attempts of each", "Failures until it loses first place"]
    table("A 99% robot breaks beside a 90% one", header, map(failures_to_fall, (100, 1000, 10_000)))


def fleet(robots, count):
    """A simulated log in which the place and the load matter, with an id and an idle column."""
    import pandas as pd

    rng = np.random.default_rng(0)
    robot, process, place = (rng.integers(size, size=count) for size in (robots, 10, 24))
    load = rng.uniform(1, 40, count).round(1)
    odds = rng.normal(2.5, 0.5, (robots, 10))[robot, process] - load / 40
    odds -= 3 * (robot % 4 == 0) * (place < 4)
    names = {"robot": robot, "process": process, "place": place, "ticket": np.arange(count)}
    return pd.DataFrame(
        {key: np.char.add(key, values.astype(str)) for key, values in names.items()}
        | {"outcome": rng.random(count) < expit(odds), "start": 1.7e9 + 10 * np.arange(count)}
        | {"duration": (30 + load) * rng.lognormal(0, 0.2, count), "load": load}
        | {"battery": rng.integers(20, 100, count)}
    )


def learning():
    from crewlog.examples.warehouse.fleet import Warehouse
    from crewlog.examples.warehouse.simulation import history

    log = history(Warehouse(robots=24, grid=(8, 5), days=42, jobs_per_day=620))

    def learn(rows):
        with KnowledgeBase() as kb:
            return duration(timed(lambda: kb.learn(rows))[1])

    learn(log[:1000])  # For the imports.
    rows = [(f"{len(log):,} executions of the warehouse demo, with six keys", learn(log))]
    table("Learning", ["Log", "Time"], rows)


def speed():
    from crewlog.kb.estimates.fits import fitted_outcomes

    rng = np.random.default_rng(0)

    def who(kb, **options):
        """With a context that has not been asked before."""
        given = {"place": f"place{rng.integers(24)}", "load": rng.uniform(1, 40)}
        return kb.who("process1", given=given, **options)

    def record(kb):
        kb.record("robot1", "process1", outcome=bool(rng.random() < 0.9), place="place1", load=3)

    def rows(folder):
        with KnowledgeBase(folder / "50.db") as kb:
            seconds = timed(lambda: kb.learn(fleet(50, 200_000)))[1]
            yield "Learning 200,000 executions of 50 robots", duration(seconds)
            with kb._session.reading() as world:
                seconds = timed(lambda: list(fitted_outcomes(world)))[1]
            yield "Of which, fitting chances and durations", duration(seconds)
            yield "`who` with context, first call", duration(timed(lambda: who(kb))[1])
            yield "`who` with a new context", duration(median_seconds(lambda: who(kb), 201))
            both = median_seconds(lambda: (record(kb), who(kb)), 101)
            yield "`record`, then `who` with context", duration(both)
        with KnowledgeBase(folder / "480.db") as kb:
            kb.learn(fleet(480, 50_000))
            why = median_seconds(lambda: (record(kb), who(kb, why=True)), 21)
            yield "`record`, then `who --why`, 480 robots", duration(why)
        with KnowledgeBase(auto_refit=False) as kb:
            kb.learn(fleet(50, 2000))
            for _ in range(50_000):
                kb.tell(f"succ_process(robot{rng.integers(50)}, process{rng.integers(10)})")
            why = median_seconds(lambda: (record(kb), who(kb, why=True)), 21)
            yield "`record`, then `who --why`, after 50,000 tells and no refit", duration(why)

    with tempfile.TemporaryDirectory() as folder:
        table("Speed", ["Question", "Time"], rows(Path(folder)))


if __name__ == "__main__":
    for part in chosen(frozen, online, jobs, durations, drift, learning, speed):
        part()
