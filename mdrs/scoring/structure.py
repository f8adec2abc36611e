"""A multidimensional relational structure: one relation's counts, and its completed tensor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats, Index, Indices, Pattern, bind, unbound
from ..tensors.counts import COUNT, Counts
from ..tensors.decomposition import Component, Decomposition
from ..tensors.table import LogTable
from .completion import Completion, Custom
from .model import Model
from .ranking import Ranked, in_order, ranked
from .support import Supporter, supporters

_CACHED_SCORES = 2**22
_ATOMS_PER_FIBER = 20
"""About as many atoms can be scored in bulk in the time that one fiber takes."""


class Structure:
    """Answers for one relation: how often an atom was reported, and its score.

    An `Oracle` makes it, and keeps the sizes of the sorts up to date.
    """

    def __init__(self, counts: Counts, model: Model, sizes: Mapping[str, int]) -> None:
        self.signature = counts.signature
        self.counts, self.model = counts, model
        self.custom: LogTable | None = None
        """See `complete_with`."""
        self._sizes = sizes
        self._last: Index = ()
        self.relate([])

    def relate(self, others: Sequence[Counts]) -> None:
        """Say which other relations this one may take features from."""
        self._others = others
        self._completed: Completion | None = None
        self.forget_scores()

    def forget_scores(self) -> None:
        """Drop the cached scores, after a change to any counts or sizes."""
        self._fibers: dict[Pattern, Floats] = {}
        self._reported: dict[Index, float] = {}
        self._misses = 0

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of constants in each mode."""
        return tuple([self._sizes[sort] for sort in self.signature.sorts])

    @property
    def quality(self) -> dict[str, Any]:
        """The settings that the fit chose, and how well it ranked the atoms that it held out."""
        if self.custom:
            return {"method": "custom"}
        return {"method": self.model.method, **self.model.quality}

    def atoms(self) -> tuple[Indices, NDArray[np.int64]]:
        """The distinct reported atoms, and how often each was reported."""
        tensor = self.counts.tensor
        counts = tensor.values[:, COUNT].astype(np.int64)
        kept = slice(None) if counts.all() else counts > 0
        return tensor.indices[kept], counts[kept]

    def count(self, index: Sequence[int]) -> int:
        """How often an atom was reported."""
        tensor = self.counts.tensor
        found = tensor.find(tuple(index))
        return int(tensor.values[found[0], COUNT]) if len(found) else 0

    def score(self, index: Sequence[int]) -> float:
        """The completed tensor's entry. A run of calls along one fiber computes it once."""
        atom = tuple(index)
        if atom in self._reported:
            return self._reported[atom]
        last, self._last = self._last, atom
        for mode, constant in enumerate(atom):
            if (fiber := self._fibers.get(bind(atom, mode, None))) is not None:
                return float(fiber[constant])
        self._misses += 1
        if not self._reported and 4 < self._misses > len(self.counts.tensor) / _ATOMS_PER_FIBER:
            indices = self.counts.tensor.indices
            atoms = map(tuple, indices.tolist())
            self._reported = dict(zip(atoms, self.scores(indices).tolist(), strict=True))
        changed = [mode for mode, constant in enumerate(last) if constant != atom[mode]]
        mode = changed[0] if len(changed) == 1 else int(np.argmin(self.shape))
        return float(self.fiber(bind(atom, mode, None))[atom[mode]])

    def scores(self, indices: Indices) -> Floats:
        """The scores of many atoms, one in each row."""
        return self._completion.at(indices)

    def fiber(self, pattern: Sequence[int | None]) -> Floats:
        """The score of each constant in place of the one None. The array is read-only."""
        pattern = tuple(pattern)
        if (scores := self._fibers.get(pattern)) is None:
            shape = self.shape
            scores, _ = self._completion.block(pattern, shape)
            scores.flags.writeable = False
            if len(self._fibers) * max(64, *shape) > _CACHED_SCORES:
                self._fibers.clear()
            self._fibers[pattern] = scores
        return scores

    def ranked(self, pattern: Sequence[int | None]) -> Ranked:
        """Each atom of a slice with its score, lazily and in exact order, best first.

        Raises:
            LimitError: The slice is too large to find which unreported atom comes next.
        """
        pattern = tuple(pattern)
        match unbound(pattern):
            case []:
                yield cast(Index, pattern), self.score(cast(Index, pattern))
            case [_]:
                scores = self.fiber(pattern)
                yield from in_order(scores, np.arange(len(scores)), pattern, self.shape)
            case _:
                yield from ranked(self._completion, pattern, self.shape)

    def probabilities(self, pattern: Pattern) -> Floats:
        """That each atom of a slice holds, in row-major order. It is 1 for a reported atom."""
        shape, completion = self.shape, self._completion
        guessed = completion.probabilities(completion.strengths.block(pattern, shape))
        reports = self.counts.tensor.block(pattern, shape, lambda values: values[:1]).ravel()
        return np.where(reports > 0, 1.0, guessed)

    @property
    def is_calibrated(self) -> bool:
        """Whether `probabilities` were fitted to held-out atoms."""
        return self.model.calibration is not None and not self.custom

    def supporters(self, index: Index) -> list[Supporter]:
        """The reported atoms, of any relation, that raise an atom's strength, most first."""
        return supporters(self.counts, self._completion.strengths, self.model, index)

    def components(self) -> list[Component]:
        """The components of the lowest-rank decomposition, largest first; none without a fit."""
        return self.model.decompositions[0][1].components() if self.model.decompositions else []

    def cp_tensor(self) -> Any:
        """The lowest-rank decomposition, as a tensorly `CPTensor`.

        Raises:
            ValueError: The relation has no decomposition.
        """
        if not self.model.decompositions:
            raise ValueError(f"{self.signature} has not been decomposed")
        return self.model.decompositions[0][1].cp_tensor(self.shape)

    def lean_on(self, outside: Decomposition) -> None:
        """Multiply the odds of each guess by its entry in `outside`, relative to a reported atom's.

        This takes in factors that were learned elsewhere, on the same numbering of constants.
        Their scale does not matter. They are saved with the oracle, and last until the next fit.
        """
        indices = self.counts.tensor.indices
        typical = outside.log_at(indices).mean() if len(indices) else outside.log_peak
        if line := self.model.calibration:
            line = line._replace(bend=line.bend + float(typical))
        self.model = replace(
            self.model,
            decompositions=(*self.model.decompositions, (1.0, outside)),
            bias=self.model.bias - float(typical),
            calibration=line,
        )
        self.relate(self._others)

    def complete_with(self, table: LogTable) -> None:
        """Score unreported atoms by a user's own estimate of their counts. It is not saved."""
        self.custom = table
        self.relate(self._others)

    @property
    def _completion(self) -> Completion:
        if self._completed is None:
            self._completed = (
                Custom(self.counts, self.custom)
                if self.custom
                else Completion.of(self.counts, self._others, self.model)
            )
        return self._completed
