"""The state of an unfinished run, in a file that is replaced whole after each round."""

from __future__ import annotations

from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import BadZipFile

import numpy as np

from ..errors import InputError
from .messages import MALFORMED, Message, pack, unpack


class Checkpoint:
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def load(self) -> Message:
        if not self._path:
            return {}
        if not self._path.parent.is_dir():
            raise InputError("no such folder", str(self._path.parent))
        if not self._path.exists():
            return {}
        try:
            with self._path.open("rb") as stream, np.load(stream, allow_pickle=False) as saved:
                return unpack(saved["crewlog_run"].tobytes().decode(), saved)
        except (*MALFORMED, BadZipFile, EOFError):
            raise InputError("not the state of a run; name another file", str(self._path)) from None

    def save(self, state: Message) -> None:
        if self._path:
            text, arrays = pack(state)
            arrays["crewlog_run"] = np.frombuffer(text.encode(), np.uint8)
            with NamedTemporaryFile(dir=self._path.parent, delete=False) as stream:
                np.savez(stream, **arrays)  # type: ignore[arg-type]
            Path(stream.name).replace(self._path)

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
