"""Measures that compare a waveform (samples,) with its reference."""

import warnings

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.dsp.spectrum import power_spectra
from espnet_cisbwe.errors import InputError, import_extra

LSD_DEFINITION = (
    "LSD: centred Hann STFT of 2048 points, hop 512; log10 of power clamped at 1e-8; "
    "RMS difference over frequency, then the mean over frames."
)
# Its C code has room for 50 stretches of speech, and writes past the end with more.
_LONGEST_PESQ_SECONDS = 60


def lsd(estimate: np.ndarray, reference: np.ndarray, share: float = 1.0) -> float:
    """Log-spectral distance over the lowest `share` of the frequencies."""
    bins = int(1024 * min(share, 1.0)) + 1
    first, second = (
        np.log10(power_spectra(np.pad(x, 1024, "reflect"), 2048, 512)[:, :bins].clip(1e-8))
        for x in (estimate, reference)
    )
    return float(np.sqrt(((first - second) ** 2).mean(1)).mean())


def si_sdr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Scale-invariant signal-to-distortion ratio, in dB."""
    estimate, reference = estimate.astype("f8"), reference.astype("f8")
    if not reference.any() or not estimate.any():
        raise InputError("the audio is silent")
    target = reference * (estimate * reference).sum() / (reference**2).sum()
    return float(10 * np.log10((target**2).sum() / (((estimate - target) ** 2).sum() + 1e-20)))


def si_snr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """`si_sdr` with each signal's mean removed."""
    return si_sdr(estimate - estimate.mean(), reference - reference.mean())


def pesq(estimate: np.ndarray, reference: np.ndarray, fs: int) -> float:
    """Wideband PESQ, at 16 kHz."""
    library = import_extra("pesq", "score")
    if len(reference) > _LONGEST_PESQ_SECONDS * fs:
        raise InputError(f"PESQ takes at most {_LONGEST_PESQ_SECONDS} s")
    if not reference.any() or not estimate.any():
        raise InputError("the audio is silent")
    try:
        return library.pesq(16000, resample(reference, fs, 16000), resample(estimate, fs, 16000))
    except library.PesqError as error:
        raise InputError(f"PESQ: {error.args[0].decode()}") from None


def stoi(estimate: np.ndarray, reference: np.ndarray, fs: int) -> float:
    library = import_extra("pystoi", "score")
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # It would warn, and return 1e-5.
        try:
            return float(library.stoi(reference, estimate, fs))
        except (RuntimeWarning, ValueError):
            raise InputError("STOI needs at least 0.4 s of speech") from None
