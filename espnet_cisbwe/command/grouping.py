"""Extending short files in groups, because a GPU takes as long over one as over a dozen."""

import contextlib
import threading
from collections.abc import Callable, Sequence

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.extension import ConfiguredExtender, Extension
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import Audio

# Together these bound the audio that one group holds in memory, at four minutes.
_GROUP_FILES = 16
_LONGEST_SECONDS = 15

# A function that opens the input of a conversion.
Opener = Callable[[Conversion], Audio]


class Group:
    """Files that are all extended when the first of them is asked for."""

    def __init__(
        self, extender: ConfiguredExtender, members: Sequence[Conversion], open_source: Opener
    ) -> None:
        self._extender = extender
        self._open_source = open_source
        self._unread = list(members)
        self._ready: dict[Conversion, Extension] = {}
        self._lock = threading.Lock()

    def take(self, conversion: Conversion) -> Extension | None:
        """Hand over a member's extension, or None if that file has to be extended alone."""
        with self._lock:
            if self._unread:
                self._extend_members()
            return self._ready.pop(conversion, None)

    def _extend_members(self) -> None:
        prepared = {}
        while self._unread:
            member = self._unread.pop(0)
            # A faulty file is reported when its own turn comes.
            with contextlib.suppress(InputError):
                audio = self._open_if_short(member)
                recording = self._extender.prepare(audio) if audio else None
                if recording:
                    prepared[member] = recording
        if prepared:
            extensions = self._extender.extend_together(list(prepared.values()))
            self._ready = dict(zip(prepared, extensions, strict=True))

    def _open_if_short(self, member: Conversion) -> Audio | None:
        if member.source_file is None:
            return None  # A command should not be run once to learn its length and then again.
        audio = self._open_source(member)
        is_short = 0 < audio.samples * audio.channels <= _LONGEST_SECONDS * audio.fs
        return audio if is_short else None


def make_groups(
    extender: ConfiguredExtender, conversions: Sequence[Conversion], open_source: Opener
) -> dict[Conversion, Group]:
    """Give each conversion its group. Groups follow the list's order, so runs repeat exactly."""
    groups: dict[Conversion, Group] = {}
    for start in range(0, len(conversions), _GROUP_FILES):
        members = conversions[start : start + _GROUP_FILES]
        groups |= dict.fromkeys(members, Group(extender, members, open_source))
    return groups
