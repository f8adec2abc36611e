from itertools import pairwise

from crewlog import KnowledgeBase
from crewlog.examples.warehouse.dispatchers import Crewlog, Matching
from crewlog.examples.warehouse.fleet import Warehouse
from crewlog.examples.warehouse.simulation import Floor, history, play
from crewlog.planning.replay.simulation import NearestIdle


def test_a_robot_does_one_job_at_a_time_and_has_time_to_get_there():
    warehouse = Warehouse(days=2)
    rows = history(warehouse)
    assert len({row["case"] for row in rows}) == 2 * warehouse.jobs_per_day
    for robot in warehouse.robots:
        for one, following in pairwise(row for row in rows if row["robot"] == robot):
            trip = warehouse.trip(one["dropoff"], following["place"])
            assert one["end"] + trip <= following["start"]


def test_crewlog_avoids_most_of_the_failures_that_can_be_avoided():
    warehouse = Warehouse(robots=8, grid=(4, 3), days=14, jobs_per_day=120)
    nearest = play(warehouse, NearestIdle(Floor(warehouse)), 1)
    told = play(warehouse, Matching(warehouse, waits=True), 1)
    with KnowledgeBase() as kb:
        ours = play(warehouse, Crewlog(warehouse, kb, history(warehouse)), 1)
    assert ours.failures - told.failures < (nearest.failures - told.failures) / 2
    assert ours.on_time >= nearest.on_time
