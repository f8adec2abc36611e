"""What `evaluate` does: find reports to test on, and set the oracle beside its baselines."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import File
from ...errors import InputError
from ...mdrs.evaluation import Measures, Ranker, Results, back_off, measure, popularity
from ...mdrs.fitting import fit_algorithm_1, fit_oracle
from ...mdrs.oracle import Oracle
from ...mdrs.scoring.structure import Structure
from ...mdrs.signature import Floats, Indices
from ...mdrs.tensors.table import LogTable
from ...mdrs.tensors.tensor import SparseTensor
from ...mdrs.training.negative_samples import sample
from ...readers.logs.options import LogOptions
from ...records.evidence import OUTCOME_RELATIONS, Evidence, Rows, blank_rows, renumbered
from ...records.intervals import evidence_of
from ...records.names import Constants, Names
from ...records.relations import DESCRIPTIONS, RELATIONS
from ...records.reports import Reported
from ...tabulation import counted, tabulated
from ..estimates.custom import as_table, dense_counts
from ..ingest.reading import Known, read_file
from ..ingest.refit import observed
from ..storage.parts import FitSettings
from ..storage.world import World
from .forecasts import Forecasts, judge_forecasts

HELD_OUT = 0.2
CUSTOM = "stored decomposition"
"""What the results call one that was given to `use_decomposition`."""
_FIBERS = 20_000
_ENTRIES = 1e8
"""With no test file, atoms are sampled so as to rank about so many fibers and entries at most."""


Decompose = Callable[[Floats], Any]
"""From a dense array of counts to a tensorly decomposition of it, or to an array."""


class RelationResults(NamedTuple):
    signature: str
    reports: int
    """How many were held out."""
    unseen: int
    """How many of those are of atoms that were never learned."""
    methods: dict[str, Results]

    def __str__(self) -> str:
        rows = [
            (kind, method, *measures)
            for position, kind in enumerate(Results._fields)
            for method, results in self.methods.items()
            if isinstance(measures := results[position], Measures)
        ]
        header = "atoms", "method", "MRR", "Hits@1", "Hits@3", "Hits@10", "log loss"
        title = f"{self.signature}: {counted(self.reports, 'report')}, {self.unseen:,} unseen"
        return f"{title}\n{tabulated(header, rows)}"


class Assessment(NamedTuple):
    tested_on: str
    relations: dict[str, RelationResults]
    forecasts: Forecasts = Forecasts()
    """Of chances and durations. They are judged unless relations or arguments are named."""

    def __str__(self) -> str:
        sections = [*map(str, self.relations.values()), *self.forecasts.sections()]
        return "\n\n".join([f"Tested on {self.tested_on}.", *sections])


def assess(
    world: World,
    test_file: File | None,
    relations: Sequence[str],
    arguments: Sequence[int],
    known: Sequence[File],
    decompositions: Mapping[str, Decompose],
    options: Mapping[str, Any],
) -> Assessment:
    chosen = _chosen(world, [relations] if isinstance(relations, str) else relations, arguments)
    known = [known] if isinstance(known, str | os.PathLike) else known
    if options and test_file is None and not known:
        raise InputError(f"{min(options)} would say how to read a file, and none is given")
    settings = world.settings
    names = Constants({sort: Names(old.key, old) for sort, old in world.names.items()})
    true = [_read(world, names, file, chosen, options) for file in known]
    if test_file is None:
        oracle, tests, tested_on = _refitted_without_some(world, settings)
    else:
        oracle, tested_on = Oracle.load(*world.oracle.save()), os.fspath(test_file)
        tests = _read(world, names, test_file, chosen, options)
    for sort, of_sort in names.items():
        oracle.grow(sort, len(of_sort))

    results = {}
    judged = [name for name in chosen if len(tests[name]) and len(oracle[name].counts.tensor)]
    for name in judged:
        structure, most = oracle[name], 3 * len(tests[name])
        shape = structure.shape
        modes = [n - 1 for n in arguments] or range(structure.signature.arity)
        if test_file is None:
            entries = sum(shape[mode] for mode in modes)
            most = 20 + int(min(_FIBERS / len(modes), _ENTRIES / entries) / len(judged))
        also = [atoms[name] for atoms in true]
        tables = {
            method: as_table(decompose(dense_counts(*structure.atoms(), shape)), shape)
            for method, decompose in decompositions.items()
        }
        if (custom := world.oracle[name].custom) and test_file is not None:
            tables[CUSTOM] = custom
        rankers = _rankers(structure, tables)
        results[name] = _compared(structure, rankers, tests[name], also, modes, most)
    if not results:
        which = " or ".join(chosen) if relations else "any relation"
        if test_file is None:
            raise InputError(f"there are too few reports of {which} to hold any out")
        raise InputError(f"this and the KB do not both hold atoms of {which}", tested_on)
    if test_file is None and any(world.oracle[name].custom for name in judged):
        tested_on += f". The {CUSTOM} is left out, since it has seen them"
    if relations or arguments:
        return Assessment(tested_on, results)
    test = None if test_file is None else _reported(world, test_file, options).executions
    return Assessment(tested_on, results, judge_forecasts(world, test, HELD_OUT))


def _chosen(world: World, relations: Sequence[str], arguments: Sequence[int]) -> list[str]:
    indicators = {f"{name}/{len(sorts)}": name for name, sorts in world.signatures.items()}
    relations = [indicators.get(name, name) for name in relations]
    for name in relations:
        if name not in world.signatures:
            raise InputError(f"{name} is not one of the relations {', '.join(indicators)}")
    candidates = relations or [name for name in world.signatures if name not in DESCRIPTIONS]
    chosen = [
        name for name in candidates if all(0 < n <= len(world.signatures[name]) for n in arguments)
    ]
    if not chosen or len(chosen) < len(relations):
        raise InputError("arguments are counted from 1 up to the relation's arity")
    return chosen


def _reported(world: World, file: File, options: Mapping[str, Any]) -> Reported:
    """With no options, a file is read as the last learned file of its kind was."""
    path, name = Path(file), os.fspath(file)
    alike = [s.options for s in world.sources if Path(s.name).suffixes == path.suffixes]
    how = LogOptions(**(options or (alike[-1] if alike else {})))
    return read_file(Known.of(world), path, name, how).reported


def _read(
    world: World, names: Constants, file: File, chosen: Sequence[str], options: Mapping[str, Any]
) -> dict[str, Indices]:
    """A file's atoms."""
    executions, stated, *_ = _reported(world, file, options)
    evidence = Evidence.joined([evidence_of(executions), stated])
    numbers = {
        sort: np.fromiter(map(names[sort].add, of), np.int32) for sort, of in evidence.names.items()
    }
    atoms = {
        relation: renumbered(
            rows, [numbers.get(sort, np.zeros(0, int)) for sort in evidence.sorts[relation]]
        )
        for relation, rows in evidence.atoms.items()
    }
    for relation, outcome in OUTCOME_RELATIONS.items():
        atoms[relation] = atoms["process"][atoms["process"]["outcome"] == outcome]
    return {r: atoms.get(r, blank_rows(0, len(world.signatures[r])))["args"] for r in chosen}


def _refitted_without_some(
    world: World, settings: FitSettings
) -> tuple[Oracle, dict[str, Indices], str]:
    observations, tests, ways = [], {}, set()
    for name, rows, held_out, way in _splits(world, np.random.default_rng(settings.seed)):
        observations.append(observed(name, world.signatures[name], rows[~held_out]))
        tests[name] = rows["args"][held_out]
        ways |= {way} if len(tests[name]) and name not in DESCRIPTIONS else set()
    oracle = fit_oracle(observations, world.oracle.sizes, **settings._asdict())
    return oracle, tests, f"{' or '.join(sorted(ways))} fifth of the reports, fitted on the rest"


def _splits(
    world: World, rng: np.random.Generator
) -> Iterator[tuple[str, Rows, NDArray[np.bool_], str]]:
    """The built-in relations tell of the same executions, so one time or line decides for all."""
    rows = {name: world.ledger.rows(name) for name in world.signatures}
    lines = rng.random(1 + max(int(of["line"].max(initial=0)) for of in rows.values())) < HELD_OUT
    for name, own in rows.items():
        clock = rows["process"] if name in RELATIONS else own
        times = clock["time"][~np.isnan(clock["time"])]
        if len(times) > len(clock) / 2 and times.min() < (cut := np.quantile(times, 1 - HELD_OUT)):
            yield name, own, own["time"] >= cut, "the latest"
        elif name in RELATIONS:
            yield name, own, lines[own["line"]], "a random"
        else:
            yield name, own, rng.permutation(len(own)) < int(HELD_OUT * len(own)), "a random"


def _rankers(structure: Structure, tables: Mapping[str, LogTable]) -> dict[str, Ranker]:
    """The oracle, its baselines and the user's own completions, by name."""
    counts, shape = structure.counts, structure.shape
    sizes = dict(zip(structure.signature.sorts, shape, strict=True))
    rankers = {
        "crewlog": structure.fiber,
        "back-off counts": back_off(structure),
        "popularity": popularity(structure),
        "Algorithm 1": Structure(counts, fit_algorithm_1(counts, shape), sizes).fiber,
    }
    for name, table in tables.items():
        if name in rankers:
            raise InputError(f"a decomposition cannot be called {name!r}, as another method is")
        completed = Structure(counts, structure.model, sizes)
        completed.complete_with(table)
        rankers[name] = completed.fiber
    return rankers


def _compared(
    structure: Structure,
    rankers: Mapping[str, Ranker],
    test: Indices,
    true: Sequence[Indices],
    modes: Sequence[int],
    most: int,
) -> RelationResults:
    learned, held_out = structure.counts.tensor, SparseTensor.counting(test)
    known = SparseTensor.counting(np.vstack([learned.indices, test, *true]))
    atoms, reports = sample(learned, held_out, most, np.random.default_rng(0))
    unseen = int(np.count_nonzero(learned.locate(test) < 0))
    methods = measure(rankers, learned, known, atoms, reports, modes)
    return RelationResults(str(structure.signature), len(test), unseen, methods)
