"""A file, plain or gzipped, as bytes, lines or text.

Each function takes a path or a file's content and, if messages should call the file something
else, that name. Text is decoded by `encoding` or else as chardet detects, and its lines end in a
line feed.
"""

from __future__ import annotations

import codecs
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from ...aliases import File
from ...errors import InputError, LimitError

Readable = File | bytes

MAX_LINE = 1 << 24
"""Characters in one line of a file that is read line by line."""
MAX_TEXT = 1 << 28
"""Characters in a file that is read whole."""
MAX_UNPACKED = 1 << 32
"""Bytes that a compressed file may unpack to."""
MAX_EXPANSION = 200
"""How many times its size a compressed file may unpack to, past the first 32 MiB. Logs reach 40."""
MAX_NESTING = 100
"""Levels of XML elements."""

COLOUR_CODE = r"\x1b\[[\d;]*m"
"""The pattern of what a terminal leaves in output that was saved from it."""

AS_NUL = "crewlog.as_nul"
"""A way to decode that gives a NUL for what is not text, so that its line can be skipped."""
codecs.register_error(AS_NUL, lambda error: ("\0", getattr(error, "end", 0)))

RUN = 1 << 20
"""The characters of a table that are best parsed at once."""

_INVISIBLE = re.compile(rf"{COLOUR_CODE}|[\ufeff\ud800-\udfff]")
_BLOCK = 1 << 16
_GZIP = b"\x1f\x8b"
_WESTERN = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHERS = ("cp1250", "cp1251", "cp1253", "cp932", "cp949", "gb18030")


def suffix(path: File) -> str:
    """The extension that says what a file holds.

    >>> suffix("Runs/March.XES.gz")
    '.xes'
    """
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_blocks(path: Readable, name: str | None = None) -> Iterator[bytes]:
    """The unpacked bytes, a block at a time. A block ends with a line, unless that is very long."""
    with _opened(path, name) as stream:
        yield from iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")


def read_first_block(path: Readable, name: str | None = None) -> bytes:
    """Enough of the unpacked bytes to tell what the file holds."""
    return next(read_blocks(path, name), b"")


def read_start(path: Readable, name: str | None = None, encoding: str | None = None) -> str:
    """Enough of the text to tell what the file holds. What cannot be decoded is replaced."""
    with _open_text(read_first_block(path, name), name or str(path), encoding, "replace") as text:
        return text.read()


def read_lines(
    path: Readable, name: str | None = None, encoding: str | None = None
) -> Iterator[str]:
    """The lines, one at a time."""
    with _open_text(path, name := name or str(path), encoding) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), 1):
            yield _checked(line, name, number)


def read_text(path: Readable, name: str | None = None, encoding: str | None = None) -> str:
    """The whole text."""
    with _open_text(path, name := name or str(path), encoding) as stream:
        text = "".join(islice(iter(partial(stream.read, _BLOCK), ""), MAX_TEXT // _BLOCK + 1))
    if len(text) > MAX_TEXT:
        raise LimitError(f"a file of this kind may have at most {MAX_TEXT:,} characters", name)
    return text


def read_utf8(path: Readable, name: str, encoding: str | None) -> Iterator[bytes]:
    """The cleaned text in UTF-8, in runs of whole lines, with a NUL for what cannot be decoded."""
    encoding = encoding or _detect_encoding(path, name)
    newline = "\n" if has_plain_lines(path, encoding) else None  # A stray CR then ends no line.
    with _open_text(path, name, encoding, AS_NUL, newline) as text:
        while run := text.read(RUN) + _checked(text.readline(MAX_LINE + 1), name):
            yield cleaned(run).encode().replace(b"\r", b"")


def cleaned(text: str) -> str:
    """Text without colour codes or stray marks, and with its accents composed."""
    is_plain = text.isascii() and "\x1b" not in text
    return text if is_plain else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def choose_encoding(path: Readable, name: str, given: str | None) -> tuple[str, list[str]]:
    """The encoding to read a file by, and a note if it is a guess, with a word to check it by."""
    encoding = given or _detect_encoding(path, name)
    if given or encoding.lower().startswith("utf"):
        return encoding, []
    runs = (run.decode() for run in read_utf8(path, name, encoding) if not run.isascii())
    words = (word for run in runs for word in re.split(r'[\s,;|"]', run) if not word.isascii())
    return encoding, [
        f"is not Unicode, and was read as {encoding}; if {next(words, '')[:40]!r} is misspelt, "
        "name the right encoding with --encoding"
    ]


def has_plain_lines(path: Readable, encoding: str) -> bool:
    """Whether any run of a file's lines can be cut out of its bytes, and read by itself."""
    with open_bytes(path) as stream:
        start = stream.read(_BLOCK)
    is_wide = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    return not (is_wide or start.startswith(_GZIP) or re.match(rb"[^\r\n]*\r+[^\r\n]", start))


def check_unpacked(unpacked: int, packed: int, name: str) -> None:
    """Refuse a compressed file that unpacks to far more than any real table does."""
    limit = min(MAX_UNPACKED, (1 << 25) + MAX_EXPANSION * packed)
    if unpacked > limit:
        cause = f"unpacks to more than {limit:,} bytes; if that is right, unpack it first"
        raise LimitError(cause, name)


def _checked(line: str, name: str, number: int | None = None) -> str:
    if len(line) > MAX_LINE:
        raise LimitError(f"a line may have at most {MAX_LINE:,} characters", name, number)
    return line


def open_bytes(path: Readable) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(path) if isinstance(path, bytes) else io.FileIO(path))


class _Unpacked(gzip.GzipFile):
    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self._source, self._packed = name, stream.seek(0, io.SEEK_END)
        stream.seek(0)
        super().__init__(fileobj=stream)

    def read(self, size: int | None = -1) -> bytes:
        check_unpacked(self.tell(), self._packed, self._source)
        return super().read(size)

    read1 = read


@contextmanager
def _opened(path: Readable, name: str | None) -> Iterator[io.BufferedReader | _Unpacked]:
    name = name or str(path)
    try:
        with open_bytes(path) as stream:
            # A log that was truncated under its writer begins with a hole.
            is_hole = stream.peek(4).startswith(bytes(4))
            while is_hole and (ahead := stream.peek()).startswith(b"\0"):
                stream.read(len(ahead) - len(ahead.lstrip(b"\0")))
            yield _Unpacked(stream, name) if stream.peek(2).startswith(_GZIP) else stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged or cut short ({error})", name) from None
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(f"cannot be read: {cause}", name) from None


@contextmanager
def _open_text(
    path: Readable,
    name: str,
    encoding: str | None,
    errors: str = "strict",
    newline: str | None = None,
) -> Iterator[io.TextIOWrapper]:
    """A stream of the text, whose errors become `InputError`s that name the file."""
    encoding = encoding or _detect_encoding(path, name)
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        "".encode(codec)  # Refuses the codecs that are not of text.
    except (LookupError, ValueError):
        cause = f"no encoding is called {encoding!r}; usual ones are utf-8, cp1252 and cp1250"
        raise InputError(cause) from None
    try:
        with _opened(path, name) as stream:
            yield io.TextIOWrapper(stream, codec, errors, newline)
    except UnicodeError:
        cause = f"is not {encoding} text throughout; save it as UTF-8, or say --encoding NAME"
        raise InputError(cause, name) from None


def _detect_encoding(path: Readable, name: str) -> str:
    """A file's encoding. Past a first line of ASCII, no damaged line may change the verdict."""
    sample = read_first_block(path, name)
    if is_text := re.match(rb"[\t\x1b -~]*([\r\n]|\Z)", sample) and b"\0" not in sample[:4]:
        blocks = (block for block in read_blocks(path, name) if not block.isascii())
        lines = (line for block in blocks for line in block.splitlines() if not line.isascii())
        accented = list(islice((line for line in lines if not re.search(rb"[\0-\x08]", line)), 200))
        if not accented or "\0" not in accented[0].decode("utf-8", AS_NUL):
            return "utf-8"
        sample = b"\n".join([sample.partition(b"\n")[0], *accented])
    import chardet

    # A lone accent is too little to tell code pages apart.
    likely = _WESTERN + _OTHERS if len(set(sample) - set(range(128))) > 1 else _WESTERN
    if (found := chardet.detect(sample, include_encodings=likely)["encoding"]) or is_text:
        return found or "utf-8"
    raise InputError("is not a text file; save it as plain text or CSV, in UTF-8", name)
