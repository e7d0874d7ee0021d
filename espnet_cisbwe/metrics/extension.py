"""Every measure of bandwidth extension, for one utterance at a time."""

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


def _level(
    wave: np.ndarray, reference: np.ndarray, fs: int, cutoff: float | None, bandwidth: float
) -> float:
    if cutoff is None:
        raise InputError("the input's cut-off is not known")
    return signal.level(wave, reference, fs, cutoff, bandwidth)


class ExtensionScorer:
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
    ) -> dict[str, Measurement]:
        """Score `wave` (samples,). Nothing above the reference's `bandwidth` counts.

        `cutoff` is the frequency in Hz at which the model's input ended, which `level` needs.
        """
        share = 2 * bandwidth / fs if bandwidth else 1.0
        pair = wave, reference
        if share < 1:
            rate = min(fs, share * fs / PASSBAND)
            wave, reference = (through_rate(x, fs, rate) for x in pair)
        measures: dict[str, tuple] = {
            "lsd": (signal.lsd, *pair, share),
            "pesq": (signal.pesq, wave, reference, fs),
            "stoi": (signal.stoi, wave, reference, fs),
            "si_sdr": (signal.si_sdr, wave, reference),
            "si_snr": (signal.si_snr, wave, reference),
            "nisqa": (self.nisqa, wave, fs),
            "visqol": (signal.visqol, wave, reference, fs),
            "level": (_level, *pair, fs, cutoff, bandwidth or fs / 2),
        }
        scores: dict[str, Measurement] = {}
        for name, measure in measures.items():
            if name in self.metrics:
                scores |= attempt([name], *measure)
        return scores | transcript_scores(
            self.metrics,
            lambda: self.recognise(wave, fs),
            text,
            self.language,
            self.recogniser_name,
        )
