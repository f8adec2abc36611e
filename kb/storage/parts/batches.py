"""Batches of reports, which are all the evidence that a KB has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....records.evidence import Evidence, row_type
from ....records.executions import Executions
from ....records.reports import Reported, Statements
from .base import Arrays, Part

_NOTHING = np.zeros(0, np.uint8)


@dataclass(frozen=True, eq=False)
class Batch(Part):
    """What one reading of a source added or, with no source, what was told."""

    KIND = "batch"

    reported: Reported
    order: int
    """Its place among the batches, which it keeps when part of it is forgotten."""
    mission: int | None = None
    """The mission that it reports; None for history."""

    @cached_property
    def last_line(self) -> int:
        return int(self.reported.lines.max(initial=0))

    def encode(self) -> tuple[Mapping[str, Any], Arrays]:
        executions, evidence, atom_ids, statements = self.reported
        header, arrays = executions.encode()
        header |= {"sorts": evidence.sorts, "names": evidence.names}
        header |= {"order": self.order, "mission": self.mission}
        arrays |= {"statements": statements.packed, "statement_lines": statements.lines}
        for name, rows in evidence.atoms.items():
            arrays[f"atoms/{name}"] = np.ascontiguousarray(rows).view(np.uint8)
            arrays[f"ids/{name}"] = atom_ids[name]
        return header, {name: array for name, array in arrays.items() if len(array)}

    @classmethod
    def decode(cls, header: Mapping[str, Any], arrays: Arrays) -> Mapping[str, Any]:
        def array(name: str, dtype: Any) -> NDArray[Any]:
            return np.asarray(arrays.get(name, _NOTHING).view(dtype))

        sorts = {name: tuple(of) for name, of in header["sorts"].items()}
        atoms = {name: array(f"atoms/{name}", row_type(len(of))) for name, of in sorts.items()}
        reported = Reported(
            Executions.decode(header, {"executions": _NOTHING, **arrays}),
            Evidence(sorts, header["names"], atoms),
            {name: array(f"ids/{name}", "<u8") for name in sorts},
            Statements(array("statement_lines", "<i4"), array("statements", np.uint8)),
        )
        return {"reported": reported, "order": header["order"], "mission": header["mission"]}


@dataclass(frozen=True, eq=False)
class CompactionMark(Part):
    """The batches up to this place are joined or in a fit, and take in no later ones."""

    KIND = "seal"

    order: int
