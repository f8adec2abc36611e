"""What holds for the whole KB."""

from __future__ import annotations

from dataclasses import dataclass

from .base import Part


@dataclass(frozen=True, eq=False)
class TimeZone(Part):
    """The zone in which times that name none are read, and all are shown. With none it is UTC."""

    KIND = "zone"

    key: str
    """Its IANA name."""
