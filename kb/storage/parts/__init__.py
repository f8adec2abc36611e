"""Every kind of part that a KB file holds, as a typed record that reads and writes itself.

A change to a part's layout is a change of the file format: see `store.FORMAT_VERSION`.
"""

from ....records.clauses import Clause
from .base import Part
from .batches import Batch, Seal
from .behaviour import Episode, StoredPolicy
from .clauses import Clauses
from .maps import Map, Mission
from .models import CustomTensor, Estimates, Fit, FitSettings, Method, Outcomes
from .settings import TimeZone
from .sharing import Release, Released, SharedFactors, SharedTallies, Sharing
from .sources import TOLD, Erasures, Merges, Source, Terms
from .state import StateChanges

KINDS: dict[str, type[Part]] = {
    kind.KIND: kind
    for kind in (
        Batch,
        Seal,
        Clauses,
        CustomTensor,
        Episode,
        Erasures,
        Estimates,
        Fit,
        Map,
        Merges,
        Mission,
        Outcomes,
        Release,
        Released,
        SharedFactors,
        SharedTallies,
        Sharing,
        Source,
        StateChanges,
        StoredPolicy,
        Terms,
        TimeZone,
    )
}

__all__ = [
    "KINDS",
    "TOLD",
    "Batch",
    "Clause",
    "Clauses",
    "CustomTensor",
    "Episode",
    "Erasures",
    "Estimates",
    "Fit",
    "FitSettings",
    "Map",
    "Merges",
    "Method",
    "Mission",
    "Outcomes",
    "Part",
    "Release",
    "Released",
    "Seal",
    "SharedFactors",
    "SharedTallies",
    "Sharing",
    "Source",
    "StateChanges",
    "StoredPolicy",
    "Terms",
    "TimeZone",
]
