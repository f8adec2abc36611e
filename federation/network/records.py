"""Messages as Flower's records."""

from __future__ import annotations

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from ..messages import Message, pack, unpack

POLL_SECONDS = 0.1


def to_records(message: Message) -> RecordDict:
    text, arrays = pack(message)
    numbers = ArrayRecord({name: Array(array) for name, array in arrays.items()})
    return RecordDict({"header": ConfigRecord({"json": text}), "arrays": numbers})


def from_records(records: RecordDict) -> Message:
    arrays = {name: array.numpy() for name, array in records.array_records["arrays"].items()}
    return unpack(str(records.config_records["header"]["json"]), arrays)
