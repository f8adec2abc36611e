"""crewlog reads what a team of robots has done and answers who should do what next."""

from typing import TYPE_CHECKING

from crewlog.errors import (
    CrewlogError,
    CrewlogWarning,
    InputError,
    LimitError,
    QueryError,
    SetupError,
    SortError,
    StoreError,
    TimeLimitError,
)

if TYPE_CHECKING:
    from crewlog.kb.knowledge_base import KnowledgeBase
else:

    def __getattr__(name: str) -> type:
        """Import the library on first use, so that `crewlog --help` does not wait for numpy."""
        if name != "KnowledgeBase":
            raise AttributeError(f"module 'crewlog' has no attribute {name!r}")
        from crewlog.kb.knowledge_base import KnowledgeBase

        return KnowledgeBase


__all__ = [
    "CrewlogError",
    "CrewlogWarning",
    "InputError",
    "KnowledgeBase",
    "LimitError",
    "QueryError",
    "SetupError",
    "SortError",
    "StoreError",
    "TimeLimitError",
]
