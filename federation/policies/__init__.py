"""Policies learned from the teachers of many sites: section V of the paper, scheme by scheme."""
