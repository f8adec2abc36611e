"""Runnable scenarios and their simulators, written against the public API."""
