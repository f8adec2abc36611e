"""Behaviours observed in positions, and the policies that are learned from teachers."""
