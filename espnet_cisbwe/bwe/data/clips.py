"""Folders of noise recordings and of room responses."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.files import find_files

_HELD_OUT_EVERY = 4
_CLIPS_KEPT_IN_MEMORY = 512


@lru_cache(maxsize=_CLIPS_KEPT_IN_MEMORY)
def _read_clip(path: Path, fs: int) -> np.ndarray:
    audio = open_audio(path)
    return resample(audio.mono(), audio.fs, fs)


class Clips:
    """The recordings in a folder. Every fourth is kept for validation and test.

    Args:
        kind: What they are, `noise` or `room`. The config's key and the variable of
            db.sh are named after it.
    """

    def __init__(self, folder: str | None, kind: str, fs: int, train: bool) -> None:
        if not folder:
            raise InputError(
                f"this config needs {kind} recordings: set {kind.upper()}, or --{kind}_dir, "
                "to a folder of them"
            )
        paths = find_files(Path(folder), AUDIO_SUFFIXES)
        if len(paths) < 2:
            raise InputError(f"{folder} must hold at least two {kind} recordings")
        held_out = paths[::_HELD_OUT_EVERY]
        self.paths = sorted(set(paths) - set(held_out), key=paths.index) if train else held_out
        self.fs = fs

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Return one of the recordings, (samples,)."""
        return _read_clip(self.paths[rng.integers(len(self.paths))], self.fs)

    def draw_stretch(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return so many samples from anywhere in one recording, which repeats if need be."""
        clip = self.draw(rng)
        return clip.take(np.arange(samples) + rng.integers(len(clip)), mode="wrap")
