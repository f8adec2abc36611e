"""`KnowledgeBase`: the library's one entry point, put together from its features."""

from __future__ import annotations

from .allocation.mixin import Allocating
from .inspection.evaluation import Evaluation
from .inspection.mixin import Inspection
from .learning.telling import Telling
from .sharing import Federating
from .topology.mixin import Exploration


class KnowledgeBase(
    Allocating,
    Evaluation,
    Exploration,
    Federating,
    Inspection,
    Telling,
):
    """What a team has done, in one SQLite file or in memory, and the answers that follow from it.

    >>> with KnowledgeBase() as kb:
    ...     _ = kb.tell("Robot ugv1 completed grasping object o7")
    ...     kb.query("process(R, P)", P="grasping")
    [{'R': 'ugv1'}]

    One object may be shared between threads, and one file between processes.
    """

    def report(self) -> str:
        """One self-contained HTML page: chances, partners, the map, behaviours and quality."""
        from .report.page import page

        with self._reading() as world:
            return page(self, world)
