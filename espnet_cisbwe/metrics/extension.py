"""Scoring one extended utterance against its original, with every metric that applies."""

from collections.abc import Sequence

import numpy as np

from espnet_cisbwe.dsp.resample import PASSBAND, through_rate
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.metrics import signal
from espnet_cisbwe.metrics.nisqa import load_nisqa
from espnet_cisbwe.metrics.recognisers import DEFAULT_RECOGNISER, Recogniser
from espnet_cisbwe.metrics.scores import Measurement, attempt, on_first_use
from espnet_cisbwe.metrics.text import transcript_scores

METRICS = ("lsd", "pesq", "stoi", "si_sdr", "si_snr", "nisqa", "visqol", "level", "wer", "cer")


def _low_pass(wave: np.ndarray, fs: int, share: float) -> np.ndarray:
    """Keep the lowest `share` of the frequencies of `wave` (samples,)."""
    if share >= 1:
        return wave
    return through_rate(wave, fs, min(fs, share * fs / PASSBAND))


def _level(
    wave: np.ndarray, reference: np.ndarray, fs: int, cutoff: float | None, bandwidth: float
) -> float:
    if cutoff is None:
        raise InputError("the input's cut-off is not known")
    return signal.level(wave, reference, fs, cutoff, bandwidth)


class ExtensionScorer:
    """Measures extended speech against the original. docs/metrics.md describes the metrics.

    Args:
        metrics: Those of `METRICS` to measure.
        recognise: Transcribes a wave. It is called only for `wer` and `cer`.
        language: A code such as "en", or None if the language is not known.
        recogniser_name: The recogniser's id or folder, from which English takes its spellings.

    Example:
        >>> scorer = ExtensionScorer(["lsd", "level"], recognise, "en")
        >>> scores = scorer(extended, original, 16000, cutoff=4000)
    """

    def __init__(
        self,
        metrics: Sequence[str],
        recognise: Recogniser,
        language: str | None,
        recogniser_name: str = DEFAULT_RECOGNISER,
    ) -> None:
        self.metrics = metrics
        self.recognise = recognise
        self.language = language
        self.recogniser_name = recogniser_name
        self.nisqa = on_first_use(load_nisqa)

    def __call__(
        self,
        wave: np.ndarray,
        reference: np.ndarray,
        fs: int,
        text: str | None = None,
        bandwidth: float | None = None,
        cutoff: float | None = None,
        metrics: Sequence[str] | None = None,
        recognise: Recogniser | None = None,
    ) -> dict[str, Measurement]:
        """Return each metric's measurement, or the reason why there is none.

        Args:
            wave: The speech to score, (samples,).
            reference: The original, (samples,).
            fs: The sampling rate of both.
            text: What is said, which `wer` and `cer` need.
            bandwidth: The highest frequency in Hz that the original holds. Nothing above counts.
            cutoff: The frequency in Hz at which the model's input ended, which `level` needs.
            metrics: Replaces the scorer's own, for this call alone.
            recognise: Likewise.
        """
        metrics = metrics or self.metrics
        recognise = recognise or self.recognise
        bandwidth = bandwidth or fs / 2
        share = 2 * bandwidth / fs
        # LSD and level can leave out bins of a spectrum. The other metrics need filtered waves.
        heard = _low_pass(wave, fs, share)
        original = _low_pass(reference, fs, share)
        measures = {
            "lsd": lambda: signal.lsd(wave, reference, share),
            "pesq": lambda: signal.pesq(heard, original, fs),
            "stoi": lambda: signal.stoi(heard, original, fs),
            "si_sdr": lambda: signal.si_sdr(heard, original),
            "si_snr": lambda: signal.si_snr(heard, original),
            "nisqa": lambda: self.nisqa(heard, fs),
            "visqol": lambda: signal.visqol(heard, original, fs),
            "level": lambda: _level(wave, reference, fs, cutoff, bandwidth),
        }
        scores: dict[str, Measurement] = {}
        for name, measure in measures.items():
            if name in metrics:
                scores |= attempt([name], measure)
        return scores | transcript_scores(
            metrics,
            lambda: recognise(heard, fs),
            text,
            self.language,
            self.recogniser_name,
        )
