"""A file, plain or gzipped, as bytes, lines or text.

>>> list(InputFile("robot\\r\\nZoë\\r\\n".encode("utf-16"), "log.csv").lines())
['robot\\n', 'Zoë\\n']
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
from functools import cached_property, partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any, AnyStr

from ...aliases import File
from ...errors import InputError, LimitError

MAX_LINE = 1 << 24
"""The length of one line of a file that is read line by line."""
MAX_TEXT = 1 << 28
"""Characters in a file that is read whole."""
MAX_UNPACKED = 1 << 32
"""Bytes that a compressed file may unpack to."""
MAX_EXPANSION = 200
"""How many times its size a compressed file may unpack to, past the first 32 MiB. Logs reach 40."""
MAX_NESTING = 100
"""Levels of XML elements, or of lists and mappings in YAML."""
RUN = 1 << 20
"""The length of text that is best parsed at once."""

COLOUR_CODE = r"\x1b\[[\d;]*m"
"""The pattern of what a terminal leaves in output that was saved from it."""
AS_NUL = "crewlog.as_nul"
"""A way to decode that gives a NUL for what is not text, so that its line can be skipped."""
codecs.register_error(AS_NUL, lambda error: ("\0", getattr(error, "end", 0)))

_INVISIBLE = re.compile(rf"{COLOUR_CODE}|[\ufeff\ud800-\udfff]")
_BLOCK = 1 << 16
_GZIP = b"\x1f\x8b"
_WESTERN = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHERS = ("cp1250", "cp1251", "cp1253", "cp932", "cp949", "gb18030")


class InputFile:
    """A path or a file's content. Whatever is wrong with it is an `InputError` with its `name`.

    Its text is decoded by `encoding` or else as chardet detects, and its lines end in a line feed.
    """

    def __init__(self, path: File | bytes, name: str | None = None, encoding: str | None = None):
        self.path, self._given_encoding = path, encoding
        self.name = name or ("content" if isinstance(path, bytes) else str(path))
        self.suffix = Path(Path(self.name).name.lower().removesuffix(".gz")).suffix
        """The extension that says what it holds, as `.xes` does in March.XES.gz."""

    def open(self) -> io.BufferedReader:
        """The bytes as they are stored."""
        path = self.path
        return io.BufferedReader(io.BytesIO(path) if isinstance(path, bytes) else io.FileIO(path))

    def blocks(self) -> Iterator[bytes]:
        """The unpacked bytes. A block ends with a line, unless that is very long."""
        with self._unpacked() as stream:
            yield from iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")

    @cached_property
    def first_block(self) -> bytes:
        """Enough of the unpacked bytes to tell what the file holds."""
        return next(self.blocks(), b"")

    @cached_property
    def start(self) -> str:
        """The first block as text. What cannot be decoded is replaced."""
        return io.TextIOWrapper(io.BytesIO(self.first_block), self._codec, "replace").read()

    def lines(self) -> Iterator[str]:
        with self._decoded() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), 1):
                yield self._checked(line, number)

    def text(self) -> str:
        with self._decoded() as stream:
            text = "".join(islice(iter(partial(stream.read, _BLOCK), ""), MAX_TEXT // _BLOCK + 1))
        if len(text) > MAX_TEXT:
            cause = f"a file of this kind may have at most {MAX_TEXT:,} characters"
            raise LimitError(cause, self.name)
        return text

    def runs(self) -> Iterator[bytes]:
        """The cleaned text in UTF-8, in runs of whole lines, with a NUL for what is no text."""
        with self._decoded(AS_NUL) as text:
            stream: Any = text.buffer if self.has_plain_lines else text
            while run := stream.read(RUN) + self._checked(stream.readline(MAX_LINE + 1)):
                if stream is text or not run.isascii() or b"\x1b" in run:
                    run = run if stream is text else run.decode(self._codec, AS_NUL)
                    run = cleaned(run).encode()
                yield run.replace(b"\r", b"")

    @cached_property
    def has_plain_lines(self) -> bool:
        """Whether any run of its lines can be cut out of its bytes, and read by itself."""
        with self.open() as stream:
            start = stream.read(_BLOCK)
        is_wide = b"\n".decode(self._codec, "replace") != "\n"
        return not (is_wide or start.startswith(_GZIP) or re.match(rb"[^\r\n]*\r+[^\r\n]", start))

    @cached_property
    def encoding(self) -> str:
        """Past a first line of ASCII, no damaged line may change what is detected."""
        if self._given_encoding:
            return self._given_encoding
        sample = self.first_block
        if is_text := re.match(rb"[\t\x1b -~]*([\r\n]|\Z)", sample) and b"\0" not in sample[:4]:
            blocks = (block for block in self.blocks() if not block.isascii())
            lines = (line for block in blocks for line in block.splitlines() if not line.isascii())
            accented = list(islice(filterfalse(re.compile(rb"[\0-\x08]").search, lines), 200))
            if not accented or "\0" not in accented[0].decode("utf-8", AS_NUL):
                return "utf-8"
            sample = b"\n".join([sample.partition(b"\n")[0], *accented])
        import chardet

        # A lone accent is too little to tell code pages apart.
        likely = _WESTERN + _OTHERS if len(set(sample) - set(range(128))) > 1 else _WESTERN
        if (found := chardet.detect(sample, include_encodings=likely)["encoding"]) or is_text:
            return found or "utf-8"
        raise InputError("is not a text file; save it as plain text or CSV, in UTF-8", self.name)

    def encoding_notes(self) -> list[str]:
        """A note if the encoding is a guess, with a word to check it by."""
        if self._given_encoding or self.encoding.lower().startswith("utf"):
            return []
        runs = (run.decode() for run in self.runs() if not run.isascii())
        words = (word for run in runs for word in re.split(r'[\s,;|"]', run) if not word.isascii())
        return [
            f"is not Unicode, and was read as {self.encoding}; if {next(words, '')[:40]!r} is "
            "misspelt, name the right encoding with --encoding"
        ]

    @cached_property
    def _codec(self) -> str:
        encoding = self.encoding
        try:
            "".encode(encoding)  # Refuses the codecs that are not of text.
        except (LookupError, ValueError):
            cause = f"no encoding is called {encoding!r}; usual ones are utf-8, cp1252 and cp1250"
            raise InputError(cause) from None
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def _checked(self, line: AnyStr, number: int | None = None) -> AnyStr:
        if len(line) > MAX_LINE:
            raise LimitError(f"a line may have at most {MAX_LINE:,} characters", self.name, number)
        return line

    @contextmanager
    def _unpacked(self) -> Iterator[io.BufferedReader | _Gzip]:
        try:
            with self.open() as stream:
                # A log that was truncated under its writer begins with a hole.
                is_hole = stream.peek(4).startswith(bytes(4))
                while is_hole and (ahead := stream.peek()).startswith(b"\0"):
                    stream.read(len(ahead) - len(ahead.lstrip(b"\0")))
                yield _Gzip(stream, self.name) if stream.peek(2).startswith(_GZIP) else stream
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            cause = f"the gzip file is damaged or cut short ({error})"
            raise InputError(cause, self.name) from None
        except OSError as error:
            cause = f"cannot be read: {(error.strerror or str(error)).lower()}"
            raise InputError(cause, self.name) from None

    @contextmanager
    def _decoded(self, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        try:
            with self._unpacked() as stream:
                yield io.TextIOWrapper(stream, self._codec, errors)
        except UnicodeError:
            remedy = "save it as UTF-8, or say --encoding NAME"
            cause = f"is not {self.encoding} text throughout; {remedy}"
            raise InputError(cause, self.name) from None


class _Gzip(gzip.GzipFile):
    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self._source, self._packed = name, stream.seek(0, io.SEEK_END)
        stream.seek(0)
        super().__init__(fileobj=stream)

    def read(self, size: int | None = -1) -> bytes:
        check_unpacked(self.tell(), self._packed, self._source)
        return super().read(size)

    read1 = read


def check_unpacked(unpacked: int, packed: int, name: str) -> None:
    """Refuse a compressed file that unpacks to far more than any real table does."""
    limit = min(MAX_UNPACKED, (1 << 25) + MAX_EXPANSION * packed)
    if unpacked > limit:
        cause = f"unpacks to more than {limit:,} bytes; if that is right, unpack it first"
        raise LimitError(cause, name)


def cleaned(text: str) -> str:
    """Text without colour codes or stray marks, and with its accents composed."""
    is_plain = text.isascii() and "\x1b" not in text
    return text if is_plain else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
