"""Knowing a file again by its bytes, when it has grown, or was copied, renamed or rotated."""

from __future__ import annotations

import glob
import gzip
import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ...aliases import File
from ...errors import InputError, NothingToLearnError
from ...readers.tables.text import MAX_LINE, check_unpacked
from ..storage.journal import Journal
from ..storage.parts import Source
from .results import Learned

REPLACING_KINDS = ("rules", "map")
"""New content of these kinds takes the place of the old under its name."""
GROWING_KINDS = ("log", "reports", "table")
"""These hold nothing but reports, which have ids. So they can grow, and be copied."""

_BLOCK = 1 << 20
_ENDING = 1 << 16


class Origin(NamedTuple):
    """Where content comes from."""

    name: str
    file: Path
    path: str
    """See `Source.path`. Content with no name of its own, such as a pipe's, has none."""
    log: str = ""
    """The path of the live log that rotation made it of, if that is known."""

    @classmethod
    def of(cls, file: File, kb_path: Path | None) -> Origin:
        resolved = Path(file).resolve()
        path = os.path.relpath(resolved, kb_path.resolve().parent) if kb_path else resolved
        return cls(os.fspath(file), Path(file), PurePath(path).as_posix())


def file_at(path: str, kb_path: Path | None) -> Path:
    """The file that a source's path stands for."""
    return kb_path.resolve().parent / path if kb_path else Path(path)


@contextmanager
def _unpacked(file: Path, name: str) -> Iterator[Any]:
    """A file's bytes or, as rotation may have compressed it, those that it unpacks to."""
    try:
        with file.open("rb") as stream:
            yield (
                gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
            )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged or cut short ({error})", name) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", name) from error


class Fingerprint(NamedTuple):
    """Of a file's content, which for a gzip file is what it unpacks to."""

    size: int
    digest: str
    ending: str
    """See `Source.ending`."""
    status: os.stat_result
    beginnings: Mapping[str, bool]
    """The digests of some of its beginnings, and whether each ends in the middle of a line."""

    @classmethod
    def of(cls, origin: Origin, sizes: Iterable[int]) -> Fingerprint:
        """A file's, with the beginnings that have these sizes."""
        digest, size, beginnings, tail = hashlib.sha256(), 0, {}, b""
        with _unpacked(origin.file, origin.name) as stream:
            status, is_packed = os.fstat(stream.fileno()), isinstance(stream, gzip.GzipFile)
            whole = 1 << 62 if is_packed else status.st_size
            for end in sorted({whole, *(end for end in sizes if 0 < end < whole)}):
                while block := stream.read(min(_BLOCK, end - size)):
                    digest.update(block)
                    size, tail = size + len(block), (tail + block[-_ENDING:])[-_ENDING:]
                    check_unpacked(size, status.st_size, origin.name)
                following = stream.peek(1)[:1]
                is_cut = following not in b"\r\n" and tail[-1:] not in b"\r\n\0"
                beginnings[digest.hexdigest()] = is_cut
                if not following:
                    break
        return cls(size, digest.hexdigest(), hashlib.sha256(tail).hexdigest(), status, beginnings)

    @property
    def is_packed(self) -> bool:
        return self.size != self.status.st_size


def _begins_with(file: Path, sources: Sequence[Source]) -> Source | None:
    """The longest of some sources with which a file begins."""
    with suppress(InputError):
        found = Fingerprint.of(Origin(file.name, file, ""), (s.size for s in sources)).beginnings
        return max((s for s in sources if s.digest in found), key=lambda s: s.size, default=None)
    return None


def _still_begins_with(file: Path, source: Source) -> bool:
    """A quick test, by the last bytes that the source had."""
    with suppress(InputError), _unpacked(file, source.name) as stream:
        start = stream.seek(max(source.size - _ENDING, 0))
        if source.ending:
            return source.ending == hashlib.sha256(stream.read(source.size - start)).hexdigest()
    return _begins_with(file, [source]) is not None


class Lineage(NamedTuple):
    """How content stands to the known sources. All fields are empty for a new file."""

    same: Source | None = None
    """The source that this is, perhaps grown or renamed."""
    original: Source | None = None
    """Another and longer source, with a copy of which this begins."""
    namesakes: Sequence[Source] = ()
    """The sources that were learned from its path, oldest first."""
    earlier: Sequence[Source] = ()
    """The other files that its log has been, oldest first."""
    lookalike: Source | None = None
    """A source that this begins with, in which nothing shows whether the rows are the same."""

    @classmethod
    def of(
        cls,
        origin: Origin,
        content: Fingerprint,
        sources: Sequence[Source],
        relation: str | None,
        kb_path: Path | None,
    ) -> Lineage:
        """With `relation`, the content is to be read as the facts of that relation."""
        log = origin.log or origin.path
        family = [source for source in sources if log and log in (source.path, source.former_path)]
        namesakes = [source for source in sources if origin.path and source.path == origin.path]
        begun = [
            source
            for source in sources
            if source.digest in content.beginnings
            and relation in (None, source.options.get("relation"))
            and not (origin.path and source.former_path == origin.path != source.path)
        ]
        begun.sort(key=lambda source: source.size)

        def is_copy(source: Source) -> bool:
            is_telling = source.size == content.size or source.is_distinctive
            return source.kind in GROWING_KINDS and is_telling

        def is_same(source: Source) -> bool:
            is_whole = source.size == content.size
            if source.kind not in GROWING_KINDS:
                return source.kind not in REPLACING_KINDS or (is_whole and not namesakes)
            if not origin.path:  # It cannot be forgotten by name, so it need not be kept twice.
                return is_copy(source) and (is_whole or not source.path)
            return bool(source.path) and _was_renamed(source, origin, content, kb_path)

        same = [source for source in begun if source in namesakes] or list(filter(is_same, begun))
        longer = [s for s in begun if is_copy(s) and (not same or s.size > same[-1].size)]
        earlier = [source for source in family if source not in same[-1:]]
        alike = [] if same or longer else [s for s in begun if s.kind in GROWING_KINDS]
        return cls(_last(same), _last(longer), namesakes, earlier, _last(alike))

    @property
    def model(self) -> Source | None:
        """The source whose reading this content keeps."""
        return self.same or self.original or _last(self.earlier) or self.lookalike


def _last(sources: Sequence[Source]) -> Source | None:
    return sources[-1] if sources else None


def _was_renamed(
    source: Source, origin: Origin, content: Fingerprint, kb_path: Path | None
) -> bool:
    """Whether content that begins with a source's is that very file, as after log rotation.

    It is if it completes the line in which the source broke off, or if the source is no longer
    where it was and either another file is, or the content is known to come from that log.
    """
    if content.beginnings[source.digest]:
        return True
    there = file_at(source.path, kb_path)
    is_rotated = origin.log and origin.log in (source.path, source.former_path)
    return bool(there.is_file() or is_rotated) and not _still_begins_with(there, source)


def renamed(source: Source, origin: Origin) -> Source:
    """A source under the name that its content now has."""
    if origin.path in ("", source.path):
        return source
    former = source.former_path or source.path
    return replace(source, name=origin.name, path=origin.path, former_path=former)


def track_rotation(journal: Journal, log: str) -> None:
    """Call each rotated file of a log by the name that it has now, or say that it has none."""
    kb_path = journal.store.path
    rotated = [source for source in journal.parts(Source) if source.former_path == log]
    rotated = [source for source in rotated if source.path]
    files = _siblings(file_at(log, kb_path)) if len(rotated) > 1 else []
    found = {_begins_with(file, rotated): file for file in files}
    for source in rotated if files else ():
        if file := found.get(source):
            name = os.fspath(Path(source.name).with_name(file.name))
            moved = renamed(source, Origin.of(file, kb_path)._replace(name=name))
        elif any(other.path == source.path and other.key > source.key for other in rotated):
            moved = replace(source, name=f"{source.name} (rotated away)", path="")
        else:
            continue
        if moved is not source:
            journal.update_source(source, moved)


def follow(
    log: Origin,
    sources: Sequence[Source],
    kb_path: Path | None,
    learn: Callable[..., Learned],
    since: float | None,
) -> Learned:
    """See `KnowledgeBase.follow`."""
    results, notes = [], []
    try:
        inodes = _inodes(log.file)
        news = set(_rotated_with_news(log, sources, kb_path))
        rotated = [
            file
            for file in (_siblings(log.file) if news or since else ())
            if file in news or (since and file.stat().st_mtime > since)
        ]
    except OSError as error:
        raise InputError("was being rotated; try again", log.name) from error
    for file in rotated:
        try:
            results.append(learn(Origin.of(file, kb_path)._replace(log=log.path)))
        except NothingToLearnError:
            continue
        except InputError as error:  # One file that cannot be read must not stop the log for good.
            notes.append(f"passed over {error}")
    try:
        with _whole_lines(log) as whole:
            if _inodes(log.file) != inodes:  # Once this file is known, none before it is sought.
                raise InputError("was being rotated; try again", log.name)
            results.append(learn(whole))
    except NothingToLearnError:
        if not results:
            raise
    return results[-1]._replace(
        sources=[source for result in results for source in result.sources],
        notes=[*notes, *(note for result in results for note in result.notes)],
    )


def _inodes(log: Path) -> dict[Path, int]:
    """What changes when a log is rotated, and not when it grows."""
    return {file: file.stat().st_ino for file in (log, *_siblings(log)) if file.exists()}


def _rotated_with_news(
    log: Origin, sources: Sequence[Source], kb_path: Path | None
) -> Iterator[Path]:
    """The files that rotation made of a log and that have a new name or new lines, oldest first."""
    family = [source for source in sources if log.path in (source.path, source.former_path)]
    live = [source for source in family if source.path == log.path][-1:]
    if live and _still_begins_with(log.file, live[0]):
        # A writer may go on with the renamed file for a while.
        for last in (last for last in family[-2:] if last.path not in ("", log.path)):
            file = log.file.with_name(PurePath(last.path).name)
            if file.is_file() and file.stat().st_size > last.size and _begins_with(file, [last]):
                yield file
        return
    files = _siblings(log.file) if family else []
    begun = [_begins_with(file, family) for file in files]
    last_seen = max((source.modified for source in family), default=0)
    for at, (file, source) in enumerate(zip(files, begun, strict=True)):
        status = file.stat()
        if source:
            has_news = source.path == log.path or status.st_mtime_ns != source.modified
        else:
            follows_the_known = any(begun[:at]) and not any(begun[at:])
            has_news = follows_the_known or status.st_mtime_ns > last_seen > 0
        if has_news:
            yield file


@contextmanager
def _whole_lines(origin: Origin) -> Iterator[Origin]:
    """A log as far as its last line break. It is copied if a line is being written."""
    try:
        with origin.file.open("rb") as stream, TemporaryDirectory() as folder:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(size - 1, 0))
            if stream.read(1) in (b"\n", b"\0"):
                yield origin
                return
            start = stream.seek(max(size - MAX_LINE, 0))
            if not (whole := start + stream.read(size - start).rfind(b"\n") + 1):
                raise NothingToLearnError("has no whole line yet", origin.name)
            stream.seek(0)
            with (copy := Path(folder, origin.file.name)).open("wb") as file:
                shutil.copyfileobj(stream, file)
                file.truncate(whole)
            yield origin._replace(file=copy)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", origin.name) from error


def _siblings(log: Path) -> list[Path]:
    """Such as log.csv.1, log.csv.2.gz, log.csv-20260302 and log.1.csv, oldest first."""
    name, stem, suffix = map(glob.escape, (log.name, log.stem, log.suffix))
    numbered = f"{stem}[-._][0-9]*{suffix}"
    patterns = f"{name}[-._][0-9]*", f"{name}.old", numbered, f"{numbered}.gz"
    found = {file for pattern in patterns for file in log.parent.glob(pattern) if file.is_file()}
    return sorted(sorted(found, reverse=True), key=lambda file: file.stat().st_mtime_ns)
