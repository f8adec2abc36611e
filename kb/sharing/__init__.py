"""All that a federated run sees of a KB: what it holds, what it releases and what it keeps."""

from ..storage.parts import DEFAULT_EPSILON
from .receiving import SharedRun
from .releasing import Holdings, Outgoing, PrivacySpent, check_epsilon
from .tallies import EPSILON_RANGE, Tallies

__all__ = [
    "DEFAULT_EPSILON",
    "EPSILON_RANGE",
    "Holdings",
    "Outgoing",
    "PrivacySpent",
    "SharedRun",
    "Tallies",
    "check_epsilon",
]
