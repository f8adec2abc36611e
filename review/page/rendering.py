"""Fills the page's templates, which escape every name, and puts its script and styles inside it."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from datetime import datetime
from functools import cache, partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from ...records.evidence import EARLIEST_DATE
from ...records.times import zone_named
from ...tabulation import counted
from .. import wording
from ..result import Review

_LONGEST_NAME, _LONGEST_TEXT = 200, 2000
_SCRIPTS = ("view.js", "charts.js", "map.js")
_LIVE_SCRIPTS = ("asking.js", "following.js")


def render(review: Review, *, live: bool, **content: object) -> str:
    zone = zone_named(review.timezone)
    script = "".join(map(_own_file, _SCRIPTS + _LIVE_SCRIPTS * live))
    return _template().render(
        content,
        review=review,
        live=live,
        moment=partial(wording.moment, zone=zone),
        local_time=lambda time: f"{datetime.fromtimestamp(time, zone):%Y-%m-%dT%H:%M}",
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_own_file),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shortened,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        {name: getattr(wording, name) for name in ("percent", "span")},
        counted=counted,
        EARLIEST_DATE=EARLIEST_DATE,
        MOST_FINDINGS=100,
        styles=Markup(_own_file("page.css")),
    )
    environment.filters.update(
        number="{:,}".format,
        name=partial(_shortened, longest=_LONGEST_NAME),
        numbers=lambda data: Markup(json.dumps(data, separators=(",", ":"))),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


@cache
def _own_file(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _shortened(value: object, longest: int = _LONGEST_TEXT) -> object:
    """A user's text that is far too long loses its middle, for a checksum that tells it apart."""
    if type(value) is not str or len(value) <= longest:
        return value
    checksum = zlib.crc32(value.encode(errors="replace"))
    return f"{value[: longest // 2]}…{checksum:08x}…{value[-(longest // 2) :]}"
