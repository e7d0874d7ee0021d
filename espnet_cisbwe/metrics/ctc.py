"""Speech recognisers from Hugging Face that score a letter in each frame, as wav2vec 2.0 does."""

from typing import Any

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.dsp.windows import overlapping

# The cost of attention grows with the square of the length, so long audio goes in windows.
_WINDOW_SECONDS = 20
_CONTEXT_SECONDS = 2
# The model's convolutions need 25 ms.
_SHORTEST_SECONDS = 0.1


class CtcRecogniser:
    """Recognises speech with a model that was trained by CTC, and offers its scores too.

    Args:
        processor: The model's feature extractor and tokeniser.
        model: The model, on its device.

    Attributes:
        letters: The column of each lower-case letter in what `letter_scores` returns.
    """

    def __init__(self, processor: Any, model: Any) -> None:
        self._processor = processor
        self._model = model
        tokeniser = processor.tokenizer
        self._letter_tokens = {
            token.lower(): number
            for token, number in tokeniser.get_vocab().items()
            if token.isalnum() or token == "'"
        }
        self.letters = {letter: column for column, letter in enumerate(self._letter_tokens, 1)}

    def __call__(self, wave: np.ndarray, fs: int) -> str:
        """Return the words of a wave (samples,), from the likeliest token of each frame."""
        return self._processor.decode(self._token_scores(wave, fs).argmax(1).tolist()).lower()

    def letter_scores(self, wave: np.ndarray, fs: int) -> np.ndarray:
        """Return log-probabilities (frames, 1 + letters). Column 0 is for a blank or a space."""
        scores = self._token_scores(wave, fs)
        numbers = list(self._letter_tokens.values())
        no_letter = np.logaddexp.reduce(np.delete(scores, numbers, axis=1), axis=1)
        return np.column_stack([no_letter, scores[:, numbers]])

    def _token_scores(self, wave: np.ndarray, fs: int) -> np.ndarray:
        import torch

        rate = self._processor.feature_extractor.sampling_rate
        wave = resample(wave, fs, rate)
        wave = np.pad(wave, (0, max(0, int(_SHORTEST_SECONDS * rate) - len(wave))))
        parts = []
        for seen, kept in overlapping(len(wave), _WINDOW_SECONDS * rate, _CONTEXT_SECONDS * rate):
            features = self._processor(wave[seen], sampling_rate=rate, return_tensors="pt")
            with torch.inference_mode():
                logits = self._model(**features.to(self._model.device)).logits[0]
            frames_per_sample = len(logits) / len(wave[seen])
            first = round(kept.start * frames_per_sample)
            stop = round(kept.stop * frames_per_sample)
            parts.append(logits[first:stop].log_softmax(1).cpu().numpy())
        return np.concatenate(parts)
