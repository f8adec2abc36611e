"""The site: its maps, its time zone, and the mission in hand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....planning.maps.layout import EDGE, Fleet, Layout
from .base import Arrays, Part


@dataclass(frozen=True, eq=False)
class Map(Part):
    """What one map file says."""

    KIND = "map"

    layout: Layout

    def encode(self) -> tuple[Mapping[str, Any], Arrays]:
        header = self.layout._asdict()
        arrays = {"positions": header.pop("positions"), "edges": header.pop("edges").view(np.uint8)}
        return header, arrays

    @classmethod
    def decode(cls, header: Mapping[str, Any], arrays: Arrays) -> Mapping[str, Any]:
        fleet = Fleet(*header["fleet"]) if header["fleet"] else None
        columns = {"positions": arrays["positions"], "edges": arrays["edges"].view(EDGE)}
        return {"layout": Layout(**{**header, **columns, "fleet": fleet})}


@dataclass(frozen=True, eq=False)
class Mission(Part):
    """The number of the mission in hand, where that is not the first."""

    KIND = "mission"

    number: int


@dataclass(frozen=True, eq=False)
class TimeZone(Part):
    """The zone in which times that name none are read, and all are shown. With none it is UTC."""

    KIND = "zone"

    key: str
    """Its IANA name."""
