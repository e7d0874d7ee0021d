"""Recognising one recording in two files, whatever their format, rate or level.

The spectrum of a whole recording has a fine structure that is as good as random, and that
survives resampling, a change of gain, a delay and lossy coding. A signature holds one bit for
each of 256 narrow bands: whether the band is stronger than its two neighbours. Two different
recordings, even of the same words by the same speaker, disagree in about half of the bits.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from espnet_cisbwe.dsp.resample import resample

_BITS = 256
# At this rate the bands are 4 Hz wide and run from 300 Hz to 1.3 kHz, which every telephone
# line and every codec keeps.
_ANALYSIS_FS = 4096
_BANDS = 512
_FIRST_BAND = 75
# Different VCTK recordings differ in 128 bits, with a standard deviation of 9. A copy through MP3,
# Opus or Vorbis differed from its original in at most 23. Of 652 copies through GSM, 9 exceeded
# this limit.
_MOST_DIFFERING_BITS = 56
# The ends are faded over this many samples, or their edges would give any tone a fine structure.
_FADE_SAMPLES = 128
# Bands that are 70 dB below the strongest hold nothing but leakage and rounding errors.
_EMPTY_BAND_POWER = 1e-7
# Neighbouring bits of speech differ more often than not. Those of a steady tone hardly ever do.
_FEWEST_BIT_CHANGES = 96
# This many signatures are compared with all the others at a time, to bound the memory.
_BLOCK = 64


def exact_signature(array: np.ndarray) -> str:
    """Return a signature that matches only an array with exactly the same values."""
    return hashlib.sha256(array.tobytes()).hexdigest()


def audio_signature(wave: np.ndarray, fs: int) -> str:
    """Return the signature of `wave`, of shape (samples,), as hexadecimal digits."""
    return signal_signature(resample(wave, fs, _ANALYSIS_FS))


def signal_signature(signal: np.ndarray) -> str:
    """Return the signature of `signal`, of shape (samples,), among signals of the same rate."""
    # Padding to twice the length keeps the bands' powers from depending on the length.
    size = max(2 * _BANDS, 2 ** (2 * len(signal)).bit_length())
    power = np.abs(np.fft.rfft(_faded(signal), size)[:-1]) ** 2
    bands = power.reshape(_BANDS, -1).sum(axis=1)
    below = bands[_FIRST_BAND - 1 :][:_BITS]
    middle = bands[_FIRST_BAND:][:_BITS]
    above = bands[_FIRST_BAND + 1 :][:_BITS]
    bits = middle**2 > below * above
    is_smooth = np.count_nonzero(bits[1:] != bits[:-1]) < _FEWEST_BIT_CHANGES
    is_empty = np.median(middle) < _EMPTY_BAND_POWER * bands.max()
    if is_smooth or is_empty:
        # There is no fine structure by which to tell this signal from others like it.
        return exact_signature(signal > np.median(signal))
    return np.packbits(bits).tobytes().hex()


def find_matches(signatures: Sequence[str], known: Sequence[str]) -> dict[int, int]:
    """Map the position of each signature that is among the `known` to the position of its match."""
    if not known:
        return {}
    known_signs = _as_signs(known)
    matches = {}
    for start in range(0, len(signatures), _BLOCK):
        # Each bit adds 1 to the product if it agrees, and -1 if it differs.
        agreement = _as_signs(signatures[start : start + _BLOCK]) @ known_signs.T
        differing_bits = (_BITS - agreement.max(axis=1)) / 2
        for row in np.flatnonzero(differing_bits <= _MOST_DIFFERING_BITS):
            matches[start + int(row)] = int(agreement[row].argmax())
    return matches


def _faded(signal: np.ndarray) -> np.ndarray:
    """Return `signal`, of shape (samples,), faded in and out."""
    length = min(_FADE_SAMPLES, len(signal) // 2)
    ramp = np.hanning(2 * length)[:length]
    faded = signal.astype("f8")
    faded[:length] *= ramp
    faded[len(faded) - length :] *= ramp[::-1]
    return faded


def _as_signs(signatures: Sequence[str]) -> np.ndarray:
    """Return the signatures' bits as 1 and -1: (signatures, bits)."""
    packed = np.frombuffer(bytes.fromhex("".join(signatures)), "u1")
    bits = np.unpackbits(packed).reshape(-1, _BITS)
    return np.where(bits, np.float32(1), np.float32(-1))
