import numpy as np
import pytest

from crewlog.imitation.controllers import library


@pytest.fixture(scope="session")
def perform():
    """Drive a team through (behaviour, seconds) pairs; gives times, positions and behaviours."""

    def perform(plan, *, size=5, tick=0.033, controllers=None, others=((1.5, 0.5),), seed=0):
        controllers = controllers or library()
        rng = np.random.default_rng(seed)
        team, positions, behaviours = rng.uniform(-0.9, 0.9, (size, 2)), [], []
        for behaviour, seconds in plan:
            for _ in range(round(seconds / tick)):
                team = team + tick * np.asarray(controllers[behaviour](team, np.array(others)))
                positions.append(rng.normal(team, 0.01))
                behaviours.append(behaviour)
        return tick * np.arange(len(positions)), np.array(positions), np.array(behaviours)

    return perform
