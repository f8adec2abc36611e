"""The things that `learn` accepts: paths, open files, data frames and rows."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO, get_args

from ...errors import InputError
from ...readers.formats import Format
from ...readers.logs.options import COLUMNS, LogOptions
from ...readers.logs.resuming import Excerpt, Resume
from ...readers.logs.ros_actions import bag_file
from ...readers.tables.frames import numbered_rows
from ...records.evidence import SkippedRow
from .add_source import Clash, Content
from .file_tracking import Fingerprint, Lineage, Origin
from .reading import Known, Reading, read_file, read_log

_BLOCK = 1 << 20
_LISTS = ("leave_out", "success", "failure", "text")


class Input:
    """One source of a `learn`. It keeps what was read, so reading can be done before any lock.

    Args:
        source: A path, an open file, a data frame or dicts.
        given: The options of `learn` that say how to read it.
        kind: What it holds, if the user said.
        clash: What to do with other content under its name.
        cleanup: Removes the temporary files that it needs.
    """

    def __init__(
        self,
        source: Any,
        given: Mapping[str, Any],
        kind: Format | None,
        clash: Clash,
        kb_path: Path | None,
        cleanup: ExitStack,
    ) -> None:
        if kind not in (None, *get_args(Format)):
            raise InputError(f"the format is one of {', '.join(get_args(Format))}, not {kind}")
        self._options, self._kind, self._clash = _options(given), kind, clash
        self._kb_path, self._cleanup = kb_path, cleanup
        self._readings: dict[object, Reading | InputError] = {}
        self._rows: list[dict[str, Any]] | None = None
        self._excerpt: tuple[Excerpt, Path] | None = None
        self._content: Fingerprint | None = None
        self._sizes: set[int] = set()
        self._sources_at_first = 0
        self.origin = self._origin_of(source)

    def content(self, known: Known) -> Content:
        """How the source stands to those that are known."""
        found = self._fingerprint({source.size for source in known.sources})
        given = _worth_keeping(self._options)
        lineage = Lineage.of(
            self.origin, found, known.sources, given.get("relation"), self._kb_path
        )
        if self._clash == "add" and not self.origin.path:
            lineage = Lineage()
        model = None if self._clash == "replace" else lineage.model
        options = _merged(model.options if model else {}, given)
        if options.keys() - LogOptions._fields:
            raise InputError("came in through observe or imitate; use that again", self.origin.name)
        how = {"timezone": known.zone.key, **(model.conventions if model else {}), **options}
        if model in lineage.earlier and model is not lineage.original:  # The KB's zone may be new.
            how["timezone"] = options.get("timezone", known.zone.key)
        content = Content(
            self.origin, found, lineage, options, self._clash, lambda: self._read(known, how)
        )
        source = content.continues
        if source and self._options.strict and source.skipped:
            content.read()
        if source and source.resume and self._rows is None and not found.is_packed:
            resume = Resume(*source.resume)
            return content._replace(read_growth=lambda: self._read_growth(known, how, resume))
        return content

    def read_ahead(self, known: Known) -> Content:
        """Do the reading that taking the source in is likely to need."""
        content = self.content(known)
        source = content.continues
        if not source or (source.size != content.fingerprint.size and not content.read_growth()):
            content.read()
        return content

    def _fingerprint(self, sizes: set[int]) -> Fingerprint:
        if self._content is None:
            self._content, self._sizes = Fingerprint.of(self.origin, sizes), sizes
        elif new := {size for size in sizes - self._sizes if size < self._content.size}:
            beginnings = {**Fingerprint.of(self.origin, new).beginnings, **self._content.beginnings}
            self._content, self._sizes = self._content._replace(beginnings=beginnings), sizes
        return self._content

    def _read(self, known: Known, options: Mapping[str, Any], file: Path | None = None) -> Reading:
        key = json.dumps([options, str(file), known.signatures, known.terms, known.operators])
        earlier = self._readings.get(key)
        if earlier is None:
            self._sources_at_first = len(known.sources)
        elif (
            isinstance(earlier, InputError)
            or earlier.kind == "reports"
            or known.owners
            or (earlier.kind == "map" and known.layouts)
        ):
            # It is understood by the names that the sources before it have brought.
            key += "+" * (len(known.sources) != self._sources_at_first)
        if key not in self._readings:
            how = LogOptions(**options, strict=self._options.strict)
            try:
                self._readings[key] = (
                    read_file(known, file or self.origin.file, self.origin.name, how, self._kind)
                    if self._rows is None
                    else read_log(known, self._rows, self.origin.name, how)
                )
                self._check_not_rotated()
            except InputError as error:
                self._readings[key] = error
        if isinstance(reading := self._readings[key], InputError):
            raise reading
        return reading._replace(
            conventions={**reading.conventions, "timezone": options["timezone"]}
        )

    def _read_growth(
        self, known: Known, options: Mapping[str, Any], resume: Resume
    ) -> Reading | None:
        """What the file says on the lines that are read anew. None if that takes all its lines."""
        if resume.line <= resume.opening + 1:
            return None
        if self._excerpt is None or self._excerpt[0].resume != resume:
            self._excerpt = (
                Excerpt.of(self.origin.file, resume),
                self._temporary(self.origin.file.name),
            )
            self._excerpt[1].write_bytes(self._excerpt[0].content)
        excerpt, file = self._excerpt
        try:
            reading = self._read(known, options, file)
        except InputError:
            return None
        following = excerpt.next_resume(Resume(*reading.resume)) if reading.resume else None
        if following is None:
            return None
        skipped = (SkippedRow(int(excerpt.lines[at]), cause) for at, cause in reading.skipped)
        return reading._replace(
            reported=reading.reported.renumbered(excerpt.lines).on_lines(resume.renews),
            skipped=[row for row in skipped if row.line >= resume.line],
            notes=[note for note in reading.notes if "line" not in note],
            resume=following,
            resumed=resume,
        )

    def _check_not_rotated(self) -> None:
        """A file may grow while it is read, but what was read must be what was fingerprinted."""
        try:
            now = self.origin.file.stat()
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", self.origin.name) from error
        if self._content and (
            now.st_ino != self._content.status.st_ino or now.st_size < self._content.status.st_size
        ):
            raise InputError("was replaced while it was being read; try again", self.origin.name)

    def _origin_of(self, source: Any) -> Origin:
        if isinstance(source, Origin):
            return source
        if isinstance(source, str | os.PathLike):
            if Path(source).is_fifo() or Path(source).is_char_device():
                with Path(source).open("rb") as pipe:
                    return self._origin_of(pipe)
            if self._kb_path and Path(source).resolve() == self._kb_path.resolve():
                raise InputError("is the KB itself", os.fspath(source))
            origin = Origin.of(source, self._kb_path)
            return origin._replace(file=bag_file(origin.file) or origin.file)

        # What has no path is known by its content alone, so it is put in a file to be compared.
        file = self._temporary("content")
        if hasattr(source, "read") and not hasattr(source, "columns"):
            _spool(source, file)
            name = getattr(source, "name", None)
            return Origin(name.strip("<>") if isinstance(name, str) else "stream", file, "")
        with file.open("w", encoding="utf-8", errors="backslashreplace") as copy:
            self._rows = list(_copied(source, copy))
        return Origin("rows", file, "")

    def _temporary(self, name: str) -> Path:
        return Path(self._cleanup.enter_context(TemporaryDirectory()), name)


def _options(given: Mapping[str, Any]) -> LogOptions:
    """A lone word where a list belongs is a list of one, and not of its letters."""
    for name in given.keys() - LogOptions._fields:
        advice = f"; say columns={{{name!r}: ...}}" if name in COLUMNS else ""
        raise InputError(f"learn has no option {name}{advice}")
    lone: dict[str, Any] = {n: [given[n]] for n in _LISTS if isinstance(given.get(n), str)}
    return LogOptions(**{**given, **lone})


def _worth_keeping(options: LogOptions) -> dict[str, Any]:
    """The options that decide what is read, as they will come back from the KB file."""
    chosen = {
        name: value
        for name, value in options._asdict().items()
        if name != "strict" and (value or (name == "day_first" and value is not None))
    }
    return dict(json.loads(json.dumps(chosen)))


def _merged(kept: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a log was read with, and the new ones, which win where they disagree."""
    options = {**kept, **given}
    for name in options.keys() & {"columns", "fill"}:
        options[name] = {**kept.get(name, {}), **given.get(name, {})}
    words = {*given.get("success", ()), *given.get("failure", ())}
    for name in options.keys() & _LISTS:
        new = given.get(name, [])
        old = [item for item in kept.get(name, ()) if item in new or item not in words]
        options[name] = list(dict.fromkeys([*old, *new]))
    return options


def _spool(stream: Any, file: Path) -> None:
    with file.open("wb") as copy:
        while block := stream.read(_BLOCK):
            copy.write(block.encode() if isinstance(block, str) else block)


def _copied(rows: Any, copy: TextIO) -> Iterator[dict[str, Any]]:
    for _, row in numbered_rows(rows, "rows"):
        copy.write(f"{row}\n")
        yield dict(row)
