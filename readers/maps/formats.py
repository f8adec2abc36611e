"""Which reader a map file goes to."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...aliases import File
from ...errors import InputError, LimitError
from ...planning.maps.layout import Layout, kept_apart
from ..tables.files import binary_table
from ..tables.table import listed
from ..tables.text import choose_encoding, read_first_block, read_start, read_text, suffix
from .documents import MapFile
from .edge_list import read_edge_list
from .graphml import read_graphml
from .lif import read_lif
from .nav2 import read_nav2
from .rmf import read_nav_graph
from .tmap2 import read_tmap2

_SUFFIXES = {".graphml": "GraphML", ".geojson": "Nav2", ".tmap2": "tmap2", ".lif": "LIF"}
_FORMATS: dict[str, tuple[str, Callable[[str, str], MapFile]]] = {
    "GraphML": (r"<graphml\b", read_graphml),
    "Nav2": (r'"type"\s*:\s*"Feature(Collection)?"', read_nav2),
    "LIF": (r'"lifVersion"\s*:|"layouts"\s*:\s*\[\s*\{', read_lif),
    "Open-RMF": (r"(?m)^(building_name|levels):", read_nav_graph),
    "tmap2": (r"(?m)^(pointset|metric_map|nodes):", read_tmap2),
}
"""What shows a text to be of each format, and its reader, which is also given the file's stem."""


def map_format(name: str, start: str) -> str | None:
    """The format of a map file other than an edge list, which is told by its columns."""
    if suffix(name) in _SUFFIXES:
        return _SUFFIXES[suffix(name)]
    return next((kind for kind, (mark, _) in _FORMATS.items() if re.search(mark, start)), None)


def read_map(
    path: File,
    name: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    known: Sequence[Layout] = (),
) -> MapFile:
    """Read a map in any of the formats. `name` is what messages call the file.

    The notes name the places that are kept apart from those of the `known` maps.
    """
    name = name or str(path)
    account, guessed, kind = {}, list[str](), None
    if not binary_table(read_first_block(path, name), name):
        encoding, guessed = choose_encoding(path, name, encoding)
        account["encoding"] = encoding
        kind = map_format(name, read_start(path, name, encoding))
    if kind:
        layout, notes, columns = _read_document(kind, read_text(path, name, encoding), name)
    elif suffix(name) in (".yaml", ".yml", ".json", ".xml"):
        raise InputError(f"is none of the kinds of map: {', '.join(_FORMATS)} or CSV", name)
    else:
        layout, notes, columns = read_edge_list(path, name, encoding, sheet)
    *_, apart = kept_apart([*(other for other in known if other.scope != layout.scope), layout])
    if renamed := [new for new, own in zip(apart.places, layout.places, strict=True) if new != own]:
        notes.append(f"another map has these ids at other positions, so they are {listed(renamed)}")
    places = f"{len(layout.places):,}: {listed(layout.places[:5])}"
    account = {"format": kind or "edge list", **account, **columns, "places": places}
    return MapFile(layout, [*guessed, *notes], account)


def _read_document(kind: str, text: str, name: str) -> MapFile:
    if not text.strip():
        raise InputError("is empty", name)
    try:
        return _FORMATS[kind][1](text, Path(name).name.partition(".")[0])
    except InputError as error:
        raise type(error)(error.cause, name, error.line) from None
    except RecursionError:
        raise LimitError("is nested too deeply to be a map", name) from None
    except KeyError as error:
        raise InputError(f"is not a whole {kind} map: {error} is missing", name) from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"is not laid out as a {kind} map: {error!s:.200}", name) from None
