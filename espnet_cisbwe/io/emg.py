"""Finding and reading raw EMG, saved as a NumPy array or as multichannel audio."""

from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.files import find_files

EMG_SUFFIXES = {".npy", ".wav", ".flac"}


def find_emg(folder: Path, fs: float) -> list[Path]:
    """List the EMG files below `folder`: arrays, and audio files whose rate is `fs`.

    Audio at any other rate is taken to be the sound that was recorded with the EMG.
    """
    return [path for path in find_files(folder, EMG_SUFFIXES) if _is_emg(path, fs)]


def _is_emg(path: Path, fs: float) -> bool:
    if path.suffix.lower() == ".npy":
        return True
    try:
        return open_audio(path).fs == round(fs)
    except InputError:
        return True  # Keep a damaged file in the list, so that it is reported when it is read.


def read_emg(path: Path, fs: float) -> np.ndarray:
    """Read EMG that was sampled at `fs` Hz, as (samples, channels).

    An array is mapped into memory, so that only the parts that are used are read.
    """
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
