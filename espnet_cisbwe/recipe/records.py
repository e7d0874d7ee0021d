"""What the stages note about each utterance.

An experiment stores a fingerprint of the records that it was trained on. A new field in a
subclass of `Dumped` would therefore stop older experiments from resuming.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TypeVar


@dataclass(frozen=True)
class Record:
    """One utterance of one set, such as `train`."""

    set: str
    id: str
    speaker: str
    text: str | None

    @property
    def label(self) -> str:
        """The name by which messages refer to the utterance."""
        return f"{self.set}/{self.id}"


@dataclass(frozen=True)
class Dumped(Record):
    """An utterance that has a file in the dump. Each task adds its own measurements.

    Attributes:
        checksum: The CRC-32 of the dumped content.
    """

    checksum: int

    @property
    def content(self) -> tuple:
        """The checksum and the measurements, which are equal for two exact copies."""
        naming = {field.name for field in fields(Record)}
        return tuple(value for name, value in vars(self).items() if name not in naming)


@dataclass(frozen=True)
class Rejected(Record):
    """An utterance that cannot be used, and the reason why."""

    problem: str


RecordT = TypeVar("RecordT", bound=Record)
DumpedT = TypeVar("DumpedT", bound=Dumped)


def in_set(records: Iterable[RecordT], name: str) -> list[RecordT]:
    """Return the records of the set called `name`."""
    return [record for record in records if record.set == name]
