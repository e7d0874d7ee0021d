"""Stages 6 and 7 of silent speech."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio, write_blocks
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.io.provenance import SYNTHETIC_SPEECH, VOCODED_SPEECH, output_mark
from espnet_cisbwe.metrics import spectrogram
from espnet_cisbwe.metrics.scores import Measurement, Scores, attempt
from espnet_cisbwe.metrics.text import transcript_scores
from espnet_cisbwe.recipe.decoding import Infer
from espnet_cisbwe.recipe.records import Record
from espnet_cisbwe.recipe.scoring import Scoring
from espnet_cisbwe.recipe.ssi.data import DumpedTake, SSIDump, write_arrays
from espnet_cisbwe.recipe.ssi.training import SSIStatistics
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.streams import Preparation
from espnet_cisbwe.vocoder.hiftnet_files import HiFTNetFiles

Arrays = dict[str, np.ndarray]

# Each metric that compares frames, with its function and the array that it compares.
_FRAME_METRICS: dict[str, tuple[Callable[..., object], str]] = {
    "mel_l1": (spectrogram.mel_l1, "mel"),
    "ssim": (spectrogram.ssim, "mel"),
    "phone_accuracy": (spectrogram.phone_accuracy, "phones"),
}


@dataclass(frozen=True)
class SynthesisedTake(DumpedTake):
    """A test take that has been turned into speech.

    Attributes:
        ctc_text: The words that the model's CTC head read, if it has one.
        vocoder: The name of the vocoder that made the audio.
    """

    ctc_text: str | None
    vocoder: str


def _streams_during(take: Arrays, preparation: Preparation, frames: slice) -> Arrays:
    """Cut the streams of a dumped take to these mel frames, as `Recording.prepare` would."""
    steps_per_frame = {
        "emg": SAMPLES_PER_FRAME,
        "video": preparation.video.fps / preparation.mel.frame_rate,
    }
    return {
        stream: take[stream][round(frames.start * steps) : math.ceil(frames.stop * steps)]
        for stream, steps in steps_per_frame.items()
        if stream in take
    }


class SSIInfer(Infer[DumpedTake, SynthesisedTake]):
    """Predicts each take's mels, and vocodes both those and the true mels."""

    title = "infer and vocode"
    record_type = SynthesisedTake
    systems = ("output", "vocoded_reference")

    def prediction_path(self, record: Record) -> Path:
        """Return the file of a take's predicted mels and phones."""
        return self.path(record, "mel", ".safetensors")

    def check(self) -> None:
        """Find the vocoder's files now, so that a missing one is reported before training."""
        if self.run.options.vocoder.startswith("hiftnet"):
            HiFTNetFiles(self.run.options.vocoder_file, self.run.stage(SSIDump).preparation.mel)

    def work(self, items: Sequence[DumpedTake]) -> Iterator[SynthesisedTake]:
        """Write the predictions and the audio of one job's takes, and yield a record of each."""
        # This loads torch, which only the jobs need.
        from espnet_cisbwe.inference.synthesizer import SilentSpeechSynthesizer

        options = self.run.options
        model = find_model(self.checkpoint)
        synthesizer = SilentSpeechSynthesizer.from_pretrained(
            model, self.run.device, options.vocoder, options.vocoder_file
        )
        fs = synthesizer.fs
        vocoder_name = Path(options.vocoder_file).name if options.vocoder_file else None
        settings = {"vocoder": options.vocoder, "vocoder_file": vocoder_name}
        speech_mark = output_mark(SYNTHETIC_SPEECH, model, settings)
        reference_mark = make_mark(VOCODED_SPEECH, settings)
        for record in items:
            take = load_file(self.run.stage(SSIDump).path(record))
            prepare = partial(_streams_during, take, synthesizer.network.preparation)
            predicted = synthesizer.transduce_prepared(prepare, record.frames)
            arrays = {
                name: value
                for name, value in vars(predicted).items()
                if isinstance(value, np.ndarray)
            }
            write_arrays(self.prediction_path(record), arrays)

            speech = synthesizer.speak(predicted.mel)
            write_blocks(self.path(record, "output"), speech, fs, channels=1, mark=speech_mark)
            reference = synthesizer.vocoder(take["mel"])
            write_audio(self.path(record, "vocoded_reference"), reference, fs, mark=reference_mark)
            yield SynthesisedTake(**vars(record), ctc_text=predicted.text, vocoder=options.vocoder)


class SSIScoring(Scoring[SynthesisedTake]):
    """Compares the predicted frames with the true ones, and the spoken words with the text."""

    known_metrics = (*_FRAME_METRICS, "wer", "cer")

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
        if record.silent:
            # The target is another take, with its own timing.
            matching = spectrogram.warp(predicted["mel"], take["mel"])
            predicted = {name: frames[matching] for name, frames in predicted.items()}
        scores = {
            "baseline": self._frame_scores(self._baseline(len(take["mel"])), take),
            "output": self._frame_scores(predicted, take),
        }
        for system, transcribe in self._transcribers(record).items():
            rates = transcript_scores(
                self.metrics, transcribe, record.text, self.language, self.run.options.recogniser
            )
            if rates:
                scores.setdefault(system, {}).update(rates)
        return scores

    def task_notes(self) -> list[str]:
        """Return the sentences at the head of the reports that explain these scores."""
        return [
            f"Vocoder: {self.items()[0].vocoder}. Mels are natural logs.",
            "Silent takes are scored against their voiced partners, after DTW on the mels alone.",
            "The baseline answers the training set's mean frame and commonest phone.",
        ]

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

    def _transcribers(self, record: SynthesisedTake) -> dict[str, Callable[[], str]]:
        """Return a function for each system that gives its words, if an error rate needs them."""
        transcribers: dict[str, Callable[[], str]] = {
            system: partial(self.recognise, wave, self.fs)
            for system, wave in self.waves(record).items()
        }
        ctc_text = record.ctc_text
        if ctc_text is not None:
            transcribers["ctc_head"] = lambda: ctc_text
        return transcribers
