"""Every kind of part that a KB file holds, as a typed record that reads and writes itself.

A change to a part's layout is a change of the file format: see `store.FORMAT_VERSION`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar, dataclass_transform, get_args

import numpy as np
from numpy.typing import NDArray

from ...chances.model import OutcomeModel
from ...errors import InputError
from ...grammar.terms import DECLARATIONS, names_in
from ...mdrs.tensors.table import LogTable
from ...planning.maps.layout import EDGE, Fleet, Layout
from ...prolog.clauses import declares_operators
from ...records.evidence import Clause as Clause
from ...records.evidence import Evidence, row_type
from ...records.executions import ContextColumn, Executions, Texts
from ...records.names import Declaration, Names
from ...records.reports import Reported, Statements
from .store import Entry

Arrays = Mapping[str, NDArray[Any]]
Method = Literal["poisson", "hals"]
Side = Literal["team", "environment"]
P = TypeVar("P", bound="Part")

TOLD = "told"
"""The name under which reports that came from no file are cited."""
DEFAULT_EPSILON = 3.0
MAX_RANK = 4096
KINDS: dict[str, type[Part]] = {}

_NOTHING = np.zeros(0, np.uint8)


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """One immutable thing that a KB holds, such as a file's evidence, a map or a fitted model.

    By default a part's own fields are its entry's JSON header, and one called `arrays` holds its
    entry's arrays. A part with another layout overrides `encode` and `decode`.
    """

    KIND: ClassVar[str]
    """What the file calls parts of this class."""

    name: str = ""
    source: int | None = None
    """The id of the `Source` that this came from, and is forgotten with."""
    id: int = 0
    """Given by the store when the part is added."""

    def encode(self) -> tuple[Mapping[str, Any], Arrays]:
        """The header and the arrays to store."""
        header = {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}
        return header, header.pop("arrays", {})

    @classmethod
    def decode(cls, header: Mapping[str, Any], arrays: Arrays) -> Mapping[str, Any]:
        """The part's own fields, from what `encode` gave."""
        return {**header, "arrays": arrays} if "arrays" in cls.__dataclass_fields__ else header

    def to_entry(self) -> Entry:
        return Entry(self.KIND, *self.encode(), self.name, self.source)

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        own = cls.decode(entry.header, entry.arrays)
        return cls(**own, name=entry.name, source=entry.source, id=entry.id)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def _stored_as(kind: str) -> Callable[[type[P]], type[P]]:
    """Make a class a frozen dataclass, and the one that reads the file's parts of this kind."""

    def register(cls: type[P]) -> type[P]:
        cls.KIND, KINDS[kind] = kind, cls
        return dataclass(frozen=True, eq=False)(cls)

    return register


@_stored_as("source")
class Source(Part):
    """A file or stream that was learned. When a file grows, a new part takes this one's place."""

    kind: str
    """Such as `reports`, `log`, `rules`, `map` or `stream`."""
    path: str = ""
    """What makes it the same file next time: its path from the KB's folder."""
    digest: str = ""
    size: int = 0
    ending: str = ""
    """The digest of its last bytes, which quickly shows whether it has been rotated."""
    records: int = 0
    skipped: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    """How it was read."""
    conventions: Mapping[str, Any] = field(default_factory=dict)
    """The options that nobody gave, and that its first reading settled, such as the date order."""
    former_path: str = ""
    """Where it was before it was rotated. A new file there is read in the same way."""
    modified: int = 0
    """When the file had last been written, in nanoseconds since 1970."""
    seed: int = 0
    """The seed of the ids of its undated reports. A copy has the same."""
    marks: Sequence[int] = ()
    """The outcomes that it and the files before it state, as `Outcome`s."""
    resume: Sequence[Any] | None = None
    """The fields of its reader's `Resume`."""
    is_distinctive: bool = False
    """It has cases or times, so a longer file that begins with it has the same rows."""
    is_incomplete: bool = False
    """Less was kept of it than is now, so it is read again even if it has not changed."""
    kept_since: float | None = None
    """Its reports from before this time were forgotten, and stay so when it is read again."""
    delivery: str = ""
    """For a stream, what its sender called the last rows that it delivered."""

    @property
    def key(self) -> int:
        """The `source` of the parts that came from it, which lasts as it grows."""
        return self.source or self.id


@_stored_as("terms")
class Terms(Part):
    """The terms that a source declares, and the names that it declares the same or distinct."""

    terms: Sequence[Sequence[Any]]
    """The fields of each `grammar.terms.Term`."""

    @property
    def declarations(self) -> list[Declaration]:
        return [(kind, names_in(text)) for kind, text in self.terms if kind in DECLARATIONS]


@_stored_as("erasures")
class Erasures(Part):
    """Hashes of what was forgotten but could come back. They hold none of its words.

    With a source, they are the stamps of reports in a file that may grow. With none, they stand for
    pairs of executions whose hand-over or Allen relation is no longer derived.
    """

    arrays: Arrays

    @property
    def hashes(self) -> Any:
        return self.arrays["hashes"]


@_stored_as("batch")
class Batch(Part):
    """What one reading of a source added or, with no source, what was told."""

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


@_stored_as("seal")
class CompactionMark(Part):
    """The batches up to this place are joined or in a fit, and take in no later ones."""

    order: int


@_stored_as("clauses")
class Clauses(Part):
    """The clauses of one file or one `tell`, in order."""

    clauses: Sequence[Sequence[Any]]
    """The line, text, name and arguments of each."""

    @classmethod
    def of(cls, clauses: Iterable[Clause], source: int | None = None) -> Self:
        return cls([(c.line, c.text, c.name, c.args) for c in clauses], source=source)

    def numbered(self, source: str = "") -> list[Clause]:
        """The clauses with their ids, cited under a source's name."""
        return [
            Clause(self.id << 32 | position, source, line, text, name, tuple(args))
            for position, (line, text, name, args) in enumerate(self.clauses)
        ]

    @cached_property
    def operators(self) -> list[str]:
        """The directives among them that may declare operators."""
        return [text for _, text, name, _ in self.clauses if not name and declares_operators(text)]

    @staticmethod
    def holding(clause: Clause) -> int:
        """The id of the part that holds a stored clause."""
        return clause.id >> 32


class StateFact(NamedTuple):
    name: str
    args: Sequence[Any]
    """If it has a `value`, the arguments before that."""
    value: str | None = None
    """In Prolog, the last argument of state that has one value at a time."""


class StateChange(NamedTuple):
    """A moment at which a fact of state began or ceased to hold."""

    time: float
    fact: StateFact
    holds: bool


@_stored_as("state")
class StateChanges(Part):
    """Changes of state in columns, by subject and then by time. Ties are in the order told."""

    subjects: Sequence[Sequence[Any]]
    """The `name` and `args` of each subject's facts, and whether they have a value."""
    arrays: Arrays
    """Where each subject's changes `begin`, and their `times`, `holds` and `codes` of `values`."""

    @classmethod
    def of(cls, changes: Iterable[StateChange], source: int | None = None) -> Self:
        numbers: dict[tuple[Any, ...], int] = {}
        times, facts, holds = zip(*changes, strict=True)
        keys = ((name, tuple(args), value is not None) for name, args, value in facts)
        subject = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        order, values = np.lexsort((times, subject)), ContextColumn.of([f.value for f in facts])
        arrays = {
            "begin": np.searchsorted(subject[order], np.arange(len(numbers) + 1)),
            "times": np.array(times, float)[order],
            "holds": np.array(holds, bool)[order],
            "codes": values.codes[order],
            "values": Texts.packed(values.texts),
        }
        return cls(list(numbers), arrays, source=source)

    @property
    def size(self) -> int:
        return len(self.arrays["times"])

    @cached_property
    def _values(self) -> Sequence[str]:
        return Texts(self.arrays["values"])

    def change(self, subject: int, position: int) -> StateChange:
        (name, args, has_value), arrays = self.subjects[subject], self.arrays
        fact = StateFact(name, args, self._values[arrays["codes"][position]] if has_value else None)
        return StateChange(float(arrays["times"][position]), fact, bool(arrays["holds"][position]))

    def __iter__(self) -> Iterator[StateChange]:
        values, subjects = [*self._values, None], self.subjects
        subject = np.arange(len(subjects)).repeat(np.diff(self.arrays["begin"]))
        columns = (self.arrays[name].tolist() for name in ("times", "codes", "holds"))
        for at, time, code, holds in zip(subject.tolist(), *columns, strict=True):
            yield StateChange(
                time, StateFact(subjects[at][0], subjects[at][1], values[code]), holds
            )


@_stored_as("map")
class Map(Part):
    """What one map file says."""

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


@_stored_as("mission")
class Mission(Part):
    """The number of the mission in hand, where that is not the first."""

    number: int


@_stored_as("zone")
class TimeZone(Part):
    """The zone in which times that name none are read, and all are shown. With none it is UTC."""

    key: str
    """Its IANA name."""


class FitSettings(NamedTuple):
    """How the oracle is fitted."""

    method: Method = "poisson"
    rank: int | None = None
    seed: int = 0

    def changed(self, method: Method | None, rank: int | None, seed: int | None) -> FitSettings:
        """These settings with those that are given. A method alone chooses its rank again."""
        if method not in (None, *get_args(Method)):
            raise InputError(f"the method is one of {', '.join(get_args(Method))}, not {method}")
        if rank is not None and not 1 <= rank <= MAX_RANK:
            raise InputError(f"the rank is from 1 to {MAX_RANK:,}, not {rank}")
        if seed is not None and seed < 0:
            raise InputError(f"the seed is 0 or more, not {seed}")
        return FitSettings(
            method or self.method,
            rank if method or rank else self.rank,
            self.seed if seed is None else seed,
        )


@_stored_as("oracle")
class Fit(Part):
    """The oracle as the last full fit left it."""

    settings: FitSettings
    names: Mapping[str, Sequence[str]]
    """The constants of each sort, in the order in which the oracle numbers them."""
    oracle: Any
    arrays: Arrays
    """With `oracle`, what `Oracle.save` gives. Both are empty once the fit has been discarded."""
    covers: int = 0
    """The place of the last batch that it saw."""

    def encode(self) -> tuple[Mapping[str, Any], Arrays]:
        header, arrays = super().encode()
        return {**header, "settings": self.settings._asdict()}, arrays

    @classmethod
    def decode(cls, header: Mapping[str, Any], arrays: Arrays) -> Mapping[str, Any]:
        return {**header, "settings": FitSettings(**header["settings"]), "arrays": arrays}


@_stored_as("custom tensor")
class CustomTensor(Part):
    """A user's own completion of the relation `name`, which gives its scores."""

    labels: Sequence[Sequence[str]]
    """The constants along each mode."""
    arrays: Arrays
    """`logs`, those of a `LogTable`."""

    def table(self, names: Sequence[Names]) -> LogTable:
        """Over the constants of each mode, as they are numbered now."""
        positions = []
        for labels, of_mode in zip(self.labels, names, strict=True):
            found = {of_mode.find(label): position for position, label in enumerate(labels)}
            positions.append([found.get(number, -1) for number in range(len(of_mode))])
        return LogTable(self.arrays["logs"]).reordered(positions)


@_stored_as("outcomes")
class Outcomes(Part):
    """The hidden types of the robots."""

    processes: Sequence[str]
    """The model's columns."""
    arrays: Arrays

    @classmethod
    def of(cls, model: OutcomeModel, processes: Sequence[str]) -> Self:
        """From a model whose first columns are these processes."""
        arrays = model._replace(tallies=model.tallies[:, :, : len(processes)].copy())._asdict()
        return cls(list(processes), arrays)

    @property
    def model(self) -> OutcomeModel:
        return OutcomeModel(*map(self.arrays.__getitem__, OutcomeModel._fields))


@_stored_as("estimates")
class Estimates(Part):
    """How context and time move chances, and the models of durations, as the last fit left them."""

    fit: Sequence[int]
    """How many executions, robots and processes that fit had."""
    models: Mapping[str, Any]
    arrays: Arrays
    """With `models`, what `chances.saving.saved` gives."""


@_stored_as("episode")
class Episode(Part):
    """One observed run of a team, cut into segments of one behaviour each."""

    episode: str
    teacher: str
    team: Sequence[str]
    environment: Sequence[str]
    segments: Sequence[Mapping[str, Any]]
    rows: Sequence[int]
    """How many time steps each segment has."""
    arrays: Arrays
    """For each side, shape (time steps, agents, 2): positions, estimated for the team. And `lines`:
    each time step's first line in its file."""

    def agents(self, side: Side) -> Sequence[str]:
        return self.team if side == "team" else self.environment


@_stored_as("policy")
class StoredPolicy(Part):
    """The policy `name`, and what it was shown."""

    features: Sequence[str]
    held_out: Sequence[Any] | None
    current: Sequence[str]
    """The behaviours that it chooses among."""
    labels: Sequence[str]
    teachers: Sequence[str]
    episodes: Sequence[str]
    """These three are the distinct values of the demonstrations' columns."""
    arrays: Arrays
    """`states`, `lines`, each column's positions among its values, `current/*` and `shared/*`."""
    shared: Sequence[str] | None = None
    """The behaviours of the policy that came from other sites, if one did."""
    sources: Sequence[str] = ()
    """The files that the demonstrations stand in."""


@_stored_as("release")
class Release(Part):
    """Noisy tallies of some executions. It belongs to no source, so nothing forgets it."""

    epsilon: float
    """What it cost each of its executions."""
    noise_epsilon: float
    """The part of that which went to the noise in the tallies."""
    arrays: Arrays
    """`counts`, hashes of its `robots` and `processes`, and a `digest` of what it was drawn for."""
    may_repeat: bool = False
    """Released executions had been forgotten or replaced, so it may hold some of them anew."""


@_stored_as("released")
class Released(Part):
    """Which executions the releases hold. This never leaves the KB."""

    threshold_noise: int
    """The secret part of the number of new executions that the next release waits for."""
    arrays: Arrays
    """For each execution its `id`, `source`, `stamp` and `layer`, and whether it still `waits`."""


@_stored_as("tallies")
class SharedTallies(Part):
    """What the other sites' releases say together, with the noise taken out."""

    robots: Sequence[str]
    processes: Sequence[str]
    """The keys of the names of the rows and the columns."""
    variance: float
    """Of the noise that was in each count."""
    arrays: Arrays
    """`counts`, of shape (robots, processes, 3): successes, failures and unmarked executions."""


@_stored_as("factors")
class SharedFactors(Part):
    """Other sites' components of the relation `name`, kept until the next run."""

    names: Mapping[str, Sequence[str]]
    """The keys of the factors' rows, by sort."""
    arrays: Arrays
    """`masses`, and a factor matrix under the number of each mode, all as exponents of 2."""


@_stored_as("shared")
class Sharing(Part):
    """The last federated run that a KB took part in."""

    sites: list[str]
    rounds: int
    models: list[str]
    trust: dict[str, dict[str, float]]
