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
LEVEL_DEFINITION = (
    "Level: long-term power over the original's in the octave above the cut-off, in dB, "
    "averaged over utterances."
)
# PESQ's wideband mode and ViSQOL's speech mode are both defined at this rate.
_WIDEBAND_FS = 16000
# Its C code has room for 50 stretches of speech, and writes past the end with more.
_LONGEST_PESQ_SECONDS = 60
# The STFT of LSD_DEFINITION, which is the one that AP-BWE's published scores use.
_FRAME = 2048
_HOP = 512


def _centred_power_spectra(wave: np.ndarray) -> np.ndarray:
    """Turn (samples,) into power spectra (frames, bins), with the first centred on sample 0."""
    return power_spectra(np.pad(wave, _FRAME // 2, "reflect"), _FRAME, _HOP)


def lsd(estimate: np.ndarray, reference: np.ndarray, share: float = 1.0) -> float:
    """Log-spectral distance over the lowest `share` of the frequencies."""
    bins = int(1024 * min(share, 1.0)) + 1
    first, second = (
        np.log10(_centred_power_spectra(x)[:, :bins].clip(1e-8)) for x in (estimate, reference)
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


def visqol(estimate: np.ndarray, reference: np.ndarray, fs: int) -> float:
    """Return ViSQOL's opinion score in speech mode, at 16 kHz, without its lattice model."""
    library = import_extra("visqol", "score")
    if not reference.any() or not estimate.any():
        raise InputError("the audio is silent")
    meter = library.VisqolApi()
    meter.create(mode="speech", use_lattice_model=False)
    reference = resample(reference, fs, _WIDEBAND_FS).astype("f8")
    estimate = resample(estimate, fs, _WIDEBAND_FS).astype("f8")
    try:
        return float(meter.measure_from_arrays(reference, estimate, _WIDEBAND_FS).moslqo)
    except (ValueError, IndexError):  # The second is how it fails on finding no speech.
        raise InputError("ViSQOL needs about 1 s of speech") from None


def level(
    estimate: np.ndarray, reference: np.ndarray, fs: int, cutoff: float, bandwidth: float
) -> float:
    """Return the estimate's power over the reference's in the octave above `cutoff`, in dB.

    The octave ends early at `bandwidth`, the highest frequency that the reference holds.
    """
    frequencies = np.fft.rfftfreq(_FRAME, 1 / fs)
    in_octave = (frequencies >= cutoff) & (frequencies <= min(2 * cutoff, bandwidth))
    reference_power = _centred_power_spectra(reference)[:, in_octave].sum()
    if cutoff >= bandwidth or reference_power == 0:
        raise InputError("the original has nothing above the cut-off")
    estimate_power = _centred_power_spectra(estimate)[:, in_octave].sum()
    if estimate_power == 0:
        raise InputError("the audio is silent")
    return float(10 * np.log10(estimate_power / reference_power))
