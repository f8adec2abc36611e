"""Judging the oracle on reports that it has not learned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from ..aliases import File
from ..core import Core
from ..learning.mixin import ReadOptions

if TYPE_CHECKING:
    from .assessment import Assessment


class Evaluation(Core):
    def evaluate(
        self,
        test_file: File | None = None,
        *,
        relations: Sequence[str] = (),
        arguments: Sequence[int] = (),
        known: Sequence[File] = (),
        **options: Unpack[ReadOptions],
    ) -> Assessment:
        """MRR, Hits@k and log loss, beside popularity, back-off counts and the paper's Algorithm 1.

        The KB is judged as it stands on `test_file`, which is anything that `learn` reads. With
        none, a copy is fitted without the latest fifth of the reports (a random fifth where they
        have no times) and judged on those. The KB itself never changes.

        Each of `arguments`, counted from 1, is hidden in turn; by default every argument of every
        relation is. Atoms in the `known` files are true too, so are no rivals of an unseen atom.
        """
        from .assessment import assess

        with self._reading() as world:
            return assess(world, test_file, relations, arguments, known, options)
