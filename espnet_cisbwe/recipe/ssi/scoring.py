"""Stage 7 of silent speech."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from espnet_cisbwe.io.audio import Audio, open_audio
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.metrics import spectrogram
from espnet_cisbwe.metrics.ctc import CtcRecogniser
from espnet_cisbwe.metrics.nisqa import load_nisqa
from espnet_cisbwe.metrics.recognisers import Recogniser, load_recogniser
from espnet_cisbwe.metrics.scores import Measurement, Scores, attempt, on_first_use
from espnet_cisbwe.metrics.text import transcript_scores
from espnet_cisbwe.recipe.corpus import GRAMMAR_FILE
from espnet_cisbwe.recipe.scoring import Scoring
from espnet_cisbwe.recipe.ssi.data import SSIDump
from espnet_cisbwe.recipe.ssi.evaluation import SSIInfer, SynthesisedTake
from espnet_cisbwe.recipe.ssi.predicting import Arrays
from espnet_cisbwe.recipe.ssi.statistics import SSIStatistics
from espnet_cisbwe.ssi.phones import UNLABELLED
from espnet_cisbwe.ssi.words.grammar import read_grammar
from espnet_cisbwe.ssi.words.lexicon import words_of
from espnet_cisbwe.ssi.words.listener import GrammarListener
from espnet_cisbwe.ssi.words.states import States

# With this as the recogniser, only the model's own words are scored.
_NO_RECOGNISER = "none"
# The system that is the real recording. For a silent take, it is that of the voiced partner.
_REFERENCE = "reference"

# Each metric that compares frames, with its function and the array that it compares.
_FRAME_METRICS: dict[str, tuple[Callable[..., object], str]] = {
    "mel_l1": (spectrogram.mel_l1, "mel"),
    "ssim": (spectrogram.ssim, "mel"),
    "phone_accuracy": (spectrogram.phone_accuracy, "phones"),
}


class SSIScoring(Scoring[SynthesisedTake]):
    """Compares the predicted frames with the true ones, and the spoken words with the text."""

    known_metrics = (*_FRAME_METRICS, "nisqa", "wer", "cer")

    @property
    def fs(self) -> int:
        return self.run.stage(SSIDump).preparation.mel.fs

    def waves(self, record: SynthesisedTake) -> Arrays:
        """Return the audio that stage 6 wrote for a take, (samples,), by system."""
        infer = self.run.stage(SSIInfer)
        return {system: open_audio(infer.path(record, system)).mono() for system in infer.systems}

    def score(self, record: SynthesisedTake) -> Scores:
        """Return a take's scores, by system (such as "baseline") and then by metric."""
        take = load_file(self.run.stage(SSIDump).path(record))
        predicted = load_file(self.run.stage(SSIInfer).prediction_path(record))
        if self.run.other_model and "phones" in predicted:
            predicted["phones"] = self.corpus_phones[predicted["phones"]]
        if record.silent:
            # The target is another take, with its own timing.
            matching = spectrogram.warp(predicted["mel"], take["mel"])
            predicted = {name: frames[matching] for name, frames in predicted.items()}
        scores = {
            "baseline": self._frame_scores(self._baseline(len(take["mel"])), take),
            "output": self._frame_scores(predicted, take),
        }
        if "nisqa" in self.metrics:
            for system in self._audible_systems:
                rating = attempt(["nisqa"], self._rate, record, system)
                scores.setdefault(system, {}).update(rating)
        for system, rates in self._error_rates(record).items():
            if rates:
                scores.setdefault(system, {}).update(rates)
        return scores

    def condition_of(self, record: SynthesisedTake) -> dict[str, object]:
        return {"mode": "silent" if record.silent else "voiced"}

    def hypothesis(self, record: SynthesisedTake, system: str) -> str | None:
        return record.hypothesis if system == "text" else super().hypothesis(record, system)

    def task_notes(self) -> list[str]:
        """Return the sentences at the head of the reports that explain these scores."""
        notes = [
            f"Vocoder: {self.items()[0].vocoder}. Mels are natural logs.",
            "Silent takes are scored against their voiced partners, after DTW on the mels alone.",
            "The baseline answers the training set's mean frame and commonest phone.",
        ]
        if super().transcribes and self.items()[0].hypothesis is not None:
            notes.append(f"`text` is what the model itself reads ({self.items()[0].search}).")
        if self.transcribes or "nisqa" in self.metrics:
            notes.append("`reference` is the real recording.")
        if self.transcribes and self._grammar_file.exists():
            notes.append("A CTC recogniser keeps to the corpus's grammar; other kinds do not.")
        return notes

    @property
    def transcribes(self) -> bool:
        return super().transcribes and self.run.options.recogniser != _NO_RECOGNISER

    @property
    def normalised_as(self) -> str | None:
        """A grammar's words need no normaliser, and Whisper's would join "o two" into "02"."""
        return None if self._grammar_file.exists() else self.language

    @cached_property
    def recognise(self) -> Recogniser:
        """The speech recogniser, which keeps to the corpus's grammar if it is able to."""
        return on_first_use(self._load_recogniser)

    @property
    def _grammar_file(self) -> Path:
        return self.run.data / GRAMMAR_FILE

    def _load_recogniser(self) -> Recogniser:
        recogniser = load_recogniser(self.run.options.recogniser, self.language, self.run.device)
        if not (isinstance(recogniser, CtcRecogniser) and self._grammar_file.exists()):
            return recogniser
        listen = GrammarListener(
            read_grammar(self._grammar_file), recogniser.letters, self.language
        )
        return lambda wave, fs: listen(recogniser.letter_scores(wave, fs))

    @cached_property
    def corpus_phones(self) -> np.ndarray:
        """The corpus's label for each of the model's phones, which another corpus numbered."""
        labels = {name: label for label, name in enumerate(self.run.stage(SSIDump).phones)}
        classes = self.run.stage(SSIInfer).model.config["phones"]
        return np.array([labels.get(name, UNLABELLED) for name in States.of_classes(classes).units])

    def _baseline(self, frames: int) -> Arrays:
        """Return the best guess without any input: `mel` (frames, mels) and `phones` (frames,)."""
        statistics = self.run.stage(SSIStatistics).result
        return {
            "mel": np.tile(np.array(statistics.mel_mean, "f4"), (frames, 1)),
            "phones": np.full(frames, statistics.commonest_phone),
        }

    def _frame_scores(self, estimate: Arrays, take: Arrays) -> dict[str, Measurement]:
        scores: dict[str, Measurement] = {}
        for metric, (measure, array) in _FRAME_METRICS.items():
            if metric in self.metrics:
                scores |= attempt([metric], measure, estimate.get(array), take[array])
        return scores

    def _error_rates(self, record: SynthesisedTake) -> Scores:
        """Score the words that are heard in each system's audio, and those that the model read."""
        rates = {}
        recogniser = self.run.options.recogniser
        if self.transcribes:
            for system in self._audible_systems:
                hear = partial(self._hear, record, system)
                rates[system] = transcript_scores(
                    self.metrics, hear, record.text, self.normalised_as, recogniser
                )
        if record.hypothesis is not None:
            # The model writes the words of its lexicon, so they too need no normaliser.
            read = partial(_bare_words, record.hypothesis)
            rates["text"] = transcript_scores(self.metrics, read, _bare_words(record.text), None)
        return rates

    def _hear(self, record: SynthesisedTake, system: str) -> str:
        audio = self._audio(record, system)
        return self.hear(record, system, audio.mono(), audio.fs)

    def _rate(self, record: SynthesisedTake, system: str) -> float:
        audio = self._audio(record, system)
        return self._nisqa(audio.mono(), audio.fs)

    @cached_property
    def _nisqa(self) -> Callable[..., float]:
        return on_first_use(load_nisqa)

    @property
    def _audible_systems(self) -> list[str]:
        return [*self.run.stage(SSIInfer).systems, _REFERENCE]

    def _audio(self, record: SynthesisedTake, system: str) -> Audio:
        if system == _REFERENCE:
            return open_entry(self.run.stage(SSIDump).recordings[record.set, record.id])
        return open_audio(self.run.stage(SSIInfer).path(record, system))


def _bare_words(text: str | None) -> str:
    """Remove the apostrophes too, which would otherwise split a word in two."""
    return " ".join(words_of(text or "")).replace("'", "")
