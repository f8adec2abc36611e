"""The constants of one sort: numbered, found by any spelling, shown as first spelled.

>>> robots = Names(key_function("robot"), ["UGV1"])
>>> robots.add("ugv1"), robots.add("Tiny Robot"), robots.spelling("tiny_robot")
(0, 1, 'Tiny Robot')
>>> robots.merged
{'ugv1': 'UGV1'}
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from ..errors import InputError
from ..grammar.words import process_key
from ..spellings import name_key
from .relations import LOOSE_SORTS

Key = Callable[[str], str]
Declaration = tuple[str, Sequence[str]]
"""The word "same" or "distinct", and the names of which a user has said so."""


def key_function(sort: str) -> Key:
    """Two names of a sort mean one constant when this gives them the same key."""
    if sort == "process":
        return process_key
    return name_key if sort in LOOSE_SORTS else str


def declared_key(key: Key, declarations: Sequence[Declaration]) -> Key:
    """A key function that heeds declarations. Where two disagree, the later one holds.

    >>> declarations = [("same", ["tow", "haul"]), ("distinct", ["pack", "packs"])]
    >>> key = declared_key(process_key, declarations)
    >>> key("hauled") == key("towing"), key("PACK") == key("packs")
    (True, False)
    """
    for kind, names in declarations:
        if kind == "same":
            key = partial(_joined, key, dict.fromkeys(map(key, names), key(names[0])))
        else:
            key = partial(_parted, key, _own_keys(key, names))
    return key


def _joined(key: Key, same: dict[str, str], name: str) -> str:
    return same.get(found := key(name), found)


def _parted(key: Key, own: dict[str, str], name: str) -> str:
    return own.get(name) or own.get(name_key(name)) or key(name)


def _own_keys(key: Key, names: Sequence[str]) -> dict[str, str]:
    """New keys for names that share one. Other spellings stay with the -ing form or the first."""
    own: dict[str, str] = {}
    keepers: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name_key(name) != key(name)):
        keeper = keepers.setdefault(key(name), name)
        if name != keeper:
            differs_in_case = name_key(name) == name_key(keeper)
            own[name] = f"={name}"
            own.setdefault(name_key(name), key(keeper) if differs_in_case else own[name])
        else:
            own[name] = key(name)
    return own


class Names:
    """The constants of one sort, in the order of their numbers.

    Args:
        key: Gives two spellings of one constant the same text.
        spellings: The constants to begin with.
    """

    def __init__(self, key: Key, spellings: Iterable[str] = ()) -> None:
        self.key = key
        self.spellings = list(spellings)
        self.merged: dict[str, str] = {}
        """The other spellings that were added, each with that of its constant."""

    @classmethod
    def among(cls, key: Key, names: Iterable[str]) -> Names:
        """The constants that these name, each as it is first spelled."""
        found = cls(key)
        for name in names:
            found.add(name)
        return found

    def __len__(self) -> int:
        return len(self.spellings)

    def __iter__(self) -> Iterator[str]:
        return iter(self.spellings)

    def __getitem__(self, index: int) -> str:
        return self.spellings[index]

    def __contains__(self, name: object) -> bool:
        return self.find(str(name)) is not None

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.spellings)}

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {self.key(name): index for index, name in enumerate(self.spellings)}

    def is_spelled(self, name: str) -> bool:
        """Whether a constant has exactly this spelling."""
        return name in self._by_spelling

    def find(self, name: str) -> int | None:
        index = self._by_spelling.get(name)
        return self._by_key.get(self.key(name)) if index is None else index

    def spelling(self, name: str) -> str | None:
        index = self.find(name)
        return None if index is None else self.spellings[index]

    def add(self, name: str) -> int:
        """The number of a constant, which is new if no spelling of it was known."""
        index = self._by_spelling.get(name)
        if index is None:
            index = self._by_key.setdefault(self.key(name), len(self.spellings))
            if index == len(self.spellings):
                self._by_spelling[name] = index
                self.spellings.append(name)
            else:
                self.merged[name] = self.spellings[index]
        return index

    def copy(self) -> Names:
        """The constants as they are now, which later additions leave alone."""
        names = Names(self.key, self.spellings)
        vars(names).update(_by_spelling=dict(self._by_spelling), _by_key=dict(self._by_key))
        return names

    def known(self, sort: str, name: object) -> str:
        """The spelling of a known name, or an `InputError` that suggests the nearest."""
        if (spelling := self.spelling(str(name))) is not None:
            return spelling
        nearest = self.nearest(str(name))
        hint = f"; did you mean {nearest!r}?" if nearest else ""
        raise InputError(f"no {sort} is called {name!r}{hint}")

    def nearest(self, name: str) -> str | None:
        """The known constant that a mistyped name most likely means, if any is close."""
        from difflib import get_close_matches

        close = get_close_matches(self.key(name), self._by_key, n=1)
        return self.spellings[self._by_key[close[0]]] if close else None


class Constants(dict[str, Names]):
    """The names of every sort. A sort that was never used has none."""

    declarations: Sequence[Declaration] = ()
    """They hold in all the built-in sorts."""

    @classmethod
    def of(
        cls, spellings: Mapping[str, Sequence[str]], declarations: Sequence[Declaration]
    ) -> Constants:
        constants = cls()
        constants.declarations = declarations
        for sort, of_sort in spellings.items():
            constants[sort].spellings += of_sort
        return constants

    def __missing__(self, sort: str) -> Names:
        declarations = self.declarations if sort in LOOSE_SORTS else ()
        return self.setdefault(sort, Names(declared_key(key_function(sort), declarations)))
