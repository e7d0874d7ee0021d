"""Raw EMG files."""

from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import open_audio

EMG_SUFFIXES = {".npy", ".wav", ".flac"}


def read_emg(path: Path, fs: float) -> np.ndarray:
    """(samples, channels) from a NumPy array or a multichannel audio file at `fs`."""
    if path.suffix.lower() not in EMG_SUFFIXES:
        raise InputError(f"{path} is not EMG that can be read: save it as .npy, .wav or .flac")
    if path.suffix.lower() != ".npy":
        audio = open_audio(path)
        if audio.fs != round(fs):
            raise InputError(f"{path} is at {audio.fs} Hz, but emg_conf has fs: {fs:g}")
        return np.concatenate(list(audio.blocks()))
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        return np.lib.format.open_memmap(path, "r")
    except Exception:  # A damaged header reaches Python's own parser, which raises many types.
        raise InputError(f"{path} is truncated, or is not a NumPy array of numbers") from None
