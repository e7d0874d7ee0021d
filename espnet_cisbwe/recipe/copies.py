"""Finding the files of a corpus that hold the same recording.

Audio is compared by how it sounds, so that a copy is found in another format, at another rate or
level, or after a lossy codec. Long-term spectra pick a few candidates among the recordings of about
the same length, and the waveforms then decide. An excerpt of a longer recording does not count as
a copy.

This is for stage 1, which has the files at hand. Stage 3 must work without them, so it compares the
short signatures of `signatures.py`. Those need no equal lengths, but miss copies with added noise.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.dsp.resample import RecordingResampler, resample
from espnet_cisbwe.dsp.spectrum import power_spectra
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import Audio, open_audio
from espnet_cisbwe.io.emg import read_emg
from espnet_cisbwe.io.files import file_digest

# Recordings are compared below 2 kHz, which every codec and every rate of speech keeps.
_FS = 4000
# The samples in one frame of a spectrum, and in the 30 s that are transformed at a time.
_FRAME = 256
_BLOCK = 30 * _FS
# An MP3 encoder adds up to about 2,300 samples of silence, which is 0.3 s at 8 kHz.
_MOST_PADDING_SECONDS = 0.3
# A file's waveform is compared with those of at most this many others.
_MOST_CANDIDATES = 3
# Copies of VCTK clips in MP3, AAC, Opus, G.711 and GSM reached at least 0.99 on the first measure
# and 0.97 on the second. Different recordings correlated by at most 0.51, or 0.75 if simulated.
_LEAST_SPECTRAL_SIMILARITY = 0.97
_LEAST_CORRELATION = 0.9
# A copy may be delayed by a fraction of a sample, so the correlation is interpolated this finely.
_OVERSAMPLING = 8
_LOSSLESS_SUFFIXES = {".wav", ".wave", ".flac", ".aif", ".aiff", ".w64", ".rf64"}


class Surveyed(NamedTuple):
    """What one reading of an audio file has shown.

    Attributes:
        spectrum: Its long-term spectrum (bins,), which is all zeros if it is silent or damaged.
    """

    path: Path
    seconds: float
    fs: int
    spectrum: np.ndarray


def survey_audio(paths: Iterable[Path]) -> list[Surveyed]:
    """Decode each file once, and leave out those whose length cannot be found."""
    surveyed = []
    for path in paths:
        try:
            audio = open_audio(path)
            # This comes first, so that a file which states no length is not decoded to count it.
            spectrum = _long_term_spectrum(audio)
            surveyed.append(Surveyed(path, audio.samples / audio.fs, audio.fs, spectrum))
        except InputError:
            continue  # Stage 3 names the files that cannot be read.
    return surveyed


def find_audio_copies(paths: Iterable[Path]) -> list[list[Path]]:
    """Read the files, and return groups of those that hold one recording, best copy first."""
    return group_copies(survey_audio(paths))


def group_copies(surveyed: Iterable[Surveyed]) -> list[list[Path]]:
    """Return groups of two or more files that hold one recording, with the best copy first.

    The best has the highest sampling rate and then a lossless format. Files that are silent or
    cannot be read are in no group.
    """
    files = sorted(surveyed, key=lambda file: file.seconds)
    spectra = np.array([file.spectrum for file in files], "f4")
    seconds = np.array([file.seconds for file in files])
    # Each file is compared with those before it, back to the first that is about as long.
    starts = np.searchsorted(seconds, seconds - _MOST_PADDING_SECONDS)

    originals = list(range(len(files)))
    for index, start in enumerate(starts):
        candidates = start + _most_similar(spectra[start:index], spectra[index])
        if not len(candidates):
            continue
        wave = _low_band(open_audio(files[index].path))
        for candidate in candidates:
            other = _low_band(open_audio(files[candidate].path))
            if _correlation(wave, other) >= _LEAST_CORRELATION:
                originals[index] = originals[candidate]
                break

    groups = defaultdict(list)
    for file, original in zip(files, originals, strict=True):
        groups[original].append(file)
    return [_best_first(group) for group in groups.values() if len(group) > 1]


def find_emg_copies(paths: Iterable[Path]) -> list[list[Path]]:
    """Return groups of files that hold the same EMG samples, whether as arrays or as audio."""
    groups = []
    for same_shape in _groups(paths, _emg_shape):
        groups += _groups(same_shape, _emg_digest)
    return groups


def find_identical_files(paths: Iterable[Path]) -> list[list[Path]]:
    """Return groups of files that are the same byte for byte, and are not empty."""
    groups = []
    for same_size in _groups(paths, lambda path: path.stat().st_size or None):
        groups += _groups(same_size, file_digest)
    return groups


def _best_first(group: list[Surveyed]) -> list[Path]:
    def rank(file: Surveyed) -> tuple[int, bool, Path]:
        is_lossy = file.path.suffix.lower() not in _LOSSLESS_SUFFIXES
        return -file.fs, is_lossy, file.path

    return [file.path for file in sorted(group, key=rank)]


def _low_band(audio: Audio) -> np.ndarray:
    """Read a recording as mono (samples,) at `_FS`, with its lowest frequencies weakened."""
    resampler = RecordingResampler(audio.fs, _FS, channels=1)
    blocks = [resampler.push(block.mean(1, keepdims=True)) for block in audio.blocks()]
    blocks.append(resampler.push(np.zeros((0, 1), "f4"), last=True))
    # Without this difference, two recordings with the same mains hum would look alike.
    return np.diff(np.concatenate(blocks)[:, 0])


def _long_term_spectrum(audio: Audio) -> np.ndarray:
    """Return the magnitudes (bins,) as a vector of length 1, or zeros for silence or damage."""
    power = np.zeros(_FRAME // 2 + 1)
    try:
        wave = _low_band(audio)
    except InputError:
        return power  # Its length still matters, because the pieces before the damage can be used.
    for start in range(0, len(wave), _BLOCK):
        block = np.pad(wave[start : start + _BLOCK], _FRAME)
        power += power_spectra(block, _FRAME, _FRAME // 4).sum(0)
    return np.sqrt(power / power.sum()) if power.any() else power


def _most_similar(spectra: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Return the indices of the few `spectra` (count, bins) that are nearest to `spectrum`."""
    similarity = spectra @ spectrum
    similar = np.flatnonzero(similarity >= _LEAST_SPECTRAL_SIMILARITY)
    return similar[np.argsort(-similarity[similar])][:_MOST_CANDIDATES]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the normalised correlation of two waves (samples,), at the delay that suits best."""
    reach = round(_MOST_PADDING_SECONDS * _FS)
    padded = np.pad(second, (reach, 0))
    size = 1 << (min(len(first), _BLOCK) + 2 * reach).bit_length()
    cross_spectrum = np.zeros(size // 2 + 1, complex)
    for start in range(0, len(first), _BLOCK):
        block = first[start : start + _BLOCK]
        surroundings = padded[start : start + len(block) + 2 * reach]
        cross_spectrum += np.fft.rfft(surroundings, size) * np.fft.rfft(block, size).conj()
    by_delay = np.fft.irfft(cross_spectrum)[: 2 * reach + 1]
    by_delay /= np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.abs(resample(by_delay, 1, _OVERSAMPLING)).max())


def _groups(paths: Iterable[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    """Return groups of two or more readable files with the same key, unless that key is None."""
    groups = defaultdict(list)
    for path in paths:
        try:
            groups[key(path)].append(path)
        except (InputError, OSError):
            continue  # Stage 3 names the files that cannot be read.
    return [group for found, group in groups.items() if found is not None and len(group) > 1]


def _read_emg_at_any_rate(path: Path) -> np.ndarray:
    is_array = path.suffix.lower() == ".npy"
    # `read_emg` checks an audio file's rate. An array states none, so any number will do.
    return read_emg(path, 0 if is_array else open_audio(path).fs)


def _emg_shape(path: Path) -> tuple[int, ...]:
    return _read_emg_at_any_rate(path).shape


def _emg_digest(path: Path) -> bytes | None:
    """Return a digest of the samples, or None if there is no signal to compare."""
    samples = _read_emg_at_any_rate(path)
    if samples.dtype.kind not in "iuf" or not samples.size:
        return None
    samples = np.ascontiguousarray(samples, "f4")
    if not 0 < np.ptp(samples) < np.inf:
        return None
    # Integers in an audio file are read as fractions of full scale, but not those in an array.
    return hashlib.sha256((samples / np.abs(samples).max()).tobytes()).digest()
