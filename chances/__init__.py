"""Chances of success and durations, by robot, process, context and time."""
