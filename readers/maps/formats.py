"""Which reader a map file goes to."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...aliases import File
from ...errors import InputError, LimitError
from ...planning.maps.layout import Layout, kept_apart
from ..tables.files import binary_table, read_file
from ..tables.table import listed
from ..tables.text import MAX_NESTING, InputFile
from .edge_list import COLUMNS, read_edge_list, read_graphml
from .fleet_maps import read_lif, read_nav2, read_nav_graph, read_tmap2


class MapFile(NamedTuple):
    layout: Layout
    notes: list[str]
    """What was assumed, or was not used."""
    account: Mapping[str, str]
    """How it was read, such as its format."""


def _load_yaml(text: str) -> Any:
    import yaml

    depth = 0
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):  # Loading recurses in C, with no limit.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise LimitError(f"a map may be nested at most {MAX_NESTING} deep")
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"is not YAML: {cause}", line=mark and mark.line + 1) from None


_SUFFIXES = {".graphml": "GraphML", ".geojson": "Nav2", ".tmap2": "tmap2", ".lif": "LIF"}
_FORMATS: dict[str, tuple[str, Callable[[str], Any], Callable[..., tuple[Layout, list[str]]]]] = {
    "GraphML": (r"<graphml\b", str, read_graphml),
    "Nav2": (r'"type"\s*:\s*"Feature(Collection)?"', json.loads, read_nav2),
    "LIF": (r'"lifVersion"\s*:|"layouts"\s*:\s*\[\s*\{', json.loads, read_lif),
    "Open-RMF": (r"(?m)^(building_name|levels):", _load_yaml, read_nav_graph),
    "tmap2": (r"(?m)^(pointset|metric_map|nodes):", _load_yaml, read_tmap2),
}
"""What shows a text to be of each format, what loads it, and its reader."""


def map_format(file: InputFile) -> str | None:
    """The format of a map file other than an edge list, which is told by its columns."""
    marked = (kind for kind, (mark, *_) in _FORMATS.items() if re.search(mark, file.start))
    return _SUFFIXES.get(file.suffix) or next(marked, None)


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
    file = InputFile(path, name, encoding)
    account = {} if binary_table(file) else {"encoding": file.encoding}
    if kind := None if binary_table(file) else map_format(file):
        layout, notes = _read_document(kind, file)
        notes = file.encoding_notes() + notes
    elif file.suffix in (".yaml", ".yml", ".json", ".xml"):
        raise InputError(f"is none of the kinds of map: {', '.join(_FORMATS)} or CSV", file.name)
    else:
        table = read_file(file, COLUMNS, sheet).checked(COLUMNS, ["from", "to"], others=True)
        account |= {key: repr(c.heading) for key, c in table.columns.items() if key in COLUMNS}
        layout, notes = read_edge_list(table)
    *_, apart = kept_apart([*(other for other in known if other.scope != layout.scope), layout])
    if renamed := [new for new, own in zip(apart.places, layout.places, strict=True) if new != own]:
        notes.append(f"another map has these ids at other positions, so they are {listed(renamed)}")
    places = f"{len(layout.places):,}: {listed(layout.places[:5])}"
    return MapFile(layout, notes, {"format": kind or "edge list", **account, "places": places})


def _read_document(kind: str, file: InputFile) -> tuple[Layout, list[str]]:
    name, (_, load, read) = file.name, _FORMATS[kind]
    if not (text := file.text()).strip():
        raise InputError("is empty", name)
    try:
        return read(load(text), Path(name).name.partition(".")[0])
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON: {error.msg}", name, error.lineno) from None
    except InputError as error:
        raise type(error)(error.cause, name, error.line) from None
    except RecursionError:
        raise LimitError("is nested too deeply to be a map", name) from None
    except KeyError as error:
        raise InputError(f"is not a whole {kind} map: {error} is missing", name) from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"is not laid out as a {kind} map: {error!s:.200}", name) from None
