"""Raw EMG files."""

from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.files import find_files

EMG_SUFFIXES = {".npy", ".wav", ".flac"}


def find_emg(folder: Path, fs: float) -> list[Path]:
    """Arrays, and audio files at the EMG's rate. Those at another are the takes' sound."""

    def is_emg(path: Path) -> bool:
        try:
            return path.suffix.lower() == ".npy" or open_audio(path).fs == round(fs)
        except InputError:
            return True  # So that it is named when its turn comes.

    return list(filter(is_emg, find_files(folder, EMG_SUFFIXES)))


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
