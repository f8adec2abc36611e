"""The names in goals and clauses, spelled as the KB spells them and checked against sorts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ...errors import QueryError, SortError
from ...prolog.terms import Term, quote, shown
from ...records.names import Names
from ...records.relations import LOOSE_SORTS
from ...spellings import name_key
from ..storage.parts import TOLD, Clause
from ..storage.world import World

ANY = "$any"
"""The sort of an argument of a user's own predicate that no rule ties to a sort."""
RESOURCE = "resource"
"""The sort of what an ontology names: exact, unless it is one of the KB's robots or the like."""
_VARIABLE = "$variable"
"""Stands for a sort when Prolog asks whether a variable's name is like no constant."""
_OWN = "own "
"""Marks a user's own sort, whose constants are exact even if the map has a sort of its name."""
_VAGUE_SORTS = frozenset({"object", "kind", "preposition", "capability", "policy", RESOURCE})
"""Sorts whose names say nothing of what they name: a robot may well be an object too."""

Place = Sequence[Any]
"""The name and arity of a predicate with declared sorts and an argument's position, or nothing."""


def indicators(text: str) -> set[tuple[str, int]]:
    return {(name, int(arity)) for name, arity in (word.split("/") for word in text.split())}


CORE_STATE = indicators(
    "at/2 blocked/2 busy/1 can/2 cannot/2 capability/2 retired/1 speed/2 visit_time/3"
)
"""The state in which a wrong sort is an error, and that no relation may be named after."""


def nearest_predicate(
    name: str, arity: int, among: Sequence[tuple[str, int]], cutoff: float
) -> str | None:
    from difflib import get_close_matches

    arities = dict(sorted(among, key=lambda key: -abs(key[1] - arity)))
    close = get_close_matches(name, arities, 1, cutoff)
    return f"{quote(close[0])}/{arities[close[0]]}" if close else None


class Ties(NamedTuple):
    """The sorts that a goal gives to arguments of the user's own predicates."""

    text: str
    """As `goal_ties/3` of `sorts.pl` writes them."""
    sorts: frozenset[str]


class NeedsTiesError(Exception):
    """The user's facts are spelled differently under a goal's `Ties`, which are the argument."""


def prolog_sorts(world: World) -> dict[str, tuple[str, ...]]:
    """The sorts of each relation, as Prolog is told them."""
    return {name: tuple(map(_prolog_sort, sorts)) for name, sorts in world.signatures.items()}


def _prolog_sort(sort: str) -> str:
    return sort if sort in LOOSE_SORTS else _OWN + sort


def plain_sort(sort: str) -> str:
    return sort.removeprefix(_OWN)


class Speller:
    """Gives each constant of a goal or clause the spelling that the KB has for it.

    A name that only clauses know is spelled as they first spelled it, until evidence has it.

    Args:
        world: Whose names are used.
        mixed: For each sort, the others that a constant may have if it was inferred to have this.
        lenient: The predicates whose declared sorts are never grounds for an error.
    """

    def __init__(
        self, world: World, mixed: Mapping[str, Iterable[str]], lenient: Container[tuple[str, int]]
    ) -> None:
        self._world, self._mixed, self._lenient = world, mixed, lenient
        self.revision = 0
        """Goes up whenever a goal may have to be spelled anew."""
        self._resources: set[str] = set()
        self._nameable: dict[str, str] | None = None
        """The robots, processes and places, by `name_key`."""
        self._unsorted: set[str | int] = set()
        """The constants of clauses that have no sort."""
        self._respelling: dict[str, bool] = {}
        self._guessed: dict[str, Names] = {}
        self._waiting: dict[str, dict[tuple[str, str], str | None]] = defaultdict(dict)
        """By key, the sort and name of what a new name could change, and how it was spelled."""
        self._variables: set[tuple[str, str, bool]] = set()
        self._seen = {sort: len(names) for sort, names in world.names.items()}
        self._introduced: list[str] = []

    def known(self, sort: str, name: str) -> str | None:
        """The spelling that the evidence, the map or a policy gives a name."""
        spelling = self._names(sort).spelling(name)
        if spelling is None and sort == "process":
            return self._world.behaviours.spelling(name)
        return spelling

    def spelled(self, sort: str, name: str) -> str:
        if sort == ANY:
            return self._as_robot(name) or name
        if sort == RESOURCE:
            return self._as_resource(name)
        return self.known(sort, name) or self._guesses(sort).spelling(name) or name

    def constant(self, constant: Any, sort: str, place: Place, *, stored: bool) -> Any:
        """As `value` for a constant that was written out, but None if it is to stay as written.

        So a string stays a string unless it names something.
        """
        if sort == _VARIABLE:
            return "" if self._is_constant(constant) else None
        spelling = self.value(constant, sort, place, stored=stored)
        if sort != ANY:
            return spelling
        if stored and not isinstance(constant, float):
            self._note_unsorted(constant)
        return self._as_robot(constant) if isinstance(constant, str) else None

    def add_resources(self, names: Iterable[object]) -> None:
        for name in names:
            if isinstance(name, str) and name not in self._resources:
                self._resources.add(name)
                if self._is_constant(name):  # Another resource may have been taken for it.
                    self._introduced.append(name)

    def would_respell(self, sort: str) -> bool:
        """Whether a constant that has no sort would be spelled differently if it had this one."""
        if sort not in self._respelling:
            self._respelling[sort] = any(self._differs(sort, name) for name in self._unsorted)
        return self._respelling[sort]

    def value(self, value: Any, sort: Any, place: Place = (), *, stored: bool = False) -> Any:
        """A constant, or a list or term of them, for an argument of a goal or stored clause."""
        if isinstance(value, Term):
            sorts = self._world.signatures.get(value.name)
            if sorts is None or len(sorts) != len(value.args):
                return value
            places = [(value.name, len(sorts), n + 1) for n in range(len(sorts))]
            args = map(self.value, value.args, map(_prolog_sort, sorts), places)
            return Term(value.name, tuple(args))
        if isinstance(sort, list) and isinstance(value, list | tuple | set | frozenset):
            return [self.value(item, sort[0], place) for item in value]
        if not isinstance(sort, str) or not isinstance(value, str | int | float):
            return value
        if sort in (ANY, RESOURCE) and not isinstance(value, str):
            return value
        if sort == RESOURCE:
            return (
                self._remembered(sort, str(value), True)
                if stored
                else self._as_resource(str(value))
            )
        name = str(value)  # A log may number its robots.
        if (spelling := self.known(sort, name)) is not None:
            return spelling
        if place and (place[0], place[1]) in self._lenient:
            place = ()
        if place:
            self._check_sort(name, sort, place, stored)
        elif isinstance(value, str):
            for other in sorted(self._mixed.get(sort, ())):
                if (spelling := self.known(other, name)) is not None:
                    return spelling
                if stored:
                    self._remembered(other, name, is_name=False)
        is_name = bool(place) or isinstance(value, str)
        spelling = self._remembered(sort, name, is_name) if stored else self.spelled(sort, name)
        return spelling if is_name else value

    def check_variable(self, name: str, sort: Any, *, stored: bool, lone: bool) -> None:
        """Refuse a variable that was surely meant as a constant: it would match everything.

        It is spelled exactly like one, or it stands alone in a clause and is a robot in any case.
        A name as short as R1 is an ordinary variable where it is used twice or has no sort.
        """
        if not isinstance(sort, str):
            return
        unsorted = sort in (ANY, RESOURCE)
        if len(name) < (3 if (stored or unsorted) and not lone else 2):
            return
        variable = ("robot" if unsorted else sort, name, lone)
        if stored:
            self._variables.add(variable)
        if constant := self._meant(*variable):
            raise QueryError(_not_a_constant(name, variable[0], constant))

    def doubt_variable(self, name: str, sort: Any) -> str | None:
        """A note on a variable that is a robot but for its case, unless it is as short as R1."""
        robot = self.known(sort, name) if sort == "robot" and len(name) > 2 else None
        return robot and _not_a_constant(name, sort, robot)

    def is_stale(self) -> bool:
        """Whether names learned since the last call change what the stored clauses mean."""
        keys, self._introduced = set(map(name_key, self._introduced)), []
        for sort, names in self._world.names.items():
            for name in names.spellings[self._seen.get(sort, 0) :]:
                keys |= {name_key(name), names.key(name)}
            self._seen[sort] = len(names)
        if keys:
            self.revision += 1
            self._respelling.clear()
            self._nameable = None
        if keys and any(self._meant(*variable) for variable in self._variables):
            return True
        waiting = (self._waiting[key].items() for key in keys & self._waiting.keys())
        return any(
            self.spelled(*named) != was if was else self.known(*named)
            for named, was in chain.from_iterable(waiting)
        )

    def doubt(self, name: str, sort: Any, *, declared: bool) -> str | None:
        """A note that a name is not known, if its sort is one whose names should be.

        If the sort is not `declared` but inferred, only a name that looks mistyped gets one.
        """
        if not isinstance(sort, str):
            return None
        if sort == RESOURCE:
            if name in self._resources or not name[:1].isalpha() or self._is_constant(name):
                return None
            names = Names(str.casefold, sorted(self._resources))
        elif self.known(sort, name) or (sort == "robot" and self._is_live(name)):
            return None
        else:
            names = self._names(sort)
        if not names:
            return None
        nearest = names.nearest(name)
        if not declared:
            is_class = nearest and name_key(name) in name_key(nearest)  # As ugv is of ugv1.
            if not nearest or is_class or self._mixed.get(sort) or self._is_known(name):
                return None
        suggestion = f"; did you mean {quote(nearest)}?" if nearest else ""
        return f"no {plain_sort(sort)} {quote(name)} is known{suggestion}"

    def _is_live(self, robot: str) -> bool:
        """Whether a feed has reported this robot, which may have done no work yet."""
        return bool(self._world.alike(Clause(0, TOLD, 0, "", "live_robot", (robot, ""))))

    def _names(self, sort: str) -> Names:
        if sort == "place":
            return self._world.places
        if sort in LOOSE_SORTS or sort.startswith(_OWN):
            return self._world.names[plain_sort(sort)]
        return _NOBODY

    def _remembered(self, sort: str, name: str, is_name: bool) -> str:
        key = self._world.names[sort].key if sort in LOOSE_SORTS else name_key
        if is_name and sort not in (ANY, RESOURCE) and not sort.startswith(_OWN):
            guessed = self._guessed.setdefault(sort, Names(key))
            if name not in guessed:
                guessed.add(name)
                self._nameable = None
                self._introduced.append(name)
        spelling = self.spelled(sort, name)
        self._waiting[key(name)][sort, name] = spelling if is_name else None
        return spelling

    def _meant(self, sort: str, variable: str, lone: bool) -> str | None:
        if lone and sort == "robot":
            return self.known(sort, variable) or self._guesses(sort).spelling(variable)
        is_constant = any(n.is_spelled(variable) for n in (self._names(sort), self._guesses(sort)))
        return variable if is_constant else None

    def _guesses(self, sort: str) -> Names:
        return self._guessed.get(sort, _NOBODY)

    def _sorts(self) -> list[tuple[str, Names]]:
        return [*self._world.names.items(), ("place", self._world.places)]

    def _is_known(self, name: str) -> bool:
        return any(name in names for _, names in self._sorts())

    def _is_constant(self, name: str) -> bool:
        return self._is_known(name) or any(name in names for names in self._guessed.values())

    def _as_robot(self, name: str) -> str | None:
        """The robot that a constant with no sort means. A single letter means only itself."""
        sorts = self._world.names.items()
        if len(name) < 2 or any(s not in LOOSE_SORTS and n.is_spelled(name) for s, n in sorts):
            return None
        return self.known("robot", name) or self._guesses("robot").spelling(name)

    def _as_resource(self, name: str) -> str:
        """The robot, process or place of that name, unless another resource is spelled so."""
        if self._nameable is None:
            sorts = ("place", "process", "robot")
            names = chain(*map(self._guesses, sorts), *map(self._names, sorts))
            self._nameable = {name_key(known): known for known in names}
        spelling = self._nameable.get(name_key(name), name)
        return name if name in self._resources and spelling in self._resources else spelling

    def _differs(self, sort: str, constant: str | int) -> bool:
        return bool(self.value(constant, sort) != self.value(constant, ANY))

    def _note_unsorted(self, constant: str | int) -> None:
        self._unsorted.add(constant)
        for sort, respells in self._respelling.items():
            if not respells and self._differs(sort, constant):
                self._respelling[sort] = True
                self.revision += 1

    def _check_sort(self, name: str, sort: str, place: Place, stored: bool) -> None:
        expected = plain_sort(sort)
        if sort == ANY or expected in _VAGUE_SORTS or name in self._guesses(sort):
            return
        for found, names in self._sorts():
            if found == expected or found in _VAGUE_SORTS:
                continue
            spelling = names.spelling(name)
            if spelling is None or name_key(spelling) != name_key(name):  # No inflection here.
                continue
            # A clause may name a process or place that is yet to come, by a word already in use.
            if not stored or "robot" in (found, sort):
                predicate, arity, position = place
                raise SortError(
                    f"argument {position} of {quote(predicate)}/{arity} must be "
                    f"{_a(expected)}, but {shown(name)} is {_a(found)}"
                )


_NOBODY = Names(str)


def _not_a_constant(variable: str, sort: str, constant: str) -> str:
    return (
        f"{variable} is a variable in Prolog, and matches anything; "
        f"write {quote(constant)} for the {plain_sort(sort)}, or give the variable another name"
    )


def _a(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
