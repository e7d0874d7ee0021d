"""Metrics that compare a waveform with its reference. docs/metrics.md describes them.

Every `estimate` and `reference` here has the shape (samples,), and the two are equally long.
"""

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
# PESQ's C code has room for 50 stretches of speech, and writes past the end with more.
_LONGEST_PESQ_SECONDS = 60
# The STFT of LSD_DEFINITION, which is the one that AP-BWE's published scores use.
_FRAME = 2048
_HOP = 512
_LEAST_POWER = 1e-8
# This is added to the distortion's energy, so that a perfect estimate has a finite SI-SDR.
_DISTORTION_FLOOR = 1e-20


def _centred_power_spectra(wave: np.ndarray) -> np.ndarray:
    """Turn (samples,) into power spectra (frames, bins), with the first centred on sample 0."""
    return power_spectra(np.pad(wave, _FRAME // 2, "reflect"), _FRAME, _HOP)


def _require_sound(estimate: np.ndarray, reference: np.ndarray) -> None:
    if not reference.any() or not estimate.any():
        raise InputError("the audio is silent")


def lsd(estimate: np.ndarray, reference: np.ndarray, share: float = 1.0) -> float:
    """Return the log-spectral distance, over the lowest `share` of the frequencies."""
    bins = int(_FRAME // 2 * min(share, 1.0)) + 1

    def log_spectra(wave: np.ndarray) -> np.ndarray:
        return np.log10(_centred_power_spectra(wave)[:, :bins].clip(_LEAST_POWER))

    difference = log_spectra(estimate) - log_spectra(reference)
    distance_of_frame = np.sqrt((difference**2).mean(1))
    return float(distance_of_frame.mean())


def si_sdr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Return the scale-invariant signal-to-distortion ratio, in dB."""
    _require_sound(estimate, reference)
    estimate = estimate.astype("f8")
    reference = reference.astype("f8")
    # The signal is the part of the estimate that is a scaled copy of the reference.
    signal = reference * (estimate * reference).sum() / (reference**2).sum()
    distortion = estimate - signal
    return float(10 * np.log10((signal**2).sum() / ((distortion**2).sum() + _DISTORTION_FLOOR)))


def si_snr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Return the scale-invariant signal-to-noise ratio: `si_sdr` with each mean removed."""
    return si_sdr(estimate - estimate.mean(), reference - reference.mean())


def pesq(estimate: np.ndarray, reference: np.ndarray, fs: int) -> float:
    """Return wideband PESQ's opinion score, at 16 kHz."""
    library = import_extra("pesq", "score")
    if len(reference) > _LONGEST_PESQ_SECONDS * fs:
        raise InputError(f"PESQ takes at most {_LONGEST_PESQ_SECONDS} s")
    _require_sound(estimate, reference)
    reference = resample(reference, fs, _WIDEBAND_FS)
    estimate = resample(estimate, fs, _WIDEBAND_FS)
    try:
        return library.pesq(_WIDEBAND_FS, reference, estimate)
    except library.PesqError as error:
        raise InputError(f"PESQ: {error.args[0].decode()}") from None


def stoi(estimate: np.ndarray, reference: np.ndarray, fs: int) -> float:
    """Return the short-time objective intelligibility."""
    library = import_extra("pystoi", "score")
    with warnings.catch_warnings():
        # Given too little speech, the library only warns, and returns 1e-5 as if it were a score.
        warnings.simplefilter("error", RuntimeWarning)
        try:
            return float(library.stoi(reference, estimate, fs))
        except (RuntimeWarning, ValueError):
            raise InputError("STOI needs at least 0.4 s of speech") from None


def visqol(estimate: np.ndarray, reference: np.ndarray, fs: int) -> float:
    """Return ViSQOL's opinion score in speech mode, at 16 kHz, without its lattice model."""
    library = import_extra("visqol", "score")
    _require_sound(estimate, reference)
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
