"""Short files in batches, for a GPU, which takes as long over one as over a dozen."""

import contextlib
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.extension import Extension, start_extending
from espnet_cisbwe.dsp.resample import fit_length, resample, resampled_length
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.audio import ArrayAudio, open_audio
from espnet_cisbwe.io.kaldi import is_plain_path

_GROUP_FILES = 16
_LONGEST_SECONDS = 15


class _Group:
    """Files that are extended together, as channels of one recording, when the first is asked for.

    A causal generator is flushed with zeros anyway, so padding at its rate changes nothing.
    """

    def __init__(
        self, extender: BandwidthExtender, targets: Sequence[Conversion], cutoff: float | None
    ) -> None:
        self._extender, self._unread, self._cutoff = extender, list(targets), cutoff
        self._ready: dict[Conversion, Extension] = {}
        self._lock = threading.Lock()

    def take(self, target: Conversion) -> Extension:
        with self._lock:
            files = []
            while self._unread:
                member = self._unread.pop(0)
                # A long, full-band or faulty file is left for its own turn.
                with contextlib.suppress(InputError):
                    if read := self._read(member):
                        files.append((member, *read))
            if files:
                self._extend(files)
        return self._ready.pop(target, None) or start_extending(
            self._extender, target, self._cutoff
        )

    def _read(self, target: Conversion) -> tuple[np.ndarray, Extension] | None:
        """Its wave (samples, channels), and an extension with no blocks yet."""
        if not (isinstance(target.source, Path) or is_plain_path(target.source)):
            return None
        audio = open_audio(Path(target.source))
        if not 0 < audio.samples * audio.channels <= _LONGEST_SECONDS * audio.fs:
            return None
        cutoffs = self._extender.cutoffs(audio, self._cutoff)
        if np.isnan(cutoffs).any():
            return None
        return np.concatenate(list(audio.blocks())), Extension(audio, cutoffs, iter(()))

    def _extend(self, files: Sequence[tuple[Conversion, np.ndarray, Extension]]) -> None:
        engine, fs = self._extender.engine, self._extender.fs
        waves = [resample(wave, found.audio.fs, engine.facts.fs) for _, wave, found in files]
        longest = max(map(len, waves))
        stacked = ArrayAudio(np.hstack([fit_length(w, longest) for w in waves]), engine.facts.fs)
        cutoffs = np.concatenate([found.cutoffs for *_, found in files])
        extended = np.concatenate(list(BandwidthExtender(engine).extend(stacked, cutoffs)))
        for (target, source, found), wave in zip(files, waves, strict=True):
            own, extended = np.hsplit(extended, [wave.shape[1]])
            own = resample(own[: len(wave)], engine.facts.fs, fs)
            own = fit_length(own, resampled_length(len(source), found.audio.fs, fs))
            self._ready[target] = found._replace(blocks=iter([own]))


class Groups:
    """`start_extending` for listed targets. Groups follow the list, so runs repeat exactly."""

    def __init__(
        self, extender: BandwidthExtender, targets: Sequence[Conversion], cutoff: float | None
    ) -> None:
        self._groups: dict[Conversion, _Group] = {}
        for start in range(0, len(targets), _GROUP_FILES):
            members = targets[start : start + _GROUP_FILES]
            self._groups |= dict.fromkeys(members, _Group(extender, members, cutoff))

    def __call__(self, target: Conversion) -> Extension:
        return self._groups[target].take(target)
