"""Every kind of part that a KB file holds, as a typed record that reads and writes itself.

A change to a part's layout is a change of the file format: see `store.FORMAT_VERSION`.
"""

from ....records.clauses import Clause
from .base import Part
from .batches import Batch, CompactionMark
from .behaviour import Episode, StoredPolicy
from .clauses import Clauses, StateChange, StateChanges, StateFact
from .models import CustomTensor, Estimates, Fit, FitSettings, Method, Outcomes
from .sharing import Release, Released, SharedFactors, SharedTallies, Sharing
from .site import Map, Mission, TimeZone
from .sources import TOLD, Erasures, Source, Terms

KINDS = {kind.KIND: kind for kind in Part.__subclasses__()}

__all__ = [
    "KINDS",
    "TOLD",
    "Batch",
    "Clause",
    "Clauses",
    "CompactionMark",
    "CustomTensor",
    "Episode",
    "Erasures",
    "Estimates",
    "Fit",
    "FitSettings",
    "Map",
    "Method",
    "Mission",
    "Outcomes",
    "Part",
    "Release",
    "Released",
    "SharedFactors",
    "SharedTallies",
    "Sharing",
    "Source",
    "StateChange",
    "StateChanges",
    "StateFact",
    "StoredPolicy",
    "Terms",
    "TimeZone",
]
