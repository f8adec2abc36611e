"""The former names, until their importers have moved to `team_estimates`."""

from .team_estimates import NO_CONTEXT, NO_RECORD, Context
from .team_estimates import TeamEstimates as Record

__all__ = ["NO_CONTEXT", "NO_RECORD", "Context", "Record"]
