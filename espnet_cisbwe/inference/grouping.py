"""Short files in batches, for a GPU, which takes as long over one as over a dozen."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length, resampled_length
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.inference.files import Extension, start_extending
from espnet_cisbwe.inference.targets import Target
from espnet_cisbwe.io.audio import ArrayAudio, open_audio
from espnet_cisbwe.io.kaldi import is_plain_path

_GROUP_FILES = 16
_LONGEST_SECONDS = 15


class _Group:
    """Files that are extended together, as channels of one recording, when the first is asked for.

    The generator must be causal, so that padding a file to the longest leaves it unchanged.
    """

    def __init__(
        self, extender: BandwidthExtender, targets: Sequence[Target], cutoff: float | None
    ) -> None:
        self._extender, self._unread, self._cutoff = extender, list(targets), cutoff
        self._ready: dict[Target, Extension] = {}
        self._lock = threading.Lock()

    def take(self, target: Target) -> Extension:
        with self._lock:
            by_rate = defaultdict(list)
            while self._unread:
                member = self._unread.pop(0)
                # A long or faulty file is left for its own turn.
                with contextlib.suppress(InputError):
                    if read := self._read(member):
                        by_rate[read[0]].append((member, *read[1:]))
            for fs, files in by_rate.items():
                self._extend(fs, files)
        return self._ready.pop(target, None) or start_extending(
            self._extender, target, self._cutoff
        )

    def _read(self, target: Target) -> tuple[int, np.ndarray, Extension] | None:
        if not (isinstance(target.source, Path) or is_plain_path(target.source)):
            return None
        audio = open_audio(Path(target.source))
        if not 0 < audio.samples * audio.channels <= _LONGEST_SECONDS * audio.fs:
            return None
        extension = Extension(audio, self._extender.cutoffs(audio, self._cutoff), iter(()))
        return audio.fs, np.concatenate(list(audio.blocks())), extension

    def _extend(self, fs: int, files: Sequence[tuple[Target, np.ndarray, Extension]]) -> None:
        longest = max(len(wave) for _, wave, _ in files)
        stacked = ArrayAudio(np.hstack([fit_length(wave, longest) for _, wave, _ in files]), fs)
        cutoffs = np.concatenate([extension.cutoffs for *_, extension in files])
        extended = np.concatenate(list(self._extender.extend(stacked, cutoffs)))
        for target, wave, extension in files:
            own, extended = np.hsplit(extended, [wave.shape[1]])
            blocks = iter([own[: resampled_length(len(wave), fs, self._extender.fs)].copy()])
            self._ready[target] = extension._replace(blocks=blocks)


class Groups:
    """`start_extending` for listed targets. Groups follow the list, so runs repeat exactly."""

    def __init__(
        self, extender: BandwidthExtender, targets: Sequence[Target], cutoff: float | None
    ) -> None:
        self._groups: dict[Target, _Group] = {}
        for start in range(0, len(targets), _GROUP_FILES):
            members = targets[start : start + _GROUP_FILES]
            self._groups |= dict.fromkeys(members, _Group(extender, members, cutoff))

    def __call__(self, target: Target) -> Extension:
        return self._groups[target].take(target)
